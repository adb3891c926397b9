#include "geometry/differences.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace structsparse {
namespace {

Differences graph(Index n_features, std::vector<Id> tails, std::vector<Id> heads, Vector weights) {
  Differences d;
  d.n_features = static_cast<Id>(n_features);
  d.n_sites = static_cast<Id>(weights.size());
  d.n_axes = 1;
  d.squared_weights = dot(weights, weights);
  d.tails = std::move(tails), d.heads = std::move(heads), d.weights = std::move(weights);
  const Incidence incidence(d);
  for (Id edge = 0; edge < d.n_sites; ++edge)  // Gershgorin
    d.squared_norm = std::max(d.squared_norm, static_cast<double>(incidence.row_sum(d.tails[edge], d.heads[edge])));
  d.incidence = SlicedIncidence(d, incidence);
  return d;
}

Differences grid(Lattice cells) {
  Differences d;
  const Lattice& lattice = d.lattice.emplace(std::move(cells));
  d.n_features = static_cast<Id>(lattice.cells.size());
  d.n_sites = static_cast<Id>(lattice.nodes.size());
  d.n_axes = lattice.n_directions;
  std::array<std::uint32_t, 3> linked{};
  for (const Lattice::Block& block : lattice.blocks) {
    d.squared_weights += std::popcount(block.linked[0] | block.linked[1] | block.linked[2]);
    for (int axis = 0; axis < 3; ++axis) linked[axis] |= block.linked[axis];
  }
  d.squared_norm = std::max(1.0, 4.0 * static_cast<double>(3 - std::ranges::count(linked, 0u)));
  return d;
}

}  // namespace

Vector Differences::flow_of(std::span<const double> values) const {
  Vector flow(n_slots() + 1);
  for_each_link([&](Id slot, Id, Id) { flow[slot] = values[slot]; });
  return flow;
}

Differences Differences::of_grid(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside) {
  return grid(Lattice(mask, shape, zero_outside));
}

Differences Differences::of_graph(Index n_features, std::span<const Id> edges, std::span<const double> weights) {
  require(edges.size() == 2 * weights.size(), "a graph needs one weight per edge");
  require(n_features > 0 && std::max(n_features, std::ssize(edges)) < std::numeric_limits<Id>::max(),
          "the graph is empty or too large");
  require(std::ranges::all_of(edges, [&](Id node) { return node >= 0 && node < n_features; }),
          "an edge names a feature that does not exist");
  require(std::ranges::all_of(weights, [](double weight) { return weight > 0; }), "edge weights must be positive");
  std::vector<Id> tails(weights.size()), heads(weights.size());
  for (std::size_t site = 0; site < weights.size(); ++site)
    tails[site] = edges[2 * site], heads[site] = edges[2 * site + 1];
  return graph(n_features, std::move(tails), std::move(heads), {weights.begin(), weights.end()});
}

Differences Differences::among(std::span<const Id> numbers, std::vector<Id>& origins) const {
  if (lattice) return grid(Lattice(*lattice, numbers, origins));
  std::vector<Id> kept_tails, kept_heads;
  Vector kept_weights;
  for_each_link([&](Id edge, Id tail, Id head) {
    if (numbers[tail + 1] == numbers[head + 1]) return;
    kept_tails.push_back(numbers[tail + 1]), kept_heads.push_back(numbers[head + 1]);
    kept_weights.push_back(weights[edge]), origins.push_back(edge);
  });
  const Index n_kept = std::ssize(numbers) - std::ranges::count(numbers, ground);
  return graph(n_kept, std::move(kept_tails), std::move(kept_heads), std::move(kept_weights));
}

}  // namespace structsparse
