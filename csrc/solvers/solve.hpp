#pragma once

#include "kernels/design.hpp"
#include "penalties/structure.hpp"
#include "solvers/problem.hpp"

namespace structsparse {

/// Solves each problem from the start in its solution. If `single`, iterations begin in single precision, and move to
/// double for any problem that stalls. Certificates are always in double.
template <class Device>
void solve(const Design<Device>& design, const Geometry& geometry, std::span<Problem> problems,
           const Settings& settings, bool single, const Stop& stop);

}  // namespace structsparse
