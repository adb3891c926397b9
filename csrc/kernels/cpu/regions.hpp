#pragma once

#include <numeric>

#include "kernels/cpu/device.hpp"
#include "kernels/differences.hpp"

namespace structsparse {

/// Replaces values by their mean over each flat region, and by 0 if the region touches ground. A flow strictly inside
/// its ball proves that the optimum has no difference at that site.
template <class T>
void average_flat_regions(Cpu, const Differences& d, const T* flow, T tv, T* values) {
  // Union-find over node + 1, so that ground is 0. A parent is never above its child.
  std::vector<Id> parents(d.n_features + 1);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](Id node) {
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
  };
  for (Id site = 0; site < d.n_sites; ++site) {
    T squared_norm = 0;
    for (Id axis = 0; axis < d.n_axes; ++axis) squared_norm += square(flow[axis * d.n_sites + site]);
    if (!(squared_norm < square(T{0.999f} * tv * T(d.weight(site))))) continue;
    Id joined = root(d.tail(site) + 1);
    for (Id axis = 0; axis < d.n_axes; ++axis) {
      const Id other = root(d.head(axis, site) + 1);
      parents[std::max(joined, other)] = std::min(joined, other);
      joined = std::min(joined, other);
    }
  }
  Vector totals(parents.size());
  std::vector<Id> sizes(parents.size());
  for (Id j = 0; j < d.n_features; ++j) {
    const Id region = parents[j + 1] = parents[parents[j + 1]];
    totals[region] += values[j];
    ++sizes[region];
  }
  totals[0] = 0;
  for (Id j = 0; j < d.n_features; ++j) values[j] = static_cast<T>(totals[parents[j + 1]] / sizes[parents[j + 1]]);
}

}  // namespace structsparse
