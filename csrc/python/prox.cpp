#include "python/prox.hpp"

#include <pybind11/stl.h>

#include "kernels/cpu/device.hpp"
#include "kernels/cpu/spectral.hpp"
#include "kernels/cpu/thresholding.hpp"
#include "python/arrays.hpp"
#include "python/running.hpp"
#include "solvers/prox.hpp"

namespace structsparse::python {
namespace {

// Each gives None if it finds its input out of range: not finite, or too large or too small to square.

/// An array like `v`, if fill(from, to) succeeds.
template <class T, class Fill>
std::optional<Array<T>> filled(const Array<T>& v, int threads, Fill&& fill) {
  Array<T> out(py::array::ShapeContainer(v.shape(), v.shape() + v.ndim()));
  const std::span<const T> from = span_of(v);
  const std::span<T> to(out.mutable_data(), from.size());
  bool in_range = false;
  run_briefly(threads, [&] { in_range = fill(from, to); });
  return in_range ? std::optional(out) : std::nullopt;
}

template <class T>
auto l1(const Array<T>& v, double weight, int threads) {
  return filled(v, threads, [=](auto from, auto to) { return prox_l1(from, weight, to); });
}

template <class T, class Label>
auto group(const Array<T>& v, double weight, const Array<Label>& labels, int threads) {
  return filled(v, threads,
                [=, groups = span_of(labels)](auto from, auto to) { return prox_group(from, groups, weight, to); });
}

template <class T>
auto trace(const Array<T>& m, double weight, int threads) {
  require(m.ndim() == 2 && m.size() > 0, "the trace norm needs a matrix with rows and columns");
  return filled(m, threads, [=, view = contiguous(m.data(), m.shape(0), m.shape(1), false)](auto, auto to) {
    return squares_in_range<double>(shrink_singular_values(view, weight, 1, to.data()));
  });
}

/// Also the relative gap.
template <class T>
auto tv(const Array<T>& v, double weight, const Differences& differences, double tolerance, Index max_steps,
        int threads) {
  const std::optional<Array<T>> out = filled(v, threads, [](auto from, auto) {
    const auto squares = [values = from.data()](Index j) { return std::array{square<double>(values[j])}; };
    return squares_in_range<T>(Cpu::reduce<1>(std::ssize(from), squares)[0]);
  });
  double gap = 0;
  if (!out) return std::pair(out, gap);
  const std::span<const T> from = span_of(v);
  const std::span<T> to(Array<T>(*out).mutable_data(), from.size());
  run_interruptibly(
      threads, [&](const Stop& stop) { gap = prox_tv(differences, weight, from, to, tolerance, max_steps, stop); });
  return std::pair(out, gap);
}

/// Narrow types come first, since pybind11 takes the first overload that it can widen the arguments to.
template <class T>
void bind_precision(py::module_& m) {
  m.def("prox_l1", &l1<T>);
  m.def("prox_group", &group<T, std::int32_t>);
  m.def("prox_group", &group<T, std::int64_t>);
  m.def("prox_trace", &trace<T>);
  m.def("prox_tv", &tv<T>);
}

}  // namespace

void bind_prox(py::module_& m) {
  bind_precision<float>(m);
  bind_precision<double>(m);
}

}  // namespace structsparse::python
