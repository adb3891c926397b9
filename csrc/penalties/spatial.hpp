#pragma once

#include <optional>

#include "geometry/forest.hpp"
#include "kernels/vectors.hpp"
#include "penalties/penalty.hpp"
#include "penalties/structure.hpp"

namespace structsparse {

/// The features that no separable term penalises.
inline std::vector<bool> bare_features(const Geometry& geometry, const Strengths& strengths) {
  std::vector<bool> bare(geometry.n_features, !strengths.has_separable());
  for (std::size_t j = 0; j < geometry.factors.size(); ++j) bare[j] = bare[j] || geometry.factors[j] == 0;
  return bare;
}

/// The penalties of a single task, with the flow that its prox keeps warm.
template <class Device, class T>
class SpatialPenalty final : public Penalty<Device, T> {
 public:
  using Features = Buffer<Device, T>;

  SpatialPenalty(Structure<Device, T>& structure, const Strengths& initial, const Stop& stop)
      : strengths(initial), structure_(structure), stop_(stop) {
    const Geometry& geometry = structure.geometry;
    require(!strengths.has_differences() || geometry.differences, "tv and graphnet need a structure");
    require(strengths.group == 0 || std::ssize(geometry.groups.members) == geometry.n_features,
            "group needs a label for each feature");
    if (strengths.has_differences()) flow = Features(geometry.differences->n_slots() + 1);
  }

  Strengths strengths;
  Features flow;

  [[nodiscard]] Vector state() const override { return converted<double>(flow).download(); }

  /// Takes an earlier flow, which may come from another structure.
  void start_from(Vector earlier) override {
    if (earlier.empty() || std::ssize(earlier) != flow.size()) return;
    flow = Features::from(geometry().differences->flow_of(earlier));
  }

  /// Exact without differences; with them, primal-dual steps from w and the flow, whose number follows adapt().
  void prox(const Features& target, double curvature, Features& w) override {
    if (!strengths.has_differences()) return shrink_only(target, curvature, w);
    take_steps(target, curvature, w);
    if (!flatten_next_) return;
    const bool helped = flatten(target, curvature, w);
    flatten_delay_ = helped ? 0 : 2 * flatten_delay_ + 2;
    flatten_wait_ = flatten_delay_;
  }

  /// The prox of the separable terms alone.
  void shrink_only(const Features& target, double curvature, Features& w) const {
    shrink<Device>(separable<T>(), curvature, target.data(), w.data());
  }

  void adapt(const PenaltyTerms& terms, double gap, double loss_gap) override {
    // Near the empty model, or a constant one, all that varies in w may be the steps' own error. That is small in the
    // flow's gap, which scales with w, but leaves the residual that makes up the rest.
    const bool all_error = terms.flow_gap() > 0.5 * terms.differences.value && strengths.tv > 0;
    const double share = (all_error ? std::max(gap - loss_gap, terms.flow_gap()) : terms.flow_gap()) / gap;
    steps_ *= share > 0.3 ? 1.25 : share < 0.08 ? 0.85 : 1;
    steps_ = std::clamp(steps_, fewest_steps, 4000.0);
    flatten_next_ = strengths.tv > 0 && share > 0.2 && --flatten_wait_ < 0;
  }

  /// Sets the next prox's steps, as the continuation of `earlier` ones towards the same target, if given.
  void set_steps(double steps, std::optional<double> earlier = {}) {
    steps_ = steps;
    earlier_steps_ = earlier;
    flatten_next_ = strengths.tv > 0 && steps >= 48;  // it costs as much as dozens of steps
  }

  PenaltyTerms terms(const Features& w, const Features& correlation) override {
    return terms_at(w, correlation, flow, residual_of(correlation, flow, scratch_));
  }

  [[nodiscard]] bool terms_are_rough() const override { return has_bare_features() || can_drain_excess(); }

  Bounds certify(const Buffer<Device, double>& w, const Buffer<Device, double>& correlation,
                 const LossDual& loss_dual) override {
    auto exact_flow = converted<double>(flow);
    const PenaltyTerms exact = terms_with(w, correlation, exact_flow);
    const double drained = can_drain_excess() ? drained_terms(w, correlation).lower_bound(loss_dual) : 0;
    return {exact.value(), std::max(exact.lower_bound(loss_dual), drained)};
  }

  void prune(const Features& w, const Features& correlation, double dust, double limit,
             Buffer<Device, double>& out) const override {
    if (strengths.tv == 0) return;
    const double largest = largest_magnitude(w);
    Features pruned(w.size());
    for (; dust > 1e-12; dust /= 10) {
      hard_threshold(pruned, w, dust * largest);
      if (terms_at(pruned, correlation, flow, correlation).prox_objective(0) <= limit) return assign(out, pruned);
    }
  }

  /// out = correlation - the gradient at w of the difference terms, with TV smoothed. Sets the flow to match.
  void subtract_smoothed_gradient(const Features& w, double smoothing, const Features& correlation, Features& out) {
    if (!strengths.has_differences()) return assign(out, correlation);
    structure_.differences().smoothed_flow({T(strengths.tv), T(strengths.graphnet)}, T(smoothing), w.data(),
                                           flow.data());
    residual_of(correlation, flow, out);
  }

