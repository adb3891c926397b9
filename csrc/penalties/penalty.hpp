#pragma once

#include <functional>

#include "kernels/buffer.hpp"
#include "penalties/strengths.hpp"

namespace structsparse {

/// The loss's dual value at a multiple of a dual point.
using LossDual = std::function<double(double)>;

/// The penalty's value at some weights, and a lower bound on the whole objective.
struct Bounds {
  double value, lower;
};

/// What solvers need of one problem's penalty P. A prox with no closed form is iterative, and keeps its state warm.
template <class Device, class T>
class Penalty {
 public:
  using Features = Buffer<Device, T>;
  using Exact = Buffer<Device, double>;

  virtual ~Penalty() = default;

  /// Moves w to, or towards,  argmin P(w) + curvature/2 |w|^2 - target.w.
  virtual void prox(const Features& target, double curvature, Features& w) = 0;

  /// Sets the next prox's effort from the duality gap that the last one left, of which the loss has a part.
  virtual void adapt(const PenaltyTerms&, double /*gap*/, double /*loss_gap*/) {}

  /// Terms in working precision, for steering.
  virtual PenaltyTerms terms(const Features& w, const Features& correlation) = 0;

  /// Whether certify() can be much tighter than terms() suggests.
  [[nodiscard]] virtual bool terms_are_rough() const { return false; }

  /// In double, for a certificate.
  virtual Bounds certify(const Exact& w, const Exact& correlation, const LossDual& loss_dual) = 0;

  /// Sets `out` to w less its weights of up to `dust` times the largest, if that keeps P(w) - correlation.w within
  /// `limit`. Penalties whose zeros come from a threshold have no dust, and leave `out` alone.
  virtual void prune(const Features& /*w*/, const Features& /*correlation*/, double /*dust*/, double /*limit*/,
                     Exact& /*out*/) const {}

  /// The prox's state, to start a later solve from.
  [[nodiscard]] virtual Vector state() const { return {}; }
  virtual void start_from(Vector /*state*/) {}
};

template <class Device, class T>
using PenaltyFactory = std::function<std::unique_ptr<Penalty<Device, T>>(const Strengths&)>;

}  // namespace structsparse
