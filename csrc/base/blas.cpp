#include "base/blas.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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
void SymmetricOf<T>::add_gram(const MatrixView<T>& a, T sign, Index first) {
  char lower = 'L', transpose = a.column_major ? 'N' : 'T';
  int n = static_cast<int>(a.rows), k = static_cast<int>(a.columns);
  int stride = static_cast<int>(a.stride), ld = static_cast<int>(order_);
  T one = 1;
  if (n == 0 || k == 0) return;
  in_precision<T>(blas.ssyrk, blas.dsyrk)(&lower, &transpose, &n, &k, &sign, const_cast<T*>(a.data), &stride, &one,
                                          &(*this)(first, first), &ld);
}

template <class T>
bool SymmetricOf<T>::factor() {
  char lower = 'L';
  int n = static_cast<int>(order_), info = 0;
  if (n > 0) in_precision<T>(blas.spotrf, blas.dpotrf)(&lower, &n, data(), &n, &info);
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
