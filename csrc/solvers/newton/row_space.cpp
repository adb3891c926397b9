#include "solvers/newton/row_space.hpp"

#include "kernels/cpu/spectral.hpp"
#include "solvers/newton/extrapolate.hpp"
#include "solvers/tour.hpp"

namespace structsparse {
namespace {

Symmetric gram_of(const HostDesign& x, bool centred, bool single, const Stop& stop) {
  if (!single) return x.sample_gram<double>(centred, stop);
  Symmetric gram(x.n_samples);
  gram.add(x.sample_gram<float>(centred, stop));
  return gram;
}

/// Coordinates in an orthonormal basis of the rows of X, which are centred if the constant is unpenalised.
class RowSpace {
 public:
  RowSpace(const HostDesign& x, bool centred, bool single, const Stop& stop)
      : gram(gram_of(x, centred, single, stop)), x_(x), centred_(centred), factor_(gram) {
    const Index n = x.n_samples;
    rank = factor_pivoted(factor_, pivots_, single ? 1e-6 : 1e-14);
    values_.resize(n * rank);
    for (Index i = 0; i < n; ++i)
      for (Index k = 0; k < std::min(i + 1, rank); ++k) values_[pivots_[i] * rank + k] = factor_(i, k);
  }

  const Symmetric gram;
  Index rank;

  /// samples x rank
  [[nodiscard]] MatrixView<double> coordinates() const { return contiguous(values_.data(), x_.n_samples, rank, false); }

  /// Writes each estimate's weights to its solution, as weights of the columns of X.
  void map_back(std::span<const Estimate> estimates, const Stop& stop) const {
    constexpr std::size_t batch = 24;
    const Index n = x_.n_samples;
    std::vector<Vector> mixes;  // of the rows
    std::vector<double*> out;
    for (const Estimate& estimate : estimates)
      for (Index t = 0; t < x_.n_tasks(); ++t) {
        Vector own(&estimate.weights[t * rank], &estimate.weights[t * rank] + rank);
        factor_.solve_upper(own);
        const double mean = centred_ * std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(n);
        Vector& mix = mixes.emplace_back(n, -mean);
        for (Index k = 0; k < rank; ++k) mix[pivots_[k]] += own[k];
        out.push_back(&estimate.problem->solution.weights[t * x_.n_columns]);
      }
    std::vector<const double*> from;
    for (const Vector& mix : mixes) from.push_back(mix.data());
    const auto pooled = x_.rows(0, n);
    for (std::size_t first = 0; first < out.size(); first += batch) {
      stop.check();
      const std::size_t count = std::min(batch, out.size() - first);
      pooled->multiply(true, std::span(from).subspan(first, count), std::span(out).subspan(first, count));
    }
  }

 private:
  const HostDesign& x_;
  bool centred_;
  Symmetric factor_;
  std::vector<int> pivots_;
  Vector values_;
};

/// Both proxes are W = Y G for the target Y and a tasks x tasks matrix G. At fixed G, K_ik = gram_ik G[t(i), t(k)].
class RowSpaceLinearisation final : public Linearisation {
 public:
  RowSpaceLinearisation(const RowSpace& space, std::span<const Index> starts)
      : space_(space), n_tasks_(std::ssize(starts) - 1), kernel_(starts.back()), system_(kernel_) {
    for (Index t = 0; t < n_tasks_; ++t) task_.resize(starts[t + 1], t);
  }

  NewtonSystem* factor(const TaskPenalty& penalty, const Vector& target, const Vector&, double curvature,
                       const Vector& loss_curvatures) override {
    const double trace = penalty.strengths.trace, net = penalty.strengths.net;
    if (trace == 0) {
      Vector identity(n_tasks_ * n_tasks_), g(identity.size());
      for (Index t = 0; t < n_tasks_; ++t) identity[t * (n_tasks_ + 1)] = 1;
      mix_tasks(
          penalty.tasks, [=](double value) { return curvature / (curvature + 2 * net * value); }, identity, g.data());
      set_kernel(g);
    } else {
      const MatrixView<double> y = penalty.matrix(target.data());
      const Spectrum spectrum = singular_spectrum(y, trace);
      set_kernel(spectral_matrix(spectrum, [=](double value) { return value > trace ? 1 - trace / value : 0; }));
      add_rotation(y, spectrum, trace);
    }
    return system_.factor(loss_curvatures, curvature) ? &system_ : nullptr;
  }

