#pragma once

// Kernels of  h(w) = sum_j f_j (l1 |w_j| + l2/2 w_j^2) + group sum_g f_g |w_g|,  with f constant within a group.

#include <array>

#include "kernels/buffer.hpp"
#include "kernels/elements.hpp"

namespace structsparse {

template <class T>
struct SeparableView {
  Index n_features, n_groups;  // n_groups is 0 unless group > 0
  T l1, l2, group;
  const T* factors;  // null if all are 1
  const Id *group_starts, *group_members;

  [[nodiscard]] STRUCTSPARSE_SHARED T factor(Index j) const { return factors ? factors[j] : T{1}; }
};

/// Calls emit(j, x_j) for  x = argmin curvature/2 |x|^2 - target.x + h(x),  a feature or a group at a time.
/// `emit` may overwrite what target(j) reads at j.
template <class Device, class T, class Target, class Emit>
void shrink_each(const SeparableView<T>& h, T curvature, Target target, Emit emit) {
  const auto at_feature = [=] STRUCTSPARSE_SHARED(Index j) {
    emit(j, soft_threshold(target(j), h.l1 * h.factor(j)) / (curvature + h.l2 * h.factor(j)));
  };
  const auto at_group = [=] STRUCTSPARSE_SHARED(Index g) {
    const Id first = h.group_starts[g], last = h.group_starts[g + 1];
    const T factor = h.factor(h.group_members[first]);
    double norm = 0;
    for (Id k = first; k < last; ++k) norm += square<double>(soft_threshold(target(h.group_members[k]), h.l1 * factor));
    const T kept = static_cast<T>(1 - ball_factor<double>(norm, h.group * factor)) / (curvature + h.l2 * factor);
    for (Id k = first; k < last; ++k) {
      const Id j = h.group_members[k];
      emit(j, kept > 0 ? kept * soft_threshold(target(j), h.l1 * factor) : T{0});
    }
  };
  if (h.n_groups == 0) return Device::for_each(h.n_features, at_feature);
  Device::for_each(h.n_groups, at_group, h.n_features / h.n_groups);
}

template <class Device, class T>
void shrink(const SeparableView<T>& h, double curvature, const T* target, T* out) {
  const auto read = [=] STRUCTSPARSE_SHARED(Index j) { return target[j]; };
  const auto write = [=] STRUCTSPARSE_SHARED(Index j, T x) { out[j] = x; };
  shrink_each<Device>(h, static_cast<T>(curvature), read, write);
}

struct SeparableSums {
  double value;          // h(w)
  double absolute_sum;   // |w|_1
  double squared_norm;   // |w|^2
  double alignment;      // w.c
  double excess;         // 2 l2 h*(r), over features that h penalises
  double bare_residual;  // |r|^2 over the other features
  double gauge;          // the smallest t with r / t in the l1 and group terms' subdifferential at 0
};

/// The gauge of one group, from above: the root t of |soft(r, t l1)| = t group.
template <class T>
STRUCTSPARSE_SHARED double group_gauge(const SeparableView<double>& h, const T* r, Id first, Id last) {
  const auto norm_at = [&](double t) {
    double norm = 0;
    for (Id k = first; k < last; ++k) norm += square(soft_threshold<double>(r[h.group_members[k]], t * h.l1));
    return std::sqrt(norm);
  };
  double peak = 0;
  for (Id k = first; k < last; ++k) peak = larger<double>(peak, std::abs(r[h.group_members[k]]));
  if (h.l1 == 0 || peak == 0) return norm_at(0) / h.group;
  double low = peak / (h.l1 + h.group), high = smaller(peak / h.l1, norm_at(0) / h.group);
  for (int halving = 0; halving < 100 && high - low > 1e-14 * high; ++halving) {
    const double middle = (low + high) / 2;
    (norm_at(middle) > middle * h.group ? low : high) = middle;
  }
  return high;
}

/// The sums without the group term. Whether there are factors is fixed at compile time so that the loop vectorises.
template <class Device, bool Factors, class T>
SeparableSums feature_sums(const SeparableView<double>& h, const T* w, const T* c, const T* r) {
  const double penalised = h.l1 > 0 || h.l2 > 0 || h.group > 0 ? 1 : 0;
  const auto sums = Device::template reduce<6, 1>(h.n_features, [=] STRUCTSPARSE_SHARED(Index j) {
    const double x = w[j], factor = Factors ? penalised * h.factors[j] : penalised, residual = r[j];
    const double inverse = !Factors ? penalised : factor > 0 ? 1 / factor : 0;
    return std::array<double, 7>{factor * (h.l1 * std::abs(x) + h.l2 / 2 * x * x),
                                 std::abs(x),
                                 x * x,
                                 x * c[j],
                                 square(soft_threshold(residual, h.l1 * factor)) * inverse,
                                 (factor > 0 ? 0 : 1) * residual * residual,
                                 std::abs(residual) * inverse};
  });
  return {sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6] > 0 ? sums[6] / h.l1 : 0};
}

/// Everything that the primal and dual values need of h, in double, at weights w, correlation c and residual r.
template <class Device, class T>
SeparableSums separable_sums(const SeparableView<double>& h, const T* w, const T* c, const T* r) {
  SeparableSums out = h.factors ? feature_sums<Device, true>(h, w, c, r) : feature_sums<Device, false>(h, w, c, r);
  if (h.n_groups == 0) return out;

  const auto group_terms = [=] STRUCTSPARSE_SHARED(Index g) {
    const Id first = h.group_starts[g], last = h.group_starts[g + 1];
    const double factor = h.factor(h.group_members[first]);
    if (factor == 0) return std::array<double, 3>{};
    double norm = 0, beyond = 0;
    for (Id k = first; k < last; ++k) {
      norm += square<double>(w[h.group_members[k]]);
      beyond += square(soft_threshold<double>(r[h.group_members[k]], h.l1 * factor));
    }
    beyond = larger(std::sqrt(beyond) - h.group * factor, 0.0);
    // A gauge matters only above 1, so groups that are already feasible skip the search.
    return std::array<double, 3>{h.group * factor * std::sqrt(norm), beyond * beyond / factor,
                                 beyond > 0 ? group_gauge(h, r, first, last) / factor : 1.0};
  };
  const auto grouped = Device::template reduce<2, 1>(h.n_groups, group_terms, h.n_features / h.n_groups);
  out.value += grouped[0];
  out.excess = grouped[1];
  out.gauge = grouped[2];
  return out;
}

}  // namespace structsparse
