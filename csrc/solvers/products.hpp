#pragma once

#include "kernels/design.hpp"
#include "kernels/vectors.hpp"

namespace structsparse {

/// holder.scores = X holder.weights, for each holder in one pass.
template <class Device, class T, class Holder>
void predict_each(const Products<Device, T>& x, const std::vector<Holder*>& holders) {
  std::vector<const Buffer<Device, T>*> weights;
  std::vector<Vector*> scores;
  for (Holder* holder : holders) weights.push_back(&holder->weights), scores.push_back(&holder->scores);
  if (!holders.empty()) x.predict(weights, scores);
}

/// holder.correlation = X' holder.residuals, for each holder in one pass.
template <class Device, class T, class Holder>
void correlate_each(const Products<Device, T>& x, const std::vector<Holder*>& holders) {
  std::vector<const Vector*> residuals;
  std::vector<Buffer<Device, T>*> correlations;
  for (Holder* holder : holders) residuals.push_back(&holder->residuals), correlations.push_back(&holder->correlation);
  if (!holders.empty()) x.correlate(residuals, correlations);
}

/// An iterate's last exact products. Later ones can be these plus a sketch of X times the change since, whose error
/// shrinks with the change.
template <class Device, class T>
struct Anchor {
  struct Pairs {
    explicit Pairs(Index n_features) : weights(n_features), correlation(n_features) {}
    Buffer<Device, T> weights, correlation;
    Vector scores, residuals;
  };

  explicit Anchor(Index n_features) : exact(n_features), change(n_features) {}

  Pairs exact, change;

  template <class Iterate>
  void set(const Iterate& it) {
    assign(exact.weights, it.weights);
    assign(exact.correlation, it.correlation);
    exact.scores = it.scores;
    exact.residuals = it.residuals;
  }

  template <class Iterate>
  static void predict(const Products<Device, T>& sketch, const std::vector<Iterate*>& iterates) {
    std::vector<Pairs*> changes;
    for (Iterate* it : iterates) {
      changes.push_back(&it->anchor->change);
      combine(changes.back()->weights, {1, -1}, it->weights, it->anchor->exact.weights);
    }
    predict_each(sketch, changes);
    for (Iterate* it : iterates) add_scaled(it->scores = it->anchor->exact.scores, 1, it->anchor->change.scores);
  }

  template <class Iterate>
  static void correlate(const Products<Device, T>& sketch, const std::vector<Iterate*>& iterates) {
    std::vector<Pairs*> changes;
    for (Iterate* it : iterates) {
      changes.push_back(&it->anchor->change);
      add_scaled(changes.back()->residuals = it->residuals, -1, it->anchor->exact.residuals);
    }
    correlate_each(sketch, changes);
    for (Iterate* it : iterates)
      combine(it->correlation, {1, 1}, it->anchor->exact.correlation, it->anchor->change.correlation);
  }
};

}  // namespace structsparse
