#include "python/svm.hpp"

#include "kernels/cpu/design.hpp"
#include "python/arrays.hpp"
#include "python/running.hpp"
#include "solvers/svm/dual.hpp"

namespace structsparse::python {
namespace {

template <class T>
py::array whole_gram(const py::array& x, int threads) {
  return with_matrix(x, [&](const auto& view) {
    Array<T> gram({view.rows, view.rows});
    const auto task = [&, out = gram.mutable_data()](const Stop& stop) {
      make_design(view)->template sample_gram<T>(false, stop).write_whole(out);
    };
    run_sized(view.rows * view.rows * view.columns / 64, threads, task);
    return gram;
  });
}

/// A row of multipliers for each cost. `bounds` is the lower ones and then the upper.
Array<double> solve_costs(const py::array& gram, const Array<double>& targets, const Array<double>& bounds,
                          double epsilon, const Array<double>& costs, double tolerance, Index max_rounds) {
  const Index n = targets.size();
  require(bounds.size() == 2 * n, "the bounds do not match the targets");
  const SvmDual dual{span_of(targets), span_of(bounds).first(n), span_of(bounds).last(n), epsilon, tolerance,
                     max_rounds};
  Array<double> duals({costs.size(), n});
  const std::span out(duals.mutable_data(), duals.size());
  with_matrix(gram, [&](const auto& view) {
    require(view.rows == n && view.columns == n && !view.column_major, "the Gram matrix does not match the targets");
    run_alone([&](const Stop& stop) { solve_svm(view, dual, span_of(costs), out, stop); });
  });
  return duals;
}

}  // namespace

void bind_svm(py::module_& m) {
  m.def("gram", [](const py::array& x, bool single, int threads) {
    return single ? whole_gram<float>(x, threads) : whole_gram<double>(x, threads);
  });
  m.def("solve_svm", &solve_costs);
}

}  // namespace structsparse::python
