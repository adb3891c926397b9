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

  virtual void take_steps(const SeparableView<T>& h, const PrimalDualRun& run, const PrimalDualState<T>& state,
                          const Stop& stop) = 0;
};

/// A run of steps in plain sweeps. dual_half(step, ahead, rest) moves the flow, and takes D'flow off `rest`. `ahead`
/// has a last entry that stays 0.
template <class Device, class T, class DualHalf>
void alternate_halves(const SeparableView<T>& h, const PrimalDualRun& run, const PrimalDualState<T>& state,
                      const Stop& stop, DualHalf&& dual_half) {
  Buffer<Device, T> aheads(h.n_features + 1), rests(aheads.size());
  const T* target = state.target;
  T *w = state.w, *ahead = aheads.data(), *rest = rests.data();
  Device::for_each(h.n_features, [=] STRUCTSPARSE_SHARED(Index j) { ahead[j] = w[j], rest[j] = target[j]; });
  for (int k = 0; k < run.count; ++k) {
    stop.check();
    const PrimalDualStep<T> step = run.step<T>(k);
    dual_half(step, ahead, rest);
    const auto pull = [=] STRUCTSPARSE_SHARED(Index j) { return rest[j] + step.inertia * w[j]; };
    shrink_each<Device>(h, T(run.curvature) + step.inertia, pull, [=] STRUCTSPARSE_SHARED(Index j, T next) {
      ahead[j] = step.ahead(next, w[j]);
      w[j] = next;
      rest[j] = target[j];
    });
  }
}

// Each device also has
//
//     std::unique_ptr<DifferenceKernels<Device, T>> lattice_kernels<T>(Device, const Lattice&)
//     void average_flat_regions(Device, const Differences&, const T* flow, T tv, T* values)

}  // namespace structsparse
