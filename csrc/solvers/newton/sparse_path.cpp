#include "solvers/newton/sparse_path.hpp"

#include "solvers/newton/descent.hpp"
#include "solvers/newton/extrapolate.hpp"
#include "solvers/newton/working_set.hpp"
#include "solvers/tour.hpp"

namespace structsparse {
namespace {

class SparsePath {
 public:
  SparsePath(const HostDesign& design, const Geometry& geometry, const Settings& settings, const Stop& stop)
      : design_(design), geometry_(geometry), settings_(settings), stop_(stop), set_(design, geometry, stop) {}

  void follow(std::span<Problem* const> tour) {
    panel_.emplace(tour.front()->loss);
    begin_at(*tour.front());
    for (Problem* problem : tour)
      if (problem->solution.started) std::ranges::fill(problem->solution.weights, 0.0);
    while (!tour.empty()) {
      choose_columns();
      const std::size_t count = advance(tour), before = finished_;
      check(count);
      tour = tour.subspan(finished_ - before);
      reach_ *= finished_ - before == count ? 1.4 : 0.7;
      const std::size_t spent = finished_ - std::min<std::size_t>(finished_, 2);
      estimates_.erase(estimates_.begin(), estimates_.begin() + spent);
      finished_ -= spent;
    }
  }

 private:
  static constexpr std::size_t max_batch = 16;
  static constexpr Index min_columns = 1000, spare = 3;  // idle columns for each active one

  /// Ranks the columns at the first problem's own start, which is usually the empty model.
  void begin_at(Problem& problem) {
    Estimate& first = estimates_.emplace_back(Estimate{&problem, {}, {}, 0, 0});
    const std::span<const double> w = problem.solution.weights;
    Vector scores(design_.n_samples);
    if (problem.solution.started) {
      design_.multiply(false, std::array{w.data()}, std::array{scores.data()});
      std::vector<Id> support;
      for (Index k = 0; k < std::ssize(w); ++k)
        if (w[k] != 0) support.push_back(static_cast<Id>(k % design_.n_columns));
      std::ranges::sort(support);
      support.erase(std::ranges::unique(support).begin(), support.end());
      set_.select(support, {});
      for (Index t = 0; t < design_.n_tasks(); ++t)
        for (Id j : support) first.weights.push_back(w[t * design_.n_columns + j]);
    }
    problem.loss.fit_unpenalised(scores, first.dual);
    problem.loss.make_feasible(first.dual.residuals, problem.loss.unpenalised);
    if (const double alignment = dot(first.dual.residuals, scores); alignment > 0)
      first.stiffness = alignment / dot(first.weights, first.weights);
    measure(1);
  }

  /// Whether Newton follows coordinate descent, and not ADMM. With tasks or factors its system is n x n.
  [[nodiscard]] bool suits_newton(const Estimate& estimate) const {
    if (set_.is_plain()) return true;
    return design_.n_samples <= std::min<Index>(design_.n_features, 2048) &&
           !set_.admm_is_cheaper(estimate.problem->strengths, std::ssize(set_.support(estimate.weights)));
  }

  /// Then no column is outside the set, and none needs a rank.
  [[nodiscard]] bool stays_whole() const { return set_.is_whole() && design_.n_columns <= 3 * min_columns; }

  /// Keeps the supports, and adds the columns that were nearest to entering.
  void choose_columns() {
    if (stays_whole()) return;
    const Index p = design_.n_columns;
    Index largest = 0;
    for (const Estimate& estimate : estimates_) {
      const std::vector<Id> support = set_.support(estimate.weights);
      for (Id place : support) priority_[set_.columns()[place]] = INFINITY;
      largest = std::max(largest, std::ssize(support));
    }
    const Index kept = std::ranges::count(priority_, INFINITY);
    const Index size = kept + min_columns + std::min(spare * largest, spare * design_.n_samples + largest);
    // Past a third of X, a copy would cost more memory than it saves time.
    set_.select(leading_columns(priority_, 3 * size < p ? size : p), estimates_);
  }

  /// Solves the next few points on the working set, and returns how many.
  std::size_t advance(std::span<Problem* const> tour) {
    std::size_t count = 0;
    for (double covered = 0; count < std::min(max_batch, tour.size()); ++count) {
      if (finished_ + count == estimates_.size())
        estimates_.push_back(extrapolate(*tour[count], estimates_, set_.design().n_features));
      Estimate& estimate = estimates_[finished_ + count];
      if (count > 0 && (covered += penalty_distance(*tour[count], *tour[count - 1])) > reach_) break;
      // Far from the optimum the set is still wrong, and an exact solution on it would be wasted.
      estimate.tolerance = estimate.distance > 0.5 && !set_.is_whole() ? rough_tolerance : 0;
      improve(estimate);
    }
    estimates_.resize(std::min(estimates_.size(), finished_ + count));
    return count;
  }

