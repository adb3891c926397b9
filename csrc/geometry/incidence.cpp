#include "geometry/incidence.hpp"

#include <algorithm>
#include <numeric>

#include "geometry/differences.hpp"

namespace structsparse {

Incidence::Incidence(const Differences& d) : starts(d.n_features + 1) {
  const auto for_each_end = [&](auto&& visit) {
    d.for_each_link([&](Id slot, Id tail, Id head) {
      if (tail != ground) visit(tail, ~slot);
      if (head != ground) visit(head, slot);
    });
  };
  for_each_end([&](Id feature, Id) { ++starts[feature]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  links.resize(starts.back());
  for_each_end([&](Id feature, Id link) { links[--starts[feature]] = link; });
}

Index Incidence::row_sum(Id tail, Id head) const {
  const auto degree = [&](Id node) { return node == ground ? 0 : std::ssize(at(node)); };
  return degree(tail) + degree(head);
}

SlicedIncidence::SlicedIncidence(const Differences& d, const Incidence& incidence) {
  deal(incidence, d.n_slots());
  const auto n_links = static_cast<Id>(links.size());
  neighbours.resize(n_links), rates.assign(n_links, 1);
  places.assign(d.n_sites, n_links);
  for (Id k = 0, slice = 0; k < n_links; ++k) {
    while (k == starts[slice + 1] * lanes) ++slice;
    neighbours[k] = features[slice * lanes + k % lanes];
    const Id edge = std::max(links[k], ~links[k]);
    if (edge == d.n_slots()) continue;
    const bool arrives = links[k] >= 0;
    const Id other = arrives ? d.tails[edge] : d.heads[edge];
    neighbours[k] = other == ground ? d.n_features : other;
    rates[k] = static_cast<float>(d.squared_norm) / static_cast<float>(incidence.row_sum(d.tails[edge], d.heads[edge]));
    places[edge] = arrives ? k : ~k;
  }
}

void SlicedIncidence::deal(const Incidence& incidence, Id last_slot) {
  constexpr Index window = 256 * lanes;  // features stay near their neighbours, whose flows they share
  constexpr Index hub_degree = 4 * lanes;
  const auto degree = [&](Id feature) { return std::ssize(incidence.at(feature)); };
  const auto add_slice = [&](Index rows, Id spare) {
    features.resize(features.size() + lanes, spare);
    starts.push_back(static_cast<Id>(starts.back() + rows));
    links.resize(starts.back() * lanes, last_slot);
    return links.end() - rows * lanes;
  };
  std::vector<Id> others;
  for (Id j = 0; j + 1 < std::ssize(incidence.starts); ++j)
    if (degree(j) >= hub_degree)
      std::ranges::copy(incidence.at(j), add_slice(ceil_div(degree(j), lanes), j));
    else
      others.push_back(j);

  const auto run_at = [&](Index first, Index size) {
    return std::span(others).subspan(first, std::min(size, std::ssize(others) - first));
  };
  for (Index first = 0; first < std::ssize(others); first += window)
    std::ranges::stable_sort(run_at(first, window), {}, degree);
  for (Index first = 0; first < std::ssize(others); first += lanes) {
    const std::span<const Id> own = run_at(first, lanes);
    const auto slice = add_slice(degree(own.back()), own.back());
    std::ranges::copy(own, features.end() - lanes);
    for (Index lane = 0; lane < std::ssize(own); ++lane)
      for (Index row = 0; Id link : incidence.at(own[lane])) slice[row++ * lanes + lane] = link;
  }
}

}  // namespace structsparse
