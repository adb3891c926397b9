#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "geometry/forest.hpp"
#include "kernels/cpu/design.hpp"
#include "kernels/cpu/multiply.hpp"
#include "python/arrays.hpp"
#include "python/prox.hpp"
#include "python/running.hpp"
#include "python/svm.hpp"
#include "solvers/prox.hpp"
#include "solvers/solve.hpp"

namespace structsparse::python {
namespace {

using namespace py::literals;

/// Columns with the arrays that they point into.
struct OwnedColumns {
  Array<double> rows;
  std::vector<Index> starts;

  OwnedColumns(Array<double> values, std::vector<Index> task_starts) : rows(values), starts(std::move(task_starts)) {
    require(rows.ndim() == 2, "a basis must be a matrix");
    require_task_starts(starts, rows.shape(1));
  }

  [[nodiscard]] Columns over(Index n_samples) const {
    require(rows.shape(1) == n_samples, "a basis does not match the samples");
    return {span_of(rows), starts};
  }
};

/// A Loss with the arrays that it points into.
struct OwnedLoss {
  LossKind kind;
  Array<double> targets, weights;
  OwnedColumns unpenalised;
  mutable std::optional<Loss> made = {};  // on first use, when BLAS is there

  [[nodiscard]] const Loss& view() const {
    require(weights.size() == targets.size(), "the sample weights do not match the targets");
    const ThreadLimit limit(1);
    return made ? *made : made.emplace(kind, span_of(targets), span_of(weights), unpenalised.over(targets.size()));
  }
};

/// (loss, free directions, strengths, the weights to fill, the flow if they hold a start)
using ProblemArguments =
    std::tuple<const OwnedLoss*, const OwnedColumns*, Strengths, py::array, std::optional<Array<double>>>;

std::vector<Solution> solve_all(const py::array& x, const Geometry& geometry, std::vector<ProblemArguments> arguments,
                                const Settings& settings, bool single, int threads) {
  require(!arguments.empty(), "there is no problem to solve");
  std::vector<Problem> problems;
  for (auto& [loss, free, strengths, weights, flow] : arguments) {
    require(loss && free && py::isinstance<Array<double>>(weights), "a problem needs a loss and contiguous weights");
    Problem& problem = problems.emplace_back(Problem{loss->view(), strengths, free->over(loss->targets.size()), {}});
    problem.solution.weights = {static_cast<double*>(weights.mutable_data()), static_cast<std::size_t>(weights.size())};
    problem.solution.started = flow.has_value();
    if (flow) problem.solution.flow = vector_of(*flow);
  }
  with_matrix(x, [&](const auto& view) {
    const auto design = make_design(view, std::get<0>(arguments[0])->unpenalised.starts);
    const auto task = [&](const Stop& stop) {
      solve(*design, geometry, problems, settings, single && sizeof(*view.data) < sizeof(double), stop);
    };
    const Index size = view.rows * view.columns, gram = size * std::min(view.rows, view.columns) / 64;
    run_sized((size + 200 * design->n_features) * std::ssize(problems) + gram, threads, task);
  });
  std::vector<Solution> solutions;
  for (Problem& problem : problems) solutions.push_back(std::move(problem.solution));
  return solutions;
}

Array<double> empty_residuals(const OwnedLoss& loss) { return array_of(loss.view().empty_point().residuals); }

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

Array<double> apply_differences(const Differences& d, const Array<double>& w) {
  require(w.size() == d.n_features, "the weights do not match the structure");
  Vector slopes(d.n_slots());
  difference_kernels<Cpu, double>(d)->smoothed_flow({0, 0.5}, 1, w.data(), slopes.data());
  return array_of(std::move(slopes));
}

Array<double> apply_adjoint(const Differences& d, const Array<double>& u) {
  require(u.size() == d.n_slots(), "the flow does not match the structure");
  Vector out(d.n_features);
  difference_kernels<Cpu, double>(d)->subtract_adjoint(out.data(), d.flow_of(span_of(u)).data(), out.data());
  for (double& value : out) value = -value;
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
             require(factors.size() == 0 || factors.size() == n_features, "the penalty factors do not match");
             return Geometry{n_features, d, Groups(span_of(groups)), vector_of(factors), {}};
           }),
           py::keep_alive<1, 3>())
      .def_static("of_tasks",
                  [](Index n_columns, Index n_tasks, const Array<double>& values, const Array<double>& vectors) {
                    require(n_columns > 0 && n_tasks > 0 && (values.size() == 0 || values.size() == n_tasks) &&
                                vectors.size() == values.size() * values.size(),
                            "the Laplacian does not match the tasks");
                    return Geometry::of_tasks(n_columns, {n_tasks, {vector_of(values), vector_of(vectors)}});
                  });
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
      .def(py::init<double, double, double, double, double, double, double>(), "l1"_a = 0, "l2"_a = 0, "tv"_a = 0,
           "graphnet"_a = 0, "group"_a = 0, "net"_a = 0, "trace"_a = 0);
  py::class_<Settings>(m, "Settings")
      .def(py::init<Method, double, Index, bool, bool, bool>(), "method"_a, "tolerance"_a, "max_iterations"_a,
           "has_intercept"_a, "keep_flow"_a, "shortcuts"_a);
  py::class_<OwnedColumns>(m, "Columns").def(py::init<Array<double>, std::vector<Index>>());
  py::class_<OwnedLoss>(m, "Loss")
      .def(py::init<LossKind, Array<double>, Array<double>, OwnedColumns>())
      .def("empty_residuals", &empty_residuals);
  const auto array_property = [](Vector Solution::* member) {
    return [member](const py::object& self) {
      const Vector& values = self.cast<const Solution&>().*member;
      return Array<double>(std::ssize(values), values.data(), self);
    };
  };
  py::class_<Solution>(m, "Solution")
      .def_property_readonly("flow", array_property(&Solution::flow))
      .def_property_readonly("coefficients", array_property(&Solution::coefficients))
      .def_readonly("objective", &Solution::objective)
      .def_readonly("gap", &Solution::gap)
      .def_readonly("iterations", &Solution::iterations)
      .def_readonly("converged", &Solution::converged);
}

void bind_solvers(py::module_& m) {
  m.def("solve", &solve_all, "X"_a, "geometry"_a, "problems"_a, "settings"_a, "single"_a, "threads"_a);
  m.def("multiply", &multiply_rows, "X"_a, "vectors"_a, "transposed"_a, "threads"_a);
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
  bind_prox(m);
  bind_svm(m);
}
