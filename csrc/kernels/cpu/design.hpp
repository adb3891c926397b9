#pragma once

#include "kernels/cpu/device.hpp"
#include "kernels/design.hpp"

namespace structsparse {

/// Reads X in place: it must outlive the design.
template <class Stored>
std::unique_ptr<Design<Cpu>> make_design(const MatrixView<Stored>& x);

}  // namespace structsparse
