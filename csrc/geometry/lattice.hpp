#pragma once

#include <array>

#include "base/types.hpp"

namespace structsparse {

struct Differences;
using Position = std::array<Id, 3>;

/// A grid laid out for vector instructions: aligned runs of 16 voxels, of which only those in use are stored.
///
/// Direction 2 runs along a block, so its neighbour is the next cell in memory. Directions 0 and 1 find theirs in the
/// same lane of another block. The first and last blocks are empty, and stand in for missing neighbours.
struct Lattice {
  static constexpr int lanes = 16;

  struct Block {
    std::array<Id, 2> before{}, after{};    // first cell of the neighbouring block, per direction
    std::array<std::uint32_t, 3> linked{};  // per direction, a bit for each lane that has a difference
    std::uint32_t features = 0;             // a bit for each lane that is not ground
  };

  std::vector<Block> blocks;
  std::vector<Id> cells;  // of each site
  Position direction;     // of each axis

  /// Slab k is the blocks [slabs[k], slabs[k + 1]). A block's neighbours lie in its own slab or an adjacent one.
  std::vector<Id> slabs;

  Lattice(const Differences& differences, std::span<const Position> sites);
};

}  // namespace structsparse
