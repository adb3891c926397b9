#pragma once

#include "solvers/iterate.hpp"

namespace structsparse {

/// The momentum and step size of an accelerated proximal gradient method on w -> min_b L(X w + Z b).
/// The loss's Lipschitz constant is found by backtracking, and momentum restarts when it points uphill.
template <class Device, class T>
class Momentum {
 public:
  using Features = Buffer<Device, T>;

  explicit Momentum(Iterate<Device, T>& iterate)
      : it_(iterate),
        ahead_(converted<T>(iterate.weights)),
        previous_(converted<T>(iterate.weights)),
        step_(ahead_.size()),
        ahead_scores_(iterate.scores),
        previous_scores_(iterate.scores) {}

  /// The point at which gradients are taken.
  [[nodiscard]] const Features& ahead() const noexcept { return ahead_; }

  void take_gradient() {
    it_.loss.fit_unpenalised(ahead_scores_, ahead_point_);
    it_.residuals = ahead_point_.residuals;
  }

  double lipschitz() {
    if (lipschitz_ == 0) min_lipschitz_ = 1e-10 * (lipschitz_ = it_.curvature_scale());
    return lipschitz_;
  }

  /// Accepts the iterate's weights and extrapolates, or shortens the step and returns false if they overshot.
  bool advance() {
    combine(step_, {1, -1}, it_.weights, ahead_);
    // By convexity the change in slope also bounds the height above the tangent, and short steps do not drown it in
    // rounding.
    double above_tangent = it_.point.value - ahead_point_.value, slope_change = 0;
    for (std::size_t i = 0; i < it_.residuals.size(); ++i) {
      const double moved = it_.point.fitted[i] - ahead_point_.fitted[i];
      above_tangent += it_.residuals[i] * moved;
      slope_change += (it_.residuals[i] - it_.point.residuals[i]) * moved;
    }
    above_tangent = std::min(above_tangent, slope_change);
    if (above_tangent > lipschitz_ / 2 * squared_norm(step_) + rounding * it_.point.value) {
      lipschitz_ *= 2;
      return false;
    }
    if (above_tangent > 100 * rounding * it_.point.value) lipschitz_ = std::max(0.98 * lipschitz_, min_lipschitz_);

    combine(previous_, {1, -1}, it_.weights, previous_);
    if (dots(step_, std::array{std::as_const(previous_).data()})[0] < 0) age_ = 0;
    const double momentum = age_ / (age_ + 3);
    ++age_;
    combine(ahead_, {1, momentum}, it_.weights, previous_);
    assign(previous_, it_.weights);
    for (std::size_t i = 0; i < ahead_scores_.size(); ++i)
      ahead_scores_[i] = it_.scores[i] + momentum * (it_.scores[i] - previous_scores_[i]);
    previous_scores_ = it_.scores;
    return true;
  }

 private:
  static constexpr double rounding = sizeof(T) == 4 ? 1e-11 : 1e-15;

  Iterate<Device, T>& it_;
  Features ahead_, previous_, step_;
  Vector ahead_scores_, previous_scores_;
  LossPoint ahead_point_;
  double lipschitz_ = 0, min_lipschitz_ = 0, age_ = 0;
};

/// FISTA (Beck and Teboulle 2009) with the restarts of O'Donoghue and Candes, on the prox of the whole penalty.
template <class Device, class T>
class Fista {
 public:
  explicit Fista(Iterate<Device, T>& iterate) : it_(iterate), momentum_(iterate), target_(iterate.weights.size()) {}

  void propose() { momentum_.take_gradient(); }

  void update() {
    const double curvature = momentum_.lipschitz();
    combine(target_, {curvature, 1}, momentum_.ahead(), it_.correlation);
    it_.penalty->prox(target_, curvature, it_.weights);
  }

  void observe() {
    it_.penalty->adapt(it_.terms, it_.gap, it_.loss_gap);
    momentum_.advance();
  }

 private:
  Iterate<Device, T>& it_;
  Momentum<Device, T> momentum_;
  Buffer<Device, T> target_;
};

}  // namespace structsparse