  /// Once coordinate descent has given up, Newton goes on alone until the tour is back at an empty model.
  void improve(Estimate& estimate) {
    const auto newton = [&] { dual_newton(set_.design(), set_.geometry(), set_, estimate, settings_, stop_); };
    if (!descent_pays_ && estimate.stiffness > 0 && suits_newton(estimate)) return newton();
    Estimate start = estimate;
    descent_pays_ = descend(set_, *panel_, estimate, settings_, stop_);
    if (descent_pays_ || !suits_newton(estimate)) return;
    newton();
    if (estimate.will_do() || !estimate.problem->solution.is_open(settings_)) return;
    estimate = std::move(start);  // near interpolation, an unfinished descent can be a worse start than none
    newton();
  }

  /// Sets each of the next estimates' distance from the greatest pressure outside the set, and the priorities.
  void measure(std::size_t count) {
    if (stays_whole()) {
      for (std::size_t k = 0; k < count; ++k) estimates_[finished_ + k].distance = 0;
      return;
    }
    const Index size = design_.n_features;
    correlations_.resize(std::max<std::size_t>(correlations_.size(), count * size));
    std::vector<const double*> from;
    std::vector<double*> to;
    for (std::size_t k = 0; k < count; ++k)
      from.push_back(estimates_[finished_ + k].dual.residuals.data()), to.push_back(&correlations_[k * size]);
    design_.multiply(true, from, to);
    priority_.assign(design_.n_columns, 0);
    Vector pressure(design_.n_columns);
    for (std::size_t k = 0; k < count; ++k) {
      Estimate& estimate = estimates_[finished_ + k];
      measure_pressure(estimate.problem->strengths, geometry_, to[k], pressure);
      Cpu::for_each(design_.n_columns,
                    [a = priority_.data(), b = pressure.data()](Index j) { a[j] = larger(a[j], b[j]); });
      for (Id j : set_.columns()) pressure[j] = 0;
      const auto peak =
          Cpu::reduce<0, 1>(design_.n_columns, [b = pressure.data()](Index j) { return std::array{b[j]}; });
      estimate.distance = std::log(std::max(peak[0], 1.0));
    }
  }

  /// Finishes the leading estimates that hold on the whole of X, or that Newton can take no further.
  void check(std::size_t count) {
    measure(count);
    for (std::size_t k = 0; k < count; ++k, ++finished_, rounds_ = 0) {
      const Estimate& estimate = estimates_[finished_];
      Solution& solution = estimate.problem->solution;
      const bool certified = solution.converged && estimate.distance == 0;
      const bool stalled = !estimate.will_do() && (estimate.tolerance == 0 || !suits_newton(estimate));
      if (!certified && !stalled && solution.iterations < settings_.max_iterations && ++rounds_ < 100) return;
      write_weights(estimate);
      if (!certified) certify(design_, geometry_, {&estimate, 1}, settings_, stop_);
    }
  }

  void write_weights(const Estimate& estimate) {
    const std::span<double> out = estimate.problem->solution.weights;
    const Index size = std::ssize(set_.columns());
    for (Id place : set_.support(estimate.weights))
      for (Index t = 0; t < design_.n_tasks(); ++t)
        out[t * design_.n_columns + set_.columns()[place]] = estimate.weights[t * size + place];
  }

  static constexpr double rough_tolerance = 0.05;
  const HostDesign& design_;
  const Geometry& geometry_;
  const Settings& settings_;
  const Stop& stop_;
  WorkingSet set_;
  std::optional<Panel> panel_;
  bool descent_pays_ = true;
  std::vector<Estimate> estimates_;  // the last finished ones, then those under way
  std::size_t finished_ = 0;
  Vector priority_, correlations_;
  double reach_ = 0.5;  // how far along the tour one working set should serve
  Index rounds_ = 0;
};

}  // namespace

bool suits_sparse_path(const HostDesign& design, const Geometry& geometry, const Strengths& s) {
  if (!geometry.tasks) return s.l1 > 0 && s.group == 0 && !s.has_differences() && geometry.penalises_all();
  if (!s.has_sparsity() || s.trace > 0 || (s.net > 0 && !TaskPenalty::net_joins_l1(s, *geometry.tasks))) return false;
  // Where tall tasks are tied together, ADMM's small exact systems beat coordinate descent.
  return design.n_tasks() == 1 || design.n_samples <= design.n_features || s.group + s.net == 0;
}

void solve_sparse_path(const HostDesign& design, const Geometry& geometry, std::span<Problem* const> problems,
                       const Settings& settings, const Stop& stop) {
  if (problems.empty()) return;
  Geometry as_tasks = Geometry::of_tasks(design.n_columns, geometry.tasks.value_or(Tasks{}));
  as_tasks.factors = geometry.factors;
  follow_tours(problems,
               [&](std::span<Problem* const> tour) { SparsePath(design, as_tasks, settings, stop).follow(tour); });
}

}  // namespace structsparse
