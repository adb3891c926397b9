#pragma once

#include <algorithm>
#include <numeric>

#include "base/types.hpp"

namespace structsparse {

/// A partition of the features: group g is members[starts[g]] ... members[starts[g + 1] - 1].
struct Groups {
  std::vector<Id> starts{0}, members;

  Groups() = default;

  /// `labels` gives each feature's group, numbered from 0 without gaps.
  explicit Groups(std::span<const Id> labels) : members(labels.size()) {
    if (labels.empty()) return;
    const auto [lowest, highest] = std::ranges::minmax(labels);
    require(lowest >= 0 && highest < std::ssize(labels), "group labels are out of range");
    starts.assign(highest + 2, 0);
    for (Id label : labels) ++starts[label + 1];
    require(std::ranges::count(starts, 0) == 1, "group labels have gaps");
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<Id> next = starts;
    for (Id j = 0; j < std::ssize(labels); ++j) members[next[labels[j]]++] = j;
  }

  [[nodiscard]] Id size() const noexcept { return static_cast<Id>(starts.size()) - 1; }
};

}  // namespace structsparse
