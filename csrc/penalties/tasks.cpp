#include "penalties/tasks.hpp"

#include <numeric>

#include "kernels/cpu/spectral.hpp"

namespace structsparse {

double common_shift(std::span<const double> v, double l1, double curvature, double pull, Vector& kinks) {
  const auto count = static_cast<double>(v.size());
  double total = 0, idle = count;  // over the terms that are beyond the threshold, and how many are not
  for (double x : v) total += soft_threshold(x, l1);
  if (total == 0) return 0;
  // Mirrored so that the shift is positive. As it grows, negative terms go idle and idle ones turn positive.
  const double sign = total > 0 ? 1 : -1;
  total = std::abs(total);
  kinks.clear();
  for (double x : v) {
    idle -= std::abs(x) > l1;
    if (sign * x < -l1) kinks.push_back(l1 + sign * x);  // stored negative, to tell the two kinds apart
    if (sign * x <= l1) kinks.push_back(l1 - sign * x);
  }
  const auto root = [&] { return pull * total / (count * curvature + pull * idle); };
  std::ranges::sort(kinks, {}, [](double kink) { return std::abs(kink); });
  for (double kink : kinks) {
    if (root() <= std::abs(kink)) break;
    total -= kink;
    idle += kink < 0 ? 1 : -1;
  }
  return sign * root();
}

TaskPenalty::TaskPenalty(const Geometry& geometry, const Strengths& given, const Stop& stop)
    : strengths(given), tasks(geometry.tasks.value()), geometry_(geometry), stop_(stop) {
  require(!strengths.has_differences(), "tv and graphnet are not penalties across tasks");
  require(geometry.factors.empty() || tasks.count == 1, "penalty factors need a single task");
  if (strengths.net > 0 && !net_joins_l1(strengths, tasks)) parts_.push_back(Part::net);
  if (strengths.trace > 0) parts_.push_back(Part::trace);
  // Last, so that its zeros are exact.
  if (strengths.has_sparsity() || parts_.empty()) parts_.push_back(Part::sparse);
  if (parts_.size() > 1)
    for (Part part : parts_) flows_[static_cast<int>(part)].resize(geometry.n_features);
}

void TaskPenalty::prox(const double* target, double curvature, double* w) {
  if (!geometry_.factors.empty()) return shrink<Cpu>(separable(strengths.l2), curvature, target, w);
  curvature += strengths.l2;
  if (parts_.size() == 1) return shrink_part(parts_[0], target, curvature, w);
  // Invariant: target = curvature w + the flows.
  const Index size = geometry_.n_features;
  const Vector start(w, w + size);
  for (Index j = 0; j < size; ++j) w[j] = target[j] / curvature;
  for (Part part : parts_) add_scaled({w, start.size()}, -1 / curvature, flows_[static_cast<int>(part)]);
  for (int sweep = 0; sweep < 200; ++sweep) {
    stop_.check();
    for (Part part : parts_) {
      double* flow = flows_[static_cast<int>(part)].data();
      scratch_.assign(w, w + size);
      Cpu::for_each(size, [=](Index j) { flow[j] += curvature * w[j]; });
      shrink_part(part, flow, curvature, w);
      Cpu::for_each(size, [=](Index j) { flow[j] -= curvature * w[j]; });
    }
    // The last two parts disagree by the prox's error, which must be small beside the solver's own step.
    const double rounding = 1e-28 * dot(start, start);
    if (sweep > 0 && squared_distance(scratch_, w) <= 1e-4 * squared_distance(start, w) + rounding) break;
  }
}

SeparableView<double> TaskPenalty::separable(double l2) const {
  const Groups& rows = geometry_.groups;
  return {geometry_.n_features, strengths.group > 0 ? rows.size() : 0,
          strengths.l1,         l2,
          strengths.group,      geometry_.factors.empty() ? nullptr : geometry_.factors.data(),
          rows.starts.data(),   rows.members.data()};
}

void TaskPenalty::shrink_part(Part part, const double* target, double curvature, double* w) const {
  if (part == Part::trace) return void(shrink_singular_values(matrix(target), strengths.trace, curvature, w));
  if (part == Part::net) {
    const auto inverse = [&](double value) { return 1 / (curvature + 2 * strengths.net * value); };
    return mix_tasks(tasks, inverse, {target, static_cast<std::size_t>(geometry_.n_features)}, w);
  }
  if (net_joins_l1(strengths, tasks)) return shrink_towards_mean(target, curvature, w);
  shrink<Cpu>(separable(0), curvature, target, w);
}

/// w_t = soft(target_t + pull mean(w), l1) / (curvature + pull), with pull = 2 net.
void TaskPenalty::shrink_towards_mean(const double* target, double curvature, double* w) const {
  constexpr Index chunk = 1024;
  const Index p = geometry_.n_features / tasks.count;
  const double l1 = strengths.l1, pull = 2 * strengths.net, inverse = 1 / (curvature + pull);
  parallel_tasks(ceil_div(p, chunk), p > 4 * chunk, [&](Index k) {
    Vector row(tasks.count), kinks;
    for (Index j = k * chunk; j < std::min(p, (k + 1) * chunk); ++j) {
      for (Index t = 0; t < tasks.count; ++t) row[t] = target[t * p + j];
      const double shift = common_shift(row, l1, curvature, pull, kinks);
      for (Index t = 0; t < tasks.count; ++t) w[t * p + j] = soft_threshold(row[t] + shift, l1) * inverse;
    }
  });
}

Vector TaskPenalty::singular_values(const double* w, double floor) const {
  const MatrixView<double> m = matrix(w);
  return singular_spectrum(m.rows < m.columns ? m.transposed() : m, floor).values;
}

double TaskPenalty::mixed_norm(const std::function<double(double)>& f, const double* w) {
  scratch_.resize(geometry_.n_features);
  mix_tasks(tasks, f, {w, scratch_.size()}, scratch_.data());
  return dot(scratch_, scratch_);
}

/// The conjugate of a sum is at most the sum of the conjugates, however the correlation is split among them.
PenaltyTerms TaskPenalty::terms(const double* w, const double* correlation) {
  const double net = strengths.net, trace = strengths.trace, l2 = strengths.l2;
  const bool quadratic = !strengths.has_sparsity() && trace == 0;
  const Index size = geometry_.n_features;
  PenaltyTerms out{strengths};
  const double* residual = correlation;
  if (net > 0) out.task_value = net * mixed_norm([](double value) { return std::sqrt(value); }, w);
  if (net > 0 && !quadratic) {  // net takes its gradient, where its conjugate equals its value
    out.task_conjugate = out.task_value;
    mix_tasks(tasks, [=](double value) { return -2 * net * value; }, {w, scratch_.size()}, scratch_.data());
    add_scaled(scratch_, 1, {correlation, scratch_.size()});
    residual = scratch_.data();
  }
  if (trace > 0 && strengths.has_sparsity()) {  // trace takes its flow, scaled into its ball
    const Vector& flow = flows_[static_cast<int>(Part::trace)];
    if (net == 0) scratch_.assign(correlation, correlation + size);
    add_scaled(scratch_, -trace / std::max(std::ranges::max(singular_values(flow.data(), INFINITY)), trace), flow);
    residual = scratch_.data();
  }
  out.separable = separable_sums<Cpu>(separable(l2), w, correlation, residual);
  if (trace > 0) {
    const Vector values = singular_values(w, 0);
    out.task_value += trace * std::accumulate(values.begin(), values.end(), 0.0);
  }
  if (strengths.has_sparsity() || (quadratic && net == 0)) return out;

  // What is left has a conjugate in closed form.
  out.separable.excess = out.separable.bare_residual = out.separable.gauge = 0;
  if (quadratic) {
    const auto root = [=](double value) { return l2 > 0 || value > 0 ? 1 / std::sqrt(l2 + 2 * net * value) : 0; };
    out.task_conjugate = mixed_norm(root, correlation) / 2;
    if (l2 == 0) out.separable.bare_residual = mixed_norm([](double value) { return value == 0; }, correlation);
    return out;
  }
  for (double value : singular_values(residual, trace)) {
    out.separable.excess += square(larger(0.0, value - trace));
    out.separable.gauge = std::max(out.separable.gauge, value / trace);
  }
  return out;
}

}  // namespace structsparse
