#include "base/blas.hpp"

#include <algorithm>
#include <limits>

namespace structsparse {
namespace {

template <class T, class Syrk>
void call_syrk(Syrk syrk, const T* a, Index order, Index depth, bool by_rows, T* out) {
  char lower = 'L', transpose = by_rows ? 'T' : 'N';
  int n = static_cast<int>(order), k = static_cast<int>(depth), stride = by_rows ? k : n;
  T one = 1;
  syrk(&lower, &transpose, &n, &k, &one, const_cast<T*>(a), &stride, &one, out, &n);
}

}  // namespace

void add_gram(const float* a, Index order, Index depth, bool by_rows, float* out) {
  call_syrk(blas.ssyrk, a, order, depth, by_rows, out);
}

void add_gram(const double* a, Index order, Index depth, bool by_rows, double* out) {
  call_syrk(blas.dsyrk, a, order, depth, by_rows, out);
}

void Symmetric::multiply(double scale, std::span<const double> x, std::span<double> out) const {
  char lower = 'L';
  int n = static_cast<int>(order_), step = 1;
  double zero = 0;
  blas.dsymv(&lower, &n, &scale, const_cast<double*>(values_.data()), &n, const_cast<double*>(x.data()), &step, &zero,
             out.data(), &step);
}

bool Symmetric::factor() {
  char lower = 'L';
  int n = static_cast<int>(order_), info = 0;
  if (n > 0) blas.dpotrf(&lower, &n, values_.data(), &n, &info);
  return info == 0;
}

void Symmetric::solve(std::span<double> x) const {
  char lower = 'L', general = 'N';
  int n = static_cast<int>(order_), step = 1;
  if (n == 0) return;
  for (char transpose : {'N', 'T'})
    blas.dtrsv(&lower, &transpose, &general, &n, const_cast<double*>(values_.data()), &n, x.data(), &step);
}

void solve_regularised(Symmetric a, std::span<double> x, double ridge) {
  for (Index i = 0; i < a.order(); ++i) a(i, i) += ridge * a(i, i) + std::numeric_limits<double>::min();
  if (a.factor())
    a.solve(x);
  else
    std::ranges::fill(x, 0.0);
}

}  // namespace structsparse
