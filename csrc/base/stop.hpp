#pragma once

#include <atomic>
#include <stdexcept>

namespace structsparse {

/// Lets another thread end a computation. Every long loop calls check().
class Stop {
 public:
  void request() noexcept { requested_.store(true, std::memory_order_relaxed); }

  void check() const {
    if (requested_.load(std::memory_order_relaxed)) throw std::runtime_error("interrupted");
  }

 private:
  std::atomic<bool> requested_ = false;
};

}  // namespace structsparse
