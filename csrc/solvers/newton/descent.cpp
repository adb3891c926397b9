#include "solvers/newton/descent.hpp"

#include <random>

#include "solvers/newton/quadratic_model.hpp"
#include "solvers/tour.hpp"

namespace structsparse {
namespace {

class Descent {
 public:
  Descent(const WorkingSet& set, Panel& panel, Estimate& estimate, const Stop& stop)
      : set_(set),
        design_(set.design()),
        panel_(panel),
        estimate_(estimate),
        problem_(*estimate.problem),
        stop_(stop),
        penalty_(set.geometry(), problem_.strengths, stop),
        point_(estimate.dual.fitted.empty() ? problem_.loss.empty_point() : estimate.dual),
        scores_(scores_of(estimate.weights)),
        correlation_(design_.n_features),
        newton_steps_(4 + (estimate.stiffness > 0 ? 10 * std::min(estimate.distance, 1.0) : 16)) {
    problem_.loss.fit_unpenalised(scores_, point_);
  }

  /// Takes the residuals for the dual point, and records the gap.
  void conclude(const Settings& settings) {
    estimate_.dual = point_;
    problem_.loss.make_feasible(estimate_.dual.residuals, problem_.loss.unpenalised);
    design_.multiply(true, std::array{std::as_const(estimate_.dual.residuals).data()}, std::array{correlation_.data()});
    terms_ = penalty_.terms(estimate_.weights.data(), correlation_.data());
    estimate_.conclude(settings, point_, terms_);
  }

  [[nodiscard]] const PenaltyTerms& terms() const noexcept { return terms_; }

  /// One step, after conclude(). False if it found no descent, or has no time left.
  bool step(double reduction) {
    const std::vector<Id> support = set_.support(estimate_.weights), places = choose(support);
    const double each = sweep_time(std::ssize(places));
    const double left = newton_steps_ * newton_time(std::ssize(support) / 2 + std::ssize(places) / 2) - spent_;
    if (places.empty() || left < 4 * each || !fits_in_memory(std::ssize(places))) return false;
    const Vector& factors = set_.geometry().factors;
    QuadraticModel model(panel_, panel_.load(set_, places, stop_), problem_, point_,
                         gathered(estimate_.weights, places), gathered(correlation_, places),
                         factors.empty() ? Vector(places.size(), 1) : gathered(factors, places));
    const Index sweeps = model.minimise(reduction, static_cast<Index>(left / each), stop_);
    spent_ += each * static_cast<double>(sweeps) + pass_time();
    Vector next(design_.n_features);
    for_each_weight(places, [&](Index own, Index in_set) { next[in_set] = model.weights()[own]; });
    return move_towards(std::move(next));
  }

 private:
  /// The panel stays well under the size of X, unless that is small.
  [[nodiscard]] bool fits_in_memory(Index size) const {
    return size * panel_.length() <= std::max<Index>(design_.n_samples * set_.columns_of_x() / 6, 1 << 22);
  }

  // Rough times in nanoseconds. Only their ratios matter.
  [[nodiscard]] double sweep_time(Index size) const {
    const double speed = size * panel_.length() > QuadraticModel::cached_values ? 4 : 8;
    return static_cast<double>(size * (panel_.length() + 100 * design_.n_tasks())) / speed;
  }
  [[nodiscard]] double pass_time() const {
    return static_cast<double>(design_.n_samples * (design_.n_columns + 300) + 10 * design_.n_features) / 3;
  }
  [[nodiscard]] double newton_time(Index size) const {
    if (set_.admm_is_cheaper(problem_.strengths, size))  // a few of its iterations, on all of X
      return 3 * pass_time() * static_cast<double>(set_.columns_of_x()) / static_cast<double>(design_.n_columns);
    const auto n = static_cast<double>(design_.n_samples), active = static_cast<double>(size);
    const bool by_features = set_.is_plain() || design_.n_samples > design_.n_tasks() * set_.columns_of_x();
    const double side = by_features ? std::min(n, active) : std::min(n, 2048.0);
    return side * (n * active + side * side / 3) / 60 + n * active + 2 * pass_time();
  }

