#include "solvers/screening.hpp"

#include "penalties/part.hpp"
#include "penalties/spatial.hpp"
#include "solvers/tour.hpp"

namespace structsparse {
namespace {

Index fewest_columns(const HostDesign& design) { return std::max<Index>(2 * design.n_samples, 500); }

/// Flows are kept in T.
template <class T>
class Screening {
 public:
  Screening(const HostDesign& design, const Geometry& geometry, const Settings& settings, const Solve& solve,
            const Stop& stop)
      : design_(design), settings_(settings), solve_(solve), stop_(stop), structure_(geometry) {}

  void follow(std::span<Problem* const> tour) {
    for (std::size_t next = 0; next < tour.size() || !open_.empty();) {
      for (; open_.size() < batch && next < tour.size(); ++next) admit(*tour[next]);
      const Index kept = keep_supports(), size = fewest_columns(design_) + kept + std::min(2 * kept, kept / 2 + 6000);
      const std::vector<Id> columns = leading_columns(priority_, size);
      const bool too_wide = 4 * std::ssize(columns) > design_.n_features;
      if (!too_wide) solve_on(columns), certify();
      last_ = open_.back();
      std::erase_if(open_, [&](const Open& each) { return release(each, too_wide); });
      if (too_wide) return;
    }
  }

 private:
  using Features = Buffer<Cpu, T>;
  static constexpr std::size_t batch = 5;

  struct Open {
    Problem* problem = nullptr;
    std::shared_ptr<SpatialPenalty<Cpu, T>> penalty;  // with the flow on the whole structure
    Vector scores;
    double tolerance = 0;  // of its next solve: loose while the set is far from right
    int rounds = 0;
  };

  /// Starts a problem from its neighbour. The first is certified as it is, which ranks the columns.
  void admit(Problem& problem) {
    Solution& solution = problem.solution;
    Open& open = open_.emplace_back(Open{&problem,
                                         std::make_shared<SpatialPenalty<Cpu, T>>(structure_, problem.strengths, stop_),
                                         Vector(design_.n_samples), 0.7 * settings_.tolerance});
    open.penalty->start_from(solution.flow);
    if (last_.problem && !solution.started) {
      std::ranges::copy(last_.problem->solution.weights, solution.weights.begin());
      if (open.penalty->flow.size() == last_.penalty->flow.size()) assign(open.penalty->flow, last_.penalty->flow);
      solution.started = true;
    }
    if (!priority_.empty()) return;
    if (solution.started)
      design_.multiply(false, std::array<const double*, 1>{solution.weights.data()}, std::array{open.scores.data()});
    LossPoint point;
    problem.loss.fit_unpenalised(open.scores, point);
    problem.loss.make_feasible(solution.residuals = point.residuals, problem.free);
    certify();
  }

  /// Whether a problem is done here. One that is still open keeps its flow.
  bool release(const Open& each, bool forced) {
    Solution& solution = each.problem->solution;
    const bool open = solution.is_open(settings_), released = !open || forced || each.rounds >= 10;
    if (released && (open || settings_.keep_flow)) solution.flow = each.penalty->state();
    return released;
  }

  Index keep_supports() {
    for (const Open& each : open_)
      Cpu::for_each(design_.n_features, [w = each.problem->solution.weights.data(), to = priority_.data()](Index j) {
        to[j] = w[j] != 0 ? INFINITY : to[j];
      });
    return std::ranges::count(priority_, INFINITY);
  }

  void solve_on(const std::vector<Id>& columns) {
    const auto x = design_.columns(columns);
    const Part part(structure_.geometry, columns);
    std::vector<Vector> weights(open_.size(), Vector(columns.size()));
    std::vector<Problem> problems;
    Settings settings = settings_;
    settings.tolerance = std::ranges::min(open_, {}, &Open::tolerance).tolerance;
    settings.keep_flow = true;
    for (std::size_t k = 0; k < open_.size(); ++k) {
      const Problem& whole = *open_[k].problem;
      std::ranges::transform(columns, weights[k].begin(), [&](Id j) { return whole.solution.weights[j]; });
      Solution& start = problems.emplace_back(Problem{whole.loss, whole.strengths, whole.free, {}}).solution;
      start.weights = weights[k];
      start.started = dot(weights[k], weights[k]) > 0;
      start.iterations = whole.solution.iterations;
      if (!whole.strengths.has_differences()) continue;
      start.flow.resize(part.geometry.differences->n_slots() + 1);
      for (const auto& [own, origin] : part.slots) start.flow[own] = open_[k].penalty->flow.data()[origin];
    }
    solve_(*x, part.geometry, problems, settings);
    for (std::size_t k = 0; k < open_.size(); ++k) {
      const Solution& result = problems[k].solution;
      Solution& whole = open_[k].problem->solution;
      for (std::size_t j = 0; j < columns.size(); ++j) whole.weights[columns[j]] = weights[k][j];
      if (!result.flow.empty())
        for (const auto& [own, origin] : part.slots) open_[k].penalty->flow.data()[origin] = T(result.flow[own]);
      whole.residuals = result.residuals;
      whole.iterations = result.iterations;
      x->multiply(false, std::array<const double*, 1>{weights[k].data()}, std::array{open_[k].scores.data()});
    }
  }

