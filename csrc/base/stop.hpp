#pragma once

#include <atomic>
#include <functional>
#include <stdexcept>

namespace structsparse {

/// Lets another thread end a computation. Every long loop calls check().
class Stop {
 public:
  Stop() = default;

  /// For a computation on one thread, which nothing watches: check() calls `poll`, which may throw.
  explicit Stop(std::function<void()> poll) : poll_(std::move(poll)) {}

  void request() noexcept { requested_.store(true, std::memory_order_relaxed); }

  void check() const {
    if (poll_) poll_();
    if (requested_.load(std::memory_order_relaxed)) throw std::runtime_error("interrupted");
  }

 private:
  std::atomic<bool> requested_ = false;
  std::function<void()> poll_;
};

}  // namespace structsparse
