#pragma once

#include <memory>

#include "losses/columns.hpp"

namespace structsparse {

enum class LossKind { logistic, squared };

/// The loss at scores X w, with the unpenalised coefficients at their best.
struct LossPoint {
  Vector coefficients;  // of the unpenalised columns
  Vector fitted;        // X w + Z coefficients
  Vector residuals;     // minus the gradient
  Vector curvatures;    // the Hessian's diagonal; positive wherever the sample weight is
  double value = 0;
};

/// L(fitted) = sum_i s_i loss(y_i, fitted_i), with y = -1 or 1 for the logistic loss and s summing to 1 in each
/// task. `unpenalised` is a basis Z of the intercept and covariates, orthonormal under s.
/// A dual point, "residuals", has Z' residuals = 0.
class Loss {
 public:
  Loss(LossKind kind, std::span<const double> targets, std::span<const double> weights, const Columns& unpenalised);

  LossKind kind;
  std::span<const double> targets, weights;
  Columns unpenalised;

  [[nodiscard]] Index n_samples() const noexcept { return std::ssize(targets); }

  /// Sets the point's value, residuals and curvatures from its fitted values.
  void differentiate(LossPoint& point) const;

  /// Moves `point` to these scores, starting near its own fitted values.
  void fit_unpenalised(std::span<const double> scores, LossPoint& point) const;

  [[nodiscard]] const LossPoint& empty_point() const noexcept { return *empty_; }

  /// Whether an objective is below the empty model's by more than rounding.
  [[nodiscard]] bool beats_empty_model(double objective) const { return objective < (1 - 1e-13) * empty_->value; }

  /// A point whose residuals are about those of `from` plus length * step, and are a dual point. Near the edge of the
  /// conjugate's domain the move bends, to stay inside.
  [[nodiscard]] LossPoint move_residuals(const LossPoint& from, std::span<const double> step, double length) const;

  /// -L*(-scale residuals), after clipping into the conjugate's domain.
  [[nodiscard]] double dual(std::span<const double> residuals, double scale) const;

  /// Moves `residuals` into the conjugate's domain and onto free' residuals = 0 and Z' residuals = 0. `free` either
  /// spans Z or is shared by several tasks. If the nearby point that this seeks does not exist, gives 0, which is
  /// always feasible.
  void make_feasible(Vector& residuals, const Columns& free) const;

 private:
  std::shared_ptr<const LossPoint> empty_;  // shared by the copies that a grid makes
};

}  // namespace structsparse
