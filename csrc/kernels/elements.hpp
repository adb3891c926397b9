#pragma once

// The arithmetic of one feature or one site, shared by every layout and device.

#include <cmath>

#include "base/types.hpp"

namespace structsparse {

// Unlike std::max and std::min these return values, which keeps loops vectorisable.
template <class T>
STRUCTSPARSE_SHARED T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
STRUCTSPARSE_SHARED T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
STRUCTSPARSE_SHARED T square(T x) {
  return x * x;
}

template <class T>
STRUCTSPARSE_SHARED T soft_threshold(T x, T threshold) {
  return x - smaller(larger(x, -threshold), threshold);
}

/// The factor that projects a vector onto a ball.
template <class T>
STRUCTSPARSE_SHARED T ball_factor(T squared_norm, T radius) {
  return squared_norm > radius * radius ? radius / std::sqrt(squared_norm) : T{1};
}

}  // namespace structsparse
