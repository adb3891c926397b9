#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "geometry/forest.hpp"
#include "kernels/cpu/design.hpp"
#include "kernels/cpu/multiply.hpp"
#include "python/arrays.hpp"
#include "python/running.hpp"
#include "solvers/prox.hpp"
#include "solvers/solve.hpp"

namespace structsparse::python {
namespace {

using namespace py::literals;

Columns columns_of(const Array<double>& rows, Index n_samples) {
  require(rows.ndim() == 2 && rows.shape(1) == n_samples && n_samples > 0, "a basis does not match the samples");
  return {span_of(rows), n_samples};
}

Loss loss_of(LossKind kind, const Array<double>& targets, const Array<double>& weights,
             const Array<double>& unpenalised) {
  require(weights.size() == targets.size(), "the sample weights do not match the targets");
  return {kind, span_of(targets), span_of(weights), columns_of(unpenalised, targets.size())};
}

/// A Problem with the arrays that it points into.
struct OwnedProblem {
  Array<double> targets, weights, unpenalised, free;
  Problem problem;

  OwnedProblem(LossKind kind, Array<double> y, Array<double> s, Array<double> z, Array<double> f,
               const Strengths& strengths, const Array<double>& start, const Array<double>& flow)
      : targets(y), weights(s), unpenalised(z), free(f) {
    problem = {loss_of(kind, targets, weights, unpenalised),
               strengths,
               columns_of(free, targets.size()),
               {vector_of(start), vector_of(flow), {}}};
  }
};

std::vector<Solution> solve_all(const py::array& x, const Geometry& geometry,
                                const std::vector<const OwnedProblem*>& owned, const Settings& settings, bool single,
                                int threads) {
  std::vector<Problem> problems;
  for (const OwnedProblem* each : owned) problems.push_back(each->problem);
  with_matrix(x, [&](const auto& view) {
    run_interruptibly(threads, [&](const Stop& stop) {
      solve(*make_design(view), geometry, problems, settings, single && sizeof(*view.data) < sizeof(double), stop);
    });
  });
  std::vector<Solution> solutions;
  for (Problem& problem : problems) solutions.push_back(std::move(problem.solution));
  return solutions;
}

Array<double> empty_residuals(LossKind kind, const Array<double>& targets, const Array<double>& weights,
                              const Array<double>& unpenalised) {
  LossPoint point;
  loss_of(kind, targets, weights, unpenalised).fit_unpenalised(Vector(targets.size()), point);
  return array_of(std::move(point.residuals));
}

Array<double> multiply_rows(const py::array& x, const Array<double>& vectors, bool transposed, int threads) {
  return with_matrix(x, [&]<class Stored>(const MatrixView<Stored>& view) {
    const Index inner = transposed ? view.rows : view.columns, outer = transposed ? view.columns : view.rows;
    require(vectors.ndim() == 2 && vectors.shape(1) == inner, "the vectors do not match X");
    Array<double> out({vectors.shape(0), outer});
    std::vector<const double*> from;
    std::vector<double*> to;
    for (Index k = 0; k < vectors.shape(0); ++k) from.push_back(vectors.data(k)), to.push_back(out.mutable_data(k));
    run_briefly(threads, [&] { multiply<Stored, double>(view, transposed, from, to); });
    return out;
  });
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

DifferencesView view_of(const Differences& d) {
  return {d.n_features,    d.n_sites,         d.n_axes,         d.tails.data(),  d.heads.data(),
          d.starts.data(), d.arriving.data(), d.leaving.data(), d.weights.data()};
}

Array<double> apply_differences(const Differences& d, const Array<double>& w) {
  require(w.size() == d.n_features, "the weights do not match the structure");
  Vector slopes(d.n_slots());
  const DifferencesView view = view_of(d);
  for (Index site = 0; site < d.n_sites; ++site)
    view.set_flow(slopes.data(), site, 1.0, view.at<double>(w.data(), site));
  return array_of(std::move(slopes));
}

Array<double> apply_adjoint(const Differences& d, const Array<double>& u) {
  require(u.size() == d.n_slots(), "the flow does not match the structure");
  Vector flow = vector_of(u), out(d.n_features);
  flow.push_back(0);
  for (Index j = 0; j < d.n_features; ++j) out[j] = view_of(d).adjoint(flow.data(), j);
  return array_of(std::move(out));
}

void bind_machine(py::module_& m) {
  py::native_enum<InstructionSet>(m, "InstructionSet", "enum.IntEnum")
      .value("plain", InstructionSet::plain)
      .value("avx2", InstructionSet::avx2)
      .value("avx512", InstructionSet::avx512)
      .finalize();
  m.def("best_instruction_set", &best_instruction_set);
  m.def("use_instruction_set", [](InstructionSet set) {
    require(set <= best_instruction_set(), "this processor lacks that instruction set");
    active_instruction_set = set;
  });
  m.def("default_threads", [] { return omp_get_max_threads(); });
}

void bind_geometry(py::module_& m) {
  py::class_<Differences>(m, "Differences")
      .def_static("of_grid",
                  [](const Array<bool>& mask, bool zero_outside) {
                    return Differences::of_grid(span_of(mask), {mask.shape(), std::size_t(mask.ndim())}, zero_outside);
                  })
      .def_static("of_graph",
                  [](Index n_features, const Array<Id>& edges, const Array<double>& weights) {
                    return Differences::of_graph(n_features, span_of(edges), span_of(weights));
                  })
      .def("apply", &apply_differences)
      .def("adjoint", &apply_adjoint)
      .def("free_pieces", [](const Differences& d, const Array<bool>& bare) {
        return array_of(Forest(d, vector_of(bare)).free_pieces());
      });
  py::class_<Geometry>(m, "Geometry")
      .def(py::init([](Index n_features, const Differences* d, const Array<Id>& groups, const Array<double>& factors) {
             return Geometry{n_features, d, Groups(span_of(groups)), vector_of(factors)};
           }),
           py::keep_alive<1, 3>());
}

void bind_problems(py::module_& m) {
  py::native_enum<LossKind>(m, "LossKind", "enum.Enum")
      .value("logistic", LossKind::logistic)
      .value("squared", LossKind::squared)
      .finalize();
  py::native_enum<Method>(m, "Method", "enum.Enum")
      .value("admm", Method::admm)
      .value("fista", Method::fista)
      .value("conesta", Method::conesta)
      .finalize();
  py::class_<Strengths>(m, "Strengths")
      .def(py::init<double, double, double, double, double>(), "l1"_a = 0, "l2"_a = 0, "tv"_a = 0, "graphnet"_a = 0,
           "group"_a = 0);
  py::class_<Settings>(m, "Settings")
      .def(py::init<Method, double, Index, bool, bool>(), "method"_a, "tolerance"_a, "max_iterations"_a,
           "has_intercept"_a, "keep_flow"_a);
  py::class_<OwnedProblem>(m, "Problem")
      .def(py::init<LossKind, Array<double>, Array<double>, Array<double>, Array<double>, const Strengths&,
                    const Array<double>&, const Array<double>&>(),
           "loss"_a, "targets"_a, "weights"_a, "unpenalised"_a, "free"_a, "strengths"_a, "start"_a, "flow"_a);
  const auto array_property = [](Vector Solution::* member) {
    return [member](const py::object& self) {
      const Vector& values = self.cast<const Solution&>().*member;
      return Array<double>(std::ssize(values), values.data(), self);
    };
  };
  py::class_<Solution>(m, "Solution")
      .def_property_readonly("weights", array_property(&Solution::weights))
      .def_property_readonly("flow", array_property(&Solution::flow))
      .def_property_readonly("coefficients", array_property(&Solution::coefficients))
      .def_readonly("objective", &Solution::objective)
      .def_readonly("gap", &Solution::gap)
      .def_readonly("iterations", &Solution::iterations)
      .def_readonly("converged", &Solution::converged);
}

void bind_solvers(py::module_& m) {
  m.def("solve", &solve_all, "X"_a, "geometry"_a, "problems"_a, "settings"_a, "single"_a, "threads"_a);
  m.def("empty_residuals", &empty_residuals);
  m.def("multiply", &multiply_rows, "X"_a, "vectors"_a, "transposed"_a, "threads"_a);
  m.def("prox", &prox_of<double>);
  m.def("prox", &prox_of<float>);
  m.def("dual_norm", [](const Array<double>& c, const Geometry& geometry, const Strengths& strengths, int threads) {
    double norm = 0;
    const auto values = span_of(c);
    run_interruptibly(threads, [&](const Stop& stop) { norm = dual_norm(geometry, strengths, values, stop); });
    return norm;
  });
  m.def("use_blas", [](const py::capsule& table) { blas = *table.get_pointer<StructsparseBlas>(); });
}

}  // namespace
}  // namespace structsparse::python

PYBIND11_MODULE(_core, m) {
  using namespace structsparse::python;
  structsparse::make_threads_fork_safe();
  bind_machine(m);
  bind_geometry(m);
  bind_problems(m);
  bind_solvers(m);
}
