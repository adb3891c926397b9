#include "solvers/prox.hpp"

#include "kernels/cpu/regions.hpp"
#include "kernels/cpu/sweeper.hpp"
#include "penalties/spatial.hpp"

namespace structsparse {
namespace {

/// The gap is the flow's own, plus |v - w - D'flow|^2 / 2. Summed in this form, a large mean of v cancels nothing.
template <class T>
double relative_gap(SpatialPenalty<Cpu, T>& penalty, const Buffer<Cpu, double>& w, const Buffer<Cpu, double>& v) {
  Buffer<Cpu, double> removed(w.size());
  combine(removed, {1, -1}, v, w);
  const PenaltyTerms terms = penalty.exact_terms(w, removed);
  const double distance = std::sqrt(squared_norm(removed)), mismatch = std::sqrt(terms.separable.excess);
  const double scale = terms.flow_limit(), objective = distance * distance / 2 + terms.differences.value;
  const double gap = terms.differences.value - scale * terms.differences.alignment +
                     square(mismatch + (1 - scale) * (distance + mismatch)) / 2;
  return objective == 0 && std::isfinite(gap) ? 0 : gap / objective;
}

/// Runs ever longer, and so less damped, rounds of the penalty's steps. `weights` and `flow` are start and result.
template <class T, class Values>
double iterate_prox(const Geometry& geometry, Strengths strengths, const Values& v, Vector& weights, Vector& flow,
                    double tolerance, Index max_steps, const Stop& stop) {
  strengths.l2 = 1;  // the quadratic term
  Structure<Cpu, T> structure(geometry);
  SpatialPenalty<Cpu, T> penalty(structure, strengths, stop);
  const auto target = Buffer<Cpu, T>::from(v);
  auto w = weights.empty() ? Buffer<Cpu, T>::from(v) : Buffer<Cpu, T>::from(weights);
  penalty.start_from(flow);
  const auto exact_target = converted<double>(target);

  double ratio = 1;
  for (double steps = 16., spent = 0; spent < static_cast<double>(max_steps); spent += steps, steps *= 1.6) {
    penalty.set_steps(std::min(steps, static_cast<double>(max_steps) - spent));
    penalty.prox(target, 0, w);
    const double previous = std::exchange(ratio, relative_gap(penalty, converted<double>(w), exact_target));
    const bool stalled = sizeof(T) < sizeof(double) && steps > 200 && ratio > 0.9 * previous;
    if (!(ratio > tolerance) || stalled) break;
  }
  weights = converted<double>(w).download();
  if (ratio > tolerance) flow = converted<double>(penalty.flow).download();
  return ratio;
}

}  // namespace

template <class T>
double prox(const Geometry& geometry, const Strengths& strengths, std::span<const T> v, std::span<T> out,
            double tolerance, Index max_steps, const Stop& stop) {
  require(v.size() == out.size(), "the output does not match the input");
  if (!strengths.has_differences()) {
    shrink<Cpu>(SeparableView<T>{std::ssize(v), 0, T(strengths.l1), 0, 0, nullptr, nullptr, nullptr}, 1, v.data(),
                out.data());
    return 0;
  }
  require(geometry.n_features == std::ssize(v), "the structure does not match the input");
  Vector weights, flow;
  double ratio = 1;
  if (sizeof(T) < sizeof(double))
    ratio = iterate_prox<float>(geometry, strengths, v, weights, flow, tolerance, max_steps, stop);
  if (!std::isfinite(ratio)) weights.clear(), flow.clear();
  if (weights.empty() || ratio > tolerance)
    ratio = iterate_prox<double>(geometry, strengths, v, weights, flow, tolerance, max_steps, stop);
  std::ranges::transform(weights, out.begin(), [](double x) { return static_cast<T>(x); });
  return ratio;
}

template double prox(const Geometry&, const Strengths&, std::span<const float>, std::span<float>, double, Index,
                     const Stop&);
template double prox(const Geometry&, const Strengths&, std::span<const double>, std::span<double>, double, Index,
                     const Stop&);

double dual_norm(const Geometry& geometry, const Strengths& strengths, std::span<const double> c, const Stop& stop) {
  Structure<Cpu, float> structure(geometry);
  require(strengths.has_sparsity() && structure.all_penalised, "only l1 or group on every feature can empty a model");
  require(std::ssize(c) == geometry.n_features, "the structure does not match the input");
  const double size = std::sqrt(dot(c, c) / static_cast<double>(c.size()));
  if (size == 0) return 0;
  Vector unit(c.size());
  add_scaled(unit, 1 / size, c);
  const auto target = Buffer<Cpu, float>::from(unit);

  // Dinkelbach: any w gives the lower bound c.w / P(w), and the prox of t P just above it gives a better w, or else a
  // split of c that bounds the norm from above.
  SpatialPenalty<Cpu, float> penalty(structure, {strengths.l1, 0, strengths.tv, 0, strengths.group}, stop);
  auto w = converted<float>(target);
  double scale = 1, lower = 0, upper = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 500; ++round) {
    const PenaltyTerms terms = penalty.terms(w, target);
    if (terms.value() > 0) lower = std::max(lower, scale * terms.separable.alignment / terms.value());
    const double flow_gauge = strengths.tv > 0 ? terms.differences.peak / penalty.strengths.tv : 0;
    upper = std::min(upper, scale * std::max(terms.separable.gauge, flow_gauge));
    if (upper <= 1.01 * lower) break;
    scale = 1.005 * lower;
    penalty.strengths = {scale * strengths.l1, 0, scale * strengths.tv, 0, scale * strengths.group};
    penalty.set_steps(32 + 16 * round);
    penalty.prox(target, 1, w);
  }
  return size * upper * (1 + 1e-6);
}

}  // namespace structsparse
