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

/// The independent calls body(0) ... body(size - 1), each of about `cost` operations.
template <class Body>
struct Loop {
  Index size;
  Body body;
  Index cost;
};

template <class T>
STRUCTSPARSE_SHARED T soft_threshold(T x, T threshold) {
  return x - smaller(larger(x, -threshold), threshold);
}

/// The factor that projects a vector onto a ball.
template <class T>
STRUCTSPARSE_SHARED T ball_factor(T squared_norm, T radius) {
  return squared_norm > radius * radius ? radius / std::sqrt(squared_norm) : T{1};
}

/// One primal-dual step on  min_w  curvature/2 |w|^2 - target.w + separable(w) + sum tv |Dw| + graphnet |Dw|^2:
///
///     next = argmin_x (curvature + inertia)/2 |x|^2 - (target + inertia w - D'u).x + separable(x)
///     u    = dual_factor * (u + dual_step D(2 next - w))
template <class T>
struct PrimalDualStep {
  T curvature, inertia, dual_step, tv;
  T leak;  // the share of a flow beyond the TV ball that GraphNet keeps: 2 graphnet / (2 graphnet + dual_step)

  [[nodiscard]] STRUCTSPARSE_SHARED T dual_factor(T squared_norm, T site_weight) const {
    return leak + (1 - leak) * ball_factor(squared_norm, tv * site_weight);
  }
};

}  // namespace structsparse
