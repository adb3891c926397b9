#include "losses/columns.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace structsparse {
namespace {

/// Calls body(coefficient's number, first sample, the column's values in that task).
template <class Body>
void for_each_piece(const Columns& z, Body&& body) {
  const Index size = z.size();
  for (Index t = 0; t < z.n_tasks(); ++t)
    for (Index k = 0; k < size; ++k)
      body(t * size + k, z.starts[t], z.values.subspan(k * z.length() + z.starts[t], z.starts[t + 1] - z.starts[t]));
}

}  // namespace

Vector Columns::dots(std::span<const double> x) const {
  Vector products(n_tasks() * size());
  for_each_piece(*this, [&](Index k, Index first, auto piece) { products[k] = dot(piece, x.subspan(first)); });
  return products;
}

void Columns::add_to(std::span<double> out, std::span<const double> coefficients, double scale) const {
  for_each_piece(*this, [&](Index k, Index first, auto piece) {
    add_scaled(out.subspan(first, piece.size()), scale * coefficients[k], piece);
  });
}

bool Columns::orthogonal_to(std::span<const double> x) const {
  bool orthogonal = true;
  for_each_piece(*this, [&](Index, Index first, auto piece) {
    double total = 0, magnitude = 0;
    for (std::size_t i = 0; orthogonal && i < piece.size(); ++i)
      total += piece[i] * x[first + i], magnitude += std::abs(piece[i] * x[first + i]);
    orthogonal = orthogonal && std::abs(total) <= 4e-16 * std::sqrt(static_cast<double>(piece.size())) * magnitude;
  });
  return orthogonal;
}

Elimination::Elimination(const Columns& z, std::span<const double> weights) : z_(z), images_(z.values.size()) {
  for (Index k = 0; k < z.size(); ++k)
    std::ranges::transform(weights, z.values.subspan(k * z.length()), &images_[k * z.length()], std::multiplies{});
  form_blocks();
}

Elimination::Elimination(const Columns& z, const std::function<void(std::span<double>)>& apply, bool coupled)
    : z_(z), coupled_(coupled && z.n_tasks() > 1) {
  const Index n = z.length();
  if (coupled_) {
    images_.resize(z.values.size() * z.n_tasks());
    for_each_piece(z, [&](Index k, Index first, auto piece) { std::ranges::copy(piece, &images_[k * n + first]); });
  } else {
    images_.assign(z.values.begin(), z.values.end());
  }
  for (Index first = 0; first < std::ssize(images_); first += n) apply(std::span(images_).subspan(first, n));
  form_blocks();
}

void Elimination::form_blocks() {
  const Index size = z_.size(), n_tasks = z_.n_tasks();
  if (size == 0) return;
  if (size == 1 && !coupled_) {  // the intercept alone, for which calls to LAPACK would cost more than the arithmetic
    pivots_ = z_.dots(images_);
    return;
  }
  for (Index t = 0; t < (coupled_ ? 1 : n_tasks); ++t) blocks_.emplace_back(coupled_ ? size * n_tasks : size);
  for (Index t = 0; t < n_tasks; ++t)
    multiply_dense(z_.block(t).transposed(), Columns{images_, z_.starts}.block(t),
                   coupled_ ? &blocks_[0](t * size, 0) : blocks_[t].data(), blocks_[0].order());
}

Vector Elimination::solve(Vector right_side) const {
  for (std::size_t t = 0; t < pivots_.size(); ++t)
    right_side[t] = pivots_[t] > std::numeric_limits<double>::min() ? right_side[t] / pivots_[t] : 0;
  for (std::size_t t = 0; t < blocks_.size(); ++t)
    solve_regularised(blocks_[t], std::span(right_side).subspan(t * blocks_[t].order(), blocks_[t].order()));
  return right_side;
}

Vector Elimination::project(std::span<double> x) const {
  const Vector coefficients = solve(z_.dots(x));
  const std::array<Index, 2> whole{0, z_.length()};
  Columns{images_, coupled_ ? whole : z_.starts}.add_to(x, coefficients, -1);
  return coefficients;
}

}  // namespace structsparse
