#include "python/prox.hpp"

#include <pybind11/stl.h>

#include "kernels/cpu/spectral.hpp"
#include "kernels/cpu/thresholding.hpp"
#include "python/arrays.hpp"
#include "python/running.hpp"
#include "solvers/prox.hpp"

namespace structsparse::python {
namespace {

Array<double> prox_trace(const Array<double>& m, double weight, int threads) {
  require(m.ndim() == 2 && m.size() > 0, "the trace norm needs a matrix with rows and columns");
  Array<double> out({m.shape(0), m.shape(1)});
  const auto view = contiguous(m.data(), m.shape(0), m.shape(1), false);
  double* to = out.mutable_data();
  run_briefly(threads, [&] { shrink_singular_values(view, weight, 1, to); });
  return out;
}

template <class T>
std::pair<Array<T>, double> prox_of(const Array<T>& v, const Geometry& geometry, const Strengths& strengths,
                                    double tolerance, Index max_steps, int threads) {
  Array<T> out(v.size());
  const std::span<const T> from = span_of(v);
  const std::span<T> to(out.mutable_data(), from.size());
  double ratio = 0;
  const auto task = [&](const Stop& stop) { ratio = prox(geometry, strengths, from, to, tolerance, max_steps, stop); };
  if (strengths.has_differences())
    run_interruptibly(threads, task);
  else
    run_briefly(threads, [&] { task(Stop{}); });
  return {out, ratio};
}

template <class T>
Array<T> prox_group_of(const Array<T>& v, const Array<Index>& labels, Index n_groups, double weight, int threads) {
  Array<T> out(v.size());
  const std::span<T> to(out.mutable_data(), static_cast<std::size_t>(v.size()));
  run_briefly(threads,
              [&, from = span_of(v), groups = span_of(labels)] { prox_group(from, groups, n_groups, weight, to); });
  return out;
}

}  // namespace

void bind_prox(py::module_& m) {
  m.def("prox_group", &prox_group_of<double>);
  m.def("prox_group", &prox_group_of<float>);
  m.def("prox_trace", &prox_trace);
  m.def("prox", &prox_of<double>);
  m.def("prox", &prox_of<float>);
}

}  // namespace structsparse::python
