#pragma once

#include "solvers/newton/dual_newton.hpp"

namespace structsparse {

/// Whether X is wide, and the penalty is a ridge, alone or with one of net and trace, or trace alone.
bool suits_row_space(const HostDesign& design, const Geometry& geometry, const Strengths& strengths, Index n_points);

/// Penalties that rotating the features does not change have optima in the row space of X. There X is a factor of its
/// Gram matrix, with at most n columns. Solves on that factor, maps back, and certifies on X itself.
void solve_in_row_space(const HostDesign& design, const Tasks& tasks, std::span<Problem* const> problems,
                        const Settings& settings, const Stop& stop);

}  // namespace structsparse
