#pragma once

#include "base/blas.hpp"
#include "base/stop.hpp"

namespace structsparse {

/// Lowers d' H d / 2 - pull' d over moves d of x that keep its sum and its bounds, given the Cholesky factor of H.
/// It follows Newton's direction, and turns whenever an entry meets its bound, which then holds that entry.
template <class T>
void descend_face(const SymmetricOf<T>& factor, Vector pull, std::span<const double> lower,
                  std::span<const double> upper, std::span<double> x, const Stop& stop);

}  // namespace structsparse
