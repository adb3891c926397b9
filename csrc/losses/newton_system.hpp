#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <ranges>

#include "base/simd.hpp"
#include "kernels/design.hpp"

namespace structsparse {

/// The linear algebra of the loss's prox: (I + H A) x = b, with H the loss's curvatures and A = X X' / rho.
class NewtonSystem {
 public:
  virtual ~NewtonSystem() = default;

  /// False if rounding makes the system indefinite.
  [[nodiscard]] virtual bool factor(std::span<const double> curvatures, double rho) = 0;

  /// Replaces b by x, and sets image = A x unless it is empty. b is 0 wherever H is.
  virtual void solve(std::span<double> b, std::span<double> image) = 0;

  /// Of the matrix that is factored.
  [[nodiscard]] virtual Index order() const = 0;
};

/// For wide X: factors the n x n matrix I + H^1/2 A H^1/2. Problems share the Gram matrix.
template <class T>
class SampleSystemOf final : public NewtonSystem {
 public:
  explicit SampleSystemOf(const SymmetricOf<T>& gram) : gram_(gram), factor_(gram.order()), roots_(gram.order()) {}

  bool factor(std::span<const double> curvatures, double rho) override {
    const Index n = gram_.order();
    rho_ = rho;
    for (Index i = 0; i < n; ++i) roots_[i] = std::sqrt(curvatures[i]);
    vectorised([&](auto) {
      for (Index j = 0; j < n; ++j) {
        const double scale = roots_[j] / rho, *roots = roots_.data();
        std::transform(roots + j, roots + n, &gram_(j, j), &factor_(j, j),
                       [=](double root, T value) { return static_cast<T>(scale * root * value); });
        factor_(j, j) += 1;
      }
    });
    return factor_.factor();
  }

  void solve(std::span<double> b, std::span<double> image) override {
    for (std::size_t i = 0; i < b.size(); ++i) b[i] = roots_[i] > 0 ? b[i] / roots_[i] : 0;
    factor_.solve(b);
    for (std::size_t i = 0; i < b.size(); ++i) b[i] *= roots_[i];
    if (!image.empty()) gram_.multiply(1 / rho_, b, image);
  }

  Index order() const override { return gram_.order(); }

 private:
  const SymmetricOf<T>& gram_;
  SymmetricOf<T> factor_;
  Vector roots_;
  double rho_ = 1;
};

using SampleSystem = SampleSystemOf<double>;

/// For tall X: A x = X (rho I + X'HX)^-1 X'b, which needs only a p x p factor. X is less `means`.
template <class Device>
class FeatureSystem final : public NewtonSystem {
 public:
  FeatureSystem(const Design<Device>& design, const Vector& means, const Stop& stop)
      : design_(design), means_(means), stop_(stop), features_(design.n_features) {}

  bool factor(std::span<const double> curvatures, double rho) override {
    if (!std::ranges::equal(curvatures, curvatures_)) gram_ = design_.feature_gram(curvatures, means_, stop_);
    curvatures_.assign(curvatures.begin(), curvatures.end());
    factor_ = Symmetric(gram_);
    for (Index j = 0; j < factor_.order(); ++j) factor_(j, j) += rho + 1e-13 * gram_(j, j);
    return factor_.factor();
  }

  void solve(std::span<double> b, std::span<double> image) override {
    const auto& products = design_.template in<double>();
    Vector samples(b.begin(), b.end());
    products.correlate(std::array{&std::as_const(samples)}, std::array{&features_});
    Vector step = features_.download();
    add_scaled(step, -std::accumulate(b.begin(), b.end(), 0.0), means_);
    factor_.solve(step);
    features_.upload(step);
    products.predict(std::array{&std::as_const(features_)}, std::array{&samples});
    const double level = dot(means_, step);
    for (std::size_t i = 0; i < b.size(); ++i) b[i] -= curvatures_[i] * (samples[i] -= level);
    if (!image.empty()) std::ranges::copy(samples, image.begin());
  }

  Index order() const override { return design_.n_features; }

 private:
  const Design<Device>& design_;
  const Vector& means_;
  const Stop& stop_;
  Buffer<Device, double> features_;
  Symmetric gram_, factor_;
  Vector curvatures_;
};

/// For tasks with weights of their own: a system for each.
class TaskSystem final : public NewtonSystem {
 public:
  TaskSystem(std::vector<std::unique_ptr<NewtonSystem>> systems, std::span<const Index> starts)
      : systems_(std::move(systems)), starts_(starts) {}

  bool factor(std::span<const double> curvatures, double rho) override {
    for (std::size_t t = 0; t < systems_.size(); ++t)
      if (!systems_[t]->factor(part(curvatures, t), rho)) return false;
    return true;
  }

  void solve(std::span<double> b, std::span<double> image) override {
    for (std::size_t t = 0; t < systems_.size(); ++t) systems_[t]->solve(part(b, t), part(image, t));
  }

  Index order() const override { return std::ranges::max(systems_ | std::views::transform(&NewtonSystem::order)); }

 private:
  template <class T>
  [[nodiscard]] std::span<T> part(std::span<T> values, std::size_t t) const {
    return values.empty() ? values : values.subspan(starts_[t], starts_[t + 1] - starts_[t]);
  }

  std::vector<std::unique_ptr<NewtonSystem>> systems_;
  std::span<const Index> starts_;
};

/// Makes a system for each problem of a batch, and owns what they share.
using SystemFactory = std::function<std::unique_ptr<NewtonSystem>()>;

/// The matrix is only a preconditioner, and any matrix above it serves: this lifts it clear of its rounding errors, and
/// of its factor's.
template <class T>
SystemFactory sample_systems(SymmetricOf<T> gram) {
  const T lift = 1 + 8 * std::numeric_limits<T>::epsilon() * std::sqrt(static_cast<T>(gram.order()));
  for (Index i = 0; i < gram.order(); ++i) gram(i, i) *= lift;
  return [gram = std::move(gram)] { return std::make_unique<SampleSystemOf<T>>(gram); };
}

/// Systems on the smaller side of X, so that memory stays linear in its size. `centred` says that the constant is
/// unpenalised, and `single` that the Gram matrix may be in single precision.
template <class Device>
SystemFactory newton_systems(const Design<Device>& design, bool centred, bool single, const Stop& stop) {
  if (design.n_samples > design.n_features) {
    const Vector shares(design.n_samples, centred / static_cast<double>(design.n_samples));
    Buffer<Device, double> means(design.n_features);
    design.template in<double>().correlate(std::array{&shares}, std::array{&means});
    return [&, means = means.download()] { return std::make_unique<FeatureSystem<Device>>(design, means, stop); };
  }
  return single ? sample_systems(design.template sample_gram<float>(centred, stop))
                : sample_systems(design.template sample_gram<double>(centred, stop));
}

}  // namespace structsparse
