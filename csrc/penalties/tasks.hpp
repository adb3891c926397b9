#pragma once

#include "kernels/cpu/device.hpp"
#include "penalties/geometry.hpp"
#include "penalties/penalty.hpp"

namespace structsparse {

/// The root of  count (curvature + pull) shift = pull sum_t soft(v_t + shift, l1),  which is piecewise linear. It is
/// what the net to the mean adds to one feature's targets v in the prox of l1. `kinks` is scratch.
double common_shift(std::span<const double> v, double l1, double curvature, double pull, Vector& kinks);

/// The penalties across tasks. The prox is closed for each of three parts: the sparse terms, net and trace, and for l1
/// with the net that ties tasks to their mean. A mix takes the parts in turn, each with a flow (Dykstra's method).
class TaskPenalty final : public Penalty<Cpu, double> {
 public:
  TaskPenalty(const Geometry& geometry, const Strengths& strengths, const Stop& stop);

  const Strengths strengths;
  const Tasks& tasks;

  [[nodiscard]] static bool net_joins_l1(const Strengths& strengths, const Tasks& tasks) noexcept {
    return strengths.net > 0 && strengths.l1 > 0 && strengths.group == 0 && tasks.tied_to_mean();
  }

  /// Weights as features x tasks.
  [[nodiscard]] MatrixView<double> matrix(const double* w) const noexcept {
    return contiguous(w, geometry_.n_features / tasks.count, tasks.count, true);
  }

  void prox(const double* target, double curvature, double* w);
  [[nodiscard]] PenaltyTerms terms(const double* w, const double* correlation);

  void prox(const Features& target, double curvature, Features& w) override {
    prox(target.data(), curvature, w.data());
  }
  PenaltyTerms terms(const Features& w, const Features& c) override { return terms(w.data(), c.data()); }

  Bounds certify(const Exact& w, const Exact& correlation, const LossDual& loss_dual) override {
    const PenaltyTerms exact = terms(w, correlation);
    return {exact.value(), exact.lower_bound(loss_dual)};
  }

 private:
  enum class Part { net, trace, sparse };

  [[nodiscard]] SeparableView<double> separable(double l2) const;
  void shrink_part(Part part, const double* target, double curvature, double* w) const;
  void shrink_towards_mean(const double* target, double curvature, double* w) const;
  [[nodiscard]] Vector singular_values(const double* w, double floor) const;

  /// |f(L) w|^2
  double mixed_norm(const std::function<double(double)>& f, const double* w);

  const Geometry& geometry_;
  const Stop& stop_;
  std::vector<Part> parts_;
  std::array<Vector, 3> flows_;  // by part, in a mix
  Vector scratch_;
};

}  // namespace structsparse
