#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <random>
#include <string>

#include "base/types.hpp"

namespace structsparse::bench {

/// What one call must do at the least, by the count that each benchmark states.
struct Work {
  double bytes = 0;      // read or written
  double footprint = 0;  // distinct bytes, which decide the level of memory that they come from
  double flops = 0;
  bool single = false;  // the precision of the flops
};

/// Gives a benchmark the arguments size, instruction set and threads, in every combination that the machine has.
void over_machine(benchmark::internal::Benchmark* family, std::vector<std::int64_t> sizes);

template <std::int64_t... Sizes>
void sizes(benchmark::internal::Benchmark* family) {
  over_machine(family, {Sizes...});
}

/// Times `call` under those arguments. Then reports the percentages of the measured limits that its work comes to.
void measure(benchmark::State& state, const std::function<Work()>& call);

/// The start of one fixed sequence, which is kept because drawing it takes longer than most benchmarks.
template <class T>
std::vector<T> gaussian(Index size) {
  static std::mt19937 generator(1);
  static std::normal_distribution<T> normal;
  static std::vector<T> drawn;
  while (std::ssize(drawn) < size) drawn.push_back(normal(generator));
  return {drawn.begin(), drawn.begin() + size};
}

template <class T>
constexpr bool is_single = sizeof(T) < sizeof(double);

}  // namespace structsparse::bench
