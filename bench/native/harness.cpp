#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>

#include "base/simd.hpp"
#include "base/threads.hpp"

namespace structsparse::bench {
namespace {

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The best of three runs of kernel(width, thread) on every thread at once.
template <class Kernel>
double shortest(Kernel kernel) {
  const auto everywhere = [&] {
#pragma omp parallel
    vectorised([&](auto width) { kernel(width, omp_get_thread_num()); });
  };
  double best = HUGE_VAL;
  for (int run = 0; run < 3; ++run) best = std::min(best, seconds(everywhere));
  return best;
}

/// Enough independent registers to hide the latency of an addition or a multiply-add.
template <class T, int Bytes>
struct Registers {
  static constexpr int count = 12, lanes = Bytes / sizeof(T);
  using Pack [[gnu::vector_size(Bytes), gnu::aligned(sizeof(T))]] = T;
  Pack packs[count]{};

  void keep() const {
    Pack total{};
#pragma GCC unroll 12
    for (const Pack& pack : packs) total += pack;
    T sum = 0;
    for (int lane = 0; lane < lanes; ++lane) sum += total[lane];
    benchmark::DoNotOptimize(sum);
  }
};

/// Bytes a second, reading `footprint` bytes over and over in twelve streams a thread.
double read_bandwidth(double footprint) {
  const Index streams = 12 * available_threads(), length = 16 * (Index(footprint / 64 / streams) | 1);
  const Index size = streams * length, rounds = 1 + (Index{1} << 25) / size;
  std::vector<float> storage(size + 16, 1);
  const float* values = storage.data() + -reinterpret_cast<std::uintptr_t>(storage.data()) % 64 / sizeof(float);
  return 4. * size * rounds / shortest([&](auto width, int thread) {
           using Sums = Registers<float, width>;
           Sums sums;
           const float* own = values + thread * Sums::count * length;
           for (Index round = 0; round < rounds; ++round)
             for (Index i = 0; i < length; i += Sums::lanes)
#pragma GCC unroll 12
               for (int k = 0; k < Sums::count; ++k)
                 sums.packs[k] += *reinterpret_cast<const typename Sums::Pack*>(own + k * length + i);
           sums.keep();
         });
}

/// Flops a second of multiply-adds in registers.
template <class T>
double peak_flops() {
  constexpr Index flops = Index{1} << 28;
  return double(flops) * available_threads() / shortest([](auto width, int thread) {
           Registers<T, width> x;
#pragma GCC unroll 12
           for (int k = 0; k < x.count; ++k) x.packs[k] += T(k + thread);
           for (Index i = 0; i < flops / (2 * x.count * x.lanes); ++i)
#pragma GCC unroll 12
             for (auto& pack : x.packs) pack = pack * T(0.999) + T(0.5);
           x.keep();
         });
}

/// Limits are the processor's, so they are measured on its best instruction set, for each thread count. Other work on
/// the machine can only lower a measurement, so the best is kept, and one that a benchmark has beaten is tried again.
double limit(const std::string& name, double achieved, const std::function<double()>& measure_it) {
  static std::map<std::pair<std::string, int>, double> known;
  double& best = known[{name, available_threads()}];
  for (int attempt = 0; attempt == 0 || (attempt < 8 && best < achieved); ++attempt)
    best = std::max(best, measure_it());
  return best;
}

}  // namespace

void over_machine(benchmark::internal::Benchmark* family, std::vector<std::int64_t> sizes) {
  const auto sets = benchmark::CreateDenseRange(0, static_cast<int>(best_instruction_set()), 1);
  family->ArgsProduct({std::move(sizes), sets, benchmark::CreateRange(1, omp_get_num_procs(), 2)})
      ->ArgNames({"size", "isa", "threads"})
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void measure(benchmark::State& state, const std::function<Work()>& call) {
  const ThreadLimit threads(static_cast<int>(state.range(2)));
  active_instruction_set = static_cast<InstructionSet>(state.range(1));
  Work work = call();
  const double elapsed = seconds([&] {
    for (auto _ : state) work = call();
  });
  const double calls = static_cast<double>(state.iterations()) / elapsed, bytes = calls * work.bytes,
               flops = calls * work.flops;

  active_instruction_set = best_instruction_set();
  const double bandwidth = limit(std::to_string(work.footprint), bytes, [&] { return read_bandwidth(work.footprint); });
  state.counters["%bandwidth"] = 100 * bytes / bandwidth;
  state.counters["limit GB/s"] = bandwidth / 1e9;
  if (flops == 0) return;
  const double peak =
      work.single ? limit("float", flops, peak_flops<float>) : limit("double", flops, peak_flops<double>);
  state.counters["%flops"] = 100 * flops / peak;
  state.counters["limit GFLOP/s"] = peak / 1e9;
}

}  // namespace structsparse::bench