  /// Finds the flow outside the set, and returns correlation - D'flow. GraphNet's flow is its gradient. TV's comes from
  /// a proximal gradient step, which an optimum would not leave.
  Features spread_flow(Open& open, const Buffer<Cpu, double>& weights, const Buffer<Cpu, double>& exact_correlation) {
    SpatialPenalty<Cpu, T>& penalty = *open.penalty;
    Features w = converted<T>(weights), correlation = converted<T>(exact_correlation), rest(w.size());
    if (penalty.strengths.tv == 0) return penalty.subtract_smoothed_gradient(w, 1, correlation, rest), std::move(rest);
    const auto sums = Cpu::reduce<2>(w.size(), [x = w.data(), c = correlation.data()](Index j) {
      return std::array{square<double>(x[j]), square<double>(x[j] != 0 ? c[j] : T{0})};
    });
    const double curvature = sums[0] > 0 ? 0.3 * std::sqrt(sums[1] / sums[0]) : 1;
    combine(rest, {curvature, 1}, w, correlation);
    penalty.set_steps(20 + 8 * open.rounds);
    penalty.prox(rest, curvature, w);
    structure_.differences().subtract_adjoint(correlation.data(), penalty.flow.data(), rest.data());
    return rest;
  }

  /// A column is as near to entering as what the flow leaves of its correlation is to its threshold, or its group's.
  void rank(const Strengths& s, const T* rest) {
    const SeparableView<double> h = structure_.template separable<double>(s.l1, s.l2, s.group);
    double* out = priority_.data();
    if (h.n_groups == 0)
      return Cpu::for_each(h.n_features,
                           [=](Index j) { out[j] = larger(std::abs(rest[j]) / (h.l1 * h.factor(j)), out[j]); });
    for (Index g = 0; g < h.n_groups; ++g) {
      const Id first = h.group_starts[g], last = h.group_starts[g + 1];
      const double gauge = group_gauge(h, rest, first, last) / h.factor(h.group_members[first]);
      for (Id k = first; k < last; ++k) out[h.group_members[k]] = larger(gauge, out[h.group_members[k]]);
    }
  }

  void certify() {
    const Index p = design_.n_features;
    std::vector<const double*> from;
    std::vector<double*> to;
    while (correlations_.size() < open_.size()) correlations_.emplace_back(p);
    for (const Open& each : open_)
      from.push_back(each.problem->solution.residuals.data()), to.push_back(correlations_[to.size()].data());
    design_.multiply(true, from, to);
    priority_.assign(p, 0);
    Buffer<Cpu, double> w(p);
    for (std::size_t k = 0; k < open_.size(); ++k) {
      Problem& problem = *open_[k].problem;
      Solution& solution = problem.solution;
      w.upload(solution.weights);
      rank(problem.strengths, spread_flow(open_[k], w, correlations_[k]).data());
      const LossPoint& empty = problem.loss.empty_point();
      LossPoint point = empty;
      problem.loss.fit_unpenalised(open_[k].scores, point);
      const auto loss_dual = [&](double scale) { return problem.loss.dual(solution.residuals, scale); };
      solution.conclude(settings_, point, open_[k].penalty->certify(w, correlations_[k], loss_dual), empty.value);
      open_[k].tolerance = std::min(0.05 * solution.gap / solution.objective, 0.05);
      if (open_[k].rounds++ < 4) open_[k].tolerance = std::max(open_[k].tolerance, 0.5 * settings_.tolerance);
    }
  }

  const HostDesign& design_;
  const Settings& settings_;
  const Solve& solve_;
  const Stop& stop_;
  Structure<Cpu, T> structure_;
  std::vector<Open> open_;
  Open last_;  // the newest problem that has been solved on a set
  std::vector<Buffer<Cpu, double>> correlations_;
  Vector priority_;
};

}  // namespace

bool suits_screening(const HostDesign& design, const Geometry& geometry, const Problem& problem) {
  const Strengths& s = problem.strengths;
  if (geometry.tasks || !s.has_sparsity() || design.n_features < 32 * fewest_columns(design)) return false;
  if (!geometry.penalises_all()) return false;
  if (s.tv == 0 && s.graphnet > 0) return true;
  // A ridge holds a weight to about l1 / l2, and so its worth to l1^2 / l2. Strong TV joins weights into wide regions.
  const double least_support = problem.loss.empty_point().value * s.l2 / square(s.l1 + s.group);
  // Steps on a graph cost more than on a grid, and skip nothing.
  const double columns_for_each = s.tv > 0 && geometry.differences && !geometry.differences->lattice ? 30 : 100;
  return s.tv <= 2 * s.l1 && columns_for_each * least_support <= static_cast<double>(design.n_features);
}

void solve_screened(const HostDesign& design, const Geometry& geometry, std::span<Problem* const> problems,
                    const Settings& settings, bool single, const Solve& solve, const Stop& stop) {
  follow_tours(problems, [&](std::span<Problem* const> tour) {
    if (single) return Screening<float>(design, geometry, settings, solve, stop).follow(tour);
    Screening<double>(design, geometry, settings, solve, stop).follow(tour);
  });
}

}  // namespace structsparse
