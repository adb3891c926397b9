#include "kernels/cpu/slim.hpp"

#include <algorithm>

#include "kernels/cpu/packs.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

namespace {

constexpr Index line = 8;      // doubles in a cache line, and in the widest pack
constexpr Index widest = 128;  // columns, beyond which BLAS is as fast

constexpr Index padded(Index n) { return ceil_div(n, line) * line; }

/// Register tiles are this many rows by three packs: AVX-512 has 32 registers, the others 16.
constexpr int tile_rows(int lanes) { return lanes == 8 ? 8 : 4; }

/// A row-major matrix whose size is known from the others in a product.
template <class T>
struct Rows {
  T* data;
  Index stride;
};

/// C = A B, or C += A B, for Height rows of A and Packs packs of each row of B. The rows of C are written in order.
/// each_step() prefetches: a burst of prefetches would stall, but one a step hides behind the arithmetic.
template <int Lanes, int Height, int Packs, bool Add, class Step>
void multiply_tile(const MatrixView<double>& a, Rows<const double> b, Rows<double> c, Step& each_step) {
  Pack<double, Lanes> sums[Height][Packs] = {}, x[Packs];
  for (Index k = 0; k < a.columns; ++k) {
    each_step();
#pragma GCC unroll 3
    for (int p = 0; p < Packs; ++p) load<double, Lanes>(x[p], b.data + k * b.stride + p * Lanes);
#pragma GCC unroll 8
    for (int r = 0; r < Height; ++r)
#pragma GCC unroll 3
      for (int p = 0; p < Packs; ++p) sums[r][p] += a(r, k) * x[p];
  }
#pragma GCC unroll 8
  for (int r = 0; r < Height; ++r)
#pragma GCC unroll 3
    for (int p = 0; p < Packs; ++p) {
      double* to = c.data + r * c.stride + p * Lanes;
      if (Add) load<double, Lanes>(x[p], to), sums[r][p] += x[p];
      store(to, sums[r][p]);
    }
}

/// The same for `width` columns of B, rounded up to whole packs, from the last tile to the first. What spills over the
/// end of a row of C is thus overwritten, but for the last row's.
template <int Lanes, int Height, bool Add, class Step>
void multiply_band(const MatrixView<double>& a, Rows<const double> b, Index width, Rows<double> c, Step&& each_step) {
  for (Index left = ceil_div(width, Lanes); left > 0;)
    with_count<3>(left == 4 ? 2 : left, [&](auto packs) {
      const Index j = (left -= packs) * Lanes;
      multiply_tile<Lanes, Height, packs, Add>(a, {b.data + j, b.stride}, {c.data + j, c.stride}, each_step);
    });
}

/// The rows whose last pack stays inside a row-major matrix.
Index safe_rows(Index rows, Index columns) { return std::max<Index>(rows - ceil_div(line - 1, columns), 0); }

/// Adds the first `rows`, a multiple of four, where a row fits one pack. Every pair of its N values meets in a product
/// of the row with itself, rotated by at most N / 2 places.
template <int Lanes, int N>
void add_narrow_gram(const MatrixView<double> m, Index rows, Rows<double> gram) {
  constexpr int turns = N / 2 + 1;
  Pack<double, Lanes> sums[4][turns] = {}, x;
  const auto add_turn = [&]<std::size_t Turn, std::size_t... Lane>(int r, std::index_sequence<Lane...>) {
    sums[r][Turn] += x * __builtin_shufflevector(x, x, (Lane + Turn) % N...);
  };
  for (Index top = 0; top < rows; top += 4)
#pragma GCC unroll 4
    for (int r = 0; r < 4; ++r) {
      load<double, Lanes>(x, m.data + (top + r) * m.stride);
      [&]<std::size_t... Turn>(std::index_sequence<Turn...>) {
        (add_turn.template operator()<Turn>(r, std::make_index_sequence<Lanes>{}), ...);
      }(std::make_index_sequence<turns>{});
    }
#pragma GCC unroll 5
  for (int turn = 0; turn < turns; ++turn) {
    x = (sums[0][turn] + sums[1][turn]) + (sums[2][turn] + sums[3][turn]);
    for (int i = 0; i < (2 * turn == N ? turn : N); ++i) {  // half a turn meets each pair twice
      const int j = (i + turn) % N;
      gram.data[std::max(i, j) * gram.stride + std::min(i, j)] += x[i];
    }
  }
}

/// gram(i, j) += column i . column j, for j <= i at least.
template <int Lanes>
void add_gram_of_rows(const MatrixView<double>& m, Rows<double> gram) {
  const Index n = m.columns, safe = safe_rows(m.rows, n) / 4 * 4;
  const Index depth = std::max<Index>(2400 / n, 32);  // a block fits L1
  const bool narrow = n <= Lanes;
  if (narrow) with_count<Lanes>(n, [&](auto count) { add_narrow_gram<Lanes, count>(m, safe, gram); });
  for (Index top = narrow ? safe : 0; top < safe; top += depth) {
    const double *block = m.data + top * m.stride, *upcoming = block + depth * m.stride;
    for (Index i = 0; i < n; i += tile_rows(Lanes))
      with_count<tile_rows(Lanes)>(n - i, [&](auto height) {
        multiply_band<Lanes, height, true>({block + i, height, std::min(depth, safe - top), m.stride, true},
                                           {block, m.stride}, i + height, {gram.data + i * gram.stride, gram.stride},
                                           [&] { __builtin_prefetch(upcoming += 5); });
      });
  }
  for (Index k = safe; k < m.rows; ++k)
    for (Index i = 0; i < n; ++i)
      add_scaled({gram.data + i * gram.stride, std::size_t(i + 1)}, m(k, i), {&m(k, 0), std::size_t(n)});
}

/// The same for contiguous columns, in squares of dot products.
template <int Lanes>
void add_gram_of_columns(const MatrixView<double>& m, Rows<double> gram) {
  constexpr int side = Lanes == 8 ? 4 : 3;
  const Index n = m.columns, whole = m.rows / Lanes * Lanes;
  const auto column = [&](Index j) { return m.data + std::min(j, n - 1) * m.stride; };
  for (Index i = 0; i < n; i += side)
    for (Index j = 0; j <= i; j += side) {
      Pack<double, Lanes> sums[side][side] = {}, x[side], y;
      for (Index k = 0; k < whole; k += Lanes) {
#pragma GCC unroll 4
        for (int c = 0; c < side; ++c) load<double, Lanes>(x[c], column(j + c) + k);
#pragma GCC unroll 4
        for (int r = 0; r < side; ++r) {
          if (j == 0) __builtin_prefetch(column(i + side + r) + k);
          load<double, Lanes>(y, column(i + r) + k);
#pragma GCC unroll 4
          for (int c = 0; c < side; ++c) sums[r][c] += y * x[c];
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < side; ++r)
#pragma GCC unroll 4
        for (int c = 0; c < side; ++c)
          if (i + r < n && j + c < n)
            gram.data[(i + r) * gram.stride + j + c] += sum_of_lanes<double, Lanes>(sums[r][c]);
    }
  for (Index k = whole; k < m.rows; ++k)
    for (Index i = 0; i < n; ++i)
      for (Index j = 0; j <= i; ++j) gram.data[i * gram.stride + j] += m(k, i) * m(k, j);
}

/// The first `rows` of M F, where all of F stays in registers.
template <int Lanes, int Depth>
void multiply_narrow(const MatrixView<double> m, const MatrixView<double> f, Index rows, double* out) {
  Pack<double, Lanes> factor[Depth];
  for (int k = 0; k < Depth; ++k) load<double, Lanes>(factor[k], &f(k, 0));
  for (const double* row = m.data; rows-- > 0; row += m.stride, out += f.columns) {
    Pack<double, Lanes> sum = row[0] * factor[0];
#pragma GCC unroll 8
    for (int k = 1; k < Depth; ++k) sum += row[k] * factor[k];
    store(out, sum);
  }
}

/// M has a tile's rows at least. The last band steps back to fit, and is copied into place so that nothing spills.
template <int Lanes>
void multiply_rows(const MatrixView<double>& m, const MatrixView<double>& f, double* out) {
  constexpr int height = tile_rows(Lanes);
  const Index n = f.columns, safe = safe_rows(m.rows, n), lead = ceil_div(100, m.columns) * height;
  const Index tiles = ceil_div(n, 3 * Lanes), read_step = ceil_div(height, tiles);
  const Index write_step = std::min(line, ceil_div(height * n, tiles * m.columns));
  double spare[height * widest + line];
  const bool narrow = std::max(m.columns, n) <= Lanes;
  if (narrow) with_count<Lanes>(m.columns, [&](auto depth) { multiply_narrow<Lanes, depth>(m, f, safe, out); });
  for (Index next = narrow ? safe : 0; next < m.rows; next += height) {
    const Index top = std::min(next, m.rows - height);
    const bool in_place = top + height <= safe;
    const double *from = m.data + (top + lead) * m.stride, *to = out + (top + lead) * n;
    const auto prefetch = [&] { __builtin_prefetch(from += read_step), __builtin_prefetch(to += write_step, 1); };
    multiply_band<Lanes, height, false>({m.data + top * m.stride, height, m.columns, m.stride, false},
                                        {f.data, f.stride}, n, {in_place ? out + top * n : spare, n}, prefetch);
    if (!in_place) std::copy_n(spare, height * n, out + top * n);
  }
}

/// The same for contiguous columns, as (M F)' = F' M'. M has a tile's three packs of rows at least.
template <int Lanes>
void multiply_columns(const MatrixView<double>& m, const MatrixView<double>& f, Rows<double> out) {
  constexpr Index width = 3 * Lanes;
  for (Index next = 0; next < m.rows; next += width) {
    const Index top = std::min(next, m.rows - width);
    for (Index j = 0, band = 0; j < f.columns; j += tile_rows(Lanes), ++band)
      with_count<tile_rows(Lanes)>(f.columns - j, [&](auto height) {
        // The first bands fetch the next tile of M, a line of each column each, and the next ones that of the result.
        const bool reads = band % 6 < 3;
        const double* upcoming = (reads ? m.data : out.data) + top + width + band % 3 * line;
        const auto prefetch = [&] { __builtin_prefetch(upcoming), upcoming += reads ? m.stride : out.stride; };
        multiply_tile<Lanes, height, 3, false>({f.data + j, height, f.rows, f.stride, true}, {m.data + top, m.stride},
                                               {out.data + j * out.stride + top, out.stride}, prefetch);
      });
  }
}

}  // namespace

Symmetric column_gram(const MatrixView<double>& m) {
  const Index n = m.columns;
  Symmetric gram(n);
  if (n > widest) return gram.add_gram(m.transposed()), gram;
  Vector rows(n * padded(n));
  vectorised([&](auto width) {
    constexpr int lanes = width / sizeof(double);
    if (m.column_major) return add_gram_of_columns<lanes>(m, {rows.data(), padded(n)});
    add_gram_of_rows<lanes>(m, {rows.data(), padded(n)});
  });
  for (Index j = 0; j < n; ++j)
    for (Index i = j; i < n; ++i) gram(i, j) = rows[i * padded(n) + j];
  return gram;
}

RightFactor::RightFactor(const MatrixView<double>& f)
    : values_(uninitialised<double>(f.rows * padded(f.columns))),
      f_{values_.get(), f.rows, f.columns, padded(f.columns), false} {
  for (Index i = 0; i < f.rows; ++i)
    for (Index j = 0; j < f_.stride; ++j) values_[i * f_.stride + j] = j < f.columns ? f(i, j) : 0;
}

void RightFactor::multiply(const MatrixView<double>& m, double* out, Index stride) const {
  if (std::max(f_.rows, f_.columns) > widest || m.rows < 3 * line)
    return m.column_major ? multiply_dense(m, f_, out, stride)
                          : multiply_dense(f_.transposed(), m.transposed(), out, f_.columns);
  vectorised([&](auto width) {
    constexpr int lanes = width / sizeof(double);
    m.column_major ? multiply_columns<lanes>(m, f_, {out, stride}) : multiply_rows<lanes>(m, f_, out);
  });
}

STRUCTSPARSE_INLINE_END

}  // namespace structsparse
