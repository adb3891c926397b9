#pragma once

#include "losses/loss.hpp"
#include "penalties/penalty.hpp"

namespace structsparse {

enum class Method { admm, fista, conesta };

struct Settings {
  Method method = Method::admm;
  double tolerance = 1e-4;  // of the gap, relative to the objective
  Index max_iterations = 1000;
  bool has_intercept = true;  // the unpenalised columns span the constant
  bool keep_flow = false;
  bool shortcuts = false;  // dual Newton and screening take the problems that they suit, and `method` the rest

  /// An exact fit has objective 0 and no relative gap: it is done once the objective is lost in rounding.
  [[nodiscard]] double allowed_gap(double objective, double empty_objective) const noexcept {
    return objective <= 1e-20 * empty_objective ? objective : tolerance * objective;
  }
};

/// A start for a solve, and its result.
struct Solution {
  std::span<double> weights;  // the caller's, and 0 unless `started`
  bool started = false;
  Vector flow;          // the prox's state, or empty
  Vector residuals;     // the dual point of a first-order method's certificate
  Vector coefficients;  // of the unpenalised columns
  double objective = 0, gap = 0;
  Index iterations = 0;
  bool converged = false;

  /// Records a certificate of the weights. The objective is never negative, so 0 is a lower bound too.
  void conclude(const Settings& settings, const LossPoint& point, const Bounds& bounds, double empty_objective) {
    started = true;
    coefficients = point.coefficients;
    objective = point.value + bounds.value;
    gap = std::max(objective - std::max(0.0, bounds.lower), 0.0);  // below 0 by rounding only
    converged = gap <= settings.allowed_gap(objective, empty_objective);
  }

  [[nodiscard]] bool is_open(const Settings& settings) const noexcept {
    return !converged && iterations < settings.max_iterations;
  }

  /// A solve that got nowhere may have overflowed, and is no start for the next.
  void forget_if_hopeless(const Settings& settings) {
    if (!is_open(settings) || iterations == 0 || gap <= objective / 2) return;
    std::ranges::fill(weights, 0.0);
    flow.clear();
    started = false;
  }
};

/// min over w, b of loss(X w + Z b) + P(w)
struct Problem {
  Loss loss;
  Strengths strengths;
  Columns free;  // with Z, spans X v for every v that P leaves free; see Loss::make_feasible
  Solution solution;
};

}  // namespace structsparse
