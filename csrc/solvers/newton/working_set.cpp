#include "solvers/newton/working_set.hpp"

#include <iterator>

namespace structsparse {
namespace {

constexpr Index tile_width = 256;

/// K = 0
class IdentitySystem final : public NewtonSystem {
 public:
  bool factor(std::span<const double>, double) override { return true; }
  void solve(std::span<double>, std::span<double> image) override { std::ranges::fill(image, 0.0); }
  Index order() const override { return 0; }
};

}  // namespace

void measure_pressure(const Strengths& s, const Geometry& geometry, const double* correlation, Vector& pressure) {
  constexpr Index chunk = 512;
  const Index p = std::ssize(pressure), n_tasks = geometry.tasks->count;
  parallel_tasks(ceil_div(p, chunk), p * n_tasks > 1 << 15, [&](Index k) {
    vectorised([&](auto) {
      const Index first = k * chunk, size = std::min(chunk, p - first);
      const double l1 = s.l1, inverse = 1 / (s.l1 + s.group);
      double peak[chunk] = {}, beyond[chunk] = {}, *out = &pressure[first];
      for (const double* c = correlation + first; c < correlation + n_tasks * p; c += p)
        for (Index j = 0; j < size; ++j)
          peak[j] = larger(peak[j], std::abs(c[j])), beyond[j] += square(soft_threshold(c[j], l1));
      for (Index j = 0; j < size; ++j) out[j] = (std::sqrt(beyond[j]) + smaller(peak[j], l1)) * inverse;
      if (!geometry.factors.empty()) std::transform(out, out + size, &geometry.factors[first], out, std::divides{});
    });
  });
}

void WorkingSet::select(std::vector<Id> columns, std::span<Estimate> estimates) {
  if (columns == columns_) return;
  const Index before = std::ssize(columns_), after = std::ssize(columns);
  for (Estimate& estimate : estimates) {
    Vector moved(after * tasks_.count);
    for (Id from : support(estimate.weights)) {
      const Index to = std::ranges::lower_bound(columns, columns_[from]) - columns.begin();
      for (Index t = 0; t < tasks_.count; ++t) moved[t * after + to] = estimate.weights[t * before + from];
    }
    estimate.weights = std::move(moved);
  }
  columns_ = std::move(columns);
  copy_.reset();
  if (after < x_.n_columns) copy_ = x_.columns(columns_);
  geometry_ = Geometry::of_tasks(after, tasks_);
  if (!factors_.empty())
    for (const Id j : columns_) geometry_.factors.push_back(factors_[j]);
}

std::vector<Id> WorkingSet::support(const Vector& w) const {
  std::vector<Id> places;
  const Index size = std::ssize(columns_);
  for (Id j = 0; j < size; ++j)
    for (Index t = 0; t < tasks_.count; ++t)
      if (w[t * size + j] != 0) {
        places.push_back(j);
        break;
      }
  return places;
}

bool WorkingSet::admm_is_cheaper(const Strengths& strengths, Index n_active) const {
  const Index n = x_.n_samples;
  const bool smooth = strengths.net > 0 || strengths.l2 > strengths.l1 + strengths.group;
  const bool spread = smooth && n > 300 && n * n_active > 100 * x_.n_columns;
  return tasks_.count > 1 && (spread || n > x_.n_features);
}

NewtonSystem* WorkingSet::factor(const TaskPenalty& penalty, const Vector&, const Vector& w, double curvature,
                                 const Vector& loss_curvatures) {
  const std::vector<Id> active = support(w);
  const Index n = x_.n_samples;
  if (is_plain() && !active.empty() && 2 * std::ssize(active) < (n > 1024 ? 2 * n : n)) {
    active_copy_ = design().columns(active);
    zeros_.resize(active.size());
    system_ = std::make_unique<FeatureSystem<Cpu>>(*active_copy_, zeros_, stop_);
  } else if (active.empty()) {
    system_ = std::make_unique<IdentitySystem>();
  } else {
    if (kernel_.order() == 0) kernel_ = Symmetric(n);
    is_plain() ? update_kernel(active) : build_kernel(penalty.strengths, active, w, curvature);
    if (!dynamic_cast<SampleSystem*>(system_.get())) system_ = std::make_unique<SampleSystem>(kernel_);
  }
  return system_->factor(loss_curvatures, curvature) ? system_.get() : nullptr;
}

void WorkingSet::add_to_kernel(std::span<const Id> columns, double sign) {
  std::vector<Id> places, outside;  // the set's copy is far quicker to read than X
  for (Id column : columns) {
    const auto found = std::ranges::lower_bound(columns_, column);
    if (found != columns_.end() && *found == column)
      places.push_back(static_cast<Id>(found - columns_.begin()));
    else
      outside.push_back(column);
  }
  const auto add = [&](Index, const MatrixView<double>& tile) { kernel_.add_gram(tile, sign); };
  for_each_tile(design(), places, tile_width, stop_, add);
  for_each_tile(x_, outside, tile_width, stop_, add);
}

void WorkingSet::update_kernel(std::span<const Id> active) {
  std::vector<Id> wanted, added, removed;
  for (Id place : active) wanted.push_back(columns_[place]);
  std::ranges::set_difference(wanted, in_kernel_, std::back_inserter(added));
  std::ranges::set_difference(in_kernel_, wanted, std::back_inserter(removed));
  const Index changes = std::ssize(added) + std::ssize(removed);
  // Starting afresh is sometimes cheaper, and now and then clears the rounding that removals leave.
  if (changes >= std::ssize(wanted) || (updates_ += changes) > 8 * std::ssize(wanted)) {
    kernel_ = Symmetric(x_.n_samples);
    added = wanted, removed.clear(), updates_ = 0;
  }
  add_to_kernel(added, 1);
  add_to_kernel(removed, -1);
  in_kernel_ = std::move(wanted);
}

void WorkingSet::build_kernel(const Strengths& strengths, std::span<const Id> active, const Vector& w,
                              double curvature) {
  const Index size = std::ssize(columns_), n_tasks = tasks_.count, count = std::ssize(active);
  Vector roots(n_tasks * count), links(n_tasks * count);  // the roots of the diagonals, and the vectors u
  for (Index k = 0; k < count; ++k) {
    if (!factors_.empty()) {  // of one task, whose curvature includes l2 at a factor of 1
      roots[k] = std::sqrt(curvature / (curvature + strengths.l2 * (geometry_.factors[active[k]] - 1)));
      continue;
    }
    double squared_norm = 0, idle = 0;
    for (Index t = 0; t < n_tasks; ++t)
      squared_norm += square(w[t * size + active[k]]), idle += w[t * size + active[k]] == 0;
    // The Hessian of l21 or net is  pull (I - d d')  for the unit vector d along w, or along 1.
    const double norm = std::sqrt(squared_norm), pull = strengths.group / norm + 2 * strengths.net;
    const double along = strengths.net > 0 ? static_cast<double>(n_tasks) * curvature + pull * idle : curvature;
    const double root = std::sqrt(curvature / (curvature + pull)), link = root * std::sqrt(pull / along);
    for (Index t = 0; t < n_tasks; ++t) {
      const double x = w[t * size + active[k]];
      if (x == 0 && strengths.l1 > 0) continue;
      roots[t * count + k] = root;
      links[t * count + k] = strengths.net > 0 ? link : link * x / norm;
    }
  }
  std::fill_n(kernel_.data(), square(kernel_.order()), 0.0);
  for_each_tile(design(), active, tile_width, stop_, [&](Index first, const MatrixView<double>& tile) {
    scaled_.resize(tile.rows * tile.columns);
    const auto scaled_by = [&](const Vector& scales) {
      vectorised([&](auto) {
        for (Index t = 0; t < n_tasks; ++t)
          for (Index i = x_.starts[t]; i < x_.starts[t + 1]; ++i)
            std::transform(&tile(i, 0), &tile(i, 0) + tile.columns, &scales[t * count + first],
                           &scaled_[i * tile.columns], std::multiplies{});
      });
      return contiguous(scaled_.data(), tile.rows, tile.columns, false);
    };
    const MatrixView<double> own = scaled_by(roots);
    for (Index t = 0; t < n_tasks; ++t)
      kernel_.add_gram(own.row_range(x_.starts[t], x_.starts[t + 1]), 1, x_.starts[t]);
    if (strengths.group > 0 || strengths.net > 0) kernel_.add_gram(scaled_by(links));
  });
}

}  // namespace structsparse
