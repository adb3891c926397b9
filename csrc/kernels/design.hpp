#pragma once

#include "base/blas.hpp"
#include "base/stop.hpp"
#include "kernels/buffer.hpp"

namespace structsparse {

/// The matrix X on a device. Vectors over samples live on the host and are double; vectors over features live on the
/// device and are T. Products accumulate in T, whatever the precision of X.
template <class Device, class T>
class Products {
 public:
  using Features = Buffer<Device, T>;

  /// scores[k] = X weights[k]
  virtual void predict(std::span<const Features* const> weights, std::span<Vector* const> scores) const = 0;

  /// correlations[k] = X' residuals[k]
  virtual void correlate(std::span<const Vector* const> residuals, std::span<Features* const> correlations) const = 0;

  virtual ~Products() = default;
};

template <class Device>
class Design : public Products<Device, float>, public Products<Device, double> {
 public:
  Design(Index samples, Index features) : n_samples(samples), n_features(features) {}

  const Index n_samples, n_features;

  template <class T>
  [[nodiscard]] const Products<Device, T>& in() const noexcept {
    return *this;
  }

  /// A rough copy of X that is quicker to multiply by a few vectors, or null where that would not pay.
  [[nodiscard]] virtual std::unique_ptr<Products<Device, float>> sketch(const Stop&) const { return nullptr; }

  /// X X' with products in T, after taking the column means off X if `centred`.
  template <class T>
  [[nodiscard]] SymmetricOf<T> sample_gram(bool centred, const Stop& stop) const {
    return sample_gram_in(T{}, centred, stop);
  }

  /// X' diag(weights) X in double, after taking `means` off the columns of X.
  [[nodiscard]] virtual Symmetric feature_gram(std::span<const double> weights, std::span<const double> means,
                                               const Stop& stop) const = 0;

 private:
  virtual SymmetricOf<float> sample_gram_in(float, bool centred, const Stop& stop) const = 0;
  virtual Symmetric sample_gram_in(double, bool centred, const Stop& stop) const = 0;
};

}  // namespace structsparse
