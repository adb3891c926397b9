#pragma once

// Vector registers, and loops cut into tiles of them.

#include <utility>

#include "base/simd.hpp"
#include "base/types.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

template <class T, int Lanes>
using Pack [[gnu::vector_size(Lanes * sizeof(T))]] = T;

template <class T, int Lanes, class Stored>
void load(Pack<T, Lanes>& to, const Stored* from) {
  // Listing the lanes gives one converting load, which GCC does not make of __builtin_convertvector.
  [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    if constexpr (std::is_integral_v<Stored>)
      to = __builtin_convertvector((Pack<int, Lanes>{from[Lane]...}), Pack<T, Lanes>);
    else
      to = Pack<T, Lanes>{static_cast<T>(from[Lane])...};
  }(std::make_index_sequence<Lanes>{});
}

template <class T, class Packed>
void store(T* to, const Packed& from) {
  using Unaligned [[gnu::vector_size(sizeof(Packed)), gnu::aligned(sizeof(T))]] = T;
  *reinterpret_cast<Unaligned*>(to) = from;
}

template <class T, int Lanes>
T sum_of_lanes(const Pack<T, Lanes>& x) {
  if constexpr (Lanes == 2)
    return x[0] + x[1];
  else
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
      using Half = Pack<T, Lanes / 2>;
      return sum_of_lanes<T, Lanes / 2>(Half{x[Lane]...} + Half{x[Lane + Lanes / 2]...});
    }(std::make_index_sequence<Lanes / 2>{});
}

template <int N>
using Count = std::integral_constant<int, N>;

/// Calls body(Count<count>), with the count cut to Most.
template <int Most, class Body>
void with_count(Index count, Body&& body) {
  if (count >= Most) return body(Count<Most>{});
  if constexpr (Most > 1) with_count<Most - 1>(count, body);
}

/// Covers [first, last) with calls body(start, Count<size>), in tiles of Size and then ever smaller ones.
template <int Size, class Body>
void tiled(Index first, Index last, Body&& body) {
  for (; first + Size <= last; first += Size) body(first, Count<Size>{});
  if constexpr (Size > 1) tiled<Size / 4 + (Size < 4)>(first, last, body);
}

STRUCTSPARSE_INLINE_END

}  // namespace structsparse
