#pragma once

#include <pybind11/pybind11.h>

#include <future>

#include "base/stop.hpp"
#include "base/threads.hpp"

namespace structsparse::python {

/// Runs a short task on `threads` threads without the GIL.
template <class Task>
void run_briefly(int threads, Task&& task) {
  require(threads > 0, "the number of threads must be positive");
  const pybind11::gil_scoped_release released;
  const ThreadLimit limit(threads);
  task();
}

/// Running any bytecode raises what is due in this thread: Ctrl-C in the main one, a request to stop in another.
inline bool exception_pending() {
  const pybind11::dict scope;
  return PyErr_CheckSignals() != 0 ||
         !pybind11::reinterpret_steal<pybind11::object>(PyRun_String("0", Py_eval_input, scope.ptr(), scope.ptr()));
}

inline constexpr std::chrono::milliseconds between_polls{50};

/// Runs task(stop) on this thread alone, and looks for Ctrl-C on the way. Starting a thread takes as long as a small
/// fit.
template <class Task>
void run_alone(Task&& task) {
  using Clock = std::chrono::steady_clock;
  const Stop stop([due = Clock::now() + between_polls]() mutable {
    if (Clock::now() < due) return;
    const pybind11::gil_scoped_acquire held;
    if (exception_pending()) throw pybind11::error_already_set();
    due = Clock::now() + between_polls;
  });
  run_briefly(1, [&] { task(stop); });
}

/// Runs task(stop) on a thread of its own, while this one watches for Ctrl-C.
template <class Task>
void run_interruptibly(int threads, Task&& task) {
  Stop stop;
  bool interrupted = false;
  run_briefly(threads, [&] {
    release_idle_threads();
    auto done = std::async(std::launch::async, [&] {
      const ThreadLimit limit(threads);
      task(stop);
    });
    while (!interrupted && done.wait_for(between_polls) != std::future_status::ready) {
      const pybind11::gil_scoped_acquire held;
      interrupted = exception_pending();
    }
    if (!interrupted) return done.get();
    stop.request();
    done.wait();
  });
  if (interrupted) throw pybind11::error_already_set();
}

/// `work` is in values of X read. Threads cost a small task more than they save, above all on a busy machine.
template <class Task>
void run_sized(Index work, int threads, Task&& task) {
  work < Index{1} << 22 ? run_alone(task) : run_interruptibly(threads, task);
}

}  // namespace structsparse::python