  /// The support, and the columns of highest pressure.
  [[nodiscard]] std::vector<Id> choose(const std::vector<Id>& support) const {
    Vector pressure(design_.n_columns);
    measure_pressure(problem_.strengths, set_.geometry(), correlation_.data(), pressure);
    for (Id place : support) pressure[place] = INFINITY;
    std::vector<Id> near, places;
    for (Id place = 0; place < design_.n_columns; ++place)
      if (pressure[place] >= 0.95) pressure[near.size()] = pressure[place], near.push_back(place);
    pressure.resize(near.size());
    for (Id k : leading_columns(pressure, 2 * std::ssize(support) + 40)) places.push_back(near[k]);
    // Neighbouring features are alike, and taking them in turn can need ten times the sweeps.
    std::ranges::shuffle(places, std::minstd_rand());
    return places;
  }

  /// Calls body(index feature by feature, index in the set) for each weight of these places.
  template <class Body>
  void for_each_weight(const std::vector<Id>& places, Body&& body) const {
    Index own = 0;
    for (Id place : places)
      for (Index in_set = place; in_set < design_.n_features; in_set += design_.n_columns) body(own++, in_set);
  }

  [[nodiscard]] Vector gathered(const Vector& values, const std::vector<Id>& places) const {
    Vector out(places.size() * design_.n_tasks());
    for_each_weight(places, [&](Index own, Index in_set) { out[own] = values[in_set]; });
    return out;
  }

  [[nodiscard]] Vector scores_of(const Vector& w) const {
    Vector scores(design_.n_samples);
    if (std::ranges::any_of(w, [](double x) { return x != 0; }))
      design_.multiply(false, std::array{w.data()}, std::array{scores.data()});
    return scores;
  }

  /// Halves the step until the objective falls by a share of what the loss's tangent promises.
  bool move_towards(Vector next) {
    Vector scores = scores_of(next);
    const double before = point_.value + terms_.value();
    const auto midpoint = [](double a, double b) { return (a + b) / 2; };
    for (int halving = 0; halving < 8; ++halving) {
      const PenaltyTerms terms = penalty_.terms(next.data(), correlation_.data());
      const double promise = terms_.prox_objective(0) - terms.prox_objective(0);
      if (!(promise > 0)) return false;
      LossPoint trial = point_;
      problem_.loss.fit_unpenalised(scores, trial);
      if (trial.value + terms.value() <= before - 1e-3 * promise) {
        point_ = std::move(trial), scores_ = std::move(scores), estimate_.weights = std::move(next);
        return true;
      }
      std::ranges::transform(next, estimate_.weights, next.begin(), midpoint);
      std::ranges::transform(scores, scores_, scores.begin(), midpoint);
    }
    return false;
  }

  const WorkingSet& set_;
  const HostDesign& design_;
  Panel& panel_;
  Estimate& estimate_;
  const Problem& problem_;
  const Stop& stop_;
  TaskPenalty penalty_;
  LossPoint point_;
  Vector scores_, correlation_;
  PenaltyTerms terms_;
  const double newton_steps_;  // that dual Newton would take
  double spent_ = 0;
};

}  // namespace

bool descend(const WorkingSet& set, Panel& panel, Estimate& estimate, const Settings& settings, const Stop& stop) {
  Solution& solution = estimate.problem->solution;
  Descent descent(set, panel, estimate, stop);
  const double goal = std::max(settings.tolerance, estimate.tolerance);
  descent.conclude(settings);
  // Scaling the dual point can give a small gap while columns outside the set stay beyond their threshold. Without a
  // step they would stay so for ever.
  for (bool due = estimate.distance > 0; (due || !estimate.will_do()) && solution.iterations < settings.max_iterations;
       due = false) {
    // A model is solved as closely as it is likely to be right, and no closer than the goal needs.
    const double gap = solution.gap / solution.objective;
    if (!descent.step(std::clamp(std::max(gap, 0.3 * goal / gap), 0.02, 0.25))) break;
    ++solution.iterations;
    descent.conclude(settings);
  }
  estimate.settle(settings, descent.terms());
  estimate.distance = std::sqrt(solution.gap / solution.objective);
  return estimate.will_do();
}

}  // namespace structsparse
