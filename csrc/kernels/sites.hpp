#pragma once

// The arithmetic of one site of a difference operator, shared by every layout and device.

#include <array>
#include <utility>

#include "kernels/elements.hpp"

namespace structsparse {

template <std::size_t Axes, class Body>
STRUCTSPARSE_SHARED auto each_axis(Body&& body) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return std::array{body(Index{Axis})...};
  }(std::make_index_sequence<Axes>{});
}

template <class T, std::size_t Axes>
STRUCTSPARSE_SHARED T inner(const std::array<T, Axes>& a, const std::array<T, Axes>& b) {
  T total = a[0] * b[0];
  if constexpr (Axes > 1) total += a[1] * b[1];
  if constexpr (Axes > 2) total += a[2] * b[2];
  return total;
}

template <class T, std::size_t Axes>
STRUCTSPARSE_SHARED T length(const std::array<T, Axes>& a) {
  return Axes == 1 ? std::abs(a[0]) : std::sqrt(inner(a, a));
}

struct DifferenceSums {
  double value;      // tv TV(w) + graphnet |Dw|^2
  double alignment;  // flow.Dw
  double excess;     // sum of (|flow| - tv weight)_+^2
  double peak;       // max |flow| / weight
};

/// The terms  tv weight |slope| + graphnet |slope|^2  of a site.
template <class T>
struct SiteTerms {
  T tv, graphnet;

  /// Its share of DifferenceSums.
  template <std::size_t Axes>
  STRUCTSPARSE_SHARED std::array<T, 4> sums(const std::array<T, Axes>& slope, const std::array<T, Axes>& flow,
                                            T weight) const {
    const T strength = length(flow), radius = tv * weight;
    return {radius * length(slope) + graphnet * inner(slope, slope), inner(flow, slope),
            square(larger(strength - radius, T{0})), strength / weight};
  }

  /// The gradient in the slope, with Nesterov's smoothing of TV.
  template <std::size_t Axes>
  STRUCTSPARSE_SHARED auto smoothed_flow(const std::array<T, Axes>& slope, T smoothing, T weight) const {
    const T scale = tv * weight / larger(length(slope), smoothing * weight) + 2 * graphnet;
    return each_axis<Axes>([&](Index axis) { return scale * slope[axis]; });
  }
};

/// One primal-dual step on  min_w  curvature/2 |w|^2 - target.w + separable(w) + sum tv |Dw| + graphnet |Dw|^2:
///
///     u     = the prox of the difference terms' conjugate at u + dual_step D ahead
///     next  = argmin_x (curvature + inertia)/2 |x|^2 - (target + inertia w - D'u).x + separable(x)
///     ahead = next + lead (next - w)
template <class T>
struct PrimalDualStep {
  T inertia, dual_step, tv, lead;
  T leak;  // the share of a flow beyond the TV ball that GraphNet keeps: 2 graphnet / (2 graphnet + dual_step)

  template <std::size_t Axes>
  STRUCTSPARSE_SHARED auto flow(const std::array<T, Axes>& before, const std::array<T, Axes>& slope, T weight) const {
    const auto u = each_axis<Axes>([&](Index axis) { return before[axis] + dual_step * slope[axis]; });
    const T radius = tv * weight;
    if constexpr (Axes == 1) {
      const T inside = smaller(larger(u[0], -radius), radius);
      return std::array{inside + leak * (u[0] - inside)};
    } else {
      const T factor = leak + (1 - leak) * ball_factor(inner(u, u), radius);
      return each_axis<Axes>([&](Index axis) { return factor * u[axis]; });
    }
  }

  /// The step of a site whose dual step is longer by a factor.
  [[nodiscard]] STRUCTSPARSE_SHARED PrimalDualStep hastened(T rate) const {
    return {inertia, dual_step * rate, tv, lead, leak / (leak + (1 - leak) * rate)};
  }

  [[nodiscard]] STRUCTSPARSE_SHARED T ahead(T next, T previous) const { return next + lead * (next - previous); }
};

/// A run of steps. The iteration is a damped wave, which travels the further the less it is damped. Step k has the
/// damping 1 / (span + growth k).
struct PrimalDualRun {
  /// Steps converge if reach < 4 / (1 + 2 lead) and lead >= 1/2 (Banert, Upadhyaya and Giselsson 2023).
  static constexpr double lead = 0.5, reach = 1.95;

  int count;
  double curvature, convexity, squared_norm, tv, graphnet, span, growth;

  template <class T>
  [[nodiscard]] PrimalDualStep<T> step(int k) const {
    const double inertia = convexity * (span + growth * k), dual_step = reach * inertia / squared_norm;
    return {T(inertia), T(dual_step), T(tv), T(lead), T(2 * graphnet / (2 * graphnet + dual_step))};
  }
};

}  // namespace structsparse
