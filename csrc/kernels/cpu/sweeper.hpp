#pragma once

#include "kernels/cpu/device.hpp"
#include "kernels/differences.hpp"

namespace structsparse {

template <class T>
class LatticeSweeper<Cpu, T> {
 public:
  explicit LatticeSweeper(const Differences& differences)
      : lattice_(*differences.lattice), scratch_(available_threads()) {}

  /// Safe to call from each thread of one parallel loop.
  void run(const DifferencesView& d, const SeparableView<T>& h, const PrimalDualStep<T>& step,
           const PrimalDualState<T>& state, int count, const Stop& stop);

 private:
  const Lattice& lattice_;
  std::vector<Buffer<Cpu, T>> scratch_;  // per thread; cells that are not sites stay 0
};

}  // namespace structsparse
