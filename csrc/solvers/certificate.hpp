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
    if (!it_.loss.beats_empty_model(it_.objective)) return;
    assign(weights, it_.weights);
    it_.penalty->prune(it_.weights, it_.correlation, dust, it_.terms.prox_objective(0) + allowance, weights);
  }

  Buffer<Device, double> weights, correlation;
  Vector scores, residuals;

  /// Writes the model and its gap to the problem's solution.
  void conclude(const Settings& settings) {
    LossPoint point = it_.point;
    it_.loss.fit_unpenalised(scores, point);
    const auto loss_dual = [&](double scale) { return it_.loss.dual(residuals, scale); };
    Solution& solution = it_.problem.solution;
    Device::copy(solution.weights.data(), weights.data(), solution.weights.size_bytes());
    solution.conclude(settings, point, it_.penalty->certify(weights, correlation, loss_dual), it_.empty.value);
    solution.residuals = residuals;
  }

 private:
  Iterate<Device, T>& it_;
};

}  // namespace structsparse
