#pragma once

#include "geometry/differences.hpp"

namespace structsparse {

/// Shortest paths from the bare features (those that only differences penalise) to an anchor: ground, or a feature
/// with a penalty of its own. A connected piece with no anchor is free: adding a constant to it costs nothing.
class Forest {
 public:
  Forest(const Differences& differences, const std::vector<bool>& bare);

  /// Each feature's free piece, numbered from 0, or -1.
  [[nodiscard]] const std::vector<Id>& free_pieces() const noexcept { return pieces_; }

  /// Takes each free piece's mean off its values.
  void centre(std::span<double> values) const;

  /// Changes `flow` so that residual = c - D'flow is 0 on bare features. Each free piece's residual must sum to 0.
  void drain(std::span<double> residual, std::span<double> flow) const;

 private:
  struct Branch {
    Id node, parent, slot;
    double sign;  // of the slot in (D'u)_node
  };

  std::vector<Branch> branches_;  // parents before children
  std::vector<Id> pieces_;
};

}  // namespace structsparse
