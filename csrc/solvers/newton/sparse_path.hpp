#pragma once

#include "solvers/newton/dual_newton.hpp"

namespace structsparse {

/// Whether the penalty is sparse with a closed prox, unless it ties tall tasks together.
bool suits_sparse_path(const HostDesign& design, const Geometry& geometry, const Strengths& strengths);

/// Solves a few points in a row on a working set of columns, then checks them all in one pass over X. If no feature
/// outside the set is beyond its threshold, none adds to the conjugate, so the gap on the set is the gap on X.
void solve_sparse_path(const HostDesign& design, const Geometry& geometry, std::span<Problem* const> problems,
                       const Settings& settings, const Stop& stop);

}  // namespace structsparse
