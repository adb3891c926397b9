#pragma once

#include "base/types.hpp"

namespace structsparse {

/// out = argmin |x - v|^2 / 2 + weight sum_g |x_g|, for labels from 0 to n_groups - 1.
template <class T>
void prox_group(std::span<const T> v, std::span<const Index> labels, Index n_groups, double weight, std::span<T> out);

}  // namespace structsparse
