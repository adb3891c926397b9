// Prox operators on `size` Gaussian values.

#include "solvers/prox.hpp"

#include <map>

#include "inputs.hpp"
#include "kernels/cpu/spectral.hpp"
#include "kernels/cpu/thresholding.hpp"

namespace structsparse::bench {
namespace {

constexpr double tolerance = 1e-4;
constexpr double tv = 0.2;

/// Reads and writes each value once.
template <class T>
void prox_l1(benchmark::State& state) {
  const auto v = gaussian<T>(state.range(0));
  std::vector<T> out(v.size());
  const double bytes = 2. * v.size() * sizeof(T);
  measure(state, [&] {
    require(structsparse::prox_l1<T>(v, 0.5, out), "a prox refused its input");
    return Work{bytes, bytes};
  });
}

/// Reads each value and its label once if the groups are runs, and twice if they are 100 scattered ones.
template <class T, bool Runs>
void prox_group(benchmark::State& state) {
  const auto v = gaussian<T>(state.range(0));
  std::vector<Id> labels = runs_of_ten(std::ssize(v));
  if (!Runs) std::ranges::generate(labels, [random = std::mt19937(1)]() mutable { return Id(random() % 100); });
  std::vector<T> out(v.size());
  const double read = 1. * v.size() * (sizeof(T) + sizeof(Id)), written = 1. * v.size() * sizeof(T);
  measure(state, [&] {
    require(structsparse::prox_group<T, Id>(v, labels, 3, out), "a prox refused its input");
    return Work{(Runs ? 1 : 2) * read + written, read + written};
  });
}

/// The steps that reach the tolerance, to within a quarter.
Index steps_needed(const Differences& d) {
  static std::map<std::pair<Index, Id>, Index> known;
  Index& steps = known[{d.n_features, d.n_axes}];
  if (steps > 0) return steps;
  const Vector v = gaussian<double>(d.n_features);
  Vector out(v.size());
  for (steps = 4; structsparse::prox_tv<double>(d, tv, v, out, tolerance, steps, Stop{}) > tolerance;)
    steps += steps / 4;
  return steps;
}

/// To a gap of 1e-4, set-up included. A step reads v, and reads and writes the flow.
template <class T>
void measure_tv(benchmark::State& state, const Differences& d) {
  const double values = 1. * d.n_features * sizeof(T), flow = 1. * d.n_slots() * sizeof(T);
  const Work work{double(steps_needed(d)) * (values + 2 * flow), values + flow};
  const auto v = gaussian<T>(d.n_features);
  std::vector<T> out(v.size());
  measure(state, [&] {
    require(structsparse::prox_tv<T>(d, tv, v, out, tolerance, 100'000, Stop{}) <= tolerance,
            "a prox did not converge");
    return work;
  });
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

/// It forms a triangle of M'M, and then multiplies M by a square matrix. The arithmetic is always in double.
template <class T, int Tasks, bool ColumnMajor>
void prox_trace(benchmark::State& state) {
  const Index size = state.range(0), rows = size / Tasks;
  const auto m = gaussian<T>(size);
  std::vector<T> out(size);
  const double threshold = std::sqrt(rows) / 2;  // keeps the full rank
  measure(state, [&] {
    shrink_singular_values(contiguous(m.data(), rows, Tasks, ColumnMajor), threshold, 1, out.data());
    return Work{3. * size * sizeof(T), 2. * size * sizeof(T), 3. * size * Tasks};
  });
}

constexpr auto lengths = sizes<8'000, 125'000, 1'000'000>;
constexpr bool runs = true, scattered = false, by_rows = false, by_columns = true;
BENCHMARK(prox_l1<float>)->Apply(lengths);
BENCHMARK(prox_l1<double>)->Apply(lengths);
BENCHMARK(prox_group<float, runs>)->Apply(lengths);
BENCHMARK(prox_group<double, runs>)->Apply(lengths);
BENCHMARK(prox_group<float, scattered>)->Apply(lengths);
BENCHMARK(prox_group<double, scattered>)->Apply(lengths);
BENCHMARK(prox_tv_grid<float>)->Apply(lengths);
BENCHMARK(prox_tv_grid<double>)->Apply(lengths);
BENCHMARK(prox_tv_mesh<float>)->Apply(sizes<8'000, 125'000>);
BENCHMARK(prox_tv_mesh<double>)->Apply(sizes<8'000, 125'000>);
BENCHMARK(prox_trace<float, 5, by_rows>)->Apply(lengths);
BENCHMARK(prox_trace<double, 5, by_rows>)->Apply(lengths);
BENCHMARK(prox_trace<double, 5, by_columns>)->Apply(lengths);
BENCHMARK(prox_trace<float, 50, by_rows>)->Apply(lengths);
BENCHMARK(prox_trace<double, 50, by_rows>)->Apply(lengths);
BENCHMARK(prox_trace<double, 50, by_columns>)->Apply(lengths);

}  // namespace
}  // namespace structsparse::bench
