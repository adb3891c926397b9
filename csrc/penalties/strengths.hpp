#pragma once

#include <algorithm>

#include "kernels/separable.hpp"
#include "kernels/sites.hpp"

namespace structsparse {

/// P(w) = sum_j f_j (l1 |w_j| + l2/2 w_j^2) + group sum_g f_g |w_g| + tv TV(w) + graphnet |Dw|^2
///      + net tr(W'LW) + trace |W|_*.  Across tasks, a group is one feature's weights.
struct Strengths {
  double l1 = 0, l2 = 0, tv = 0, graphnet = 0, group = 0, net = 0, trace = 0;

  [[nodiscard]] bool has_differences() const noexcept { return tv > 0 || graphnet > 0; }
  [[nodiscard]] bool has_sparsity() const noexcept { return l1 > 0 || group > 0; }
  [[nodiscard]] bool has_separable() const noexcept { return has_sparsity() || l2 > 0; }
};

/// P at weights w, and its conjugate at a correlation c that is split as D'flow + residual.
struct PenaltyTerms {
  Strengths strengths;
  SeparableSums separable{};
  DifferenceSums differences{};
  double task_value = 0, task_conjugate = 0;  // of net and trace

  [[nodiscard]] double value() const noexcept { return separable.value + differences.value + task_value; }

  /// The prox's objective, up to a constant: P(w) + curvature/2 |w|^2 - c.w
  [[nodiscard]] double prox_objective(double curvature) const noexcept {
    return value() + curvature / 2 * separable.squared_norm - separable.alignment;
  }

  /// The difference terms' part of the duality gap: what more exact primal-dual steps would remove.
  [[nodiscard]] double flow_gap() const noexcept {
    return differences.value - differences.alignment + difference_conjugate();
  }

  /// The scale that brings the flow into the TV ball, if it must be there.
  [[nodiscard]] double flow_limit() const noexcept {
    return strengths.graphnet == 0 && differences.peak > strengths.tv ? strengths.tv / differences.peak : 1;
  }

  /// A lower bound on min_w loss + P, given loss_dual(scale) for the dual point whose correlation is c, and no residual
  /// on bare features. Scaling the point by a <= 1 restores the constraints of terms that have no ridge, and
  /// multiplies the other terms' conjugates by at most a^2.
  template <class LossDual>
  [[nodiscard]] double lower_bound(LossDual&& loss_dual) const {
    // Maxima skip NaN, but these sums do not.
    if (!std::isfinite(separable.excess + separable.bare_residual + differences.alignment + differences.excess +
                       task_conjugate))
      return 0;
    const auto at = [&](double scale, double conjugate) {
      return loss_dual(scale) - scale * scale * (conjugate + task_conjugate);
    };
    const double feasible = at(std::min(flow_limit(), 1 / std::max(separable.gauge, 1.0)), difference_conjugate());
    if (strengths.l2 == 0) return feasible;
    return std::max(feasible, at(flow_limit(), difference_conjugate() + separable.excess / (2 * strengths.l2)));
  }

 private:
  [[nodiscard]] double difference_conjugate() const noexcept {
    return strengths.graphnet > 0 ? differences.excess / (4 * strengths.graphnet) : 0;
  }
};

}  // namespace structsparse
