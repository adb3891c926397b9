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

  /// Of the magnitudes in an edge's row of D D': the degrees of its two ends.
  [[nodiscard]] Index row_sum(Id tail, Id head) const;
};

/// The same for vector instructions: slices of 16 features of similar degree, whose links are interleaved and padded
/// with the last slot. A hub has a slice to itself, and its links are dealt over the lanes.
struct SlicedIncidence {
  static constexpr Index lanes = 16;

  std::vector<Id> features;   // by lane; spare lanes repeat one, without its links
  std::vector<Id> starts{0};  // by slice, in rows of 16 links
  std::vector<Id> links;

  // By link: the feature at the other end, with n_features for ground and the lane's own for padding; and the edge's
  // rate, the factor of its row of D D' that keeps the norm within squared_norm.
  std::vector<Id> neighbours;
  std::vector<float> rates;

  std::vector<Id> places;  // by edge: the number of one of its links, complemented if that leaves, or their count

  SlicedIncidence() = default;
  SlicedIncidence(const Differences& graph, const Incidence& incidence);

 private:
  void deal(const Incidence& incidence, Id last_slot);
};

}  // namespace structsparse
