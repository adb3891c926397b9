#pragma once

#include "solvers/newton/panel.hpp"

namespace structsparse {

/// Proximal Newton in the weights. Each step is found by coordinate descent on the support and the
/// columns nearest to entering it. This is quick unless the support's columns are close to dependent, so it gives up
/// once it has taken about as long as dual Newton would, and leaves that a start.
///
/// Returns whether the estimate's gap on the set will do. Records that gap in the problem's solution, but not the
/// weights.
bool descend(const WorkingSet& set, Panel& panel, Estimate& estimate, const Settings& settings, const Stop& stop);

}  // namespace structsparse
