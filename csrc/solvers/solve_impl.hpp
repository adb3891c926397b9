#pragma once

// The definition of solve(). Each device instantiates it once, after including its own kernels.

#include "solvers/admm.hpp"
#include "solvers/batch.hpp"
#include "solvers/conesta.hpp"
#include "solvers/solve.hpp"

namespace structsparse {

template <class Device, class T>
void solve_in(const Design<Device>& design, const Geometry& geometry, std::span<Problem> problems,
              const Settings& settings, const Stop& stop) {
  std::vector<Problem*> open;
  for (Problem& problem : problems)
    if (!problem.solution.converged && problem.solution.iterations < settings.max_iterations) open.push_back(&problem);
  if (open.empty()) return;

  const Index side = settings.method == Method::admm ? std::min(design.n_samples, design.n_features) : 0;
  const Index capacity =
      Device::batch_size(32 * design.n_features * Index{sizeof(T)} + 8 * side * side + 160 * design.n_samples);
  if (settings.method == Method::fista)
    return Batch<Device, T, Fista<Device, T>>(design, geometry, settings, stop).solve(open, capacity);
  if (settings.method == Method::conesta)
    return Batch<Device, T, Conesta<Device, T>>(design, geometry, settings, stop).solve(open, capacity);
  const NewtonSystems<Device> systems(design, settings.has_intercept, sizeof(T) < sizeof(double), stop);
  Batch<Device, T, Admm<Device, T>>(design, geometry, settings, stop).solve(open, capacity, systems, stop);
}

template <class Device>
void solve(const Design<Device>& design, const Geometry& geometry, std::span<Problem> problems,
           const Settings& settings, bool single, const Stop& stop) {
  require(design.n_features == geometry.n_features, "the structure does not match X");
  for (const Problem& problem : problems) {
    require(problem.loss.n_samples() == design.n_samples, "the targets do not match X");
    require(problem.solution.weights.empty() || std::ssize(problem.solution.weights) == design.n_features,
            "the starting weights do not match X");
  }
  // Threads cost a small batch more than they save, above all on a busy machine.
  const Index work = (design.n_samples + 200) * design.n_features * std::ssize(problems);
  const ThreadLimit limit(work < Index{1} << 22 ? 1 : available_threads());
  if (single) {
    solve_in<Device, float>(design, geometry, problems, settings, stop);
    for (Problem& problem : problems) {  // a solve that got nowhere may have overflowed, and is no start
      Solution& solution = problem.solution;
      if (!solution.converged && solution.iterations < settings.max_iterations &&
          !(solution.gap < solution.objective / 2))
        solution.weights.clear(), solution.flow.clear();
    }
  }
  solve_in<Device, double>(design, geometry, problems, settings, stop);
}

}  // namespace structsparse
