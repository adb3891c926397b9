#pragma once

// Products of a large matrix with a few vectors, which read the matrix once and in place. BLAS would repack it for
// every call, and cannot accumulate float data in double.

#include "base/types.hpp"

namespace structsparse {

/// `count` contiguous lines of `length` values: the rows or the columns of a matrix.
template <class Stored>
struct Lines {
  const Stored* data;
  Index count, length, stride;
};

/// out[k][i] = line i . vectors[k]
template <class Stored, class T>
void dot_lines(const Lines<Stored>& lines, std::span<const T* const> vectors, std::span<T* const> out);

/// out[k] = sum_i vectors[k][i] * line i
template <class Stored, class T>
void combine_lines(const Lines<Stored>& lines, std::span<const T* const> vectors, std::span<T* const> out);

}  // namespace structsparse
