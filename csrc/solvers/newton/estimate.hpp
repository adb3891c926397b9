#pragma once

#include "kernels/cpu/design.hpp"
#include "penalties/tasks.hpp"
#include "solvers/problem.hpp"

namespace structsparse {

/// A primal and a dual point of one problem, in the coordinates of a small design.
struct Estimate {
  Problem* problem = nullptr;
  Vector weights;
  LossPoint dual;
  double stiffness = 0;  // correlation.w / |w|^2, the scale of rho; 0 if the weights are
  double distance = 0;   // how far it may be from the optimum, as the log of a ratio of penalties
  double tolerance = 0;  // a relative gap that will do for now, if that is above the settings'

  /// Records the gap in the problem's solution, from the loss at the weights and the penalty at both points.
  void conclude(const Settings& settings, const LossPoint& primal, const PenaltyTerms& terms) const;

  [[nodiscard]] bool will_do() const noexcept {
    return problem->solution.converged || problem->solution.gap <= tolerance * problem->solution.objective;
  }

  /// Ends a solve, after conclude(): sets the stiffness, and takes the empty model if that is as good.
  void settle(const Settings& settings, const PenaltyTerms& terms);
};

/// Certifies the weights in each estimate's solution on the whole of X, with the estimate's dual point.
void certify(const HostDesign& design, const Geometry& geometry, std::span<const Estimate> estimates,
             const Settings& settings, const Stop& stop);

}  // namespace structsparse
