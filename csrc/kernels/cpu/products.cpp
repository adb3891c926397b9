#include "kernels/cpu/products.hpp"

#include <algorithm>
#include <cstring>

#include "base/threads.hpp"
#include "kernels/cpu/packs.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

namespace {

/// totals[k * stride + r] += line r . vectors[k], over [first, last). `upcoming` is where the next lines start.
template <int Lanes, int Rows, int Vectors, class Stored, class T>
void dot_tile(const Stored* lines, Index line_stride, const T* const* vectors, Index first, Index last, Index upcoming,
              double* totals, Index stride) {
  Pack<T, Lanes> sums[Rows][Vectors] = {};
  Index j = first;
  for (; j + Lanes <= last; j += Lanes) {
    Pack<T, Lanes> v[Vectors], x;
#pragma GCC unroll 4
    for (int k = 0; k < Vectors; ++k) load<T, Lanes>(v[k], vectors[k] + j);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      __builtin_prefetch(lines + r * line_stride + j + upcoming);
      load<T, Lanes>(x, lines + r * line_stride + j);
#pragma GCC unroll 4
      for (int k = 0; k < Vectors; ++k) sums[r][k] += x * v[k];
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r)
#pragma GCC unroll 4
    for (int k = 0; k < Vectors; ++k) {
      T values[Lanes], total = 0;
      std::memcpy(values, &sums[r][k], sizeof values);
#pragma omp simd reduction(+ : total)
      for (int lane = 0; lane < Lanes; ++lane) total += values[lane];
      for (Index i = j; i < last; ++i) total += static_cast<T>(lines[r * line_stride + i]) * vectors[k][i];
      totals[k * stride + r] += total;
    }
}

/// out[k][j...] += sum over lines [first, last) of vectors[k][i] * line i, for Packs * Lanes values from j.
template <int Lanes, int Packs, int Vectors, class Stored, class T>
void combine_tile(const Lines<Stored>& lines, Index first, Index last, Index j, const T* const* vectors,
                  T* const* out) {
  Pack<T, Lanes> sums[Vectors][Packs] = {};
  for (Index i = first; i < last; ++i) {
    const Stored* line = lines.data + i * lines.stride + j;
    Pack<T, Lanes> x[Packs];
#pragma GCC unroll 4
    for (int c = 0; c < Packs; ++c) {
      if (c * Lanes * sizeof(Stored) % 64 == 0) __builtin_prefetch(line + c * Lanes + 1024 / sizeof(Stored));
      load<T, Lanes>(x[c], line + c * Lanes);
    }
#pragma GCC unroll 4
    for (int k = 0; k < Vectors; ++k)
#pragma GCC unroll 4
      for (int c = 0; c < Packs; ++c) sums[k][c] += vectors[k][i] * x[c];
  }
#pragma GCC unroll 4
  for (int k = 0; k < Vectors; ++k)
#pragma GCC unroll 4
    for (int c = 0; c < Packs; ++c) {
      Pack<T, Lanes> total;
      std::memcpy(&total, out[k] + j + c * Lanes, sizeof total);
      total += sums[k][c];
      std::memcpy(out[k] + j + c * Lanes, &total, sizeof total);
    }
}

/// Register tiles are 4 vectors by this many packs: AVX-512 has 32 registers, the others 16.
constexpr int tile_side(int bytes) { return bytes == 64 ? 4 : 2; }

template <class Stored>
bool worth_threads(const Lines<Stored>& lines, Index n_vectors) {
  return lines.count * lines.length * n_vectors > 1 << 18;
}

}  // namespace

template <class Stored, class T>
void dot_lines(const Lines<Stored>& lines, std::span<const T* const> vectors, std::span<T* const> out) {
  // A panel's lines share each stretch of the vectors while it is in cache.
  const Index threads = available_threads(), n_panels = ceil_div(lines.count, 128 * threads) * threads;
  const Index panel = 6 * std::max<Index>(ceil_div(lines.count, 6 * std::max<Index>(n_panels, 1)), 1);
  const Index n_vectors = std::ssize(vectors), stretch = n_vectors > 4 ? 8192 / sizeof(T) : 16384;
  parallel_tasks(ceil_div(lines.count, panel), worth_threads(lines, n_vectors), [&](Index task) {
    const Index top = task * panel, bottom = std::min(lines.count, top + panel);
    Vector totals(n_vectors * panel);
    vectorised([&](auto width) {
      constexpr int lanes = width / sizeof(T);
      for (Index j = 0; j < lines.length; j += stretch)
        tiled<width == 64 ? 6 : 2>(top, bottom, [&](Index i, auto rows) {
          const Index upcoming = n_vectors > 4 ? rows * lines.stride : 1024 / sizeof(Stored);
          tiled<4>(0, n_vectors, [&](Index k, auto count) {
            dot_tile<lanes, rows, count>(lines.data + i * lines.stride, lines.stride, &vectors[k], j,
                                         std::min(lines.length, j + stretch), upcoming, &totals[k * panel + i - top],
                                         panel);
          });
        });
    });
    for (Index k = 0; k < n_vectors; ++k)
      for (Index i = top; i < bottom; ++i) out[k][i] = static_cast<T>(totals[k * panel + i - top]);
  });
}

template <class Stored, class T>
void combine_lines(const Lines<Stored>& lines, std::span<const T* const> vectors, std::span<T* const> out) {
  // A task's stretch of the outputs stays in cache while the lines stream past, a few at a time.
  const Index n_vectors = std::ssize(vectors), depth = n_vectors > 4 ? 32 : 8;
  const Index stretch =
      std::min<Index>(n_vectors > 4 ? 4096 : 16384, ceil_div(lines.length, 64 * available_threads()) * 64);
  parallel_tasks(ceil_div(lines.length, stretch), worth_threads(lines, n_vectors), [&](Index task) {
    const Index first = task * stretch, last = std::min(lines.length, first + stretch);
    for (T* sums : out) std::fill(sums + first, sums + last, T{0});
    vectorised([&](auto width) {
      constexpr int lanes = width / sizeof(T);
      for (Index top = 0; top < lines.count; top += depth) {
        const Index bottom = std::min(lines.count, top + depth), packs = (last - first) / lanes;
        tiled<tile_side(width)>(0, packs, [&](Index pack, auto side) {
          tiled<4>(0, n_vectors, [&](Index k, auto count) {
            combine_tile<lanes, side, count>(lines, top, bottom, first + pack * lanes, &vectors[k], &out[k]);
          });
        });
        for (Index j = first + packs * lanes; j < last; ++j)
          for (Index k = 0; k < n_vectors; ++k)
            for (Index i = top; i < bottom; ++i)
              out[k][j] += vectors[k][i] * static_cast<T>(lines.data[i * lines.stride + j]);
      }
    });
  });
}

STRUCTSPARSE_INLINE_END

template void dot_lines(const Lines<std::int8_t>&, std::span<const float* const>, std::span<float* const>);
template void dot_lines(const Lines<float>&, std::span<const float* const>, std::span<float* const>);
template void dot_lines(const Lines<float>&, std::span<const double* const>, std::span<double* const>);
template void dot_lines(const Lines<double>&, std::span<const double* const>, std::span<double* const>);
template void combine_lines(const Lines<std::int8_t>&, std::span<const float* const>, std::span<float* const>);
template void combine_lines(const Lines<float>&, std::span<const float* const>, std::span<float* const>);
template void combine_lines(const Lines<float>&, std::span<const double* const>, std::span<double* const>);
template void combine_lines(const Lines<double>&, std::span<const double* const>, std::span<double* const>);

}  // namespace structsparse
