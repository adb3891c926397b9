#pragma once

#include "solvers/newton/dual_newton.hpp"

namespace structsparse {

/// pressure[j] is above 1 exactly if feature j's correlations are beyond the threshold of l1 and group.
void measure_pressure(const Strengths& strengths, const Geometry& geometry, const double* correlation,
                      Vector& pressure);

/// Calls use(first, tile) for the chosen columns of x, `width` at a time.
template <class Use>
void for_each_tile(const HostDesign& x, std::span<const Id> chosen, Index width, const Stop& stop, Use&& use) {
  const auto tile = uninitialised<double>(x.n_samples * std::min(width, std::ssize(chosen)));
  for (Index first = 0; first < std::ssize(chosen); first += width) {
    stop.check();
    const Index count = std::min(width, std::ssize(chosen) - first);
    x.read(chosen.subspan(first, count), tile.get());
    use(first, contiguous(tile.get(), x.n_samples, count, false));
  }
}

/// The columns of X on which sparse problems are solved, and the linearisation of their prox. For each feature that is
/// active in tasks S, the Jacobian is  diagonal * I_S + u u'.
class WorkingSet final : public Linearisation {
 public:
  WorkingSet(const HostDesign& x, const Geometry& whole, const Stop& stop)
      : x_(x), tasks_(*whole.tasks), factors_(whole.factors), stop_(stop) {}

  [[nodiscard]] const std::vector<Id>& columns() const noexcept { return columns_; }
  [[nodiscard]] const HostDesign& design() const noexcept { return copy_ ? *copy_ : x_; }
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }

  [[nodiscard]] Index columns_of_x() const noexcept { return x_.n_columns; }
  [[nodiscard]] bool is_plain() const noexcept { return tasks_.count == 1 && factors_.empty(); }
  [[nodiscard]] bool is_whole() const noexcept { return std::ssize(columns_) == x_.n_columns; }

  /// Takes rising columns that include the estimates' supports, and moves their weights to the new coordinates.
  void select(std::vector<Id> columns, std::span<Estimate> estimates);

  /// The places in the set of the features that have a weight in some task.
  [[nodiscard]] std::vector<Id> support(const Vector& w) const;

  /// Across tasks, each Newton step builds an n x n matrix from the support. ADMM's systems are by task and built once,
  /// which wins on tall tasks, and where net or a ridge spreads the support over much of X.
  [[nodiscard]] bool admm_is_cheaper(const Strengths& strengths, Index n_active) const;

  NewtonSystem* factor(const TaskPenalty& penalty, const Vector& target, const Vector& w, double curvature,
                       const Vector& loss_curvatures) override;

 private:
  /// For a plain elastic net, K is the Gram matrix of the active columns over the curvature, and few change between
  /// steps.
  void update_kernel(std::span<const Id> active);
  void add_to_kernel(std::span<const Id> columns, double sign);

  /// Sets the kernel to K times the curvature.
  void build_kernel(const Strengths& strengths, std::span<const Id> active, const Vector& w, double curvature);

  const HostDesign& x_;
  const Tasks& tasks_;
  const Vector& factors_;
  const Stop& stop_;
  std::vector<Id> columns_;
  std::unique_ptr<HostDesign> copy_, active_copy_;
  Geometry geometry_;
  Symmetric kernel_;
  std::vector<Id> in_kernel_;  // columns of X
  Index updates_ = 0;          // columns added or removed since the kernel was 0
  Vector scaled_, zeros_;
  std::unique_ptr<NewtonSystem> system_;
};

}  // namespace structsparse
