#pragma once

#include "solvers/iterate.hpp"

namespace structsparse {

/// A pruned copy of an iterate's weights and a feasible dual point, whose gap is computed in double throughout.
/// Between construction and conclude(), the caller sets scores = X weights and correlation = X' residuals.
template <class Device, class T>
class Certificate {
 public:
  /// Weights up to `dust` times the largest are pruned, if that costs the objective at most `allowance`.
  Certificate(Iterate<Device, T>& iterate, double dust, double allowance)
      : weights(iterate.weights.size()), correlation(weights.size()), residuals(iterate.residuals), it_(iterate) {
    it_.loss.make_feasible(residuals, it_.problem.free);
    if (!(it_.objective < (1 - 1e-13) * it_.empty.value)) return;  // the empty model is at least as good
    assign(weights, it_.weights);
    // Without TV, zeros come from a threshold and are exact already.
    if (it_.penalty.strengths.tv == 0) return;
    const double largest = largest_magnitude(it_.weights), limit = it_.terms.prox_objective(0) + allowance;
    Buffer<Device, T> pruned(weights.size());
    for (; dust > 1e-12; dust /= 10) {
      hard_threshold(pruned, it_.weights, dust * largest);
      if (it_.penalty.linearised_objective(pruned, it_.correlation) > limit) continue;
      assign(weights, pruned);
      return;
    }
  }

  Buffer<Device, double> weights, correlation;
  Vector scores, residuals;

  /// Writes the model and its gap to the problem's solution.
  void conclude(const Settings& settings) {
    LossPoint point = it_.point;
    it_.loss.fit_unpenalised(scores, point);
    const PenaltyTerms terms = it_.penalty.exact_terms(weights, correlation);
    // The objective is never negative, so 0 is a lower bound too.
    const auto loss_dual = [&](double scale) { return it_.loss.dual(residuals, scale); };
    double lower = std::max(0.0, terms.lower_bound(loss_dual));
    if (it_.penalty.can_drain_excess())
      lower = std::max(lower, it_.penalty.drained_terms(weights, correlation).lower_bound(loss_dual));
    Solution& solution = it_.problem.solution;
    solution.weights = weights.download();
    solution.coefficients = point.coefficients;
    solution.objective = point.value + terms.value();
    solution.gap = std::max(solution.objective - lower, 0.0);  // below 0 by rounding only
    solution.converged = solution.gap <= allowed_gap(settings, solution.objective, it_.empty.value);
  }

  /// An exact fit has objective 0 and no relative gap: it is done once the objective is lost in rounding.
  static double allowed_gap(const Settings& settings, double objective, double empty_objective) {
    return objective <= 1e-20 * empty_objective ? objective : settings.tolerance * objective;
  }

 private:
  Iterate<Device, T>& it_;
};

}  // namespace structsparse
