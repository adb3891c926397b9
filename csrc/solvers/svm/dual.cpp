// Steps on pairs of multipliers, as in libsvm, find the rows that lie on the margin, but crawl among those if they are
// correlated. Newton's method on those rows therefore follows each run of them: first as block pivoting, which is quick
// but may fail, and then as descent on their face, which is sure.

#include "solvers/svm/dual.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.hpp"
#include "kernels/buffer.hpp"
#include "kernels/cpu/device.hpp"
#include "solvers/svm/face.hpp"
#include "solvers/svm/pivoting.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

using Lanes = std::array<double, Cpu::lanes>;

/// Calls body(lane, k) for each k below n. Clang vectorises a maximum only if each lane keeps its own.
template <class Body>
void in_lanes(Index n, Body body) {
  Index first = 0;
  for (; first + Cpu::lanes <= n; first += Cpu::lanes)
#pragma omp simd
    for (Index lane = 0; lane < Cpu::lanes; ++lane) body(lane, first + lane);
  for (Index lane = 0; first + lane < n; ++lane) body(lane, first + lane);
}

/// A feasible a and its residuals, targets - K a. Raising a[i] gains residual + rise a unit, and lowering it loses
/// residual + fall. At the optimum no gain exceeds a loss, and the intercept lies between them.
template <class T>
class Multipliers {
 public:
  Multipliers(const MatrixView<T>& gram, const SvmDual& dual) : gram_(gram), dual_(dual), n_(gram.rows) {
    std::ranges::copy(dual.targets, residuals_.data());
    for (Index i = 0; i < n_; ++i) diagonal_.data()[i] = gram(i, i);
  }

  [[nodiscard]] const Vector& values() const noexcept { return a_; }
  [[nodiscard]] bool optimal() const noexcept { return !(best_gain_ - least_loss_ > 2 * dual_.tolerance); }

  /// Multipliers grow with C while bounds hold them, and stay once the margin is nearly hard.
  void set_cost(double cost) {
    double *residuals = residuals_.data(), slope = 0, curvature = 0;  // of the objective along a
    for (Index i = 0; i < n_; ++i) {
      slope += dual_.targets[i] * a_[i] - dual_.epsilon * std::abs(a_[i]);
      curvature += a_[i] * (dual_.targets[i] - residuals[i]);
    }
    const double before = std::exchange(cost_, cost);
    const bool scale = cost < before || slope > 1.5 * curvature;  // the best multiple of a is well above 1
    for (Index i = 0; i < n_; ++i) {
      if (scale) {
        const double bound = a_[i] > 0 ? dual_.upper[i] : dual_.lower[i];
        a_[i] = a_[i] == before * bound ? cost * bound : std::clamp(a_[i] / before * cost, bottom(i), top(i));
        residuals[i] += (1 - cost / before) * (dual_.targets[i] - residuals[i]);
      }
      set(i, a_[i]);
    }
    survey();
  }

  /// The rows whose multipliers are at no bound and not 0.
  [[nodiscard]] std::vector<Index> free_rows() const {
    std::vector<Index> rows;
    for (Index i = 0; i < n_; ++i)
      if (bottom(i) < a_[i] && a_[i] < top(i) && a_[i] != 0) rows.push_back(i);
    return rows;
  }

  /// Raises the multiplier that gains most, and lowers the one with which an unbounded step would go furthest down.
  void step_on_pair() {
    vectorised([&](auto) {
      const Index i = row_of_merit(best_gain_), j = partner_of(i);
      const T *first = gram_.row(i), *second = gram_.row(j);
      double* residuals = residuals_.data();
      const double bend = std::max(diagonal_.data()[i] + diagonal_.data()[j] - 2.0 * first[j], gram_.flat());
      const double up = top(i) - a_[i], down = a_[j] - bottom(j);
      const double step = std::min({(best_gain_ - residuals[j] - fall_.data()[j]) / bend, up, down});
      set(i, step == up ? top(i) : a_[i] + step);
      set(j, step == down ? bottom(j) : a_[j] - step);
      survey([=](Index k) { return step * (static_cast<double>(second[k]) - first[k]); });
    });
  }

  /// Goes to the optimum if block pivoting finds it.
  void try_pivoting(const Stop& stop) {
    const auto found = Pivoting(gram_, dual_, cost_, a_, residuals_.download()).solve(free_rows(), stop);
    if (!found) return;
    for (Index i = 0; i < n_; ++i) move(i, (*found)[i]);
    survey();
  }

  void step_on_face(const Stop& stop) {
    const std::vector<Index> rows = free_rows();
    const auto factor = gram_.factor(rows);
    if (!factor) return;
    const double intercept = (best_gain_ + least_loss_) / 2;
    Vector x, pull, lower, upper;
    for (Index i : rows) {
      x.push_back(a_[i]), pull.push_back(residuals_.data()[i] + rise_.data()[i] - intercept);
      lower.push_back(bottom(i)), upper.push_back(top(i));
    }
    descend_face(*factor, std::move(pull), lower, upper, x, stop);
    for (std::size_t k = 0; k < rows.size(); ++k) move(rows[k], x[k]);
    survey();
  }

