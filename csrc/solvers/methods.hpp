#pragma once

// The first-order methods on any device.

#include "solvers/admm.hpp"
#include "solvers/batch.hpp"
#include "solvers/conesta.hpp"

namespace structsparse {

/// Runs the settings' method on the problems that are still open. `make_systems` is called only for ADMM.
template <class Device, class T>
void run_method(const Design<Device>& design, std::span<Problem> problems, const Settings& settings,
                const PenaltyFactory<Device, T>& make_penalty, const std::function<SystemFactory()>& make_systems,
                const Stop& stop) {
  std::vector<Problem*> open;
  for (Problem& problem : problems) {
    problem.solution.forget_if_hopeless(settings);
    if (problem.solution.is_open(settings)) open.push_back(&problem);
  }
  if (open.empty()) return;

  const Index side = settings.method == Method::admm ? std::min(design.n_samples, design.n_features) : 0;
  const Index capacity =
      Device::batch_size(32 * design.n_features * Index{sizeof(T)} + 8 * side * side + 160 * design.n_samples);
  if (settings.method == Method::fista)
    return Batch<Device, T, Fista<Device, T>>(design, make_penalty, settings, stop).solve(open, capacity);
  if (settings.method == Method::conesta)
    return Batch<Device, T, Conesta<Device, T>>(design, make_penalty, settings, stop).solve(open, capacity);
  Batch<Device, T, Admm<Device, T>>(design, make_penalty, settings, stop).solve(open, capacity, make_systems(), stop);
}

/// For problems of one task, with iterations in T.
template <class Device, class T>
void solve_spatial(const Design<Device>& design, const Geometry& geometry, std::span<Problem> problems,
                   const Settings& settings, const Stop& stop) {
  if (std::ranges::none_of(problems, [&](const Problem& problem) { return problem.solution.is_open(settings); }))
    return;
  Structure<Device, T> structure(geometry);
  run_method<Device, T>(
      design, problems, settings,
      [&](const Strengths& strengths) {
        return std::make_unique<SpatialPenalty<Device, T>>(structure, strengths, stop);
      },
      [&] { return newton_systems(design, settings.has_intercept, sizeof(T) < sizeof(double), stop); }, stop);
}

}  // namespace structsparse
