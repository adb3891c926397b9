#include "base/blas.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/threads.hpp"

namespace structsparse {
namespace {

template <class T>
auto in_precision(auto single_routine, auto double_routine) {
  if constexpr (std::is_same_v<T, float>)
    return single_routine;
  else
    return double_routine;
}

/// x <- scale * map(x), for a linear map that works in place on values of type T, whose range may be narrower.
template <class T, class Map>
void transform_in(std::span<double> x, double scale, Map&& map) {
  double unit = std::numeric_limits<double>::min();
  for (double value : x) unit = std::max(unit, std::abs(value));
  std::vector<T> values(x.size());
  std::ranges::transform(x, values.begin(),
                         [inverse = 1 / unit](double value) { return static_cast<T>(value * inverse); });
  map(values.data());
  std::ranges::transform(values, x.begin(), [=](double value) { return value * unit * scale; });
}

/// The columns of a triangle that a thread takes at a time. BLAS is quicker on the whole, and on wide blocks.
Index block_width(Index order) {
  return order < 320 || available_threads() == 1 ? order : 32 * std::clamp<Index>(order / 256, 2, 8);
}

}  // namespace

void multiply_dense(const MatrixView<double>& a, const MatrixView<double>& b, double* out, Index stride) {
  char left = a.column_major ? 'N' : 'T', right = b.column_major ? 'N' : 'T';
  int m = static_cast<int>(a.rows), n = static_cast<int>(b.columns), k = static_cast<int>(a.columns);
  int lda = static_cast<int>(a.stride), ldb = static_cast<int>(b.stride), ldc = static_cast<int>(stride);
  double one = 1, zero = 0;
  if (m == 0 || n == 0) return;
  blas.dgemm(&left, &right, &m, &n, &k, &one, const_cast<double*>(a.data), &lda, const_cast<double*>(b.data), &ldb,
             &zero, out, &ldc);
}

template <class T>
void SymmetricOf<T>::write_whole(T* out) const {
  constexpr Index width = 16;  // columns that are transposed together
  for (Index first = 0; first < order_; first += width) {
    const Index last = std::min(first + width, order_);
    for (Index j = first; j < last; ++j) std::copy_n(&(*this)(j, j), order_ - j, out + j * order_ + j);
    for (Index i = first; i < order_; ++i)
      for (Index j = first; j < std::min(last, i); ++j) out[i * order_ + j] = (*this)(i, j);
  }
}

template <class T>
void SymmetricOf<T>::add_gram(const MatrixView<T>& a, T sign, Index first) {
  if (a.rows == 0 || a.columns == 0) return;
  const Index width = a.columns < 32 ? a.rows : block_width(a.rows);
  parallel_tasks(ceil_div(a.rows, width), true, [&](Index k) {
    add_gram_columns(a.row_range(k * width, a.rows), sign, first + k * width, std::min(width, a.rows - k * width));
  });
}

template <class T>
void SymmetricOf<T>::add_gram_columns(const MatrixView<T>& a, T sign, Index first, Index count) {
  char lower = 'L', left = a.column_major ? 'N' : 'T', right = a.column_major ? 'T' : 'N';
  int n = static_cast<int>(count), below = static_cast<int>(a.rows - count), depth = static_cast<int>(a.columns);
  int stride = static_cast<int>(a.stride), ld = static_cast<int>(order_);
  T one = 1, *top = const_cast<T*>(a.data), *corner = &(*this)(first, first);
  in_precision<T>(blas.ssyrk, blas.dsyrk)(&lower, &left, &n, &depth, &sign, top, &stride, &one, corner, &ld);
  if (below > 0)
    in_precision<T>(blas.sgemm, blas.dgemm)(&left, &right, &below, &n, &depth, &sign, const_cast<T*>(&a(count, 0)),
                                            &stride, top, &stride, &one, corner + n, &ld);
}

/// By blocks of columns. The thread that updates the next block factors it, while the others update the rest.
template <class T>
bool SymmetricOf<T>::factor() {
  if (order_ == 0) return true;
  const Index width = block_width(order_);
  bool definite = factor_columns(0, width);
  for (Index next = width; definite && next < order_; next += width)
    parallel_tasks(ceil_div(order_ - next, width), true, [&](Index k) {
      const Index first = next + k * width, count = std::min(width, order_ - first);
      add_gram_columns({&(*this)(first, next - width), order_ - first, width, order_, true}, -1, first, count);
      if (k == 0) definite = factor_columns(first, count);
    });
  return definite;
}

template <class T>
bool SymmetricOf<T>::factor_columns(Index first, Index count) {
  char lower = 'L', right = 'R', transposed = 'T', general = 'N';
  int n = static_cast<int>(count), below = static_cast<int>(order_ - first - count), ld = static_cast<int>(order_);
  int info = 0;
  T one = 1, *corner = &(*this)(first, first);
  in_precision<T>(blas.spotrf, blas.dpotrf)(&lower, &n, corner, &ld, &info);
  if (info == 0 && below > 0)
    in_precision<T>(blas.strsm, blas.dtrsm)(&right, &lower, &transposed, &general, &below, &n, &one, corner, &ld,
                                            corner + n, &ld);
  return info == 0;
}

template <class T>
void SymmetricOf<T>::multiply(double scale, std::span<const double> x, std::span<double> out) const {
  std::ranges::copy(x, out.begin());
  transform_in<T>(out, scale, [&](T* values) {
    char lower = 'L';
    int n = static_cast<int>(order_), step = 1;
    T one = 1, zero = 0;
    std::vector<T> from(values, values + n);
    in_precision<T>(blas.ssymv, blas.dsymv)(&lower, &n, &one, values_.get(), &n, from.data(), &step, &zero, values,
                                            &step);
  });
}

template <class T>
void SymmetricOf<T>::solve_triangles(std::span<double> x, std::string_view transposes) const {
  if (x.empty()) return;
  transform_in<T>(x, 1, [&](T* values) {
    char lower = 'L', general = 'N';
    int n = static_cast<int>(x.size()), stride = static_cast<int>(order_), step = 1;
    for (char transpose : transposes)
      in_precision<T>(blas.strsv, blas.dtrsv)(&lower, &transpose, &general, &n, values_.get(), &stride, values, &step);
  });
}

template class SymmetricOf<float>;
template class SymmetricOf<double>;

Index factor_pivoted(Symmetric& a, std::vector<int>& pivots, double cutoff) {
  char lower = 'L';
  int n = static_cast<int>(a.order()), rank = 0, info = 0;
  double least = 0;
  for (Index i = 0; i < n; ++i) least = std::max(least, cutoff * a(i, i));
  Vector work(2 * a.order());
  pivots.resize(a.order());
  blas.dpstrf(&lower, &n, a.data(), &n, pivots.data(), &rank, &least, work.data(), &info);
  for (int& pivot : pivots) --pivot;
  return rank;
}

void solve_regularised(Symmetric a, std::span<double> x, double ridge) {
  for (Index i = 0; i < a.order(); ++i) a(i, i) += ridge * a(i, i) + std::numeric_limits<double>::min();
  if (a.factor())
    a.solve(x);
  else
    std::ranges::fill(x, 0.0);
}

}  // namespace structsparse
