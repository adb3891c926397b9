#include "losses/loss_prox.hpp"

#include <algorithm>
#include <cmath>

namespace structsparse {

void LossProx::set_rho(double rho) {
  rho_ = rho;
  slow_steps_ += 4;
  stale_ = stale_ || slow_steps_ > patience();
  shift_.assign(loss_.n_samples(), 0);
}

void LossProx::solve(const Vector& offset, double slack) {
  const double wanted_reduction = 1e-2, slow_contraction = 0.3;
  Vector scores = offset;
  add_scaled(scores, 1, shift_);
  loss_.fit_unpenalised(scores, point_);

  Vector mismatch(offset.size());
  Direction previous;
  double first_error = 0, last_error = 0, decrement = 0;
  for (int newton = 0; newton < 100; ++newton) {
    stop_.check();
    double error = 0, size = 0;
    for (Index i = 0; i < loss_.n_samples(); ++i) {
      mismatch[i] = point_.residuals[i] - residuals_[i];
      if (loss_.weights[i] == 0) continue;
      error += mismatch[i] * mismatch[i] / loss_.weights[i];
      size += residuals_[i] * residuals_[i] / loss_.weights[i];
    }
    error = std::sqrt(error);
    if (newton == 0) first_error = error;
    if (!(error > 1e-14 * std::sqrt(size))) return;
    // A small mismatch is not enough: A can magnify it by many orders.
    if (error <= wanted_reduction * first_error && decrement <= slack) return;
    if (newton > 0 && loss_.kind == LossKind::squared) return;  // the step was exact

    slow_steps_ += newton > 0 && error > slow_contraction * last_error;
    const bool refactored = stale_ || slow_steps_ > patience();
    if (refactored) factor();
    if (stale_) return;
    last_error = error;
    elimination_.project(residuals_);  // or rounding would add up in Z' residuals
    Direction direction = newton_direction(mismatch);
    if (!refactored && patience() > 0) conjugate(direction, previous, mismatch);
    decrement = std::max(dot(mismatch, direction.fitted), 0.0);
    const bool descended = descend(direction, decrement);
    if (refactored && (!descended || decrement <= 1e-24 * point_.value)) return;
    stale_ = !descended;
    previous = std::move(direction);
  }
}

Index LossProx::patience() const {
  // The squared loss's factor is exact until rho changes. A small one costs less than the iterations that a rougher
  // prox can add on ill-conditioned X.
  const Index order = system_->order();
  return loss_.kind == LossKind::squared || order < 1000 ? 0 : order / 200;
}

void LossProx::factor() {
  factored_rho_ = rho_;
  slow_steps_ = 0;
  stale_ = !system_->factor(point_.curvatures, rho_);
  if (stale_) return;
  column_images_.resize(loss_.unpenalised.values.size());
  const auto solve = [&, image = column_images_.begin()](std::span<double> x) mutable {
    std::ranges::transform(x, point_.curvatures, x.begin(), std::multiplies{});
    system_->solve(x, {image, x.size()});
    image += std::ssize(x);
  };
  elimination_ = Elimination(loss_.unpenalised, solve, false);
}

LossProx::Direction LossProx::newton_direction(const Vector& mismatch) const {
  const Columns& columns = loss_.unpenalised;
  Direction direction{mismatch, Vector(mismatch.size()), {}};
  system_->solve(direction.residuals, direction.shift);
  // The coefficients' step is the multiplier that keeps Z' residuals = 0.
  const Vector coefficients = elimination_.project(direction.residuals);
  Columns{column_images_, columns.starts}.add_to(direction.shift, coefficients, -1);
  for (double& each : direction.residuals) each *= rho_ / factored_rho_;  // so that shift = A residuals at this rho
  direction.fitted = direction.shift;
  columns.add_to(direction.fitted, coefficients);
  return direction;
}

double LossProx::hessian_product(const Direction& a, const Direction& b) const {
  double total = dot(a.residuals, b.shift);
  for (Index i = 0; i < loss_.n_samples(); ++i) total += a.fitted[i] * point_.curvatures[i] * b.fitted[i];
  return total;
}

void LossProx::conjugate(Direction& direction, const Direction& previous, const Vector& mismatch) const {
  constexpr std::array parts{&Direction::residuals, &Direction::shift, &Direction::fitted};
  if (!previous.fitted.empty()) {
    const double share = hessian_product(direction, previous) / hessian_product(previous, previous);
    if (std::isfinite(share))
      for (auto part : parts) add_scaled(direction.*part, -share, previous.*part);
  }
  const double length = dot(mismatch, direction.fitted) / hessian_product(direction, direction);
  if (std::isfinite(length))
    for (auto part : parts)
      for (double& each : direction.*part) each *= length;
}

bool LossProx::descend(const Direction& direction, double decrement) {
  const double linear = dot(residuals_, direction.shift), quadratic = dot(direction.residuals, direction.shift) / 2;
  for (double length = 1; length > 1e-14; length /= 2) {
    trial_.fitted = point_.fitted;
    add_scaled(trial_.fitted, length, direction.fitted);
    loss_.differentiate(trial_);
    const double change = trial_.value - point_.value + length * (linear + length * quadratic);
    if (change <= -1e-4 * length * decrement + 1e-13 * point_.value) {
      std::swap(point_, trial_);
      add_scaled(residuals_, length, direction.residuals);
      add_scaled(shift_, length, direction.shift);
      return true;
    }
  }
  return false;
}

}  // namespace structsparse
