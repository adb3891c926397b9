#pragma once

// An order of primal-dual steps on a lattice that keeps the data in cache. Every cell sees the same values as in plain
// sweeps, whatever the number of threads.

#include <algorithm>

#include "base/threads.hpp"
#include "geometry/lattice.hpp"

namespace structsparse {

/// The planes [seams[k], seams[k + 1]) are thread k's. Blocks at rest cost little and cores differ in speed, so the
/// seams follow the threads' measured times.
struct Shares {
  std::vector<Index> seams;
  Index shortest = 0;

  Shares() = default;

  /// With about as many blocks in each.
  Shares(std::span<const Id> planes, Index count, Index fewest_planes) : seams{0}, shortest(fewest_planes) {
    const Index n_planes = std::ssize(planes) - 1;
    for (Index k = 1; k < count; ++k) {
      const Index even = std::ranges::lower_bound(planes, planes.back() * k / count) - planes.begin();
      seams.push_back(std::clamp(even, seams.back() + shortest, n_planes - (count - k) * shortest));
    }
    seams.push_back(n_planes);
  }

  [[nodiscard]] Index count() const noexcept { return std::ssize(seams) - 1; }

  /// A share gives a plane to its neighbour if it took longer by more than a plane's time.
  void even_out(std::span<const double> seconds) {
    const auto has_spare = [&](Index k, Index other) {
      const Index size = seams[k + 1] - seams[k];
      return size > shortest && seconds[k] - seconds[other] > 1.5 * seconds[k] / static_cast<double>(size);
    };
    for (Index k = 1; k < count(); ++k) seams[k] += has_spare(k, k - 1) - has_spare(k - 1, k);
  }
};

enum class Halves { dual, primal, both };

/// Calls take(k, halves, first, last) on ranges of blocks, to cover steps 0 to count - 1, several at a time.
///
/// Each thread keeps its own share of the planes. It sends a wave through them in which each step trails the one before
/// by a plane, and keeps one plane further from the neighbouring shares. The wedges that this leaves at the seams come
/// second, in plain sweeps. `shares` carries over from one call to the next.
template <class Take>
void run_waves(const Lattice& lattice, int count, Shares& shares, Take&& take) {
  const std::vector<Id>& planes = lattice.planes;
  const Index n_planes = std::ssize(planes) - 1, wanted = std::clamp<Index>(n_planes / 16, 1, available_threads());
  // Deeper waves fall out of a core's own cache, and pay only if the lattice is beyond the shared one.
  const Index depth = std::min<Index>(planes.back() > 1 << 15 ? 8 : 4, std::max<Index>(n_planes / wanted / 4, 1));
  const auto wave = [&](Index first, Index last, int done, int steps) {
    for (Index front = first; front < last + steps; ++front)
      for (int step = 0; step < steps; ++step) {
        const Index x = front - step, low = first == 0 ? 0 : first + step;
        if (x >= low && x < (last == n_planes ? last : last - step))
          take(done + step, x == low && first > 0 ? Halves::dual : Halves::both, planes[x], planes[x + 1]);
      }
  };
  const auto wedges = [&](Index first, Index last, int done, int steps) {
    for (int step = 0; step < steps; ++step)
      for (const Halves half : {Halves::dual, Halves::primal}) {
        const Index from_seam = half == Halves::dual ? step : step + 1;
        if (first > 0) take(done + step, half, planes[first], planes[first + from_seam]);
        if (last < n_planes) take(done + step, half, planes[last - step], planes[last]);
#pragma omp barrier
      }
  };
  const Shares before = shares;
  Vector seconds(wanted);
#pragma omp parallel num_threads(wanted) if (wanted > 1)
  {
    const int own = omp_get_thread_num(), team = omp_get_num_threads();
    Shares agreed = before.count() == team ? before : Shares(planes, team, 2 * depth + 2);
    for (int done = 0; done < count; done += static_cast<int>(depth)) {
      const int steps = static_cast<int>(std::min<Index>(depth, count - done));
      const Index first = agreed.seams[own], last = agreed.seams[own + 1];
      const double start = omp_get_wtime();
      wave(first, last, done, steps);
      if (team == 1) continue;
      seconds[own] = omp_get_wtime() - start;
#pragma omp barrier
      agreed.even_out(seconds);  // the wedges' barriers come before any thread writes its time again
      wedges(first, last, done, steps);
    }
    if (own == 0) shares = std::move(agreed);
  }
}

}  // namespace structsparse
