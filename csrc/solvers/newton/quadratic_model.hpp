#pragma once

#include "solvers/newton/panel.hpp"

namespace structsparse {

/// The loss's second-order model in a few features, plus a penalty that is a sum over features:
///
///     min_d  -correlation.d + (X d)' H (X d) / 2 + P(w + d)
///
/// Weights and correlations are stored feature by feature. Each feature has a factor of its penalty.
class QuadraticModel {
 public:
  static constexpr Index cached_values = 1 << 17;  // of the columns, beyond which a sweep waits on memory

  QuadraticModel(const Panel& panel, std::vector<const double*> columns, const Problem& problem, const LossPoint& point,
                 Vector weights, Vector correlation, Vector factors);

  /// Coordinate descent with Anderson acceleration, until a sweep's step is `reduction` times the first's, or for about
  /// `max_sweeps`. Returns the number of sweeps.
  Index minimise(double reduction, Index max_sweeps, const Stop& stop);

  [[nodiscard]] const Vector& weights() const noexcept { return weights_; }

 private:
  void measure_diagonal();

  /// The columns lie apart, so the processor cannot guess the next. GCC would drop a call that only prefetches.
  [[gnu::always_inline]] inline void fetch_beyond(Index feature) const;

  /// Updates each feature once, and returns the step's squared norm under the diagonal of the Hessian.
  double sweep();

  /// The same for one feature. `next` has room for its weights.
  template <int Bytes>
  double update(Index feature, std::span<double> next);

  /// Replaces one feature's targets by the penalty's prox.
  void shrink(std::span<double> targets, const double* diagonal, double factor);

  const Panel& panel_;
  const Strengths& strengths_;
  const Index n_tasks_;
  std::vector<const double*> columns_;  // the unpenalised ones last
  Vector weights_, correlation_, factors_, diagonal_, kinks_;
  Panel::Column curvatures_, image_;  // H over the sample weights; that times the columns times d
};

}  // namespace structsparse
