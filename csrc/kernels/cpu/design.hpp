#pragma once

#include "kernels/cpu/device.hpp"
#include "kernels/design.hpp"

namespace structsparse {

/// Reads X in place: it must outlive the design.
template <class Stored>
std::unique_ptr<Design<Cpu>> make_design(const MatrixView<Stored>& x);

/// out[k] = X vectors[k], or X' vectors[k] if `transposed`, accumulated in T.
template <class Stored, class T>
void multiply(const MatrixView<Stored>& x, bool transposed, std::span<const T* const> vectors, std::span<T* const> out);

}  // namespace structsparse
