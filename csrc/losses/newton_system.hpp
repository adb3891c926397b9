#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "kernels/design.hpp"

namespace structsparse {

/// The linear algebra of the loss's prox: (I + H A) x = b, with H the loss's curvatures and A = X X' / rho.
class NewtonSystem {
 public:
  virtual ~NewtonSystem() = default;

  /// False if rounding makes the system indefinite.
  [[nodiscard]] virtual bool factor(const Vector& curvatures, double rho) = 0;

  /// Replaces b by x, and sets image = A x. b is 0 wherever H is.
  virtual void solve(Vector& b, Vector& image) = 0;
};

/// For wide X: factors the n x n matrix I + H^1/2 A H^1/2. Problems share the Gram matrix.
class SampleSystem final : public NewtonSystem {
 public:
  explicit SampleSystem(const Symmetric& gram) : gram_(gram), factor_(gram.order()), roots_(gram.order()) {}

  bool factor(const Vector& curvatures, double rho) override {
    const Index n = gram_.order();
    rho_ = rho;
    for (Index i = 0; i < n; ++i) roots_[i] = std::sqrt(curvatures[i]);
    for (Index j = 0; j < n; ++j) {
      const double scale = roots_[j] / rho;
      for (Index i = j; i < n; ++i) factor_(i, j) = scale * roots_[i] * gram_(i, j);
      factor_(j, j) += 1;
    }
    return factor_.factor();
  }

  void solve(Vector& b, Vector& image) override {
    for (std::size_t i = 0; i < b.size(); ++i) b[i] = roots_[i] > 0 ? b[i] / roots_[i] : 0;
    factor_.solve(b);
    for (std::size_t i = 0; i < b.size(); ++i) b[i] *= roots_[i];
    image.resize(b.size());
    gram_.multiply(1 / rho_, b, image);
  }

 private:
  const Symmetric& gram_;
  Symmetric factor_;
  Vector roots_;
  double rho_ = 1;
};

/// For tall X: A x = X (rho I + X'HX)^-1 X'b, which needs only a p x p factor. X is less `means`.
template <class Device>
class FeatureSystem final : public NewtonSystem {
 public:
  FeatureSystem(const Design<Device>& design, const Vector& means, const Stop& stop)
      : design_(design), means_(means), stop_(stop), features_(design.n_features) {}

  bool factor(const Vector& curvatures, double rho) override {
    if (curvatures != curvatures_) gram_ = design_.feature_gram(curvatures_ = curvatures, means_, stop_);
    factor_ = gram_;
    for (Index j = 0; j < factor_.order(); ++j) factor_(j, j) += rho + 1e-13 * gram_(j, j);
    return factor_.factor();
  }

  void solve(Vector& b, Vector& image) override {
    const auto& products = design_.template in<double>();
    products.correlate(std::array{&std::as_const(b)}, std::array{&features_});
    Vector step = features_.download();
    add_scaled(step, -std::accumulate(b.begin(), b.end(), 0.0), means_);
    factor_.solve(step);
    features_.upload(step);
    products.predict(std::array{&std::as_const(features_)}, std::array{&image});
    const double level = dot(means_, step);
    for (std::size_t i = 0; i < b.size(); ++i) b[i] -= curvatures_[i] * (image[i] -= level);
  }

 private:
  const Design<Device>& design_;
  const Vector& means_;
  const Stop& stop_;
  Buffer<Device, double> features_;
  Symmetric gram_, factor_;
  Vector curvatures_;
};

/// Makes the Newton systems of a batch on the smaller side of X, so that memory stays linear in its size.
template <class Device>
class NewtonSystems {
 public:
  /// `centred` says that the constant is unpenalised, and `single` that the Gram matrix may be in single precision.
  NewtonSystems(const Design<Device>& design, bool centred, bool single, const Stop& stop)
      : design_(design), stop_(stop) {
    if (design.n_samples > design.n_features) {
      const Vector shares(design.n_samples, centred / static_cast<double>(design.n_samples));
      Buffer<Device, double> means(design.n_features);
      design.template in<double>().correlate(std::array{&shares}, std::array{&means});
      means_ = means.download();
      return;
    }
    // The matrix is only a preconditioner, and any matrix above it serves: lift it clear of its rounding errors.
    gram_ = design.sample_gram(centred, single, stop);
    const double epsilon = single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    for (Index i = 0; i < gram_.order(); ++i) gram_(i, i) *= 1 + 8 * epsilon * std::sqrt(gram_.order());
  }

  [[nodiscard]] std::unique_ptr<NewtonSystem> make() const {
    if (gram_.order() > 0) return std::make_unique<SampleSystem>(gram_);
    return std::make_unique<FeatureSystem<Device>>(design_, means_, stop_);
  }

 private:
  const Design<Device>& design_;
  const Stop& stop_;
  Symmetric gram_;
  Vector means_;
};

}  // namespace structsparse
