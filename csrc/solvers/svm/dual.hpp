#pragma once

#include "base/stop.hpp"
#include "base/types.hpp"

namespace structsparse {

/// Minimise a' K a / 2 - targets' a + epsilon |a|_1, with sum a = 0 and C lower <= a <= C upper. Then w = X' a.
/// A class has a target of 1 or -1, and a bound of 0 on the other side. Only classes may have a negative epsilon.
struct SvmDual {
  std::span<const double> targets, lower, upper;
  double epsilon;
  double tolerance;  // how far a row's score may be from where the optimality conditions want it
  Index max_rounds;  // for each C
};

/// Writes a for each C as a row of `duals`. Each C starts the next, so they should rise.
/// `gram` is all of K = X X'. In single precision a slow solve means that K's small eigenvalues are lost, so that C and
/// all later ones are soon given up.
template <class T>
void solve_svm(const MatrixView<T>& gram, const SvmDual& dual, std::span<const double> costs, std::span<double> duals,
               const Stop& stop);

}  // namespace structsparse
