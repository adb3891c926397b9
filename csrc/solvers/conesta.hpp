#pragma once

#include "solvers/fista.hpp"

namespace structsparse {

/// CONESTA (Hadj-Selem et al. 2018): FISTA on TV with Nesterov's smoothing, which is lowered in stages.
/// Each stage aims at half the last one's precision, with the smoothing that minimises its worst-case iterations.
template <class Device, class T>
class Conesta {
 public:
  explicit Conesta(Iterate<Device, T>& iterate)
      : it_(iterate), momentum_(iterate), target_(iterate.weights.size()), precision_(iterate.point.value) {
    if (!it_.penalty.strengths.has_differences()) return;
    const Differences& differences = *it_.penalty.geometry().differences;
    squared_norm_ = differences.squared_norm;
    bias_ = it_.penalty.strengths.tv * dot(differences.weights, differences.weights) / 2;
  }

  void propose() { momentum_.take_gradient(); }

  void update() {
    const Strengths& strengths = it_.penalty.strengths;
    if (smoothing_ == 0) smoothing_ = best_smoothing();
    const double curvature = smooth_lipschitz() + squared_norm_ * strengths.tv / smoothing_;
    it_.penalty.subtract_smoothed_gradient(momentum_.ahead(), smoothing_, it_.correlation, target_);
    combine(target_, {curvature, 1}, momentum_.ahead(), target_);
    it_.penalty.shrink_only(target_, curvature, it_.weights);
  }

  void observe() {
    momentum_.advance();
    // The flow is the smoothed gradient, so its part of the true gap is the smoothing's own error.
    if (bias_ == 0 || it_.gap > precision_) return;
    precision_ = std::max(it_.gap, 1e-16 * it_.objective) / 2;
    smoothing_ = best_smoothing();
  }

 private:
  double smooth_lipschitz() { return momentum_.lipschitz() + 2 * it_.penalty.strengths.graphnet * squared_norm_; }

  /// The smoothed TV is below the true one by at most bias * smoothing.
  double best_smoothing() {
    if (bias_ == 0 || precision_ == 0) return 1;
    const double roughness = it_.penalty.strengths.tv * squared_norm_, scaled = bias_ * roughness;
    return roughness * precision_ / (scaled + std::sqrt(scaled * (scaled + smooth_lipschitz() * precision_)));
  }

  Iterate<Device, T>& it_;
  Momentum<Device, T> momentum_;
  Buffer<Device, T> target_;
  double precision_, smoothing_ = 0, squared_norm_ = 0, bias_ = 0;
};

}  // namespace structsparse
