#pragma once

#include <optional>

#include "geometry/incidence.hpp"
#include "geometry/lattice.hpp"

namespace structsparse {

/// The difference operator D of a grid or a graph, with TV(w) = sum over sites of weight * |(Dw)_site|_2.
///
/// A site is a lattice's cell or a graph's edge. It has one tail and, per axis, a head: slot = axis * n_sites + site
/// holds w[head] - w[tail]. A head equal to the tail is a missing link. A flow (the dual variable of Dw) has one entry
/// per slot, which is 0 at missing links, and a last one that is always 0.
struct Differences {
  Id n_features = 0, n_sites = 0, n_axes = 0;
  double squared_norm = 1;     // at least |D|^2
  double squared_weights = 0;  // summed over the sites that have a link

  std::optional<Lattice> lattice;  // of a grid, whose weights are all 1

  std::vector<Id> tails, heads;  // of a graph
  Vector weights;
  SlicedIncidence incidence;

  [[nodiscard]] Id n_slots() const noexcept { return n_axes * n_sites; }
  [[nodiscard]] Id tail(Id site) const noexcept { return lattice ? lattice->nodes[site] : tails[site]; }
  [[nodiscard]] Id head(Id axis, Id site) const noexcept { return lattice ? lattice->head(axis, site) : heads[site]; }
  [[nodiscard]] double weight(Id site) const noexcept { return lattice ? 1 : weights[site]; }

  /// Calls visit(slot, tail, head).
  template <class Visit>
  void for_each_link(Visit&& visit) const {
    for (Id site = 0; site < n_sites; ++site)
      for (Id axis = 0; axis < n_axes; ++axis)
        if (const Id from = tail(site), to = head(axis, site); from != to) visit(axis * n_sites + site, from, to);
  }

  /// The flow with these values at the links.
  [[nodiscard]] Vector flow_of(std::span<const double> values) const;

  static Differences of_grid(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside);

  /// `edges` holds pairs of features, and `weights` one positive number per pair.
  static Differences of_graph(Index n_features, std::span<const Id> edges, std::span<const double> weights);

  /// The links that touch some features, as an operator on those alone. `numbers` renames each node + 1, and makes the
  /// others ground. `origins` gets each new site's number here.
  [[nodiscard]] Differences among(std::span<const Id> numbers, std::vector<Id>& origins) const;
};

}  // namespace structsparse
