#include "geometry/lattice.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace structsparse {
namespace {

using Position = std::array<Index, 3>;
constexpr Index lanes = Lattice::lanes;
constexpr Id unused = ground - 1;

/// The mask in a box with a margin. A site holds its node: a feature, or ground if it is an outside voxel with a
/// difference of its own.
struct SiteBox {
  Position extent{1, 1, 1}, stride;  // axes that the mask lacks come last
  Position low, high{};              // the sites' bounds, inclusive
  std::vector<Id> nodes;
  Id n_features = 0;

  SiteBox(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside) {
    Position size{1, 1, 1}, margin{};
    for (std::size_t a = 0; a < shape.size(); ++a) size[a] = shape[a], margin[a] = 1, extent[a] = shape[a] + 2;
    require(size[0] * size[1] * size[2] == std::ssize(mask), "the mask does not match its shape");
    low = extent;
    stride = {extent[1] * extent[2], extent[2], 1};
    nodes.assign(extent[0] * stride[0], unused);
    const bool* inside = mask.data();
    for (Index x = margin[0]; x < margin[0] + size[0]; ++x)
      for (Index y = margin[1]; y < margin[1] + size[1]; ++y)
        for (Index z = margin[2]; z < margin[2] + size[2]; ++z) {
          if (!*inside++) continue;
          const Index at = x * stride[0] + y * stride[1] + z;
          nodes[at] = n_features++;
          low = {std::min(low[0], x), std::min(low[1], y), std::min(low[2], z)};
          high = {x, std::max(high[1], y), std::max(high[2], z)};
          for (std::size_t a = 0; zero_outside && a < shape.size(); ++a)
            nodes[at - stride[a]] = std::max(nodes[at - stride[a]], ground);
        }
    require(n_features > 0, "the mask selects no voxels");
    for (std::size_t a = 0; a < shape.size(); ++a) low[a] -= zero_outside;
  }
};

/// The block at a place, or the empty one, given the first block at or after each place.
Id kept_block(std::span<const Id> firsts, Index place) { return firsts[place + 1] > firsts[place] ? firsts[place] : 0; }

/// Joins small planes, given the first block of each.
std::vector<Id> joined_planes(std::span<const Id> starts, Id end) {
  constexpr Id fewest_blocks = 64;
  std::vector<Id> planes{1};
  for (const Id first : starts)
    if (first >= planes.back() + fewest_blocks) planes.push_back(first);
  if (planes.back() < end) planes.push_back(end);
  return planes;
}

/// The sites' bounding box as planes of rows of blocks, whose axes are `axes`.
struct Tiling {
  const SiteBox* box;
  Position axes, size;
  Index length;            // of a row, in cells
  std::vector<Id> firsts;  // by place for a block, in C order: the number of the first block at or after it

  Tiling(const SiteBox& sites, Position order) : box(&sites), axes(order) {
    for (int d = 0; d < 3; ++d) size[d] = box->high[axes[d]] - box->low[axes[d]] + 1;
    length = std::exchange(size[2], ceil_div(size[2], lanes));
    firsts.reserve(size[0] * size[1] * size[2] + 1);
    firsts.push_back(1);
    for_each_place([&](Index, Position, const Id* node, Index count) {
      Index lane = 0;
      while (lane < count && node[lane * stride(2)] == unused) ++lane;
      firsts.push_back(firsts.back() + (lane < count));
    });
  }

  [[nodiscard]] Index stride(int d) const { return box->stride[axes[d]]; }

  /// Calls visit(place, its position, its first cell in the box, its number of cells).
  template <class Visit>
  void for_each_place(Visit&& visit) const {
    const Id* corner = &box->nodes[box->low[0] * box->stride[0] + box->low[1] * box->stride[1] + box->low[2]];
    for (Index x = 0, place = 0; x < size[0]; ++x)
      for (Index y = 0; y < size[1]; ++y)
        for (Index z = 0; z < length; z += lanes)
          visit(place++, Position{x, y, z}, corner + x * stride(0) + y * stride(1) + z * stride(2),
                std::min(lanes, length - z));
  }
};

/// Blocks run along the axis that needs the fewest.
Tiling tightest_tiling(const SiteBox& box, Index n_axes) {
  const std::vector<Position> orders[] = {{{1, 2, 0}}, {{0, 2, 1}, {1, 2, 0}}, {{0, 1, 2}, {0, 2, 1}, {1, 2, 0}}};
  std::vector<Tiling> tilings;
  for (Position order : orders[n_axes - 1]) tilings.emplace_back(box, order);
  return std::move(*std::ranges::min_element(tilings, {}, [](const Tiling& each) { return each.firsts.back(); }));
}

}  // namespace

