#pragma once

#include <array>

#include "kernels/buffer.hpp"
#include "kernels/elements.hpp"

namespace structsparse {

template <class Device, class To, class From>
void assign(Buffer<Device, To>& out, const Buffer<Device, From>& x) {
  To* to = out.data();
  const From* from = x.data();
  Device::for_each(out.size(), [=] STRUCTSPARSE_SHARED(Index j) { to[j] = static_cast<To>(from[j]); });
}

template <class To, class Device, class From>
Buffer<Device, To> converted(const Buffer<Device, From>& x) {
  Buffer<Device, To> out(x.size());
  assign(out, x);
  return out;
}

/// The terms of a linear combination, in a form that a kernel can capture.
template <class T, int N>
struct Terms {
  std::array<T, N> scales;
  std::array<const T*, N> vectors;

  [[nodiscard]] STRUCTSPARSE_SHARED T operator()(Index j) const {
    T total = 0;
    for (int k = 0; k < N; ++k) total += scales[k] * vectors[k][j];
    return total;
  }
};

template <class Device, class T, int N>
void combine(Buffer<Device, T>& out, const Terms<T, N>& terms) {
  T* to = out.data();
  Device::for_each(out.size(), [=] STRUCTSPARSE_SHARED(Index j) { to[j] = terms(j); });
}

/// out = sum_k scales[k] * vectors[k]. `out` may be one of them.
template <class Device, class T, class... Vectors>
void combine(Buffer<Device, T>& out, const std::array<double, sizeof...(Vectors)>& scales, const Vectors&... vectors) {
  Terms<T, sizeof...(Vectors)> terms{{}, {vectors.data()...}};
  for (std::size_t k = 0; k < scales.size(); ++k) terms.scales[k] = static_cast<T>(scales[k]);
  combine(out, terms);
}

/// The products of x with each of N vectors, in one pass.
template <class Device, class T, std::size_t N>
std::array<double, N> dots(const Buffer<Device, T>& x, const std::array<const T*, N>& vectors) {
  const T* left = x.data();
  return Device::template reduce<N>(x.size(), [=] STRUCTSPARSE_SHARED(Index j) {
    std::array<double, N> products;
    for (std::size_t k = 0; k < N; ++k) products[k] = double{left[j]} * vectors[k][j];
    return products;
  });
}

template <class Device, class T>
double squared_norm(const Buffer<Device, T>& x) {
  return dots(x, std::array{x.data()})[0];
}

template <class Device, class T>
double largest_magnitude(const Buffer<Device, T>& x) {
  const T* values = x.data();
  return Device::template reduce<0, 1>(
      x.size(), [=] STRUCTSPARSE_SHARED(Index j) { return std::array<double, 1>{std::abs(values[j])}; })[0];
}

/// out = x, with entries no larger than the threshold set to 0.
template <class Device, class T>
void hard_threshold(Buffer<Device, T>& out, const Buffer<Device, T>& x, double threshold) {
  T* to = out.data();
  const T* from = x.data();
  const T limit = static_cast<T>(threshold);
  Device::for_each(x.size(), [=] STRUCTSPARSE_SHARED(Index j) { to[j] = std::abs(from[j]) > limit ? from[j] : T{0}; });
}

}  // namespace structsparse
