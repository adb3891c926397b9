#pragma once

#include <unordered_map>

#include "solvers/newton/working_set.hpp"

namespace structsparse {

/// Columns as coordinate descent reads them: contiguous, times the roots of the sample weights, and orthogonal to the
/// unpenalised columns. Each task's rows start on a cache line, and are padded with 0.
class Panel {
 public:
  using Column = Buffer<Cpu, double>;
  static constexpr Index line = 8;

  explicit Panel(const Loss& loss);

  const std::vector<Index> starts;  // of each task's rows in a column, and their end

  [[nodiscard]] Index length() const noexcept { return starts.back(); }
  [[nodiscard]] Columns unpenalised() const noexcept { return {{basis_.data(), std::size_t(basis_.size())}, starts}; }

  /// The columns at these places in the set, which stay valid until the next call.
  std::vector<const double*> load(const WorkingSet& set, std::span<const Id> places, const Stop& stop);

  /// Writes value(sample) where a column has that sample.
  template <class Value>
  void lay_out(Value&& value, double* column) const {
    for (std::size_t t = 0; t + 1 < starts.size(); ++t)
      for (Index i = sample_starts_[t], to = starts[t]; i < sample_starts_[t + 1]; ++i) column[to++] = value(i);
  }

 private:
  std::span<const Index> sample_starts_;
  Vector roots_;                         // of the sample weights
  Column basis_;                         // the unpenalised columns, one after another
  std::unordered_map<Id, Column> kept_;  // by column of X
};

}  // namespace structsparse
