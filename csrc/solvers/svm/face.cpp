#include "solvers/svm/face.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/simd.hpp"

namespace structsparse {
namespace {

/// Newton's step under constraints c' d = 0. With H = L L', it is L'^-1 of the part of L^-1 pull that is normal to
/// each L^-1 c, so a new constraint needs no new factor.
template <class T>
class ConstrainedStep {
 public:
  ConstrainedStep(const SymmetricOf<T>& factor, Vector pull) : factor_(factor), rest_(std::move(pull)) {
    factor_.solve_lower(rest_);
  }

  void constrain(Vector c) {
    factor_.solve_lower(c);
    vectorised([&](auto) {
      // Gram-Schmidt is repeated only if cancellation has taken digits.
      for (int pass = 0; pass < 2; ++pass) {
        const double before = dot(c, c);
        for (const Vector& axis : axes_) add_scaled(c, -dot(axis, c), axis);
        if (dot(c, c) > 1e-3 * before) break;
      }
    });
    const double inverse_norm = 1 / std::sqrt(dot(c, c));
    for (double& value : c) value *= inverse_norm;
    add_scaled(rest_, -dot(c, rest_), c);
    axes_.push_back(std::move(c));
  }

  [[nodiscard]] Vector direction() const {
    Vector step = rest_;
    factor_.solve_upper(step);
    return step;
  }

  void take(double share) {
    for (double& value : rest_) value *= 1 - share;
  }

 private:
  const SymmetricOf<T>& factor_;
  Vector rest_;
  std::vector<Vector> axes_;  // orthonormal
};

}  // namespace

template <class T>
void descend_face(const SymmetricOf<T>& factor, Vector pull, std::span<const double> lower,
                  std::span<const double> upper, std::span<double> x, const Stop& stop) {
  ConstrainedStep newton(factor, std::move(pull));
  newton.constrain(Vector(x.size(), 1.0));
  std::vector<Index> moving(x.size());
  std::iota(moving.begin(), moving.end(), 0);
  // Once half of the entries are held, a new and smaller factor is cheaper.
  while (moving.size() > std::max<std::size_t>(1, x.size() / 2)) {
    stop.check();
    Vector step = newton.direction();
    double drift = 0, share = 1;  // rounding would otherwise change the sum
    for (Index i : moving) drift += step[i] / static_cast<double>(moving.size());
    if (!std::isfinite(drift)) return;
    Index blocked = -1;
    for (Index i : moving) {
      step[i] -= drift;
      const double room = (step[i] > 0 ? upper[i] : lower[i]) - x[i];
      if (std::abs(room) < share * std::abs(step[i])) share = room / step[i], blocked = i;
    }
    for (Index i : moving) x[i] = std::clamp(x[i] + share * step[i], lower[i], upper[i]);
    if (blocked < 0) return;
    x[blocked] = step[blocked] > 0 ? upper[blocked] : lower[blocked];
    std::erase(moving, blocked);
    newton.take(share);
    Vector axis(x.size());
    axis[blocked] = 1;
    newton.constrain(std::move(axis));
  }
}

template void descend_face(const SymmetricOf<float>&, Vector, std::span<const double>, std::span<const double>,
                           std::span<double>, const Stop&);
template void descend_face(const Symmetric&, Vector, std::span<const double>, std::span<const double>,
                           std::span<double>, const Stop&);

}  // namespace structsparse
