#pragma once

// The proxes that have a closed form. Each reads its input for the check and for the result at once.

#include <cmath>
#include <limits>

#include "base/types.hpp"

namespace structsparse {

/// Whether values with this sum of squares can be squared in T, far from overflow and underflow. Not so for NaN.
template <class T>
bool squares_in_range(double sum) {
  constexpr int power = std::numeric_limits<T>::max_exponent / 2;
  return sum >= std::ldexp(1.0, -power) && sum <= std::ldexp(1.0, power);
}

/// out = argmin |x - v|^2 / 2 + weight |x|_1. False unless v is finite.
template <class T>
[[nodiscard]] bool prox_l1(std::span<const T> v, double weight, std::span<T> out);

/// out = argmin |x - v|^2 / 2 + weight sum_g |x_g|. False unless the squares of v are in the range of doubles.
/// Labels from 0 to the size of v are always taken. Others may throw std::out_of_range.
template <class T, class Label>
[[nodiscard]] bool prox_group(std::span<const T> v, std::span<const Label> labels, double weight, std::span<T> out);

}  // namespace structsparse
