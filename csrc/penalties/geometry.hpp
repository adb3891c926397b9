#pragma once

#include <algorithm>
#include <optional>

#include "geometry/differences.hpp"
#include "geometry/groups.hpp"
#include "geometry/tasks.hpp"

namespace structsparse {

/// What the penalties of a batch share, on the host.
struct Geometry {
  Index n_features = 0;  // of all tasks together
  const Differences* differences = nullptr;
  Groups groups;
  Vector factors;  // one per feature and constant within a group, or empty if all are 1
  std::optional<Tasks> tasks;

  [[nodiscard]] bool penalises_all() const { return std::ranges::count(factors, 0.0) == 0; }

  static Geometry of_tasks(Index n_columns, const Tasks& tasks) {
    return {n_columns * tasks.count, nullptr, Groups::across(tasks.count, n_columns), {}, tasks};
  }
};

}  // namespace structsparse
