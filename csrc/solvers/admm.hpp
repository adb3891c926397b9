#pragma once

#include "losses/loss_prox.hpp"
#include "solvers/anderson.hpp"
#include "solvers/iterate.hpp"

namespace structsparse {

/// Douglas-Rachford splitting between the loss and the penalty, with Anderson acceleration:
///
///     x = prox_loss(z) = z + X' residuals / rho,    w = prox_penalty(2x - z),    z <- z + w - x.
///
/// The loss's prox is solved on the Gram matrix, so the conditioning of X does not matter, and the penalty's never
/// reads X. Fixed points are optima whatever the errors of the Gram matrix.
template <class Device, class T>
class Admm {
 public:
  Admm(Iterate<Device, T>& iterate, const SystemFactory& make_system, const Stop& stop)
      : it_(iterate),
        loss_prox_(iterate.loss, make_system(), stop),
        anderson_(iterate.weights.size()),
        z_(iterate.weights.size()),
        target_(iterate.weights.size()) {}

  void propose() {
    if (iteration_ == 0)
      loss_prox_.start(it_.point.residuals);
    else
      loss_prox_.solve(z_scores_, 1e-2 * std::clamp(it_.gap, 0.0, it_.objective));
    it_.residuals = loss_prox_.residuals();
  }

  void update() {
    if (iteration_ == 0) {  // a proximal gradient step, which settles an empty model at once
      rho_ = it_.curvature_scale();
      min_rho_ = 1e-10 * rho_;
      combine(z_, {1, -1 / rho_}, it_.weights, it_.correlation);
    }
    combine(target_, {rho_, 2}, z_, it_.correlation);
    it_.penalty->prox(target_, rho_, it_.weights);
  }

  void observe() {
    it_.penalty->adapt(it_.terms, it_.gap, it_.loss_gap);
    if (iteration_++ == 0) return leave_first_step();
    loss_share_ += (it_.loss_gap / it_.gap - loss_share_) / std::max(1.0, 0.1 * static_cast<double>(iteration_));
    if (iteration_ >= next_balance_) {  // ever less often, so that the iteration settles
      next_balance_ = static_cast<Index>(1.4 * static_cast<double>(iteration_)) + 1;
      // With too small a rho the weights swing, which inflates their norm and would lower rho further. It shows as a
      // gap that is mostly the loss's.
      const double least = loss_share_ > 0.5 ? 3 : loss_share_ > 0.15 ? 1 : 0.2;
      const double change = std::clamp(balanced_rho() / rho_, least, 5.0);
      if (change < 0.7 || change > 1.4) return restart(rho_ * change);
    }
    auto& record = anderson_.next();
    combine(record.output, {1, -1 / rho_}, it_.weights, it_.correlation);
    combine(record.residual, {1, -1}, record.output, z_);
    record.image = it_.scores;
    add_scaled(record.image, -1, loss_prox_.shift());
    anderson_.mix(z_, z_scores_);
  }

 private:
  /// The rho at which the two parts of z = w - correlation / rho have comparable sizes. Sparse weights want less,
  /// since only the correlation near their support matters.
  [[nodiscard]] double balanced_rho() const {
    const SeparableSums& w = it_.terms.separable;
    const double density = square(w.absolute_sum) / w.squared_norm / static_cast<double>(z_.size());
    const double rho = 0.35 * std::pow(density, 0.2) * std::sqrt(squared_norm(it_.correlation) / w.squared_norm);
    return std::isnormal(rho) ? rho : rho_;
  }

  void restart(double rho) {
    rho_ = std::max(rho, min_rho_);
    loss_prox_.set_rho(rho_);
    anderson_.forget();
    combine(z_, {1, -1 / rho_}, it_.weights, it_.correlation);
    z_scores_ = it_.scores;
  }

  /// From a cold start the first step overshoots, so only its flow is kept and the iteration begins at z = 0.
  void leave_first_step() {
    const double squared_weights = it_.terms.separable.squared_norm;
    if (it_.problem.solution.started || squared_weights == 0) return restart(balanced_rho());
    combine(it_.weights, {0}, it_.weights);
    combine(it_.correlation, {0}, it_.correlation);
    std::ranges::fill(it_.scores, 0.0);
    loss_prox_.start(Vector(it_.scores.size()));
    restart(rho_ * 0.15);
  }

  Iterate<Device, T>& it_;
  LossProx loss_prox_;
  Anderson<Device, T> anderson_;
  Buffer<Device, T> z_, target_;
  Vector z_scores_;
  double rho_ = 1, min_rho_ = 0, loss_share_ = 0;
  Index iteration_ = 0, next_balance_ = 3;
};

}  // namespace structsparse
