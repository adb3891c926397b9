#include "solvers/screening.hpp"

#include "penalties/spatial.hpp"
#include "solvers/tour.hpp"

namespace structsparse {
namespace {

Index fewest_columns(const HostDesign& design) { return std::max<Index>(2 * design.n_samples, 500); }

class Screening {
 public:
  Screening(const HostDesign& design, const Geometry& geometry, const Settings& settings, const Solve& solve,
            const Stop& stop)
      : design_(design), settings_(settings), solve_(solve), stop_(stop), structure_(geometry) {}

  void follow(std::span<Problem* const> tour) {
    const Problem* last = nullptr;
    for (std::size_t next = 0; next < tour.size() || !open_.empty();) {
      for (; open_.size() < batch && next < tour.size(); ++next) admit(*tour[next], last);
      if (open_.empty()) return;
      last = open_.back().problem;
      const Index kept = keep_supports(), size = fewest_columns(design_) + kept + std::min(2 * kept, kept / 2 + 6000);
      if (4 * size > design_.n_features) return;
      solve_on(leading_columns(priority_, size));
      certify();
      std::erase_if(open_,
                    [&](const Open& each) { return !each.problem->solution.is_open(settings_) || each.rounds == 10; });
    }
  }

 private:
  static constexpr std::size_t batch = 5;

  struct Open {
    Problem* problem;
    Vector scores;
    double tolerance;  // of its next solve: loose while the set is far from right
    int rounds = 0;
  };

  /// Starts a problem from its neighbour's weights. The first is certified as it is, which ranks the columns.
  void admit(Problem& problem, const Problem* neighbour) {
    Solution& solution = problem.solution;
    if (neighbour && !solution.started) {
      std::ranges::copy(neighbour->solution.weights, solution.weights.begin());
      solution.started = true;
    }
    open_.push_back({&problem, Vector(design_.n_samples), 0.7 * settings_.tolerance});
    if (!priority_.empty()) return;
    if (solution.started)
      design_.multiply(false, std::array<const double*, 1>{solution.weights.data()},
                       std::array{open_[0].scores.data()});
    LossPoint point;
    problem.loss.fit_unpenalised(open_[0].scores, point);
    problem.loss.make_feasible(solution.residuals = point.residuals, problem.free);
    certify();
  }

  Index keep_supports() {
    for (const Open& each : open_)
      Cpu::for_each(design_.n_features, [w = each.problem->solution.weights.data(), to = priority_.data()](Index j) {
        to[j] = w[j] != 0 ? INFINITY : to[j];
      });
    return std::ranges::count(priority_, INFINITY);
  }

  void solve_on(const std::vector<Id>& columns) {
    const auto part = design_.columns(columns);
    const Differences links = structure_.geometry.differences->among(columns);
    std::vector<Vector> weights(open_.size(), Vector(columns.size()));
    std::vector<Problem> parts;
    Settings settings = settings_;
    settings.tolerance = std::ranges::min(open_, {}, &Open::tolerance).tolerance;
    for (std::size_t k = 0; k < open_.size(); ++k) {
      const Problem& whole = *open_[k].problem;
      std::ranges::transform(columns, weights[k].begin(), [&](Id j) { return whole.solution.weights[j]; });
      Solution& start = parts.emplace_back(Problem{whole.loss, whole.strengths, whole.free, {}}).solution;
      start.weights = weights[k];
      start.started = dot(weights[k], weights[k]) > 0;
      start.iterations = whole.solution.iterations;
    }
    solve_(*part, Geometry{std::ssize(columns), &links, {}, {}, {}}, parts, settings);
    for (std::size_t k = 0; k < open_.size(); ++k) {
      Solution& whole = open_[k].problem->solution;
      for (std::size_t j = 0; j < columns.size(); ++j) whole.weights[columns[j]] = weights[k][j];
      whole.residuals = parts[k].solution.residuals;
      whole.iterations = parts[k].solution.iterations;
      part->multiply(false, std::array<const double*, 1>{weights[k].data()}, std::array{open_[k].scores.data()});
    }
  }

  /// With GraphNet's gradient as its flow, a column is as near to entering as the rest of its correlation is to l1.
  void certify() {
    const Index p = design_.n_features;
    std::vector<const double*> from;
    std::vector<double*> to;
    while (correlations_.size() < open_.size()) correlations_.emplace_back(p);
    for (const Open& each : open_)
      from.push_back(each.problem->solution.residuals.data()), to.push_back(correlations_[to.size()].data());
    design_.multiply(true, from, to);
    priority_.assign(p, 0);
    Buffer<Cpu, double> w(p), rest(p);
    for (std::size_t k = 0; k < open_.size(); ++k) {
      Problem& problem = *open_[k].problem;
      Solution& solution = problem.solution;
      SpatialPenalty<Cpu, double> penalty(structure_, problem.strengths, stop_);
      w.upload(solution.weights);
      penalty.subtract_smoothed_gradient(w, 1, correlations_[k], rest);
      Cpu::for_each(p, [x = rest.data(), out = priority_.data(), unit = 1 / problem.strengths.l1](Index j) {
        out[j] = larger(out[j], std::abs(x[j]) * unit);
      });
      const LossPoint empty = problem.loss.empty_point();
      LossPoint point = empty;
      problem.loss.fit_unpenalised(open_[k].scores, point);
      const auto loss_dual = [&](double scale) { return problem.loss.dual(solution.residuals, scale); };
      solution.conclude(settings_, point, penalty.certify(w, correlations_[k], loss_dual), empty.value);
      open_[k].tolerance = std::min(0.05 * solution.gap / solution.objective, 0.05);
      if (open_[k].rounds++ < 4) open_[k].tolerance = std::max(open_[k].tolerance, 0.5 * settings_.tolerance);
    }
  }

  const HostDesign& design_;
  const Settings& settings_;
  const Solve& solve_;
  const Stop& stop_;
  Structure<Cpu, double> structure_;
  std::vector<Open> open_;
  std::vector<Buffer<Cpu, double>> correlations_;
  Vector priority_;
};

}  // namespace

bool suits_screening(const HostDesign& design, const Geometry& geometry, const Strengths& s) {
  return s.graphnet > 0 && s.l1 > 0 && s.tv == 0 && s.group == 0 && geometry.differences && geometry.factors.empty() &&
         design.n_features >= 32 * fewest_columns(design);
}

void solve_screened(const HostDesign& design, const Geometry& geometry, std::span<Problem* const> problems,
                    const Settings& settings, const Solve& solve, const Stop& stop) {
  follow_tours(problems, [&](std::span<Problem* const> tour) {
    Screening(design, geometry, settings, solve, stop).follow(tour);
  });
}

}  // namespace structsparse
