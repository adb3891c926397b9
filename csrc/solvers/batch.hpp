#pragma once

#include <limits>
#include <optional>

#include "base/threads.hpp"
#include "kernels/design.hpp"
#include "solvers/certificate.hpp"

namespace structsparse {

/// One problem under way: its iterate, its method, and when to attempt a certificate.
template <class Device, class T, class Solver>
struct Run {
  Run(Problem& problem, Structure<Device, T>& structure, const Stop& stop) : iterate(problem, structure, stop) {}

  Iterate<Device, T> iterate;
  std::optional<Solver> solver;
  std::optional<Certificate<Device, T>> certificate;
  bool finished = false;

  /// After an iteration: prepares a certificate if one should pass, or if this is the last chance.
  void review(const Settings& settings) {
    const Index iterations = ++iterate.problem.solution.iterations;
    ++age_;
    const double allowed = Certificate<Device, T>::allowed_gap(settings, iterate.objective, iterate.empty.value);
    // The empty model is a candidate too, and no gap exceeds the objective.
    gap_ = std::clamp(iterate.gap - std::max(iterate.objective - iterate.empty.value, 0.0), 0.0, iterate.objective);
    if (gap_ < halved_gap_ / 2) halved_gap_ = gap_, halved_at_ = age_;
    const bool stalled = sizeof(T) < sizeof(double) && age_ > 100 + 3 * halved_at_;
    last_chance_ = stalled || iterations >= settings.max_iterations || !std::isfinite(iterate.objective);
    const bool promising = gap_ <= std::min(allowed, retry_below_) || (gap_ <= allowed && age_ >= retry_at_);
    // Where the certificate drains residuals it can be far better than the estimate, so it is tried now and then.
    const bool due = age_ >= retry_at_ && (iterate.penalty.has_bare_features() || iterate.penalty.can_drain_excess());
    if (last_chance_ || promising || due) certificate.emplace(iterate, dust_, std::max(allowed - gap_, 0.0) / 2);
  }

  void conclude(const Settings& settings) {
    certificate->conclude(settings);
    certificate.reset();
    Solution& solution = iterate.problem.solution;
    finished = solution.converged || last_chance_;
    if (finished && (settings.keep_flow || !solution.converged))
      solution.flow = converted<double>(iterate.penalty.flow).download();
    retry_below_ = 0.7 * gap_;
    retry_at_ = age_ + age_ / 4 + 2;
    if (gap_ <= settings.tolerance * solution.objective && !(solution.gap < 1.5 * gap_))
      dust_ /= 10;  // pruning may be what spoilt it
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  double gap_ = infinity, halved_gap_ = infinity, retry_below_ = infinity, dust_ = 1e-3;
  Index age_ = 0, halved_at_ = 0, retry_at_ = 0;
  bool last_chance_ = false;
};

/// Solves problems that share X in step, so that one pass over X serves them all. As one ends the next takes its place.
template <class Device, class T, class Solver>
class Batch {
 public:
  Batch(const Design<Device>& design, const Geometry& geometry, const Settings& settings, const Stop& stop)
      : design_(design), structure_(geometry), settings_(settings), stop_(stop) {}

  /// `shared` is what Solver's constructor takes after the iterate.
  template <class... Shared>
  void solve(std::span<Problem* const> problems, Index capacity, const Shared&... shared) {
    Runs active;
    while (!active.empty() || !problems.empty()) {
      const auto entering = problems.first(std::min<Index>(capacity - std::ssize(active), std::ssize(problems)));
      problems = problems.subspan(entering.size());
      std::ranges::move(start(entering, shared...), std::back_inserter(active));
      step(active);
      certify(active);
      std::erase_if(active, [](const auto& run) { return run->finished; });
    }
  }

 private:
  using One = Run<Device, T, Solver>;
  using Runs = std::vector<std::unique_ptr<One>>;

  /// Threads share out the problems if there are enough of them, and otherwise each kernel.
  template <class Body>
  void in_parallel(Index count, Body&& body) const {
    Device::wait();
    parallel_tasks(count, Device::threads_share_problems(count), [&](Index k) {
      stop_.check();
      body(k);
      Device::wait();
    });
  }

  template <class... Shared>
  Runs start(std::span<Problem* const> problems, const Shared&... shared) {
    Runs runs(problems.size());
    in_parallel(std::ssize(runs), [&](Index k) { runs[k] = std::make_unique<One>(*problems[k], structure_, stop_); });
    std::vector<Iterate<Device, T>*> warm;
    for (auto& run : runs)
      if (!run->iterate.problem.solution.weights.empty()) warm.push_back(&run->iterate);
    predict<T>(warm);
    for (auto* iterate : warm) iterate->loss.fit_unpenalised(iterate->scores, iterate->point);
    in_parallel(std::ssize(runs), [&](Index k) {
      runs[k]->solver.emplace(runs[k]->iterate, shared...);
      runs[k]->solver->propose();
    });
    return runs;
  }

  void step(Runs& runs) {
    std::vector<Iterate<Device, T>*> iterates;
    for (auto& run : runs) iterates.push_back(&run->iterate);
    correlate<T>(iterates);
    in_parallel(std::ssize(runs), [&](Index k) { runs[k]->solver->update(); });
    predict<T>(iterates);
    in_parallel(std::ssize(runs), [&](Index k) {
      One& run = *runs[k];
      run.iterate.assess();
      run.review(settings_);
      if (!run.certificate) continue_after(run);
    });
  }

  void certify(Runs& runs) {
    std::vector<One*> ready;
    std::vector<Certificate<Device, T>*> certificates;
    for (auto& run : runs)
      if (run->certificate) ready.push_back(run.get()), certificates.push_back(&*run->certificate);
    predict<double>(certificates);
    correlate<double>(certificates);
    in_parallel(std::ssize(ready), [&](Index k) {
      ready[k]->conclude(settings_);
      if (!ready[k]->finished) continue_after(*ready[k]);
    });
  }

  static void continue_after(One& run) {
    run.solver->observe();
    run.solver->propose();
  }

  template <class U, class Holder>
  void predict(const std::vector<Holder*>& holders) const {
    std::vector<const Buffer<Device, U>*> weights;
    std::vector<Vector*> scores;
    for (Holder* holder : holders) weights.push_back(&holder->weights), scores.push_back(&holder->scores);
    if (!holders.empty()) design_.template in<U>().predict(weights, scores);
  }

  template <class U, class Holder>
  void correlate(const std::vector<Holder*>& holders) const {
    std::vector<const Vector*> residuals;
    std::vector<Buffer<Device, U>*> correlations;
    for (Holder* holder : holders)
      residuals.push_back(&holder->residuals), correlations.push_back(&holder->correlation);
    if (!holders.empty()) design_.template in<U>().correlate(residuals, correlations);
  }

  const Design<Device>& design_;
  Structure<Device, T> structure_;
  const Settings& settings_;
  const Stop& stop_;
};

}  // namespace structsparse
