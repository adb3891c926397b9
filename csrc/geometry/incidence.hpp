#pragma once

#include "base/types.hpp"

namespace structsparse {

struct Differences;

/// The links at each feature: a link's slot where it arrives, and the slot's complement (~slot) where it leaves.
struct Incidence {
  std::vector<Id> starts, links;

  explicit Incidence(const Differences& d);

  [[nodiscard]] std::span<const Id> at(Id feature) const {
    return std::span(links).subspan(starts[feature], starts[feature + 1] - starts[feature]);
  }
};

/// The same for vector instructions: slices of 16 features of similar degree, whose links are interleaved and padded
/// with the last slot. A hub has a slice to itself, and its links are dealt over the lanes.
struct SlicedIncidence {
  static constexpr Index lanes = 16;

  std::vector<Id> features;  // by lane; spare lanes repeat one, without its links
  std::vector<Id> starts;    // by slice, in rows of 16 links
  std::vector<Id> links;

  SlicedIncidence() = default;
  SlicedIncidence(const Incidence& incidence, Id last_slot);
};

}  // namespace structsparse
