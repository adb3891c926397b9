#include "kernels/cpu/lattice_kernels.hpp"

#include <bit>

#include "kernels/cpu/stencil.hpp"
#include "kernels/cpu/waves.hpp"
#include "kernels/vectors.hpp"

namespace structsparse {
namespace {

template <class T, std::size_t Axes>
class LatticeKernels final : public DifferenceKernels<Cpu, T> {
 public:
  explicit LatticeKernels(const Lattice& lattice)
      : lattice_(lattice), n_blocks_(std::ssize(lattice.blocks)), scratch_(available_threads()) {}

  void subtract_adjoint(const T* c, const T* flow, T* out) override { subtract(c, flow, out); }
  void subtract_adjoint_exactly(const T* c, const T* flow, double* out) override { subtract(c, flow, out); }

  DifferenceSums sums(const SiteTerms<double>& terms, const T* w, const T* flow) override {
    const T* cells = packed(w, scratch().w);
    const auto walk = [&](Index first, Index last, auto&& add) {
      for_blocks(first, last, [&, terms, cells, flow](const View& view) {
#pragma GCC unroll 1
        for (Index lane = 0; lane < lanes; ++lane)
          add(lane, terms.sums(view.template slope<double>(cells, lane), view.template flow<double>(flow, lane), 1.0));
      });
    };
    return std::bit_cast<DifferenceSums>(Cpu::reduce_in_lanes<3, 1>(n_blocks_, lanes, walk));
  }

  void smoothed_flow(const SiteTerms<T>& terms, T smoothing, const T* w, T* flow) override {
    for_each_block([=, cells = packed(w, scratch().w)](const View& view) {
      for_lanes([&](Index lane) {
        view.set_flow(flow, lane, terms.smoothed_flow(view.template slope<T>(cells, lane), smoothing, T{1}));
      });
    });
  }

  void take_steps(const SeparableView<T>& h, const PrimalDualRun& run, const PrimalDualState<T>& state,
                  const Stop& stop) override {
    const auto dual_half = [&, flow = state.flow](const PrimalDualStep<T>& step, const T* ahead, T* rest) {
      for_each_block([=, cells = packed(ahead, scratch().w)](const View& view) { view.ascend(step, cells, flow); });
      subtract(rest, flow, rest);
    };
    if (h.n_groups > 0 || h.factors) return alternate_halves<Cpu>(h, run, state, stop, dual_half);
    Scratch& own = scratch();
    packed(state.target, own.target);
    const T* w = packed(state.w, own.w);
    if (own.ahead.size() == 0) own.ahead = Buffer<Cpu, T>(own.w.size());
    assign(own.ahead, own.w);
    sweep(h, run, own, state.flow, stop);
    Cpu::for_each(h.n_features, [w, out = state.w, cells = lattice_.cells.data()](Index j) { out[j] = w[cells[j]]; });
  }

 private:
  using View = BlockView<Axes>;
  static constexpr Index lanes = Lattice::lanes;
  static_assert(lanes == Cpu::lanes);

  struct Scratch {
    Buffer<Cpu, T> target, w, ahead;  // over cells, and 0 on ground
    Shares shares;
  };

  /// Kernels that were made inside a parallel loop belong to one thread, whatever its number.
  Scratch& scratch() { return scratch_.at(scratch_.size() == 1 ? 0 : omp_get_thread_num()); }

  T* packed(const T* values, Buffer<Cpu, T>& into) const {
    if (into.size() == 0) into = Buffer<Cpu, T>(n_blocks_ * lanes);
    Cpu::for_each(std::ssize(lattice_.cells),
                  [values, out = into.data(), cells = lattice_.cells.data()](Index j) { out[cells[j]] = values[j]; });
    return into.data();
  }

  template <class Body>
  void for_blocks(Index first, Index last, Body body) const {
    const Lattice::Block* blocks = lattice_.blocks.data();
    const Index end = std::min(last, n_blocks_ - 1), n_cells = n_blocks_ * lanes;
    for (Index b = std::max<Index>(first, 1); b < end; ++b) body(View(blocks, b, n_cells));
  }

  template <class Body>
  void for_each_block(const Body& body) const {
    Cpu::for_each_chunk(n_blocks_, lanes, [&](Index, Index first, Index last) { for_blocks(first, last, body); });
  }

  template <class Out>
  void subtract(const T* c, const T* flow, Out* out) const {
    for_each_block([=, nodes = lattice_.nodes.data()](const View& view) {
      Out adjoint[lanes];
      for_lanes([&](Index lane) { adjoint[lane] = view.template adjoint<Out>(flow, lane); });
      for (std::uint32_t left = view.block.features; left; left &= left - 1) {
        const int lane = std::countr_zero(left);
        const Id j = nodes[view.first + lane];
        out[j] = c[j] - adjoint[lane];
      }
    });
  }

  void sweep(const SeparableView<T>& h, const PrimalDualRun& run, Scratch& own, T* flow, const Stop& stop) const {
    Buffer<Cpu, bool> flow_moved(n_blocks_), ahead_moved(n_blocks_);
    std::fill_n(ahead_moved.data() + 1, n_blocks_ - 2, true);
    const int between_checks = static_cast<int>(std::clamp<Index>((Index{1} << 22) / n_blocks_, 8, 1024));
    for (int done = 0; done < run.count; done += between_checks) {
      stop.check();
      std::vector<Stencil<T, Axes>> stencils;
      for (int k = done; k < std::min(run.count, done + between_checks); ++k) {
        const PrimalDualStep<T> step = run.step<T>(k);
        stencils.push_back({lattice_.blocks.data(), n_blocks_ * lanes, own.target.data(), own.w.data(),
                            own.ahead.data(), flow, flow_moved.data(), ahead_moved.data(), step, h.l1,
                            1 / (T(run.curvature) + step.inertia + h.l2), run.graphnet > 0 || k % 8 != 0});
      }
      run_waves(lattice_, static_cast<int>(stencils.size()), own.shares,
                [&](int k, Halves halves, Index first, Index last) {
                  vectorised([&](auto) {
                    const auto stencil = stencils[k];  // a copy that no store can alias
                    if (halves != Halves::primal) stencil.ascend(first, last);
                    if (halves != Halves::dual) stencil.descend(first, last);
                  });
                });
    }
  }

  const Lattice& lattice_;
  const Index n_blocks_;
  std::vector<Scratch> scratch_;  // per thread
};

}  // namespace

template <class T>
std::unique_ptr<DifferenceKernels<Cpu, T>> lattice_kernels(Cpu, const Lattice& lattice) {
  if (lattice.n_directions == 1) return std::make_unique<LatticeKernels<T, 1>>(lattice);
  if (lattice.n_directions == 2) return std::make_unique<LatticeKernels<T, 2>>(lattice);
  return std::make_unique<LatticeKernels<T, 3>>(lattice);
}

template std::unique_ptr<DifferenceKernels<Cpu, float>> lattice_kernels(Cpu, const Lattice&);
template std::unique_ptr<DifferenceKernels<Cpu, double>> lattice_kernels(Cpu, const Lattice&);

}  // namespace structsparse
