#pragma once

#include <array>

#include "base/types.hpp"

namespace structsparse {

/// A node whose value is fixed at 0.
inline constexpr Id ground = -1;

/// A grid laid out for vector instructions: aligned runs of 16 cells, of which only those in use are stored.
///
/// The last direction runs along a block, so its neighbour is the next cell in memory. The others find theirs in the
/// same lane of another block. The first and last blocks are empty, and stand in for missing neighbours.
struct Lattice {
  static constexpr int lanes = 16;

  struct Block {
    std::array<Id, 2> before{}, after{};    // the neighbouring block, per direction
    std::array<std::uint32_t, 3> linked{};  // per direction, a bit for each lane that has a difference
    std::uint32_t features = 0;             // a bit for each lane that is not ground
  };

  Id n_directions;
  std::vector<Block> blocks;
  std::vector<Id> nodes;  // of each cell
  std::vector<Id> cells;  // of each feature

  /// Plane k is the blocks [planes[k], planes[k + 1]). A block's neighbours lie in its own plane or an adjacent one.
  std::vector<Id> planes;

  /// Forward differences in a C-ordered mask of 1 to 3 axes. With `zero_outside`, of the image extended by zeros.
  Lattice(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside);

  /// The blocks with links that touch some features: see Differences::among.
  Lattice(const Lattice& whole, std::span<const Id> numbers, std::vector<Id>& origins);

  /// The node that a cell's difference in a direction leads to, or its own if there is none.
  [[nodiscard]] Id head(Id direction, Id cell) const noexcept {
    const Block& block = blocks[cell / lanes];
    if (!(block.linked[direction] >> cell % lanes & 1)) return nodes[cell];
    return nodes[direction == n_directions - 1 ? cell + 1 : block.after[direction] * lanes + cell % lanes];
  }
};

}  // namespace structsparse
