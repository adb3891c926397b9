#pragma once

#include "losses/loss.hpp"
#include "losses/newton_system.hpp"

namespace structsparse {

/// The prox of w -> min_b L(X w + Z b) at z is z + X' residuals / rho. With A = X X' / rho, the residuals solve
///
///     min over residuals, b of  L(X z + A residuals + Z b) + residuals' A residuals / 2.
///
/// Damped Newton finds them from the last solution, and keeps its factor for as long as it converges quickly. A large
/// factor is kept longer, to precondition conjugate gradients.
class LossProx {
 public:
  LossProx(const Loss& loss, std::unique_ptr<NewtonSystem> system, const Stop& stop)
      : loss_(loss), system_(std::move(system)), stop_(stop) {}

  void start(const Vector& residuals) { residuals_ = residuals; }

  void set_rho(double rho);

  /// `offset` is X z, measured like shift(). The last step lowers the objective by at most `slack`.
  void solve(const Vector& offset, double slack);

  [[nodiscard]] const Vector& residuals() const noexcept { return residuals_; }

  /// A residuals, less its value at the last set_rho. Douglas-Rachford needs only differences of it.
  [[nodiscard]] const Vector& shift() const noexcept { return shift_; }

 private:
  struct Direction {
    Vector residuals, shift, fitted;
  };

  /// How many slow steps cost as much as a new factor.
  [[nodiscard]] Index patience() const;

  void factor();
  [[nodiscard]] Direction newton_direction(const Vector& mismatch) const;

  [[nodiscard]] double hessian_product(const Direction& a, const Direction& b) const;

  /// Makes a direction conjugate to the previous one, if there is any, and scales it to the quadratic model's minimum.
  void conjugate(Direction& direction, const Direction& previous, const Vector& mismatch) const;

  /// False if no step along the direction descends.
  bool descend(const Direction& direction, double decrement);

  const Loss& loss_;
  std::unique_ptr<NewtonSystem> system_;
  const Stop& stop_;
  double rho_ = 1, factored_rho_ = 1;
  Index slow_steps_ = 0;  // since the factor was made
  bool stale_ = true;
  LossPoint point_, trial_;
  Vector residuals_, shift_;
  Elimination elimination_;  // with M = (I + H A)^-1 H
  Vector column_images_;     // A M Z
};

}  // namespace structsparse
