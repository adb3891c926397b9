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

SlicedIncidence::SlicedIncidence(const Incidence& incidence, Id last_slot) : starts{0} {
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
