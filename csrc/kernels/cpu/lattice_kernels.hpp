#pragma once

#include "kernels/cpu/device.hpp"
#include "kernels/differences.hpp"

namespace structsparse {

template <class T>
std::unique_ptr<DifferenceKernels<Cpu, T>> lattice_kernels(Cpu, const Lattice& lattice);

}  // namespace structsparse
