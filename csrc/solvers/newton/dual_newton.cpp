#include "solvers/newton/dual_newton.hpp"

namespace structsparse {
namespace {

constexpr int max_steps = 150, max_failures = 4;

/// One proximal step after another, on one problem.
class ProximalSteps {
 public:
  ProximalSteps(const HostDesign& design, const Geometry& geometry, Estimate& estimate, const Stop& stop)
      : design_(design),
        loss_(estimate.problem->loss),
        penalty_(geometry, estimate.problem->strengths, stop),
        dual_(estimate.dual),
        w_(estimate.weights),
        centre_(w_),
        correlation_(w_.size()),
        target_(w_.size()),
        scores_(design.n_samples),
        primal_(dual_) {
    correlate(dual_);
    const Strengths& strengths = penalty_.strengths;
    if (strengths.has_sparsity() || strengths.trace > 0) rho_ = first_rho(estimate);
    respond(dual_);
  }

  /// The loss at the weights.
  const LossPoint& assess() {
    design_.multiply(false, std::array{std::as_const(w_).data()}, std::array{scores_.data()});
    loss_.fit_unpenalised(scores_, primal_);
    return primal_;
  }

  [[nodiscard]] const PenaltyTerms& terms() const noexcept { return terms_; }

  /// Whether the proximal step's own gap is below its length, after assess().
  [[nodiscard]] bool step_is_solved() const {
    return primal_.value - loss_.dual(dual_.residuals, 1) + dot(dual_.residuals, primal_.fitted) <= proximal_term_;
  }

  void recentre(double factor) {
    centre_ = w_;
    const SeparableSums& sums = terms_.separable;
    // The prox loses digits as rho falls below the stiffness.
    const double least = sums.squared_norm > 0 ? 1e-6 * sums.alignment / sums.squared_norm : 0;
    rho_ = factor > 1 ? rho_ * factor : std::max(rho_ * factor, std::min(rho_, least));
    respond(dual_);
  }

  /// One damped Newton step, after assess(). False if it found no ascent.
  bool ascend(Linearisation& linearisation) {
    Vector curvatures = dual_.curvatures, mismatch = dual_.fitted;
    add_scaled(mismatch, -1, primal_.fitted);
    if (loss_.kind == LossKind::logistic)  // without the floor, which would swamp the residuals of a tiny penalty
      for (std::size_t i = 0; i < curvatures.size(); ++i)
        curvatures[i] = std::min(curvatures[i], std::abs(dual_.residuals[i]));
    NewtonSystem* system = linearisation.factor(penalty_, target_, w_, rho_ + penalty_.strengths.l2, curvatures);
    if (!system) return false;
    const Vector step = direction(*system, curvatures, mismatch);
    const double slope = dot(step, mismatch), before = dual_value_;
    for (double length = 1; length > 1e-8 && slope > 0;) {
      LossPoint trial = loss_.move_residuals(dual_, step, length);
      correlate(trial);
      respond(trial);
      const double gain = dual_value_ - before;
      if (gain >= 1e-4 * length * slope - 1e-14 * std::abs(before)) return dual_ = std::move(trial), true;
      const double parabola = length * slope / (2 * (length * slope - gain));
      length *= parabola > 0.25 ? std::min(parabola, 0.5) : 0.25;
    }
    correlate(dual_);
    respond(dual_);
    return false;
  }

 private:
  /// Near the optimum, a long proximal step costs no more Newton steps than a short one. From the empty model, rho
  /// starts below the loss's curvature along the first step.
  double first_rho(const Estimate& estimate) {
    if (estimate.stiffness > 0) return estimate.stiffness * std::clamp(square(estimate.distance), 2e-4, 0.3);
    penalty_.prox(correlation_.data(), 1, w_.data());
    design_.multiply(false, std::array{std::as_const(w_).data()}, std::array{scores_.data()});
    Vector weighted = scores_;
    for (std::size_t i = 0; i < weighted.size(); ++i) weighted[i] *= loss_.weights[i];
    loss_.unpenalised.add_to(scores_, loss_.unpenalised.dots(weighted), -1);
    double curvature = 0;
    for (std::size_t i = 0; i < scores_.size(); ++i) curvature += dual_.curvatures[i] * square(scores_[i]);
    curvature /= dot(w_, w_);
    return std::isnormal(curvature) ? 3e-3 * curvature : 1;
  }

  void correlate(const LossPoint& point) {
    design_.multiply(true, std::array{point.residuals.data()}, std::array{correlation_.data()});
  }

  /// Sets the weights that answer the correlation, and the proximal step's dual value.
  void respond(const LossPoint& point) {
    target_ = correlation_;
    add_scaled(target_, rho_, centre_);
    penalty_.prox(target_.data(), rho_, w_.data());
    terms_ = penalty_.terms(w_.data(), correlation_.data());
    proximal_term_ = rho_ / 2 * squared_distance(centre_, w_.data());
    dual_value_ = loss_.dual(point.residuals, 1) + terms_.prox_objective(0) + proximal_term_;
  }

  /// Solves (H^-1 + K) step + Z b = mismatch with Z' step = 0.
  [[nodiscard]] Vector direction(NewtonSystem& system, const Vector& curvatures, Vector step) const {
    const auto solve = [&](std::span<double> x) {
      std::ranges::transform(x, curvatures, x.begin(), std::multiplies{});
      system.solve(x, {});
    };
    solve(step);
    Elimination(loss_.unpenalised, solve, true).project(step);
    return step;
  }

  const HostDesign& design_;
  const Loss& loss_;
  TaskPenalty penalty_;
  LossPoint& dual_;
  Vector& w_;
  Vector centre_, correlation_, target_, scores_;
  LossPoint primal_;
  PenaltyTerms terms_;
  double rho_ = 0, proximal_term_ = 0, dual_value_ = 0;
};

}  // namespace

void dual_newton(const HostDesign& design, const Geometry& geometry, Linearisation& linearisation, Estimate& estimate,
                 const Settings& settings, const Stop& stop) {
  const Loss& loss = estimate.problem->loss;
  Solution& solution = estimate.problem->solution;
  const LossPoint& empty = loss.empty_point();
  if (estimate.dual.fitted.empty()) estimate.dual = loss.move_residuals(empty, empty.residuals, 0);
  ProximalSteps steps(design, geometry, estimate, stop);
  const auto conclude = [&] {
    estimate.conclude(settings, steps.assess(), steps.terms());
    return estimate.will_do();
  };
  for (int step = 0, failures = 0, since_recentring = 0; !conclude(); ++step, ++since_recentring) {
    stop.check();
    if (!solution.is_open(settings) || step == max_steps || failures == max_failures) break;
    if (since_recentring > 0 && steps.step_is_solved()) {
      steps.recentre(std::exchange(since_recentring, 0) == 1 ? 0.125 : 0.25);
      if (conclude()) break;
    }
    ++solution.iterations;
    if (!steps.ascend(linearisation)) ++failures, steps.recentre(30);
  }
  estimate.settle(settings, steps.terms());
}

}  // namespace structsparse
