#pragma once

// An order of primal-dual steps on a lattice that keeps the data in cache. Every cell sees the same values as in plain
// sweeps, whatever the number of threads.

#include <algorithm>

#include "base/threads.hpp"
#include "geometry/lattice.hpp"

namespace structsparse {

/// The first plane of each of `count` shares with about equal work and at least `shortest` planes, and the end. `work`
/// is summed up to each plane.
inline std::vector<Index> even_shares(std::span<const Index> work, Index count, Index shortest) {
  const Index n_planes = std::ssize(work) - 1;
  std::vector<Index> seams{0};
  for (Index k = 1; k < count; ++k) {
    const Index even = std::ranges::lower_bound(work, work.back() * k / count) - work.begin();
    seams.push_back(std::clamp(even, seams.back() + shortest, n_planes - (count - k) * shortest));
  }
  seams.push_back(n_planes);
  return seams;
}

enum class Halves { dual, primal, both };

/// Calls take(k, halves, first, last) on ranges of blocks, to cover steps 0 to count - 1, several at a time.
///
/// Each thread keeps its own share of the planes. It sends a wave through them in which each step trails the one before
/// by a plane, and keeps one plane further from the neighbouring shares. The wedges that this leaves at the seams come
/// second, in plain sweeps. The shares are evened out by cost(block), on a sample.
template <class Cost, class Take>
void run_waves(const Lattice& lattice, int count, Cost&& cost, Take&& take) {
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
  std::vector<Index> work(n_planes + 1);
  for (Index x = 0; wanted > 1 && x < n_planes; ++x) {
    work[x + 1] = work[x];
    for (Index b = planes[x]; b < planes[x + 1]; b += 17) work[x + 1] += cost(b);
  }
#pragma omp parallel num_threads(wanted) if (wanted > 1)
  {
    const int own = omp_get_thread_num();
    const std::vector<Index> seams = even_shares(work, omp_get_num_threads(), 2 * depth + 2);
    for (int done = 0; done < count; done += static_cast<int>(depth)) {
      const int steps = static_cast<int>(std::min<Index>(depth, count - done));
      wave(seams[own], seams[own + 1], done, steps);
#pragma omp barrier
      if (seams.size() > 2) wedges(seams[own], seams[own + 1], done, steps);
    }
  }
}

}  // namespace structsparse
