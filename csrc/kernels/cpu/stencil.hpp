#pragma once

// Differences on the blocks of a lattice. A loop over a block's lanes compiles to vector instructions.

#include <cstring>

#include "base/simd.hpp"
#include "geometry/lattice.hpp"
#include "kernels/sites.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

template <class Body>
void for_lanes(Body&& body) {
#pragma omp simd
  for (Index lane = 0; lane < Lattice::lanes; ++lane) body(lane);
}

/// One block of arrays over cells. A flow has such an array for each direction, `n_cells` apart.
template <std::size_t Axes>
struct BlockView {
  static constexpr Index lanes = Lattice::lanes;
  alignas(64) static constexpr std::uint32_t lane_bits[lanes] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                                 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  const Lattice::Block& block;
  const Index first, n_cells;

  BlockView(const Lattice::Block* blocks, Index number, Index cells)
      : block(blocks[number]), first(number * lanes), n_cells(cells) {}

  [[nodiscard]] bool is_feature(Index lane) const { return block.features & lane_bits[lane]; }

  template <class Out, class T>
  std::array<Out, Axes> slope(const T* w, Index lane) const {
    return each_axis<Axes>([&](Index axis) {
      const Index next = axis + 1 == Axes ? first + 1 : block.after[axis] * lanes;
      return (block.linked[axis] & lane_bits[lane] ? T{1} : T{0}) * (Out{w[next + lane]} - w[first + lane]);
    });
  }

  template <class Out, class T>
  std::array<Out, Axes> flow(const T* u, Index lane) const {
    return each_axis<Axes>([&](Index axis) { return Out{u[axis * n_cells + first + lane]}; });
  }

  template <class T>
  void set_flow(T* u, Index lane, const std::array<T, Axes>& values) const {
    each_axis<Axes>([&](Index axis) { return u[axis * n_cells + first + lane] = values[axis]; });
  }

  template <class Out, class T>
  Out adjoint(const T* u, Index lane) const {
    const auto parts = each_axis<Axes>([&](Index axis) {
      const Index previous = axis + 1 == Axes ? first - 1 : block.before[axis] * lanes;
      return Out{u[axis * n_cells + previous + lane]} - u[axis * n_cells + first + lane];
    });
    return inner(parts, each_axis<Axes>([](Index) { return Out{1}; }));
  }

  template <class T>
  void ascend(const PrimalDualStep<T>& step, const T* ahead, T* u) const {
    for_lanes([&](Index lane) { set_flow(u, lane, step.flow(flow<T>(u, lane), slope<T>(ahead, lane), T{1})); });
  }
};

template <class T>
bool is_zero_block(const T* values) {
  std::uint64_t words[Lattice::lanes * sizeof(T) / 8], bits = 0;
  std::memcpy(words, values, sizeof words);
  for (std::uint64_t word : words) bits |= word;
  return bits == 0;
}

/// The two halves of a PrimalDualStep with uniform l1 and l2, on a range of blocks.
///
/// Without GraphNet a flow stays as it is where `ahead` is 0, and so do weights of 0 where the flow stays. Each half
/// therefore marks the blocks that it may have moved, and skips those with no mark of the other half beside them.
template <class T, std::size_t Axes>
struct Stencil {
  const Lattice::Block* blocks;
  Index n_cells;
  const T* target;
  T *w, *ahead, *flow;
  bool *flow_moved, *ahead_moved;
  PrimalDualStep<T> step;
  T l1, inverse_curvature;
  bool keep_marks;  // testing a block for 0 is slow, so only some steps clear marks

  void ascend(Index first, Index last) const {
    for (Index b = first; b < last; ++b) {
      if (!(flow_moved[b] = any_marked(ahead_moved, b, b + 1, blocks[b].after))) continue;
      BlockView<Axes>(blocks, b, n_cells).ascend(step, ahead, flow);
    }
  }

  void descend(Index first, Index last) const {
    for (Index b = first; b < last; ++b) {
      if (!any_marked(flow_moved, b, b - 1, blocks[b].before)) continue;
      const BlockView<Axes> view(blocks, b, n_cells);
      for_lanes([&](Index lane) {
        const Index i = view.first + lane;
        const T previous = w[i], pull = target[i] + step.inertia * previous - view.template adjoint<T>(flow, lane);
        const T moved = soft_threshold(pull, l1) * inverse_curvature, next = view.is_feature(lane) ? moved : T{0};
        w[i] = next;
        ahead[i] = step.ahead(next, previous);
      });
      if (!(keep_marks && ahead_moved[b])) ahead_moved[b] = !is_zero_block(ahead + view.first);
    }
  }

 private:
  static bool any_marked(const bool* marks, Index own, Index along, const std::array<Id, 2>& across) {
    return marks[own] | marks[along] | marks[across[0]] | marks[across[1]];
  }
};

STRUCTSPARSE_INLINE_END

}  // namespace structsparse
