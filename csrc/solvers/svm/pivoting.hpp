#pragma once

#include <cmath>
#include <numeric>

#include "solvers/svm/dual.hpp"
#include "solvers/svm/gram.hpp"

namespace structsparse {

/// Block pivoting: it puts the free rows on the margin whatever their bounds, then holds all that passed a bound and
/// frees all that want to move. On wide X a few such guesses reach the optimum. Nothing makes them descend, so this
/// works on copies, and gives up if they spread.
template <class T>
class Pivoting {
 public:
  Pivoting(const WholeGram<T>& gram, const SvmDual& dual, double cost, Vector a, Vector residuals)
      : gram_(gram), dual_(dual), cost_(cost), a_(std::move(a)), residuals_(std::move(residuals)), sides_(a_.size()) {}

  /// Feasible multipliers, or none.
  [[nodiscard]] std::optional<Vector> solve(std::span<const Index> free, const Stop& stop) {
    for (Index i : free) sides_[i] = a_[i] > 0 ? 1 : -1;
    for (int guess = 0; guess < 20 && put_on_margin(); ++guess) {
      stop.check();
      const Index changes = exchange();
      if (changes == 0 && is_balanced()) return a_;
      if (changes > std::ssize(free) + 20) break;
    }
    return std::nullopt;
  }

 private:
  /// Solves for the free multipliers and the intercept, so that sum a = 0.
  bool put_on_margin() {
    std::vector<Index> rows;
    Vector step;
    for (Index i = 0; i < gram_.order(); ++i)
      if (sides_[i] != 0) rows.push_back(i), step.push_back(residuals_[i] - intercept_ - sides_[i] * dual_.epsilon);
    const auto factor = gram_.factor(rows);
    if (!factor) return false;
    Vector per_intercept(rows.size(), 1.0);
    factor->solve(step), factor->solve(per_intercept);
    const double shift = (sum(a_) + sum(step)) / sum(per_intercept);
    intercept_ += shift;
    for (std::size_t k = 0; k < rows.size(); ++k)
      gram_.move(rows[k], a_[rows[k]] + step[k] - shift * per_intercept[k], a_, residuals_.data());
    return std::isfinite(shift);
  }

  /// Returns how many rows it held or freed.
  Index exchange() {
    const Vector found = residuals_;
    Index changes = 0;
    for (Index i = 0; i < gram_.order(); ++i) {
      const double lower = cost_ * dual_.lower[i], upper = cost_ * dual_.upper[i], pull = found[i] - intercept_;
      const int before = sides_[i], rising = a_[i] < 0 ? -1 : 1, falling = a_[i] > 0 ? 1 : -1;
      if (before != 0) {
        const double held = before > 0 ? std::clamp(a_[i], 0.0, upper) : std::clamp(a_[i], lower, 0.0);
        if (held != a_[i]) sides_[i] = 0, gram_.move(i, held, a_, residuals_.data());
      } else if (a_[i] < upper && pull - rising * dual_.epsilon > dual_.tolerance / 2) {
        sides_[i] = rising;
      } else if (a_[i] > lower && pull - falling * dual_.epsilon < -dual_.tolerance / 2) {
        sides_[i] = falling;
      }
      changes += sides_[i] != before;
    }
    return changes;
  }

  /// A singular block's solutions can cancel to less.
  [[nodiscard]] bool is_balanced() const { return std::abs(sum(a_)) <= 1e-12 * std::sqrt(dot(a_, a_)); }

  static double sum(const Vector& values) { return std::reduce(values.begin(), values.end()); }

  const WholeGram<T>& gram_;
  const SvmDual& dual_;
  const double cost_;
  Vector a_, residuals_;
  std::vector<int> sides_;  // the sign of a free multiplier, and 0 for a held one
  double intercept_ = 0;
};

}  // namespace structsparse