 private:
  using Values = Buffer<Cpu, double>;  // aligned

  // No step crosses 0, where |a| bends.
  [[nodiscard]] double top(Index i) const { return a_[i] < 0 ? 0 : cost_ * dual_.upper[i]; }
  [[nodiscard]] double bottom(Index i) const { return a_[i] > 0 ? 0 : cost_ * dual_.lower[i]; }

  void set(Index i, double value) {
    a_[i] = value;
    rise_.data()[i] = value >= top(i) ? -infinity : value < 0 ? dual_.epsilon : -dual_.epsilon;
    fall_.data()[i] = value <= bottom(i) ? infinity : value > 0 ? -dual_.epsilon : dual_.epsilon;
  }

  void move(Index i, double value) {
    gram_.move(i, value, a_, residuals_.data());
    set(i, value);
  }

  /// Adds change(k) to each residual, finds the best gain and the least loss, and leaves the gains as the merits.
  template <class Change>
  void survey(Change change) {
    double *residuals = residuals_.data(), *merits = merits_.data();
    const double *rise = rise_.data(), *fall = fall_.data();
    Lanes best, least;
    best.fill(-infinity), least.fill(infinity);
    in_lanes(n_, [&](Index lane, Index k) {
      const double residual = residuals[k] += change(k);
      best[lane] = larger(merits[k] = residual + rise[k], best[lane]);
      least[lane] = smaller(residual + fall[k], least[lane]);
    });
    best_gain_ = std::ranges::max(best), least_loss_ = std::ranges::min(least);
  }

  void survey() {
    survey([](Index) { return 0.0; });
  }

  [[nodiscard]] Index partner_of(Index i) {
    const T* line = gram_.row(i);
    const double *residuals = residuals_.data(), *fall = fall_.data(), *diagonal = diagonal_.data();
    const double gain = best_gain_, own = diagonal[i], flat = gram_.flat();
    double* merits = merits_.data();
    Lanes best{};
    in_lanes(n_, [&](Index lane, Index k) {
      // Summed as the gain was, so that no rounding makes row i its own partner.
      const double slope = gain - (residuals[k] + fall[k]), bend = own + diagonal[k] - 2.0 * line[k];
      best[lane] = larger(merits[k] = slope * std::abs(slope) / larger(bend, flat), best[lane]);
    });
    return row_of_merit(std::ranges::max(best));
  }

  [[nodiscard]] Index row_of_merit(double merit) const {
    const double* merits = merits_.data();
    const Index n = n_;
    Index row = 0;
#pragma omp simd reduction(max : row)
    for (Index k = 0; k < n; ++k) row = std::max(row, merits[k] == merit ? k : 0);
    return row;
  }

  const WholeGram<T> gram_;
  const SvmDual dual_;
  const Index n_;
  Vector a_ = Vector(n_);
  Values residuals_{n_}, rise_{n_}, fall_{n_}, diagonal_{n_}, merits_{n_};
  double cost_ = 1, best_gain_ = 0, least_loss_ = 0;
};

/// About as many steps on pairs as take the time of one on the face.
double pairs_per_face(double n_rows, double n_free) {
  return n_rows + n_free + 0.01 * n_free * n_free * n_free / n_rows;
}

/// A run of steps on pairs, and then Newton's method. The first run is short, since pivoting needs only a rough start.
template <class T>
void take_round(Multipliers<T>& a, bool first, const Stop& stop) {
  for (Index steps = 0; !a.optimal(); ++steps) {
    if (steps % 64 == 0) {
      stop.check();
      if (steps >= pairs_per_face(a.values().size(), first ? 0 : a.free_rows().size()))
        return first ? a.try_pivoting(stop) : a.step_on_face(stop);
    }
    a.step_on_pair();
  }
}

}  // namespace

STRUCTSPARSE_INLINE_END

template <class T>
void solve_svm(const MatrixView<T>& gram, const SvmDual& dual, std::span<const double> costs, std::span<double> duals,
               const Stop& stop) {
  const auto nonzero = [](double bound) { return bound != 0; };
  require(std::ranges::any_of(dual.lower, nonzero) && std::ranges::any_of(dual.upper, nonzero),
          "an SVM needs rows of both classes");
  Multipliers<T> a(gram, dual);
  auto out = duals.begin();
  Index rounds = std::is_same_v<T, float> ? std::min<Index>(dual.max_rounds, 15) : dual.max_rounds;
  for (double cost : costs) {
    a.set_cost(cost);
    for (Index round = 0; round < rounds && !a.optimal(); ++round) take_round(a, round == 0, stop);
    if (std::is_same_v<T, float> && !a.optimal()) rounds = 0;
    out = std::ranges::copy(a.values(), out).out;
  }
}

template void solve_svm(const MatrixView<float>&, const SvmDual&, std::span<const double>, std::span<double>,
                        const Stop&);
template void solve_svm(const MatrixView<double>&, const SvmDual&, std::span<const double>, std::span<double>,
                        const Stop&);

}  // namespace structsparse
