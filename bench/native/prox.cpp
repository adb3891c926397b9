// Prox operators on `size` Gaussian values.

#include "solvers/prox.hpp"

#include <map>

#include "inputs.hpp"
#include "kernels/cpu/spectral.hpp"
#include "kernels/cpu/thresholding.hpp"

namespace structsparse::bench {
namespace {

constexpr double tolerance = 1e-4;
constexpr Strengths denoising{.tv = 0.2};

template <class T>
void measure_prox(benchmark::State& state, const Geometry& geometry, const Strengths& strengths, const Work& work) {
  const auto v = gaussian<T>(geometry.n_features);
  std::vector<T> out(v.size());
  measure(state, [&] {
    require(prox<T>(geometry, strengths, v, out, tolerance, 100'000, Stop{}) <= tolerance, "a prox did not converge");
    return work;
  });
}

/// Reads and writes each value once.
template <class T>
void prox_l1(benchmark::State& state) {
  const Index p = state.range(0);
  const double bytes = 2. * p * sizeof(T);
  measure_prox<T>(state, {p, nullptr, {}, {}, {}}, {.l1 = 0.5}, {bytes, bytes});
}

/// Reads each value and its label twice.
template <class T>
void prox_group(benchmark::State& state) {
  const auto v = gaussian<T>(state.range(0));
  const auto runs = runs_of_ten(std::ssize(v));
  const std::vector<Index> labels(runs.begin(), runs.end());
  std::vector<T> out(v.size());
  const double held = v.size() * (2. * sizeof(T) + sizeof(Index)),
               moved = held + v.size() * (sizeof(T) + sizeof(Index));
  measure(state, [&] {
    structsparse::prox_group<T>(v, labels, labels.back() + 1, 3, out);
    return Work{moved, held};
  });
}

/// The steps that reach the tolerance, to within a quarter.
Index steps_needed(const Geometry& geometry) {
  static std::map<std::pair<Index, Id>, Index> known;
  Index& steps = known[{geometry.n_features, geometry.differences->n_axes}];
  if (steps > 0) return steps;
  const Vector v = gaussian<double>(geometry.n_features);
  Vector out(v.size());
  for (steps = 4; prox<double>(geometry, denoising, v, out, tolerance, steps, Stop{}) > tolerance;) steps += steps / 4;
  return steps;
}

/// To a gap of 1e-4, set-up included. A step reads v, and reads and writes the flow.
template <class T>
void measure_tv(benchmark::State& state, const Differences& d) {
  const Geometry geometry{d.n_features, &d, {}, {}, {}};
  const double values = 1. * d.n_features * sizeof(T), flow = 1. * d.n_slots() * sizeof(T);
  measure_prox<T>(state, geometry, denoising, {double(steps_needed(geometry)) * (values + 2 * flow), values + flow});
}

template <class T>
void prox_tv_grid(benchmark::State& state) {
  measure_tv<T>(state, cube(state.range(0)));
}

/// On a strip of triangles, 100 vertices wide.
template <class T>
void prox_tv_mesh(benchmark::State& state) {
  const Index p = state.range(0);
  std::vector<Id> edges;
  for (Id j = 0; j < p; ++j)
    for (Id step : {1, 100, 101})
      if (j + step < p) edges.insert(edges.end(), {j, j + step});
  measure_tv<T>(state, Differences::of_graph(p, edges, Vector(edges.size() / 2, 1)));
}

/// Always in double. It forms a triangle of M'M, and then multiplies M by a square matrix.
template <int Tasks>
void prox_trace(benchmark::State& state) {
  const Index size = state.range(0), rows = size / Tasks;
  const Vector m = gaussian<double>(size);
  Vector out(size);
  measure(state, [&] {
    shrink_singular_values(contiguous(m.data(), rows, Tasks, true), std::sqrt(rows), 1, out.data());
    return Work{24. * size, 16. * size, 3. * size * Tasks};
  });
}

constexpr auto lengths = sizes<8'000, 125'000, 1'000'000>;
BENCHMARK(prox_l1<float>)->Apply(lengths);
BENCHMARK(prox_l1<double>)->Apply(lengths);
BENCHMARK(prox_group<float>)->Apply(lengths);
BENCHMARK(prox_group<double>)->Apply(lengths);
BENCHMARK(prox_tv_grid<float>)->Apply(lengths);
BENCHMARK(prox_tv_grid<double>)->Apply(lengths);
BENCHMARK(prox_tv_mesh<float>)->Apply(sizes<8'000, 125'000>);
BENCHMARK(prox_tv_mesh<double>)->Apply(sizes<8'000, 125'000>);
BENCHMARK(prox_trace<5>)->Apply(lengths);
BENCHMARK(prox_trace<50>)->Apply(lengths);

}  // namespace
}  // namespace structsparse::bench
