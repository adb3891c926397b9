#include "geometry/forest.hpp"

#include <algorithm>
#include <ranges>

namespace structsparse {

Forest::Forest(const Differences& d, const std::vector<bool>& bare) : pieces_(d.n_features, -1) {
  require(std::ssize(bare) == d.n_features, "the structure does not match the features");
  const Incidence incidence(d);
  const auto for_each_neighbour = [&](Id node, auto&& visit) {
    for (const Id link : incidence.at(node))
      if (link >= 0)
        visit(d.tail(link % d.n_sites), link, 1.0);
      else
        visit(d.head(~link / d.n_sites, ~link % d.n_sites), ~link, -1.0);
  };
  std::vector<bool> waiting = bare;
  std::vector<Id> queue;
  const auto attach = [&](const Branch& branch) {
    waiting[branch.node] = false;
    branches_.push_back(branch);
    queue.push_back(branch.node);
  };
  const auto grow = [&](Id piece) {
    for (std::size_t i = 0; i < queue.size(); ++i) {
      const Id node = queue[i];
      pieces_[node] = piece;
      for_each_neighbour(node, [&](Id other, Id slot, double sign) {
        if (other != ground && waiting[other]) attach({other, node, slot, -sign});
      });
    }
    queue.clear();
  };

  for (Id node = 0; node < d.n_features; ++node)
    for_each_neighbour(node, [&](Id other, Id slot, double sign) {
      if (waiting[node] && (other == ground || !bare[other])) attach({node, other, slot, sign});
    });
  grow(-1);
  for (Id node = 0, piece = 0; node < d.n_features; ++node)
    if (waiting[node]) {
      waiting[node] = false;
      queue.push_back(node);
      grow(piece++);
    }
}

void Forest::centre(std::span<double> values) const {
  Vector totals(std::ranges::max(pieces_) + 1), sizes(totals.size());
  for (std::size_t j = 0; j < values.size(); ++j)
    if (pieces_[j] >= 0) totals[pieces_[j]] += values[j], ++sizes[pieces_[j]];
  for (std::size_t j = 0; j < values.size(); ++j)
    if (pieces_[j] >= 0) values[j] -= totals[pieces_[j]] / sizes[pieces_[j]];
}

void Forest::drain(std::span<double> residual, std::span<double> flow) const {
  for (const Branch& branch : branches_ | std::views::reverse) {
    flow[branch.slot] += branch.sign * residual[branch.node];
    if (branch.parent != ground) residual[branch.parent] += residual[branch.node];
    residual[branch.node] = 0;
  }
}

}  // namespace structsparse
