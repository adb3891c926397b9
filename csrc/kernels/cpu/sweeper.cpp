#include "kernels/cpu/sweeper.hpp"

#include <atomic>
#include <thread>

namespace structsparse {
namespace {

constexpr int lanes = Lattice::lanes;
alignas(64) constexpr std::uint32_t lane_bits[lanes] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                        256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

/// The two halves of a PrimalDualStep, on a range of blocks.
template <class T>
struct Stencil {
  const Lattice::Block* blocks;
  T *target, *w, *ahead, *u0, *u1, *u2;
  PrimalDualStep<T> step;
  T l1, inverse_curvature;

  void descend(Id first, Id last) const {
    for (Index b = first; b < last; ++b) {
      const Lattice::Block block = blocks[b];
      const Index at = b * lanes, before0 = block.before[0], before1 = block.before[1];
      const std::uint32_t features = block.features;
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index i = at + lane;
        const T adjoint = (u0[before0 + lane] - u0[i]) + (u1[before1 + lane] - u1[i]) + (u2[i - 1] - u2[i]);
        const T previous = w[i];
        const T moved = soft_threshold(target[i] + step.inertia * previous - adjoint, l1) * inverse_curvature;
        const T next = features & lane_bits[lane] ? moved : T{0};
        w[i] = next;
        ahead[i] = 2 * next - previous;
      }
    }
  }

  void ascend(Id first, Id last) const {
    for (Index b = first; b < last; ++b) {
      const Lattice::Block block = blocks[b];
      const Index at = b * lanes, after0 = block.after[0], after1 = block.after[1];
      const std::uint32_t linked0 = block.linked[0], linked1 = block.linked[1], linked2 = block.linked[2];
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index i = at + lane;
        const auto rate = [&](std::uint32_t linked) { return linked & lane_bits[lane] ? step.dual_step : T{0}; };
        const T x = u0[i] + rate(linked0) * (ahead[after0 + lane] - ahead[i]);
        const T y = u1[i] + rate(linked1) * (ahead[after1 + lane] - ahead[i]);
        const T z = u2[i] + rate(linked2) * (ahead[i + 1] - ahead[i]);
        const T factor = step.dual_factor(x * x + y * y + z * z, 1);
        u0[i] = factor * x;
        u1[i] = factor * y;
        u2[i] = factor * z;
      }
    }
  }
};

/// Runs `count` steps as waves through the slabs. Within a wave each step trails the one before by a slab, so a slab
/// gets `depth` steps while it is in cache. Threads take waves in turn, each trailing the last. Every cell sees the
/// same values as in plain sweeps.
template <class T>
void run_waves(const Stencil<T>& stencil, std::span<const Id> slabs, int count) {
  constexpr int depth = 4;
  const int n_slabs = static_cast<int>(slabs.size()) - 1, n_waves = static_cast<int>(ceil_div(count, depth));
  const int threads = std::clamp(n_slabs / (2 * depth), 1, available_threads());
  struct alignas(64) Progress {
    std::atomic<int> fronts_done = 0;
  };
  std::vector<Progress> progress(n_waves);

  const auto run_wave = [&](int wave) {
    const int steps = std::min(depth, count - wave * depth);
    for (int front = 0; front < n_slabs + depth; ++front) {
      const int needed = std::min(front + 1, n_slabs) + depth;
      while (wave > 0 && progress[wave - 1].fronts_done.load(std::memory_order_acquire) < needed)
        std::this_thread::yield();
      vectorised([&](auto) {
        const Stencil<T> local = stencil;
        for (int slab = front; slab > front - steps; --slab) {
          if (slab >= 0 && slab < n_slabs) local.descend(slabs[slab], slabs[slab + 1]);
          if (slab >= 1 && slab <= n_slabs) local.ascend(slabs[slab - 1], slabs[slab]);
        }
      });
      progress[wave].fronts_done.store(front + 1, std::memory_order_release);
    }
  };
#pragma omp parallel for schedule(static, 1) num_threads(threads) if (threads > 1)
  for (int wave = 0; wave < n_waves; ++wave) run_wave(wave);
}

}  // namespace

template <class T>
void LatticeSweeper<Cpu, T>::run(const DifferencesView& d, const SeparableView<T>& h, const PrimalDualStep<T>& step,
                                 const PrimalDualState<T>& state, int count, const Stop& stop) {
  // The stride staggers the six arrays across cache sets.
  const Index n_cells = std::ssize(lattice_.blocks) * lanes, stride = ceil_div(n_cells, 1024) * 1024 + 11 * lanes;
  Buffer<Cpu, T>& scratch = scratch_.at(omp_get_thread_num());
  if (scratch.size() == 0) scratch = Buffer<Cpu, T>(6 * stride);
  const auto field = [&](Index k) { return scratch.data() + k * stride; };
  const Stencil<T> stencil{lattice_.blocks.data(),
                           field(3),
                           field(4),
                           field(5),
                           field(0),
                           field(1),
                           field(2),
                           step,
                           h.l1,
                           1 / (step.curvature + step.inertia + h.l2)};

  const Id* cells = lattice_.cells.data();
  const auto pack = [&](const T* from, Index n, T* to) { Cpu::for_each(n, [=](Index j) { to[cells[j]] = from[j]; }); };
  const auto unpack = [&](const T* from, Index n, T* to) {
    Cpu::for_each(n, [=](Index j) { to[j] = from[cells[j]]; });
  };
  pack(state.target, d.n_features, stencil.target);
  pack(state.w, d.n_features, stencil.w);
  for (Id a = 0; a < d.n_axes; ++a) pack(state.flow + a * d.n_sites, d.n_sites, field(lattice_.direction[a]));

  const int between_checks = static_cast<int>(std::clamp<Index>((Index{1} << 26) / n_cells, 8, 1024));
  for (; count > 0; count -= between_checks) {
    stop.check();
    run_waves(stencil, lattice_.slabs, std::min(count, between_checks));
  }

  unpack(stencil.w, d.n_features, state.w);
  for (Id a = 0; a < d.n_axes; ++a) unpack(field(lattice_.direction[a]), d.n_sites, state.flow + a * d.n_sites);
}

template class LatticeSweeper<Cpu, float>;
template class LatticeSweeper<Cpu, double>;

}  // namespace structsparse
