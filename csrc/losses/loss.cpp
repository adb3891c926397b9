#include "losses/loss.hpp"

#include <algorithm>
#include <cmath>

namespace structsparse {
namespace {

/// The log-odds of `keeper` against `loser` after up to `transfer` has passed between them. The loser never gets to 0.
double log_odds_after(double keeper, double loser, double transfer) {
  const double share = transfer / loser, left = loser * (share < 0.75 ? 1 - share : 0.0625 / (share - 0.5));
  return std::log((keeper + (share < 0.75 ? transfer : loser - left)) / std::max(left, 1e-250));
}

double entropy(double a) { return a > 0 && a < 1 ? -a * std::log(a) - (1 - a) * std::log1p(-a) : 0; }

}  // namespace

Loss::Loss(LossKind loss_kind, std::span<const double> y, std::span<const double> s, const Columns& z)
    : kind(loss_kind), targets(y), weights(s), unpenalised(z) {
  LossPoint point;
  fit_unpenalised(Vector(n_samples()), point);
  empty_ = std::make_shared<const LossPoint>(std::move(point));
}

void Loss::differentiate(LossPoint& point) const {
  point.residuals.resize(n_samples());
  point.curvatures.resize(n_samples());
  point.value = 0;
  for (Index i = 0; i < n_samples(); ++i) {
    const double s = weights[i], y = targets[i];
    if (kind == LossKind::squared) {
      const double error = y - point.fitted[i];
      point.value += s * error * error / 2;
      point.residuals[i] = s * error;
      point.curvatures[i] = s;
    } else {
      const double margin = y * point.fitted[i], odds = std::exp(-std::abs(margin)), likelier = 1 / (1 + odds);
      point.value += s * (std::log1p(odds) + std::max(-margin, 0.0));
      point.residuals[i] = s * y * (margin > 0 ? odds * likelier : likelier);
      point.curvatures[i] = s * std::max(odds * likelier * likelier, 1e-12);
    }
  }
}

void Loss::fit_unpenalised(std::span<const double> scores, LossPoint& point) const {
  const auto move_to = [&](const Vector& coefficients) {
    point.coefficients = coefficients;
    point.fitted.assign(scores.begin(), scores.end());
    unpenalised.add_to(point.fitted, coefficients);
    differentiate(point);
  };
  point.fitted.resize(n_samples());
  // Start where the fitted values move least: uncentred X shifts all scores together, far enough to saturate the loss.
  Vector change(scores.begin(), scores.end());
  for (Index i = 0; i < n_samples(); ++i) change[i] = weights[i] * (point.fitted[i] - change[i]);
  move_to(unpenalised.dots(change));
  for (int newton = 0; newton < 100 && unpenalised.size() > 0; ++newton) {
    const Vector start = point.coefficients, descent = unpenalised.dots(point.residuals);
    const Vector step = Elimination(unpenalised, point.curvatures).solve(descent);
    const double before = point.value, decrement = dot(step, descent);
    if (!(decrement > 1e-26 * before)) return;
    for (double length = 1;; length /= 2) {
      Vector trial = start;
      add_scaled(trial, length, step);
      move_to(trial);
      if (point.value <= before - 1e-4 * length * decrement + 1e-14 * before) break;
      if (length < 1e-15) return move_to(start);
    }
    if (decrement < 1e-13 * before) return;  // convergence is quadratic: the next step would be below rounding
  }
}

LossPoint Loss::move_residuals(const LossPoint& from, std::span<const double> step, double length) const {
  LossPoint point;
  point.fitted = from.fitted;
  for (Index i = 0; i < n_samples(); ++i) {
    if (weights[i] == 0) continue;
    const double change = length * step[i] / weights[i], y = targets[i];
    if (kind == LossKind::squared) {
      point.fitted[i] -= change;
      continue;
    }
    const double odds = std::exp(std::clamp(y * from.fitted[i], -500.0, 500.0));
    const double wrong = 1 / (1 + odds), right = odds * wrong;
    point.fitted[i] =
        y * (y * change < 0 ? log_odds_after(right, wrong, -y * change) : -log_odds_after(wrong, right, y * change));
  }
  fit_unpenalised(Vector(point.fitted), point);
  make_feasible(point.residuals, unpenalised);
  return point;
}

double Loss::dual(std::span<const double> residuals, double scale) const {
  double total = 0;
  for (Index i = 0; i < n_samples(); ++i) {
    if (weights[i] == 0) continue;
    const double r = scale * residuals[i] / weights[i];
    total += weights[i] * (kind == LossKind::squared ? r * (targets[i] - r / 2) : entropy(r * targets[i]));
  }
  return total;
}

void Loss::make_feasible(Vector& residuals, const Columns& free) const {
  // Each residual moves in proportion to its room in the domain, so a small correction stays inside.
  const auto clipped = [&](Index i) {
    if (kind == LossKind::squared) return weights[i] > 0 ? residuals[i] : 0;
    return targets[i] * std::clamp(targets[i] * residuals[i], 0.0, weights[i]);
  };
  const bool shared = free.n_tasks() < unpenalised.n_tasks();
  Vector room(n_samples());
  for (int attempt = 0; attempt < 8; ++attempt) {
    for (Index i = 0; i < n_samples(); ++i) {
      residuals[i] = clipped(i);
      const double size = std::abs(residuals[i]);
      room[i] = kind == LossKind::squared || size == 0 ? weights[i] * (kind == LossKind::squared)
                                                       : size * (1 - size / weights[i]);
    }
    if (free.orthogonal_to(residuals) && (!shared || unpenalised.orthogonal_to(residuals))) return;
    Vector moved = residuals;
    const Elimination within_tasks(shared ? unpenalised : free, room);
    within_tasks.project(moved);
    const auto what_tasks_leave = [&](std::span<double> x) {
      std::ranges::transform(x, room, x.begin(), std::multiplies{});
      within_tasks.project(x);
    };
    if (shared) Elimination(free, what_tasks_leave, false).project(moved);
    for (Index i = 0; i < n_samples(); ++i)  // a residual that must be 0, as in a task of one row, would only shrink
      residuals[i] = std::abs(moved[i]) > 1e-12 * std::abs(residuals[i]) ? moved[i] : 0;
  }
  std::ranges::fill(residuals, 0.0);
}

}  // namespace structsparse
