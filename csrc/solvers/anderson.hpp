#pragma once

#include "base/blas.hpp"
#include "kernels/vectors.hpp"

namespace structsparse {

/// Anderson acceleration of a fixed-point map: the next input is the mix of the last outputs whose residuals mix to the
/// smallest norm. An output has a part over features, and its image over samples.
template <class Device, class T>
class Anderson {
 public:
  using Features = Buffer<Device, T>;
  static constexpr int memory = 8;

  struct Record {
    Features output, residual;
    Vector image;
  };

  explicit Anderson(Index n_features) : n_features_(n_features) {}

  void forget() noexcept { count_ = 0; }

  /// Where to write the newest step, before mix().
  Record& next() {
    newest_ = (newest_ + 1) % memory;
    count_ = std::min(count_ + 1, memory);
    Record& record = records_[newest_];
    if (record.output.size() == 0) record = {Features(n_features_), Features(n_features_), {}};
    return record;
  }

  void mix(Features& input, Vector& image) {
    // Unused places repeat the newest record with a share of 0, so that the kernels have one shape.
    std::array<const T*, memory> residuals;
    for (int age = 0; age < memory; ++age) residuals[age] = record(age < count_ ? age : 0).residual.data();
    const auto products = dots(record(0).residual, residuals);
    for (int age = 0; age < count_; ++age)
      products_[place(0)][place(age)] = products_[place(age)][place(0)] = products[age];
    const double growth = count_ > 1 ? products[0] / products_[place(1)][place(1)] : 0;
    if (count_ > 2 && !(growth < 16.)) {  // the last mix failed: take the plain step that it replaced
      assign(input, record(1).output);
      image = record(1).image;
      return forget();
    }
    if (growth > 1) count_ = 1;

    const Vector shares = best_shares();
    Terms<T, memory> terms;
    image.assign(image.size(), 0);
    for (int age = 0; age < memory; ++age) {
      terms.scales[age] = age < count_ ? static_cast<T>(shares[age]) : 0;
      terms.vectors[age] = record(age < count_ ? age : 0).output.data();
      if (age < count_) add_scaled(image, terms.scales[age], record(age).image);
    }
    combine(input, terms);
  }

 private:
  [[nodiscard]] int place(int age) const noexcept { return (newest_ + memory - age) % memory; }
  [[nodiscard]] const Record& record(int age) const noexcept { return records_[place(age)]; }

  [[nodiscard]] Vector best_shares() const {
    Symmetric gram(count_);
    for (int j = 0; j < count_; ++j)
      for (int i = j; i < count_; ++i) gram(i, j) = products_[place(i)][place(j)] / products_[place(0)][place(0)];
    Vector shares(count_, 1.0);
    solve_regularised(std::move(gram), shares, 1e-7);
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (int age = 0; age < count_; ++age) shares[age] = std::isnormal(total) ? shares[age] / total : age == 0;
    return shares;
  }

  Index n_features_;
  std::array<Record, memory> records_;
  double products_[memory][memory] = {};
  int newest_ = 0, count_ = 0;
};

}  // namespace structsparse
