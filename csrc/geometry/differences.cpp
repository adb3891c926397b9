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
  d.incidence = Incidence(d);
  d.squared_norm = d.incidence.squared_norm;
  return d;
}

}  // namespace

Incidence::Incidence(const Differences& d) : starts(d.n_features + 1) {
  std::vector<Id> n_in(d.n_features), n_out(d.n_features);
  d.for_each_link([&](Id, Id tail, Id head) {
    if (tail != ground) ++n_out[tail];
    if (head != ground) ++n_in[head];
  });
  // Gershgorin on D D': a link's row sums to the degrees of its two ends.
  const auto degree = [&](Id node) { return node == ground ? 0 : n_in[node] + n_out[node]; };
  d.for_each_link(
      [&](Id, Id tail, Id head) { squared_norm = std::max(squared_norm, 0.0 + degree(tail) + degree(head)); });

  for (Id j = 0; j < d.n_features; ++j) starts[j + 1] = starts[j] + std::max(n_in[j], n_out[j]);
  arriving.assign(starts.back(), d.n_slots());
  leaving = arriving;
  d.for_each_link([&](Id slot, Id tail, Id head) {
    if (tail != ground) leaving[starts[tail] + --n_out[tail]] = slot;
    if (head != ground) arriving[starts[head] + --n_in[head]] = slot;
  });
}

Vector Differences::flow_of(std::span<const double> values) const {
  Vector flow(n_slots() + 1);
  for_each_link([&](Id slot, Id, Id) { flow[slot] = values[slot]; });
  return flow;
}

Differences Differences::of_grid(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside) {
  Differences d;
  const Lattice& lattice = d.lattice.emplace(mask, shape, zero_outside);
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

Differences Differences::among(std::span<const Id> features) const {
  std::vector<Id> numbers(n_features + 1, ground), kept_tails, kept_heads;  // numbers are by node + 1
  for (Id j = 0; j < std::ssize(features); ++j) numbers[features[j] + 1] = j;
  for_each_link([&](Id, Id tail, Id head) {
    if (numbers[tail + 1] != numbers[head + 1])
      kept_tails.push_back(numbers[tail + 1]), kept_heads.push_back(numbers[head + 1]);
  });
  Vector ones(kept_tails.size(), 1.0);
  return graph(std::ssize(features), std::move(kept_tails), std::move(kept_heads), std::move(ones));
}

}  // namespace structsparse
