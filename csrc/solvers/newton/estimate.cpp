#include "solvers/newton/estimate.hpp"

namespace structsparse {
namespace {

double lower_bound(const Estimate& estimate, const PenaltyTerms& terms) {
  return terms.lower_bound([&](double scale) { return estimate.problem->loss.dual(estimate.dual.residuals, scale); });
}

}  // namespace

void Estimate::conclude(const Settings& settings, const LossPoint& primal, const PenaltyTerms& terms) const {
  const Bounds bounds{terms.value(), lower_bound(*this, terms)};
  problem->solution.conclude(settings, primal, bounds, problem->loss.empty_point().value);
}

void Estimate::settle(const Settings& settings, const PenaltyTerms& terms) {
  Solution& solution = problem->solution;
  solution.iterations = std::max<Index>(solution.iterations, 1);
  const SeparableSums& sums = terms.separable;
  stiffness = sums.alignment > 0 ? sums.alignment / sums.squared_norm : 0;
  if (problem->loss.beats_empty_model(solution.objective) || sums.squared_norm == 0) return;
  std::ranges::fill(weights, 0.0);
  stiffness = 0;
  const LossPoint& empty = problem->loss.empty_point();
  solution.conclude(settings, empty, {0, lower_bound(*this, terms)}, empty.value);
}

void certify(const HostDesign& design, const Geometry& geometry, std::span<const Estimate> estimates,
             const Settings& settings, const Stop& stop) {
  constexpr std::size_t batch = 8;
  const auto correlations = uninitialised<double>(std::min(batch, estimates.size()) * design.n_features);
  std::vector<Vector> scores(batch, Vector(design.n_samples));
  for (std::size_t count; (count = std::min(batch, estimates.size())) > 0; estimates = estimates.subspan(count)) {
    stop.check();
    std::vector<const double*> weights, residuals;
    std::vector<double*> to_scores, to_correlations;
    for (std::size_t k = 0; k < count; ++k) {
      weights.push_back(estimates[k].problem->solution.weights.data());
      residuals.push_back(estimates[k].dual.residuals.data());
      to_scores.push_back(scores[k].data());
      to_correlations.push_back(&correlations[k * design.n_features]);
    }
    design.multiply(false, weights, to_scores);
    design.multiply(true, residuals, to_correlations);
    parallel_tasks(count, true, [&](Index k) {
      Problem& problem = *estimates[k].problem;
      LossPoint point = estimates[k].dual;
      problem.loss.fit_unpenalised(scores[k], point);
      const PenaltyTerms terms = TaskPenalty(geometry, problem.strengths, stop).terms(weights[k], to_correlations[k]);
      estimates[k].conclude(settings, point, terms);
    });
  }
}

}  // namespace structsparse
