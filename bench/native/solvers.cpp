// Cold fits to a certified 1e-4, on 200 x `size` Gaussian values with a signal in the first twentieth.
// CONESTA needs thousands of iterations, so it is cut short. The counter `gap` shows how far each fit got.

#include "inputs.hpp"
#include "solvers/solve.hpp"
#include "solvers/svm/dual.hpp"

namespace structsparse::bench {
namespace {

constexpr Index n = 200;

struct Model {
  Method method;
  bool shortcuts;
  Strengths strengths;
  Index tasks = 1;
  LossKind loss = LossKind::logistic;
};

/// The count is of products with X alone: two an iteration for FISTA, CONESTA and ADMM, and two in all for Newton's
/// method and screening, whose steps read only a working set or the Gram matrix.
template <class T, const Model& model>
void fit(benchmark::State& state) {
  const Index p = state.range(0);
  const Labels labels(n, model.tasks);
  auto x = gaussian<T>(n * p);
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j < p / 20; ++j) x[i * p + j] += T(0.1 * labels.targets[i]);
  const auto design = make_design(contiguous(x.data(), n, p, false), labels.starts);
  const Differences grid = cube(p);
  const Geometry geometry =
      model.tasks > 1 ? Geometry::of_tasks(p, {model.tasks, {}}) : Geometry{p, &grid, Groups(runs_of_ten(p)), {}, {}};
  const Loss loss = labels.loss(model.loss);
  const Settings settings{.method = model.method, .max_iterations = 300, .shortcuts = model.shortcuts};
  measure(state, [&] {
    Vector weights(geometry.n_features);
    Problem problem{loss, model.strengths, loss.unpenalised, {}};
    problem.solution.weights = weights;
    solve(*design, geometry, {&problem, 1}, settings, is_single<T>, Stop{});
    state.counters["gap"] = problem.solution.gap / problem.solution.objective;
    const double iterations = state.counters["steps"] = double(problem.solution.iterations);
    const double products = model.shortcuts ? 2 : 2 * iterations, bytes = 1. * n * p * sizeof(T);
    return Work{products * bytes, bytes, products * 2 * n * p, is_single<T>};
  });
}

/// Five values of C on the Gram matrix of `size` x 2,000 Gaussian values. The count is of one reading of it for each.
template <class T>
void svm(benchmark::State& state) {
  const Index rows = state.range(0), p = 2000;
  const Labels labels(rows, 1);
  const auto x = gaussian<T>(rows * p);
  std::vector<T> gram(rows * rows);
  make_design(contiguous(x.data(), rows, p, false))->template sample_gram<T>(false, Stop{}).write_whole(gram.data());
  Vector lower, upper, costs{0.01 / p, 0.1 / p, 1. / p, 10. / p, 100. / p}, duals(costs.size() * rows);
  for (double target : labels.targets) lower.push_back(std::min(target, 0.)), upper.push_back(std::max(target, 0.));
  const SvmDual dual{labels.targets, lower, upper, 0, 1e-5, 300};
  measure(state, [&] {
    solve_svm(contiguous(gram.data(), rows, rows, false), dual, costs, duals, Stop{});
    const double values = 1. * rows * rows, readings = double(costs.size());
    return Work{readings * values * sizeof(T), values * sizeof(T), readings * 2 * values, false};
  });
}

constexpr Strengths enettv{.l1 = 0.02, .l2 = 0.1, .tv = 0.01};
constexpr Model admm_tv{Method::admm, false, enettv};
constexpr Model admm_tv_squared{Method::admm, false, enettv, 1, LossKind::squared};
constexpr Model fista_tv{Method::fista, false, enettv};
constexpr Model conesta_tv{Method::conesta, false, enettv};
constexpr Model admm_graphnet{Method::admm, false, {.l1 = 0.02, .l2 = 0.1, .graphnet = 0.1}};
constexpr Model admm_group{Method::admm, false, {.group = 0.1}};
constexpr Model admm_trace_l1{Method::admm, false, {.l1 = 0.02, .trace = 0.1}, 5};
constexpr Model screened_graphnet{Method::admm, true, {.l1 = 0.1, .l2 = 0.1, .graphnet = 0.1}};
constexpr Model newton_lasso{Method::admm, true, {.l1 = 0.02}};
constexpr Model newton_lasso_squared{Method::admm, true, {.l1 = 0.04}, 1, LossKind::squared};
constexpr Model newton_l21{Method::admm, true, {.group = 0.1}, 5};
constexpr Model newton_net{Method::admm, true, {.l2 = 0.01, .net = 1}, 5};
constexpr Model newton_trace{Method::admm, true, {.trace = 0.1}, 5};

#define IN_BOTH_PRECISIONS(model)                            \
  BENCHMARK(fit<float, model>)->Apply(sizes<1'000, 27'000>); \
  BENCHMARK(fit<double, model>)->Apply(sizes<1'000, 27'000>)

IN_BOTH_PRECISIONS(admm_tv);
IN_BOTH_PRECISIONS(admm_tv_squared);
IN_BOTH_PRECISIONS(fista_tv);
IN_BOTH_PRECISIONS(conesta_tv);
IN_BOTH_PRECISIONS(admm_graphnet);
IN_BOTH_PRECISIONS(admm_group);
IN_BOTH_PRECISIONS(admm_trace_l1);
IN_BOTH_PRECISIONS(screened_graphnet);
IN_BOTH_PRECISIONS(newton_lasso);
IN_BOTH_PRECISIONS(newton_lasso_squared);
IN_BOTH_PRECISIONS(newton_l21);
IN_BOTH_PRECISIONS(newton_net);
IN_BOTH_PRECISIONS(newton_trace);
BENCHMARK(svm<float>)->Apply(sizes<100, 1'000>);
BENCHMARK(svm<double>)->Apply(sizes<100, 1'000>);

}  // namespace
}  // namespace structsparse::bench
