// The products through which a loss sees X, of 600 x `size`. Each reads X once.

#include <array>

#include "harness.hpp"
#include "kernels/cpu/design.hpp"

namespace structsparse::bench {
namespace {

constexpr Index n = 600;

template <class T>
Work reading_x(Index p, double flops) {
  const double bytes = double(n * p) * sizeof(T);
  return {bytes, bytes, flops, is_single<T>};
}

/// X w, or X' r if `Transposed`, for `Batch` vectors at once.
template <class T, bool Transposed, int Batch>
void product(benchmark::State& state) {
  const Index p = state.range(0);
  const auto x = gaussian<T>(n * p);
  const auto design = make_design(contiguous(x.data(), n, p, false));
  std::vector<Buffer<Cpu, T>> over_features;
  std::vector<Vector> over_samples(Batch, gaussian<double>(n));
  for (int k = 0; k < Batch; ++k) over_features.push_back(Buffer<Cpu, T>::from(gaussian<T>(p)));
  std::array<Buffer<Cpu, T>*, Batch> features;
  std::array<Vector*, Batch> samples;
  for (int k = 0; k < Batch; ++k) features[k] = &over_features[k], samples[k] = &over_samples[k];
  measure(state, [&] {
    if (Transposed)
      design->template in<T>().correlate(samples, features);
    else
      design->template in<T>().predict(features, samples);
    return reading_x<T>(p, 2. * n * p * Batch);
  });
}

/// One triangle of X X'. BLAS chooses its own instruction set.
template <class T>
void gram(benchmark::State& state) {
  const Index p = state.range(0);
  const auto x = gaussian<T>(n * p);
  const auto design = make_design(contiguous(x.data(), n, p, false));
  measure(state, [&] {
    benchmark::DoNotOptimize(design->template sample_gram<T>(true, Stop{}));
    return reading_x<T>(p, 1. * n * n * p);
  });
}

constexpr auto widths = sizes<1'000, 64'000>;
constexpr bool predict = false, correlate = true;
BENCHMARK(product<float, predict, 1>)->Apply(widths);
BENCHMARK(product<double, predict, 1>)->Apply(widths);
BENCHMARK(product<float, predict, 16>)->Apply(widths);
BENCHMARK(product<double, predict, 16>)->Apply(widths);
BENCHMARK(product<float, correlate, 1>)->Apply(widths);
BENCHMARK(product<double, correlate, 1>)->Apply(widths);
BENCHMARK(product<float, correlate, 16>)->Apply(widths);
BENCHMARK(product<double, correlate, 16>)->Apply(widths);
BENCHMARK(gram<float>)->Apply(widths);
BENCHMARK(gram<double>)->Apply(widths);

}  // namespace
}  // namespace structsparse::bench
