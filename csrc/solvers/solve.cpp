#include "solvers/solve.hpp"

#include "solvers/methods.hpp"
#include "solvers/newton/row_space.hpp"
#include "solvers/newton/sparse_path.hpp"
#include "solvers/screening.hpp"

namespace structsparse {
namespace {

void check(const HostDesign& design, const Geometry& geometry, const Problem& problem) {
  require(design.n_features == geometry.n_features, "the structure does not match X");
  require(design.n_tasks() == (geometry.tasks ? geometry.tasks->count : 1), "the tasks do not match X");
  require(std::ranges::equal(problem.loss.unpenalised.starts, design.starts), "the targets do not match X");
  require(std::ssize(problem.solution.weights) == design.n_features, "the weights do not match X");
  const Strengths& s = problem.strengths;
  require(geometry.tasks || (s.net == 0 && s.trace == 0), "net and trace need tasks");
  for (double strength : {s.l1, s.l2, s.tv, s.graphnet, s.group, s.net, s.trace})
    require(strength == 0 || strength > 1e-140, "a penalty below 1e-140 is too small to square: rescale the data");
}

void take_shortcuts(const HostDesign& design, const Geometry& geometry, std::span<Problem> problems,
                    const Settings& settings, bool single, const Solve& solve_part, const Stop& stop) {
  std::vector<Problem*> sparse, dense, screened;
  for (Problem& problem : problems) {
    if (suits_sparse_path(design, geometry, problem.strengths))
      sparse.push_back(&problem);
    else if (suits_row_space(design, geometry, problem.strengths, std::ssize(problems)))
      dense.push_back(&problem);
    else if (suits_screening(design, geometry, problem))
      screened.push_back(&problem);
  }
  solve_screened(design, geometry, screened, settings, single, solve_part, stop);
  solve_sparse_path(design, geometry, sparse, settings, stop);
  if (!dense.empty()) solve_in_row_space(design, geometry.tasks.value_or(Tasks{}), dense, settings, stop);
}

void solve_tasks(const HostDesign& design, const Geometry& geometry, std::span<Problem> problems,
                 const Settings& settings, const Stop& stop) {
  require(settings.method != Method::conesta, "CONESTA solves a single task");
  std::vector<std::unique_ptr<HostDesign>> blocks;
  std::vector<SystemFactory> factories;
  const auto make_system = [&] {
    std::vector<std::unique_ptr<NewtonSystem>> systems;
    for (const SystemFactory& factory : factories) systems.push_back(factory());
    return std::make_unique<TaskSystem>(std::move(systems), design.starts);
  };
  const auto make_systems = [&] {
    for (Index t = 0; t < design.n_tasks(); ++t) {
      blocks.push_back(design.rows(design.starts[t], design.starts[t + 1]));
      factories.push_back(newton_systems<Cpu>(*blocks.back(), settings.has_intercept, false, stop));
    }
    return SystemFactory(make_system);
  };
  const auto make_penalty = [&](const Strengths& each) { return std::make_unique<TaskPenalty>(geometry, each, stop); };
  run_method<Cpu, double>(design, problems, settings, make_penalty, make_systems, stop);
}

}  // namespace

void solve(const HostDesign& design, const Geometry& geometry, std::span<Problem> problems, const Settings& settings,
           bool single, const Stop& stop) {
  for (const Problem& problem : problems) check(design, geometry, problem);
  const Solve solve_one_task = [&](const HostDesign& x, const Geometry& layout, std::span<Problem> some,
                                   const Settings& own) {
    if (single) solve_spatial<Cpu, float>(x, layout, some, own, stop);
    solve_spatial<Cpu, double>(x, layout, some, own, stop);
  };
  if (settings.shortcuts) take_shortcuts(design, geometry, problems, settings, single, solve_one_task, stop);
  if (geometry.tasks) return solve_tasks(design, geometry, problems, settings, stop);
  solve_one_task(design, geometry, problems, settings);
}

}  // namespace structsparse
