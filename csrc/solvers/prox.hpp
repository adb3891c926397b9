#pragma once

#include "penalties/strengths.hpp"
#include "penalties/structure.hpp"

namespace structsparse {

/// out = argmin |x - v|^2 / 2 + tv TV(x). Iterates until the duality gap is at most `tolerance` times the objective or
/// `max_steps` are spent, and returns that ratio.
template <class T>
double prox_tv(const Differences& differences, double tv, std::span<const T> v, std::span<T> out, double tolerance,
               Index max_steps, const Stop& stop);

/// The dual norm of P's l1, group and TV terms at c, from above and within 1%: the smallest t at which w = 0
/// minimises t P(w) - c.w. Every feature needs an l1 or a group term.
double dual_norm(const Geometry& geometry, const Strengths& strengths, std::span<const double> c, const Stop& stop);

}  // namespace structsparse
