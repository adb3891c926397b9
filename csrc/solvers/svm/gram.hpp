#pragma once

#include <algorithm>
#include <optional>

#include "base/blas.hpp"
#include "base/simd.hpp"

namespace structsparse {

/// All of K = X X', row by row.
template <class T>
class WholeGram {
 public:
  explicit WholeGram(const MatrixView<T>& values) : values_(values) {
    for (Index i = 0; i < order(); ++i) flat_ = std::max(flat_, 1e-14 * values(i, i));
  }

  [[nodiscard]] Index order() const noexcept { return values_.rows; }
  [[nodiscard]] const T* row(Index i) const noexcept { return &values_(i, 0); }

  /// The least curvature that a step assumes.
  [[nodiscard]] double flat() const noexcept { return flat_; }

  /// Sets a[i], and keeps the residuals at targets - K a.
  void move(Index i, double value, Vector& a, double* residuals) const {
    const double change = value - std::exchange(a[i], value);
    if (change == 0) return;
    vectorised([=, line = row(i), n = order()](auto) {
      for (Index k = 0; k < n; ++k) residuals[k] -= change * line[k];
    });
  }

  /// Of K[rows, rows] and a ridge, which only shortens steps. It grows until it outweighs K's rounding.
  [[nodiscard]] std::optional<SymmetricOf<T>> factor(std::span<const Index> rows) const {
    const Index size = std::ssize(rows);
    for (double ridge = std::is_same_v<T, float> ? 1e-6 : 1e-11; size > 0 && ridge < 1e-2; ridge *= 1e3) {
      SymmetricOf<T> block(size);
      for (Index j = 0; j < size; ++j) {
        const T* line = row(rows[j]);
        for (Index i = j; i < size; ++i) block(i, j) = line[rows[i]];
        block(j, j) += static_cast<T>(ridge * block(j, j) + flat_);
      }
      if (block.factor()) return block;
    }
    return std::nullopt;
  }

 private:
  MatrixView<T> values_;
  double flat_ = 1e-150;
};

}  // namespace structsparse