  [[nodiscard]] bool has_bare_features() const noexcept {
    return !strengths.has_separable() || !structure_.all_penalised;
  }
  [[nodiscard]] const Geometry& geometry() const noexcept { return structure_.geometry; }

 private:
  static constexpr double fewest_steps = 40;

  /// With no ridge, a residual beyond l1 scales the whole dual point down. TV far above l1 can absorb it more cheaply.
  [[nodiscard]] bool can_drain_excess() const noexcept {
    return strengths.l2 == 0 && strengths.has_sparsity() && strengths.tv > strengths.l1 + strengths.group;
  }

  /// As terms_with, with the residual beyond the separable terms' reach moved into the flow. What a free piece cannot
  /// shed is shared out over its features.
  PenaltyTerms drained_terms(const Buffer<Device, double>& w, const Buffer<Device, double>& correlation) {
    auto exact_flow = converted<double>(flow);
    Buffer<Device, double> residual(w.size());
    residual_of(correlation, exact_flow, residual);
    shrink<Device>(separable<double>(), 1, residual.data(), residual.data());
    const Forest forest(*geometry().differences, std::vector<bool>(w.size(), true));
    Vector excess = residual.download(), host_flow = exact_flow.download();
    forest.centre(excess);
    forest.drain(excess, host_flow);
    exact_flow.upload(host_flow);
    return terms_with(w, correlation, exact_flow);
  }

  template <class U>
  [[nodiscard]] SeparableView<U> separable() const {
    return structure_.template separable<U>(strengths.l1, strengths.l2, strengths.group);
  }

  template <class U>
  const Buffer<Device, U>& residual_of(const Buffer<Device, U>& correlation, const Buffer<Device, U>& u,
                                       Buffer<Device, U>& out) const {
    if (!strengths.has_differences()) return correlation;
    if (out.size() == 0) out = Buffer<Device, U>(correlation.size());
    structure_.template differences<U>().subtract_adjoint(correlation.data(), u.data(), out.data());
    return out;
  }

  template <class U>
  PenaltyTerms terms_at(const Buffer<Device, U>& w, const Buffer<Device, U>& correlation, const Buffer<Device, U>& u,
                        const Buffer<Device, U>& residual) const {
    PenaltyTerms out{strengths,
                     separable_sums<Device>(separable<double>(), w.data(), correlation.data(), residual.data())};
    if (strengths.has_differences())
      out.differences =
          structure_.template differences<U>().sums({strengths.tv, strengths.graphnet}, w.data(), u.data());
    return out;
  }

  /// Terms in double, once `u` is changed to leave no residual on bare features.
  PenaltyTerms terms_with(const Buffer<Device, double>& w, const Buffer<Device, double>& correlation,
                          Buffer<Device, double>& u) const {
    if (!strengths.has_differences()) return terms_at(w, correlation, u, correlation);
    Buffer<Device, double> residual(w.size());
    residual_of(correlation, u, residual);
    if (has_bare_features()) {
      Vector host_residual = residual.download(), host_flow = u.download();
      Forest(*geometry().differences, bare_features(geometry(), strengths)).drain(host_residual, host_flow);
      residual.upload(host_residual);
      u.upload(host_flow);
    }
    return terms_at(w, correlation, u, residual);
  }

  /// Chambolle-Pock. Little damping suits long runs, and GraphNet's strong convexity fixes the best value outright.
  void take_steps(const Features& target, double curvature, Features& w) {
    const double convexity = curvature + (structure_.all_penalised ? strengths.l2 : 0);
    const double squared_norm = geometry().differences->squared_norm;
    double steps = steps_, span = earlier_steps_ ? 1 + *earlier_steps_ / 4 : steps / 4;
    if (strengths.tv == 0) {
      span = std::sqrt(2 * strengths.graphnet * squared_norm / (PrimalDualRun::reach * convexity));
      steps = std::min(2 + 3 / std::log1p(1 / span), 1000.0);
    }
    const PrimalDualRun run{
        static_cast<int>(steps),  curvature, convexity, squared_norm, strengths.tv, strengths.graphnet, span,
        earlier_steps_ ? 0.25 : 0};
    structure_.differences().take_steps(separable<T>(), run, {target.data(), w.data(), flow.data()}, stop_);
  }

  /// The coarse correction. Steps even out a flat region only as fast as a wave crosses it, but flows inside a region
  /// cancel in its mean, so the mean is exact once the boundary is. Replaces w if that lowers the prox's objective.
  bool flatten(const Features& target, double curvature, Features& w) {
    residual_of(target, flow, scratch_);
    average_flat_regions(Device{}, *geometry().differences, flow.data(), T(strengths.tv), scratch_.data());
    shrink_only(scratch_, curvature, scratch_);
    const auto objective = [&](const Features& x) {
      return terms_at(x, target, flow, target).prox_objective(curvature);
    };
    const bool lower = objective(scratch_) <= objective(w);
    if (lower) std::swap(w, scratch_);
    return lower;
  }

  Structure<Device, T>& structure_;
  const Stop& stop_;
  Features scratch_;
  double steps_ = fewest_steps;
  std::optional<double> earlier_steps_;
  bool flatten_next_ = false;
  int flatten_delay_ = 0, flatten_wait_ = 0;
};

}  // namespace structsparse
