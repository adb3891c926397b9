#pragma once

#include <bit>

#include "kernels/differences.hpp"

namespace structsparse {

/// The differences along a graph's edges, through index tables.
template <class Device, class T>
class GraphKernels final : public DifferenceKernels<Device, T> {
 public:
  explicit GraphKernels(const Differences& d)
      : n_features_(d.n_features),
        n_edges_(d.n_sites),
        edges_{tables_.of(d.tails), tables_.of(d.heads), weights_.of(d.weights)},
        starts_(tables_.of(d.incidence.starts)),
        arriving_(tables_.of(d.incidence.arriving)),
        leaving_(tables_.of(d.incidence.leaving)) {}

  void subtract_adjoint(const T* c, const T* flow, T* out) override { subtract(c, flow, out); }
  void subtract_adjoint_exactly(const T* c, const T* flow, double* out) override { subtract(c, flow, out); }

  DifferenceSums sums(const SiteTerms<double>& terms, const T* w, const T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      return terms.sums(edges.template slope<double>(w, e), {flow[e]}, edges.weights[e]);
    };
    return std::bit_cast<DifferenceSums>(Device::template reduce<3, 1>(n_edges_, at_edge, gather_cost));
  }

  void smoothed_flow(const SiteTerms<T>& terms, T smoothing, const T* w, T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      flow[e] = terms.smoothed_flow(edges.template slope<T>(w, e), smoothing, T(edges.weights[e]))[0];
    };
    Device::for_each(n_edges_, at_edge, gather_cost);
  }

  void ascend(const PrimalDualStep<T>& step, const T* ahead, T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      flow[e] = step.flow(std::array{flow[e]}, edges.template slope<T>(ahead, e), T(edges.weights[e]))[0];
    };
    Device::for_each(n_edges_, at_edge, gather_cost);
  }

 private:
  /// Work per element of a kernel that follows index tables, against one that streams.
  static constexpr Index gather_cost = 8;

  struct Edges {
    const Id *tails, *heads;
    const double* weights;

    template <class Out>
    STRUCTSPARSE_SHARED std::array<Out, 1> slope(const T* w, Index edge) const {
      const auto value = [&](Id node) { return Out{w[larger(node, Id{0})] * (node == ground ? T{0} : T{1})}; };
      return {value(heads[edge]) - value(tails[edge])};
    }
  };

  template <class Out>
  void subtract(const T* c, const T* flow, Out* out) const {
    const auto at_node = [=, starts = starts_, arriving = arriving_, leaving = leaving_] STRUCTSPARSE_SHARED(Index j) {
      Out total = 0;
      for (Id k = starts[j]; k < starts[j + 1]; ++k) total += Out{flow[arriving[k]]} - flow[leaving[k]];
      out[j] = c[j] - total;
    };
    Device::for_each(n_features_, at_node, gather_cost);
  }

  Tables<Device, Id> tables_;
  Tables<Device, double> weights_;
  Index n_features_, n_edges_;
  Edges edges_;
  const Id *starts_, *arriving_, *leaving_;
};

}  // namespace structsparse
