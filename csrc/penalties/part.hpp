#pragma once

#include "penalties/geometry.hpp"

namespace structsparse {

/// A single task's geometry on some of its features, with the others held at 0.
class Part {
 public:
  Part(const Geometry& whole, std::span<const Id> features) : geometry{std::ssize(features), nullptr, {}, {}, {}} {
    std::vector<Id> numbers(whole.n_features + 1, ground);  // by node + 1
    for (Id j = 0; j < geometry.n_features; ++j) numbers[features[j] + 1] = j;
    if (!whole.factors.empty())
      for (const Id j : features) geometry.factors.push_back(whole.factors[j]);
    keep_groups(whole.groups, numbers);
    if (whole.differences) keep_links(*whole.differences, numbers);
  }
  Part(const Part&) = delete;

  Geometry geometry;
  std::vector<std::pair<Id, Id>> slots;  // of each link, here and in the whole

 private:
  void keep_groups(const Groups& whole, std::span<const Id> numbers) {
    auto& [starts, members] = geometry.groups;
    for (Id g = 0; g < whole.size(); ++g) {
      for (Id k = whole.starts[g]; k < whole.starts[g + 1]; ++k)
        if (const Id number = numbers[whole.members[k] + 1]; number != ground) members.push_back(number);
      if (std::ssize(members) > starts.back()) starts.push_back(static_cast<Id>(members.size()));
    }
  }

  void keep_links(const Differences& whole, std::span<const Id> numbers) {
    std::vector<Id> origins;
    links_ = whole.among(numbers, origins);
    geometry.differences = &links_;
    links_.for_each_link([&](Id slot, Id, Id) {
      slots.emplace_back(slot, slot / links_.n_sites * whole.n_sites + origins[slot % links_.n_sites]);
    });
  }

  Differences links_;
};

}  // namespace structsparse
