#pragma once

#include "solvers/newton/estimate.hpp"

namespace structsparse {

/// A start for `problem` from the estimates before it on a tour, of which the last two are used. Without any, it is
/// the empty model with `size` weights.
Estimate extrapolate(Problem& problem, std::span<const Estimate> earlier, Index size);

}  // namespace structsparse
