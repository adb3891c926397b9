#include "solvers/prox.hpp"

#include "penalties/spatial.hpp"

namespace structsparse {
namespace {

/// Primal-dual steps in T towards the prox at v.
template <class T>
class Denoiser {
 public:
  template <class Values>
  Denoiser(const Geometry& geometry, double tv, const Values& v, const Stop& stop)
      : structure_(geometry),
        penalty_(structure_, {.tv = tv}, stop),
        v_(Buffer<Cpu, T>::from(v)),
        w_(Buffer<Cpu, T>::from(v)),
        rest_(uninitialised<double>(v_.size())) {}

  template <class Other>
  void start_from(const Denoiser<Other>& other) {
    assign(w_, other.w_);
    penalty_.start_from(other.penalty_.state());
  }

  /// Returns the relative gap. It falls about as the fourth power of the steps, which says when to measure it next.
  double run(double tolerance, Index max_steps) {
    const auto steps_for = [&](double ratio) { return std::pow(ratio / tolerance, 0.25); };
    double ratio = 1, spent = 0, goal = std::clamp(std::ceil(2.4 * steps_for(1)), 4.0, 47.0);
    while (spent < static_cast<double>(max_steps)) {
      goal = std::min({goal, static_cast<double>(max_steps), spent + 1e9});
      penalty_.set_steps(goal - spent, spent);
      penalty_.prox(v_, 1, w_);
      const double previous = std::exchange(ratio, relative_gap());
      const bool stalled = sizeof(T) < sizeof(double) && goal > 400 && ratio > 0.9 * previous;
      if (!(ratio > tolerance) || stalled) break;
      spent = std::exchange(goal, std::ceil(goal * std::clamp(1.1 * steps_for(ratio), 1.25, 2.0)));
    }
    return ratio;
  }

  template <class Out>
  void write(std::span<Out> out) const {
    Cpu::for_each(w_.size(), [to = out.data(), w = w_.data()](Index j) { to[j] = static_cast<Out>(w[j]); });
  }

 private:
  template <class>
  friend class Denoiser;

  /// The gap is the flow's own, plus |v - w - D'flow|^2 / 2. Summed in this form, a large mean of v cancels nothing.
  double relative_gap() {
    const T* flow = penalty_.flow.data();
    PenaltyTerms terms{penalty_.strengths};
    terms.differences = structure_.differences().sums({penalty_.strengths.tv, 0}, w_.data(), flow);
    structure_.differences().subtract_adjoint_exactly(v_.data(), flow, rest_.get());
    const auto squares = Cpu::reduce<2>(w_.size(), [v = v_.data(), w = w_.data(), rest = rest_.get()](Index j) {
      return std::array{square(double{v[j]} - w[j]), square(rest[j] - w[j])};
    });
    const double distance = std::sqrt(squares[0]), mismatch = std::sqrt(squares[1]);
    const double scale = terms.flow_limit(), objective = squares[0] / 2 + terms.differences.value;
    const double gap = terms.differences.value - scale * terms.differences.alignment +
                       square(mismatch + (1 - scale) * (distance + mismatch)) / 2;
    return objective == 0 && std::isfinite(gap) ? 0 : gap / objective;
  }

  Structure<Cpu, T> structure_;
  SpatialPenalty<Cpu, T> penalty_;
  Buffer<Cpu, T> v_, w_;
  Uninitialised<double> rest_;
};

}  // namespace

template <class T>
double prox_tv(const Differences& differences, double tv, std::span<const T> v, std::span<T> out, double tolerance,
               Index max_steps, const Stop& stop) {
  require(differences.n_features == std::ssize(v) && v.size() == out.size(), "the structure does not match the input");
  require(tv > 0, "the weight of TV must be positive");
  const Geometry geometry{differences.n_features, &differences, {}, {}, {}};
  Denoiser<T> first(geometry, tv, v, stop);
  const double ratio = first.run(tolerance, max_steps);
  if (ratio <= tolerance || sizeof(T) == sizeof(double)) return first.write(out), ratio;
  Denoiser<double> second(geometry, tv, v, stop);
  if (std::isfinite(ratio)) second.start_from(first);
  const double exact_ratio = second.run(tolerance, max_steps);
  return second.write(out), exact_ratio;
}

template double prox_tv(const Differences&, double, std::span<const float>, std::span<float>, double, Index,
                        const Stop&);
template double prox_tv(const Differences&, double, std::span<const double>, std::span<double>, double, Index,
                        const Stop&);

double dual_norm(const Geometry& geometry, const Strengths& strengths, std::span<const double> c, const Stop& stop) {
  Structure<Cpu, float> structure(geometry);
  require(strengths.has_sparsity() && structure.all_penalised, "only l1 or group on every feature can empty a model");
  require(std::ssize(c) == geometry.n_features, "the structure does not match the input");
  const double size = std::sqrt(dot(c, c) / static_cast<double>(c.size()));
  if (size == 0) return 0;
  Vector unit(c.size());
  add_scaled(unit, 1 / size, c);
  const auto target = Buffer<Cpu, float>::from(unit);

  // Dinkelbach: any w gives the lower bound c.w / P(w), and the prox of t P just above it gives a better w, or else a
  // split of c that bounds the norm from above.
  SpatialPenalty<Cpu, float> penalty(structure, {strengths.l1, 0, strengths.tv, 0, strengths.group}, stop);
  auto w = converted<float>(target);
  double scale = 1, lower = 0, upper = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 500; ++round) {
    const PenaltyTerms terms = penalty.terms(w, target);
    if (terms.value() > 0) lower = std::max(lower, scale * terms.separable.alignment / terms.value());
    const double flow_gauge = strengths.tv > 0 ? terms.differences.peak / penalty.strengths.tv : 0;
    upper = std::min(upper, scale * std::max(terms.separable.gauge, flow_gauge));
    if (upper <= 1.01 * lower) break;
    scale = 1.005 * lower;
    penalty.strengths = {scale * strengths.l1, 0, scale * strengths.tv, 0, scale * strengths.group};
    penalty.set_steps(32 + 16 * round);
    penalty.prox(target, 1, w);
  }
  return size * upper * (1 + 1e-6);
}

}  // namespace structsparse
