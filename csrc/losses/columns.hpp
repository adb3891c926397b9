#pragma once

#include <functional>

#include "base/blas.hpp"

namespace structsparse {

/// Columns over samples, each contiguous. Each task has its own coefficient for each column, so as a matrix Z they are
/// block-diagonal. Coefficients are stored task by task.
struct Columns {
  std::span<const double> values;
  std::span<const Index> starts;  // of each task's samples, and their end

  [[nodiscard]] Index length() const noexcept { return starts.back(); }
  [[nodiscard]] Index size() const noexcept { return std::ssize(values) / length(); }
  [[nodiscard]] Index n_tasks() const noexcept { return std::ssize(starts) - 1; }
  [[nodiscard]] MatrixView<double> block(Index task) const noexcept {
    return {values.data() + starts[task], starts[task + 1] - starts[task], size(), length(), true};
  }

  /// Z' x
  [[nodiscard]] Vector dots(std::span<const double> x) const;

  /// out += scale * Z coefficients
  void add_to(std::span<double> out, std::span<const double> coefficients, double scale = 1) const;

  /// Whether Z' x = 0, to within the rounding of the products themselves.
  [[nodiscard]] bool orthogonal_to(std::span<const double> x) const;
};

/// Takes the coefficients of Z out of a linear system. For a positive semi-definite M, it holds M Z and Z' M Z.
class Elimination {
 public:
  Elimination() = default;

  /// M = diag(weights)
  Elimination(const Columns& z, std::span<const double> weights);

  /// apply(x) replaces x by M x. With `coupled`, M links the tasks, and it is called for each coefficient, rather than
  /// for each column.
  Elimination(const Columns& z, const std::function<void(std::span<double>)>& apply, bool coupled);

  /// (Z' M Z)^-1 right_side
  [[nodiscard]] Vector solve(Vector right_side) const;

  /// x -= M Z b, for the b that leaves Z' x = 0. Returns b.
  Vector project(std::span<double> x) const;

 private:
  void form_blocks();

  Columns z_;
  bool coupled_ = false;
  Vector images_;  // M Z
  Vector pivots_;  // Z' M Z if it is diagonal
  std::vector<Symmetric> blocks_;
};

}  // namespace structsparse
