#pragma once

#include "kernels/cpu/lattice_kernels.hpp"
#include "kernels/cpu/regions.hpp"
#include "kernels/graph_kernels.hpp"
#include "penalties/geometry.hpp"

namespace structsparse {

template <class Device, class T>
std::unique_ptr<DifferenceKernels<Device, T>> difference_kernels(const Differences& d) {
  if (d.lattice) return lattice_kernels<T>(Device{}, *d.lattice);
  return std::make_unique<GraphKernels<Device, T>>(d);
}

/// A Geometry on a device, for arithmetic in T.
template <class Device, class T>
class Structure {
 public:
  explicit Structure(const Geometry& host)
      : geometry(host),
        all_penalised(host.penalises_all()),
        factors_(Buffer<Device, T>::from(host.factors)),
        exact_factors_(Buffer<Device, double>::from(host.factors)) {
    group_starts_ = tables_.of(host.groups.starts);
    group_members_ = tables_.of(host.groups.members);
    if (!host.differences) return;
    require(host.differences->n_features == host.n_features, "the structure does not match the features");
    differences_ = difference_kernels<Device, T>(*host.differences);
    exact_differences_ = difference_kernels<Device, double>(*host.differences);
  }

  template <class U = T>
  DifferenceKernels<Device, U>& differences() {
    if constexpr (std::is_same_v<U, T>)
      return *differences_;
    else
      return *exact_differences_;
  }

  /// The separable terms, in T for steps or in double for values.
  template <class U>
  [[nodiscard]] SeparableView<U> separable(double l1, double l2, double group) const {
    SeparableView<U> view{
        geometry.n_features, group > 0 ? geometry.groups.size() : 0, U(l1), U(l2), U(group), nullptr, group_starts_,
        group_members_};
    if constexpr (std::is_same_v<U, double>)
      view.factors = exact_factors_.data();
    else
      view.factors = factors_.data();
    return view;
  }

  const Geometry& geometry;
  const bool all_penalised;

 private:
  Tables<Device, Id> tables_;
  const Id *group_starts_, *group_members_;
  Buffer<Device, T> factors_;
  Buffer<Device, double> exact_factors_;
  std::unique_ptr<DifferenceKernels<Device, T>> differences_;
  std::unique_ptr<DifferenceKernels<Device, double>> exact_differences_;
};

}  // namespace structsparse
