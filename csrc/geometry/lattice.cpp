#include "geometry/lattice.hpp"

#include <algorithm>

#include "geometry/differences.hpp"

namespace structsparse {
namespace {

/// The sites' bounding box, cut into blocks along `axes[2]`. Used blocks are numbered from 1, in C order.
struct Tiling {
  Position axes, low, extent;
  std::vector<Id> numbers;
  Id count = 0;

  Tiling(std::span<const Position> sites, Position order) : axes(order) {
    for (int d = 0; d < 3; ++d) {
      const auto [first, last] = std::ranges::minmax(sites, {}, [&](const Position& at) { return at[axes[d]]; });
      low[d] = first[axes[d]];
      extent[d] = (last[axes[d]] - low[d]) / (d == 2 ? Lattice::lanes : 1) + 1;
    }
    numbers.assign(Index{extent[0]} * extent[1] * extent[2], 0);
    for (const Position& at : sites) numbers[place(at)] = 1;
    for (Id& number : numbers)
      if (number) number = ++count;
  }

  [[nodiscard]] Id offset(const Position& at, int d) const { return at[axes[d]] - low[d]; }
  [[nodiscard]] Index stride(int d) const { return d == 0 ? Index{extent[1]} * extent[2] : extent[2]; }
  [[nodiscard]] Index place(const Position& at) const {
    return offset(at, 0) * stride(0) + offset(at, 1) * stride(1) + offset(at, 2) / Lattice::lanes;
  }
};

Tiling tightest_tiling(std::span<const Position> sites) {
  Tiling best(sites, {0, 1, 2});
  for (Position order : {Position{0, 2, 1}, Position{1, 2, 0}})
    if (Tiling other(sites, order); other.count < best.count) best = std::move(other);
  return best;
}

std::vector<Id> cut_slabs(std::span<const Lattice::Block> blocks) {
  constexpr Id min_blocks = 64;
  const Id end = static_cast<Id>(blocks.size()) - 1;
  std::vector<Id> slabs{1};
  for (Id reach = 0; slabs.back() < end;) {
    const Id first = slabs.back(), last = std::min(end, std::max(first + min_blocks, reach + 1));
    for (Id b = first; b < last; ++b) reach = std::max(reach, std::ranges::max(blocks[b].after) / Lattice::lanes);
    slabs.push_back(last);
  }
  return slabs;
}

}  // namespace

Lattice::Lattice(const Differences& differences, std::span<const Position> sites) {
  const Tiling tiling = tightest_tiling(sites);
  for (Id d = 0; d < 3; ++d) direction[tiling.axes[d]] = d;
  blocks.resize(tiling.count + 2);
  cells.reserve(sites.size());
  for (Id site = 0; site < differences.n_sites; ++site) {
    const Index place = tiling.place(sites[site]);
    const Id number = tiling.numbers[place], lane = tiling.offset(sites[site], 2) % lanes;
    Block& block = blocks[number];
    cells.push_back(number * lanes + lane);
    if (differences.tails[site] != ground) block.features |= 1u << lane;
    for (Id axis = 0; axis < differences.n_axes; ++axis)
      if (differences.heads[axis * differences.n_sites + site] != differences.tails[site])
        block.linked[direction[axis]] |= 1u << lane;
    for (int d = 0; d < 2; ++d) {
      const Id offset = tiling.offset(sites[site], d);
      if (offset > 0) block.before[d] = tiling.numbers[place - tiling.stride(d)] * lanes;
      if (offset + 1 < tiling.extent[d]) block.after[d] = tiling.numbers[place + tiling.stride(d)] * lanes;
    }
  }
  slabs = cut_slabs(blocks);
}

}  // namespace structsparse
