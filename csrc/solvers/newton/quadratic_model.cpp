#include "solvers/newton/quadratic_model.hpp"

#include "kernels/cpu/packs.hpp"
#include "solvers/anderson.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

namespace {

/// total += scale * a * b * ..., for the values from i on.
template <int Lanes, class... Arrays>
void add_products(Pack<double, Lanes>& total, double scale, Index i, const Arrays*... arrays) {
  Pack<double, Lanes> product = Pack<double, Lanes>{} + scale, factor;
  ((load<double, Lanes>(factor, arrays + i), product *= factor), ...);
  total += product;
}

/// The sum of a * b * ... over [first, last), which are on cache lines.
template <int Bytes, class... Arrays>
double product_sum(Index first, Index last, const Arrays*... arrays) {
  constexpr int lanes = Bytes / sizeof(double);
  Pack<double, lanes> even = {}, odd = {};
  for (; first + lanes < last; first += 2 * lanes)
    add_products<lanes>(even, 1, first, arrays...), add_products<lanes>(odd, 1, first + lanes, arrays...);
  if (first < last) add_products<lanes>(even, 1, first, arrays...);
  return sum_of_lanes<double, lanes>(even + odd);
}

/// out += scale * a * b, likewise.
template <int Bytes>
void add_product(Index first, Index last, double scale, const double* a, const double* b, double* out) {
  constexpr int lanes = Bytes / sizeof(double);
  for (Index i = first; i < last; i += lanes) {
    Pack<double, lanes> total;
    load<double, lanes>(total, out + i);
    add_products<lanes>(total, scale, i, a, b);
    store(out + i, total);
  }
}

}  // namespace

void QuadraticModel::shrink(std::span<double> targets, const double* diagonal, double factor) {
  const Strengths s{.l1 = factor * strengths_.l1,
                    .l2 = factor * strengths_.l2,
                    .group = factor * strengths_.group,
                    .net = factor * strengths_.net};
  const double pull = 2 * s.net, shift = pull > 0 ? common_shift(targets, s.l1, diagonal[0] + s.l2, pull, kinks_) : 0;
  double squared_norm = 0;
  for (double& target : targets) squared_norm += square(target = soft_threshold(target + shift, s.l1));
  const double kept = s.group > 0 ? 1 - ball_factor(squared_norm, s.group) : 1;
  for (std::size_t t = 0; t < targets.size(); ++t) targets[t] *= kept / (diagonal[t] + s.l2 + pull);
}

template <int Bytes>
double QuadraticModel::update(Index feature, std::span<double> next) {
  const Index *starts = panel_.starts.data(), first = feature * n_tasks_;
  const double *column = columns_[feature], *diagonal = &diagonal_[first], *correlation = &correlation_[first];
  double *w = &weights_[first], length = 0;
  for (Index t = 0; t < std::ssize(next); ++t)
    next[t] = diagonal[t] * w[t] + correlation[t] - product_sum<Bytes>(starts[t], starts[t + 1], column, image_.data());
  shrink(next, diagonal, factors_[feature]);
  for (Index t = 0; t < std::ssize(next); ++t) {
    const double step = next[t] - std::exchange(w[t], next[t]);
    if (step == 0) continue;
    length += diagonal[t] * step * step;
    add_product<Bytes>(starts[t], starts[t + 1], step, column, curvatures_.data(), image_.data());
  }
  return length;
}

inline void QuadraticModel::fetch_beyond(Index feature) const {
  const Index count = std::ssize(columns_);
  const Index ahead = count * panel_.length() > cached_values ? std::min<Index>(panel_.length(), 256) : 0;
  for (Index i = 0; i < ahead; i += Panel::line) __builtin_prefetch(columns_[std::min(feature + 2, count - 1)] + i);
}

STRUCTSPARSE_INLINE_END

double QuadraticModel::sweep() {
  const Index count = std::ssize(columns_);
  double length = 0;
  vectorised([&](auto width) {
    const auto run = [&](auto next) {
      for (Index k = 0; k < count; ++k) {
        fetch_beyond(k);
        length += update<width>(k, next);
      }
    };
    n_tasks_ == 1 ? run(std::array<double, 1>{}) : run(Vector(n_tasks_));  // one task's loops then fold away
  });
  return length;
}

void QuadraticModel::measure_diagonal() {
  vectorised([&](auto width) {
    const Index* starts = panel_.starts.data();
    for (Index k = 0; k < std::ssize(columns_); ++k) {
      fetch_beyond(k);
      const std::span diagonal(&diagonal_[k * n_tasks_], n_tasks_);
      for (Index t = 0; t < n_tasks_; ++t)
        diagonal[t] =
            1e-300 + product_sum<width>(starts[t], starts[t + 1], columns_[k], columns_[k], curvatures_.data());
      // The proxes of l21 and net are closed only under one curvature for all tasks, and a larger one still descends.
      if (strengths_.group + strengths_.net > 0 && factors_[k] > 0)
        std::ranges::fill(diagonal, std::ranges::max(diagonal));
    }
  });
}

QuadraticModel::QuadraticModel(const Panel& panel, std::vector<const double*> columns, const Problem& problem,
                               const LossPoint& point, Vector weights, Vector correlation, Vector factors)
    : panel_(panel),
      strengths_(problem.strengths),
      n_tasks_(std::ssize(panel.starts) - 1),
      columns_(std::move(columns)),
      weights_(std::move(weights)),
      correlation_(std::move(correlation)),
      factors_(std::move(factors)),
      curvatures_(panel.length()),
      image_(panel.length()) {
  const Loss& loss = problem.loss;
  if (loss.kind != LossKind::squared)  // or the columns are orthogonal to these under H
    for (Index k = 0; k < loss.unpenalised.size(); ++k)
      columns_.push_back(&panel.unpenalised().values[k * panel.length()]);
  for (Vector* each : {&weights_, &correlation_, &diagonal_}) each->resize(columns_.size() * n_tasks_);
  factors_.resize(columns_.size());
  panel.lay_out([&](Index i) { return loss.weights[i] > 0 ? point.curvatures[i] / loss.weights[i] : 0; },
                curvatures_.data());
  measure_diagonal();
}

Index QuadraticModel::minimise(double reduction, Index max_sweeps, const Stop& stop) {
  const double goal = square(reduction) * sweep();
  const Index size = std::ssize(weights_);
  Vector roots(size), image(panel_.length());
  std::ranges::transform(diagonal_, roots.begin(), [](double value) { return std::sqrt(value); });
  Anderson<Cpu, double> anderson(size);
  auto input = Buffer<Cpu, double>::from(weights_);
  for (Index sweeps = 2;; ++sweeps) {
    stop.check();
    if (!(sweep() > goal) || sweeps >= max_sweeps) return sweeps;  // ending on a sweep leaves exact zeros
    auto& record = anderson.next();
    record.output.upload(weights_);
    for (Index j = 0; j < size; ++j) record.residual.data()[j] = roots[j] * (weights_[j] - input.data()[j]);
    record.image.assign(image_.data(), image_.data() + image_.size());
    anderson.mix(input, image);
    std::copy_n(input.data(), size, weights_.data());
    image_.upload(image);
  }
}

}  // namespace structsparse
