#pragma once

#include "losses/newton_system.hpp"
#include "solvers/newton/estimate.hpp"

namespace structsparse {

/// Builds K = X J X', where J is the Jacobian of the penalty's prox.
class Linearisation {
 public:
  virtual ~Linearisation() = default;

  /// The factored system (I + H K) x = b, where the prox at `curvature` took `target` to w. Null if rounding makes it
  /// indefinite.
  virtual NewtonSystem* factor(const TaskPenalty& penalty, const Vector& target, const Vector& w, double curvature,
                               const Vector& loss_curvatures) = 0;
};

/// The dual augmented Lagrangian of Tomioka, Suzuki and Sugiyama (2011). Each proximal step
///
///     min_w  loss(X w + Z b) + P(w) + rho/2 |w - centre|^2
///
/// has a smooth dual in the n residuals, with w = prox_P(rho centre + X' residuals), which damped Newton maximises.
/// Improves the estimate until its gap on `design` will do, or it stalls. Records that gap in the problem's solution,
/// but not the weights.
void dual_newton(const HostDesign& design, const Geometry& geometry, Linearisation& linearisation, Estimate& estimate,
                 const Settings& settings, const Stop& stop);

}  // namespace structsparse