 private:
  void set_kernel(const Vector& g) {
    for (Index k = 0; k < kernel_.order(); ++k)
      for (Index i = k; i < kernel_.order(); ++i) kernel_(i, k) = space_.gram(i, k) * g[task_[k] * n_tasks_ + task_[i]];
  }

  /// For trace, G = g(Y'Y) with g(s^2) = (1 - trace / s)_+ moves too. That adds to K the outer product of the gradient
  /// of each entry of Y'Y in its eigenbasis, times g's divided difference.
  void add_rotation(const MatrixView<double>& y, const Spectrum& spectrum, double trace) {
    const Index n = kernel_.order();
    const MatrixView<double> v = spectrum.basis();
    Vector rotated(y.rows * n_tasks_), scores(n * n_tasks_), gradients;
    multiply_dense(y, v, rotated.data(), y.rows);
    multiply_dense(space_.coordinates(), contiguous(rotated.data(), y.rows, n_tasks_, true), scores.data(), n);
    for (Index a = 0; a < n_tasks_; ++a)
      for (Index b = 0; b <= a; ++b) {
        const auto [low, high] = std::minmax(spectrum.values[a], spectrum.values[b]);
        if (high <= trace) continue;
        const double slope = (low > trace ? trace / low : (high - trace) / (high - low)) / high / (high + low);
        const double root = std::sqrt(a == b ? slope / 2 : slope);
        for (Index i = 0; i < n; ++i)
          gradients.push_back(root * (scores[a * n + i] * v(task_[i], b) + scores[b * n + i] * v(task_[i], a)));
      }
    kernel_.add_gram(contiguous(gradients.data(), n, std::ssize(gradients) / n, true));
  }

  const RowSpace& space_;
  const Index n_tasks_;
  std::vector<Index> task_;  // of each sample
  Symmetric kernel_;
  SampleSystem system_;
};

void solve_on_factor(const HostDesign& design, const Tasks& tasks, std::span<Problem* const> problems,
                     const Settings& settings, bool single, const Stop& stop) {
  const RowSpace space(design, settings.has_intercept, single, stop);
  if (space.rank == 0) return;
  const auto factor = make_design(space.coordinates(), design.starts);
  const Geometry reduced = Geometry::of_tasks(space.rank, tasks);
  Settings tighter = settings;
  tighter.tolerance *= 0.9;  // leaves room for the Gram matrix's rounding
  follow_tours(problems, [&](std::span<Problem* const> tour) {
    RowSpaceLinearisation linearisation(space, design.starts);
    std::vector<Estimate> estimates;
    for (Problem* problem : tour) {
      estimates.push_back(extrapolate(*problem, estimates, reduced.n_features));
      dual_newton(*factor, reduced, linearisation, estimates.back(), tighter, stop);
    }
    space.map_back(estimates, stop);
    certify(design, Geometry::of_tasks(design.n_columns, tasks), estimates, settings, stop);
  });
}

}  // namespace

bool suits_row_space(const HostDesign& design, const Geometry& geometry, const Strengths& s, Index n_points) {
  if (s.has_sparsity() || s.has_differences() || !geometry.factors.empty()) return false;
  if (design.n_samples > std::min<Index>(design.n_columns, 4096)) return false;
  if (s.trace == 0) return s.l2 > 0;
  // A tour takes about 7 Newton steps and 2 for each point, each with an n x n factor. ADMM's are by task.
  const Index n = design.n_samples, steps = 7 + 2 * n_points;
  const bool factors_pay = design.n_tasks() == 1 || n <= 256 || steps * n * n <= 600 * n_points * design.n_columns;
  return s.net == 0 && design.n_tasks() <= 48 && factors_pay;
}

void solve_in_row_space(const HostDesign& design, const Tasks& tasks, std::span<Problem* const> problems,
                        const Settings& settings, const Stop& stop) {
  std::vector<Problem*> open(problems.begin(), problems.end());
  // A Gram matrix in single precision serves well-conditioned X, and the certificate tells whether it did. A small one
  // saves too little to be worth its rounding.
  if (settings.tolerance >= 5e-6 && square(design.n_samples) * design.n_columns > 1 << 22)
    solve_on_factor(design, tasks, open, settings, true, stop);
  std::erase_if(open, [&](const Problem* problem) { return !problem->solution.is_open(settings); });
  if (!open.empty()) solve_on_factor(design, tasks, open, settings, false, stop);
}

}  // namespace structsparse
