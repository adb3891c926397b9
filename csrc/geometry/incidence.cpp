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

SlicedIncidence::SlicedIncidence(const Incidence& incidence, Id last_slot)
    : features(incidence.starts.size() - 1), starts{0} {
  constexpr Index window = 256 * lanes;  // features stay near their neighbours, whose flows they share
  const Index count = std::ssize(features);
  const auto degree = [&](Id feature) { return std::ssize(incidence.at(feature)); };
  std::iota(features.begin(), features.end(), 0);
  for (Index first = 0; first < count; first += window)
    std::ranges::stable_sort(std::span(features).subspan(first, std::min(window, count - first)), {}, degree);
  features.resize(ceil_div(count, lanes) * lanes, features.back());

  for (Index first = 0; first < count; first += lanes) {
    const Index top = starts.back();
    starts.push_back(static_cast<Id>(top + degree(features[first + lanes - 1])));
    links.resize(starts.back() * lanes, last_slot);
    for (Index lane = 0; lane < lanes; ++lane)
      for (Index row = top; Id link : incidence.at(features[first + lane])) links[row++ * lanes + lane] = link;
  }
}

}  // namespace structsparse
