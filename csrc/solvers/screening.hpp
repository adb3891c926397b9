#pragma once

#include "kernels/cpu/design.hpp"
#include "penalties/geometry.hpp"
#include "solvers/problem.hpp"

namespace structsparse {

using Solve = std::function<void(const HostDesign&, const Geometry&, std::span<Problem>, const Settings&)>;

/// Whether X is so wide, and the single task's penalty so sparse, that its support is probably a small part of X.
bool suits_screening(const HostDesign& design, const Geometry& geometry, const Problem& problem);

/// Has `solve` take a few neighbouring problems on the columns most likely to be active, with the other weights at 0,
/// and certifies the results on all of X. The set grows until that passes. Problems whose support proves large are
/// left open.
void solve_screened(const HostDesign& design, const Geometry& geometry, std::span<Problem* const> problems,
                    const Settings& settings, bool single, const Solve& solve, const Stop& stop);

}  // namespace structsparse
