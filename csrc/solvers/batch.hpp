#pragma once

#include "base/threads.hpp"
#include "kernels/design.hpp"
#include "solvers/run.hpp"

namespace structsparse {

/// Solves problems that share X in step, so that one pass over X serves them all. As one ends the next takes its place.
template <class Device, class T, class Solver>
class Batch {
 public:
  Batch(const Design<Device>& design, const PenaltyFactory<Device, T>& make_penalty, const Settings& settings,
        const Stop& stop)
      : design_(design), make_penalty_(make_penalty), settings_(settings), stop_(stop) {}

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
  static constexpr Index steps_per_anchor = 16;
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
    in_parallel(std::ssize(runs), [&](Index k) { runs[k] = std::make_unique<One>(*problems[k], make_penalty_); });
    std::vector<Iterate<Device, T>*> warm;
    for (auto& run : runs)
      if (run->iterate.problem.solution.started) warm.push_back(&run->iterate);
    predict_each(design_.template in<T>(), warm);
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
    const bool sketching = wants_sketch(runs);
    const bool anchored = std::ranges::all_of(iterates, [](auto* it) { return it->anchor.has_value(); });
    const bool rough = sketching && anchored && small_steps_ % steps_per_anchor != 0;
    rough ? Anchor<Device, T>::correlate(*sketch_, iterates) : correlate_each(design_.template in<T>(), iterates);
    in_parallel(std::ssize(runs), [&](Index k) { runs[k]->solver->update(); });
    rough ? Anchor<Device, T>::predict(*sketch_, iterates) : predict_each(design_.template in<T>(), iterates);
    in_parallel(std::ssize(runs), [&](Index k) {
      One& run = *runs[k];
      if (!sketching) run.iterate.anchor.reset();
      if (sketching && !rough) run.iterate.anchor.emplace(design_.n_features).set(run.iterate);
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
    predict_each(design_.template in<double>(), certificates);
    correlate_each(design_.template in<double>(), certificates);
    in_parallel(std::ssize(ready), [&](Index k) {
      ready[k]->conclude(settings_);
      if (!ready[k]->finished) continue_after(*ready[k]);
    });
  }

  static void continue_after(One& run) {
    run.solver->observe();
    run.solver->propose();
  }

  /// A small batch waits on memory, so it takes most of its steps on a sketch of X, unless a problem is struggling.
  bool wants_sketch(const Runs& runs) {
    if constexpr (std::is_same_v<T, float>) {
      if (settings_.method != Method::admm || runs.size() > 6) return false;
      if (++small_steps_ == 1) return true;                    // only to set the anchors
      if (small_steps_ == 2) sketch_ = design_.sketch(stop_);  // by now the model is not simply empty
    }
    return sketch_ && std::ranges::none_of(runs, &One::struggling);
  }

  const Design<Device>& design_;
  const PenaltyFactory<Device, T>& make_penalty_;
  const Settings& settings_;
  const Stop& stop_;
  std::unique_ptr<Products<Device, T>> sketch_;
  Index small_steps_ = 0;
};

}  // namespace structsparse
