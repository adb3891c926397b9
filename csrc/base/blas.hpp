#pragma once

#include <span>
#include <string_view>

#include "base/blas_table.h"
#include "base/memory.hpp"

namespace structsparse {

/// Filled once, before any solve, by whoever links the core. BLAS must be held to one thread during a solve.
inline StructsparseBlas blas{};

/// out = A B, column-major, with columns `stride` apart.
void multiply_dense(const MatrixView<double>& a, const MatrixView<double>& b, double* out, Index stride);

/// A symmetric matrix, of which the column-major lower triangle is kept. Nothing writes to the pages above it, so they
/// take no memory.
template <class T>
class SymmetricOf {
 public:
  explicit SymmetricOf(Index order = 0) : order_(order), values_(zeroed<T>(order * order)) {}
  SymmetricOf(const SymmetricOf& other) : SymmetricOf(other.order()) { add(other); }
  SymmetricOf(SymmetricOf&&) = default;
  SymmetricOf& operator=(SymmetricOf&&) = default;

  [[nodiscard]] Index order() const noexcept { return order_; }
  T* data() noexcept { return values_.get(); }
  T& operator()(Index row, Index column) noexcept { return values_[column * order_ + row]; }
  const T& operator()(Index row, Index column) const noexcept { return values_[column * order_ + row]; }

  template <class Other>
  void add(const SymmetricOf<Other>& other) {
    for (Index j = 0; j < order_; ++j)
      for (Index i = j; i < order_; ++i) (*this)(i, j) += other(i, j);
  }

  /// Writes both triangles.
  void write_whole(T* out) const;

  /// The diagonal block from `first` += sign * A A'.
  void add_gram(const MatrixView<T>& a, T sign = 1, Index first = 0);

  /// out = scale * this * x
  void multiply(double scale, std::span<const double> x, std::span<double> out) const;

  /// Replaces the matrix by its Cholesky factor L. False if it is not positive definite.
  [[nodiscard]] bool factor();

  /// x <- inverse * x, after factor().
  void solve(std::span<double> x) const { solve_triangles(x, "NT"); }

  /// x <- L^-1 x
  void solve_lower(std::span<double> x) const { solve_triangles(x, "N"); }

  /// x <- L'^-1 x for the leading block of L that has the size of x.
  void solve_upper(std::span<double> x) const { solve_triangles(x, "T"); }

 private:
  /// The first `count` columns of what add_gram adds.
  void add_gram_columns(const MatrixView<T>& a, T sign, Index first, Index count);

  /// Factors `count` columns, from which all earlier ones have been eliminated.
  [[nodiscard]] bool factor_columns(Index first, Index count);

  void solve_triangles(std::span<double> x, std::string_view transposes) const;

  Index order_;
  Zeroed<T> values_;
};

using Symmetric = SymmetricOf<double>;

/// Replaces a semi-definite matrix by L with L L' = a[pivots, pivots], and returns the number of L's columns. It stops
/// at a pivot below `cutoff` times the first.
[[nodiscard]] Index factor_pivoted(Symmetric& a, std::vector<int>& pivots, double cutoff);

/// x <- (A + ridge * diag A)^-1 x for a small positive semi-definite A. Sets x to 0 if that fails.
void solve_regularised(Symmetric a, std::span<double> x, double ridge = 1e-14);

}  // namespace structsparse
