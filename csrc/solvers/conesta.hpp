#pragma once

#include "penalties/spatial.hpp"
#include "solvers/fista.hpp"

namespace structsparse {

/// CONESTA (Hadj-Selem et al. 2018): FISTA on TV with Nesterov's smoothing, which is lowered in stages.
/// A stage ends when the smoothing's measured error is most of the gap. The next halves the smoothing, but never goes
/// below the value that minimises the worst-case iterations to half that gap.
template <class Device, class T>
class Conesta {
 public:
  explicit Conesta(Iterate<Device, T>& iterate)
      : it_(iterate),
        penalty_(dynamic_cast<SpatialPenalty<Device, T>&>(*iterate.penalty)),
        momentum_(iterate),
        target_(iterate.weights.size()) {
    if (!penalty_.strengths.has_differences()) return;
    const Differences& differences = *penalty_.geometry().differences;
    squared_norm_ = differences.squared_norm;
    bias_ = penalty_.strengths.tv * differences.squared_weights / 2;
  }

  void propose() { momentum_.take_gradient(); }

  void update() {
    if (smoothing_ == 0) {  // one step on the true penalty measures how far the start is from the optimum
      combine(target_, {momentum_.lipschitz(), 1}, momentum_.ahead(), it_.correlation);
      return penalty_.prox(target_, momentum_.lipschitz(), it_.weights);
    }
    const double curvature = smooth_lipschitz() + squared_norm_ * penalty_.strengths.tv / smoothing_;
    penalty_.subtract_smoothed_gradient(momentum_.ahead(), smoothing_, it_.correlation, target_);
    combine(target_, {curvature, 1}, momentum_.ahead(), target_);
    penalty_.shrink_only(target_, curvature, it_.weights);
  }

  void observe() {
    if (!momentum_.advance()) return;
    // With bare features only a certificate sees the whole gap.
    const double gap = penalty_.has_bare_features() ? std::max(it_.gap, it_.problem.solution.gap) : it_.gap;
    const double safest = best_smoothing(std::clamp(gap, 1e-16 * it_.objective, it_.objective) / 2);
    if (smoothing_ == 0)
      smoothing_ = safest;
    else if (it_.terms.flow_gap() > gap / 2 && smoothing_ > 2 * safest)
      smoothing_ /= 2;
  }

 private:
  double smooth_lipschitz() { return momentum_.lipschitz() + 2 * penalty_.strengths.graphnet * squared_norm_; }

  /// The smoothed TV is below the true one by at most bias * smoothing.
  double best_smoothing(double precision) {
    if (bias_ == 0 || !(precision > 0)) return 1;
    const double roughness = penalty_.strengths.tv * squared_norm_, scaled = bias_ * roughness;
    return roughness * precision / (scaled + std::sqrt(scaled * (scaled + smooth_lipschitz() * precision)));
  }

  Iterate<Device, T>& it_;
  SpatialPenalty<Device, T>& penalty_;
  Momentum<Device, T> momentum_;
  Buffer<Device, T> target_;
  double smoothing_ = 0, squared_norm_ = 0, bias_ = 0;
};

}  // namespace structsparse