Lattice::Lattice(std::span<const bool> mask, std::span<const Index> shape, bool zero_outside)
    : n_directions(static_cast<Id>(shape.size())) {
  require(!shape.empty() && shape.size() <= 3, "a grid has 1 to 3 axes");
  constexpr Index max_cells = std::numeric_limits<Id>::max() / 3;
  require(std::ssize(mask) <= max_cells / 4, "a grid holds at most 178 million voxels");
  const SiteBox box(mask, shape, zero_outside);
  const Tiling tiling = tightest_tiling(box, n_directions);
  require(tiling.firsts.back() < max_cells / lanes, "the mask is too scattered for a grid of its size");
  blocks.resize(tiling.firsts.back() + 1);
  nodes.assign(blocks.size() * lanes, ground);
  cells.resize(box.n_features);
  const std::array<Index, 2> apart{tiling.size[1] * tiling.size[2], tiling.size[2]};

  tiling.for_each_place([&](Index place, Position at, const Id* first, Index count) {
    const Id number = kept_block(tiling.firsts, place);
    if (number == 0) return;
    Block block;
    for (int d = 0; d + 1 < n_directions; ++d) {
      if (at[d] > 0) block.before[d] = kept_block(tiling.firsts, place - apart[d]);
      if (at[d] + 1 < tiling.size[d]) block.after[d] = kept_block(tiling.firsts, place + apart[d]);
    }
    for (Id lane = 0, cell = number * Lattice::lanes; lane < count; ++lane, ++cell) {
      const Id* node = first + lane * tiling.stride(2);
      const bool inside = *node >= 0;
      if (inside) block.features |= 1u << lane, nodes[cell] = *node, cells[*node] = cell;
      for (int d = 0; d < n_directions; ++d) {
        const bool next_inside = node[tiling.stride(d + 1 < n_directions ? d : 2)] >= 0;
        block.linked[d] |= std::uint32_t{zero_outside ? inside || next_inside : inside && next_inside} << lane;
      }
    }
    blocks[number] = block;
  });

  std::vector<Id> starts;
  for (Index place = 0; place < std::ssize(tiling.firsts); place += n_directions == 1 ? 1 : apart[0])
    starts.push_back(tiling.firsts[place]);
  planes = joined_planes(starts, tiling.firsts.back());
}

Lattice::Lattice(const Lattice& whole, std::span<const Id> numbers, std::vector<Id>& origins)
    : n_directions(whole.n_directions), cells(numbers.size() - std::ranges::count(numbers, ground)) {
  const Index n_blocks = std::ssize(whole.blocks), along = n_directions - 1;
  std::vector<std::uint32_t> inside(n_blocks + 1);
  for (Index j = 0; j < std::ssize(whole.cells); ++j)
    if (numbers[j + 1] != ground) inside[whole.cells[j] / lanes] |= 1u << whole.cells[j] % lanes;

  std::vector<Id> firsts{0};  // by block of the whole: the first kept block at or after it
  for (Index b = 0; b < n_blocks; ++b) {
    Block block = whole.blocks[b];
    block.features = inside[b];
    for (Index d = 0; d < along; ++d) block.linked[d] &= inside[b] | inside[block.after[d]];
    block.linked[along] &= inside[b] | inside[b] >> 1 | inside[b + 1] << (lanes - 1);
    const bool used = block.features | block.linked[0] | block.linked[1] | block.linked[2];
    // A link from a block's last lane leads to the next block in memory.
    const bool kept = b == 0 || b == n_blocks - 1 || used || blocks.back().linked[along] >> (lanes - 1);
    firsts.push_back(firsts.back() + kept);
    if (!kept) continue;
    blocks.push_back(block);
    for (Id cell = static_cast<Id>(b * lanes); cell < (b + 1) * lanes; ++cell) {
      const Id node = numbers[whole.nodes[cell] + 1];
      if (node != ground) cells[node] = static_cast<Id>(nodes.size());
      nodes.push_back(node), origins.push_back(cell);
    }
  }
  for (Block& block : blocks)
    for (auto* neighbours : {&block.before, &block.after})
      for (Id& b : *neighbours) b = kept_block(firsts, b);
  std::vector<Id> starts = whole.planes;
  for (Id& b : starts) b = firsts[b];
  planes = joined_planes(starts, starts.back());
}

}  // namespace structsparse
