#pragma once

#include "losses/loss.hpp"
#include "penalties/strengths.hpp"

namespace structsparse {

enum class Method { admm, fista, conesta };

struct Settings {
  Method method = Method::admm;
  double tolerance = 1e-4;  // of the gap, relative to the objective
  Index max_iterations = 1000;
  bool has_intercept = true;  // the unpenalised columns span the constant
  bool keep_flow = false;
};

/// A start for a solve, and its result.
struct Solution {
  Vector weights, flow;  // empty means 0
  Vector coefficients;   // of the unpenalised columns
  double objective = 0, gap = 0;
  Index iterations = 0;
  bool converged = false;
};

/// min over w, b of loss(X w + Z b) + P(w)
struct Problem {
  Loss loss;
  Strengths strengths;
  Columns free;  // a basis of Z and of X v for every v that P leaves free
  Solution solution;
};

}  // namespace structsparse
