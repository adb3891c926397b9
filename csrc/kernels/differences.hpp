#pragma once

#include "base/stop.hpp"
#include "geometry/differences.hpp"
#include "kernels/separable.hpp"
#include "kernels/sites.hpp"

namespace structsparse {

/// The arrays of a run of primal-dual steps.
template <class T>
struct PrimalDualState {
  const T* target;
  T *w, *flow;
};

/// The kernels of a difference operator D, on weights and flows in T. Each thread of a parallel loop may call them.
template <class Device, class T>
class DifferenceKernels {
 public:
  virtual ~DifferenceKernels() = default;

  /// out = c - D'flow, in T or in double.
  virtual void subtract_adjoint(const T* c, const T* flow, T* out) = 0;
  virtual void subtract_adjoint_exactly(const T* c, const T* flow, double* out) = 0;

  /// Computed in double.
  virtual DifferenceSums sums(const SiteTerms<double>& terms, const T* w, const T* flow) = 0;

  virtual void smoothed_flow(const SiteTerms<T>& terms, T smoothing, const T* w, T* flow) = 0;

  /// The dual half of a step.
  virtual void ascend(const PrimalDualStep<T>& step, const T* ahead, T* flow) = 0;

  virtual void take_steps(const SeparableView<T>& h, const PrimalDualRun& run, const PrimalDualState<T>& state,
                          const Stop& stop) {
    Buffer<Device, T> ahead(h.n_features), rest(h.n_features);
    for (int k = 0; k < run.count; ++k) {
      stop.check();
      const PrimalDualStep<T> step = run.step<T>(k);
      ascend(step, k == 0 ? state.w : ahead.data(), state.flow);
      subtract_adjoint(state.target, state.flow, rest.data());
      T *w = state.w, *to = ahead.data(), *from = rest.data();
      const auto pull = [=] STRUCTSPARSE_SHARED(Index j) { return from[j] + step.inertia * w[j]; };
      shrink_each<Device>(h, T(run.curvature) + step.inertia, pull, [=] STRUCTSPARSE_SHARED(Index j, T next) {
        to[j] = step.ahead(next, w[j]);
        w[j] = next;
      });
    }
  }
};

// Each device also has
//
//     std::unique_ptr<DifferenceKernels<Device, T>> lattice_kernels<T>(Device, const Lattice&)
//     void average_flat_regions(Device, const Differences&, const T* flow, T tv, T* values)

}  // namespace structsparse
