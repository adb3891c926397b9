#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "base/memory.hpp"
#include "base/simd.hpp"
#include "base/stop.hpp"
#include "base/threads.hpp"
#include "kernels/elements.hpp"

namespace structsparse {

/// Memory and loops on the host. Loops are cut into chunks that do not depend on the thread count, so neither do sums.
struct Cpu {
  static constexpr bool reads_host_memory = true;

  /// Threads zero the stretches that they will work on, and so share the page faults.
  static void* allocate(std::size_t bytes) {
    auto* memory = static_cast<char*>(allocate_aligned(bytes));
    in_shares(ceil_div(bytes, page_run), [=](Index k) {
      std::memset(memory + k * page_run, 0, std::min<std::size_t>(page_run, bytes - k * page_run));
    });
    return memory;
  }
  static void release(void* memory) noexcept { ReleaseAligned{}(memory); }
  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  /// Returns once the calling thread's kernels have finished, so that another thread may read their results.
  static void wait() {}

  /// How many problems to solve together: enough to hide the reading of X behind arithmetic.
  static Index batch_size(Index bytes_each) {
    constexpr Index budget = Index{1} << 29;
    return std::clamp<Index>(budget / bytes_each, 1, std::max(16, 4 * available_threads()));
  }

  /// Whether threads should take whole problems, rather than share each kernel.
  static bool threads_share_problems(Index count) { return 2 * count > available_threads(); }

  /// Calls body(0) ... body(n - 1), which must be independent. `cost` is each call's rough number of operations.
  template <class Body>
  static void for_each(Index n, Body body, Index cost = 1) {
    for_each_chunk(n, cost, [&](Index, Index first, Index last) {
      const Body local = body;  // a copy that no store can alias
#pragma omp simd
      for (Index i = first; i < last; ++i) local(i);
    });
  }

  /// terms(i) returns Sums + Maxima doubles: the first are added up; of the others the largest, or 0, is kept.
  template <std::size_t Sums, std::size_t Maxima = 0, class Terms>
  static std::array<double, Sums + Maxima> reduce(Index n, Terms terms, Index cost = 1) {
    return reduce_in_lanes<Sums, Maxima>(n, cost, [&](Index first, Index last, auto&& add) {
      const Terms local = terms;
      for (; first + lanes <= last; first += lanes)
#pragma GCC unroll 1
        for (Index lane = 0; lane < lanes; ++lane) add(lane, local(first + lane));
      for (; first < last; ++first) add(0, local(first));
    });
  }

  static constexpr Index lanes = 16;

  /// The same for the terms that walk(first, last, add) gives as add(lane, terms). Each lane has its own totals.
  template <std::size_t Sums, std::size_t Maxima, class Walk>
  static std::array<double, Sums + Maxima> reduce_in_lanes(Index n, Index cost, Walk&& walk) {
    constexpr std::size_t count = Sums + Maxima;
    const auto merge = [](std::size_t k, double a, double b) { return k < Sums ? a + b : larger(a, b); };
    std::vector<std::array<double, count>> partial(ceil_div(n, chunk_size(cost)));
    for_each_chunk(n, cost, [&](Index chunk, Index first, Index last) {
      double totals[count][lanes] = {};
      walk(first, last, [&](Index lane, const std::array<double, count>& values) {
#pragma GCC unroll 16
        for (std::size_t k = 0; k < count; ++k) totals[k][lane] = merge(k, totals[k][lane], values[k]);
      });
      for (std::size_t k = 0; k < count; ++k)
        for (double total : totals[k]) partial[chunk][k] = merge(k, partial[chunk][k], total);
    });
    std::array<double, count> result{};
    for (const auto& part : partial)
      for (std::size_t k = 0; k < count; ++k) result[k] = merge(k, result[k], part[k]);
    return result;
  }

  /// Calls body(chunk, first, last) on consecutive parts of [0, n).
  template <class Body>
  static void for_each_chunk(Index n, Index cost, Body&& body) {
    const Index size = chunk_size(cost);
    in_shares(ceil_div(n, size), [&](Index chunk) {
      vectorised([&](auto) { body(chunk, chunk * size, std::min(n, (chunk + 1) * size)); });
    });
  }

 private:
  static constexpr Index page_run = 1 << 15;  // bytes

  template <class Run>
  static void in_shares(Index chunks, Run&& run) {
    if (chunks < 4 || available_threads() == 1) {
      for (Index chunk = 0; chunk < chunks; ++chunk) run(chunk);
      return;
    }
    // A thread has the same stretch of features in every kernel, and so finds it in its own cache.
#pragma omp parallel for schedule(static)
    for (Index chunk = 0; chunk < chunks; ++chunk) run(chunk);
  }

  static Index chunk_size(Index cost) { return std::max<Index>(8192 / cost, 1); }
};

}  // namespace structsparse
