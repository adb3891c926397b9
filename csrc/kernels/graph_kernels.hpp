#pragma once

#include <bit>

#include "kernels/differences.hpp"

namespace structsparse {

/// The differences along a graph's edges, through index tables.
template <class Device, class T>
class GraphKernels final : public DifferenceKernels<Device, T> {
 public:
  explicit GraphKernels(const Differences& d)
      : n_slices_(std::ssize(d.incidence.starts) - 1),
        n_edges_(d.n_sites),
        edges_{ids_.of(d.tails), ids_.of(d.heads), doubles_.of(d.weights), floats_.of(d.rates)},
        slices_{ids_.of(d.incidence.features), ids_.of(d.incidence.starts), ids_.of(d.incidence.links)} {}

  void subtract_adjoint(const T* c, const T* flow, T* out) override { subtract(c, flow, out); }
  void subtract_adjoint_exactly(const T* c, const T* flow, double* out) override { subtract(c, flow, out); }

  DifferenceSums sums(const SiteTerms<double>& terms, const T* w, const T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      return terms.sums(edges.template slope<double>(w, e), {flow[e]}, edges.weights[e]);
    };
    return std::bit_cast<DifferenceSums>(Device::template reduce<3, 1>(n_edges_, at_edge));
  }

  void smoothed_flow(const SiteTerms<T>& terms, T smoothing, const T* w, T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      flow[e] = terms.smoothed_flow(edges.template slope<T>(w, e), smoothing, T(edges.weights[e]))[0];
    };
    Device::for_each(n_edges_, at_edge);
  }

  void ascend(const PrimalDualStep<T>& step, const T* ahead, T* flow) override {
    const auto at_edge = [=, edges = edges_] STRUCTSPARSE_SHARED(Index e) {
      const auto slope = edges.template slope<T>(ahead, e);
      flow[e] = step.hastened(edges.rates[e]).flow(std::array{flow[e]}, slope, T(edges.weights[e]))[0];
    };
    Device::for_each(n_edges_, at_edge);
  }

 private:
  struct Edges {
    const Id *tails, *heads;
    const double* weights;
    const float* rates;

    template <class Out>
    STRUCTSPARSE_SHARED std::array<Out, 1> slope(const T* w, Index edge) const {
      const auto value = [&](Id node) { return Out{w[larger(node, Id{0})] * (node == ground ? T{0} : T{1})}; };
      return {value(heads[edge]) - value(tails[edge])};
    }
  };

  struct Slices {
    const Id *features, *starts, *links;
  };

  template <class Out>
  void subtract(const T* c, const T* flow, Out* out) const {
    constexpr Index lanes = SlicedIncidence::lanes;
    const auto at_slice = [=, slices = slices_] STRUCTSPARSE_SHARED(Index slice) {
      Out totals[lanes] = {};
      for (Index row = slices.starts[slice]; row < slices.starts[slice + 1]; ++row)
#pragma omp simd
        for (Index lane = 0; lane < lanes; ++lane) {
          const Id link = slices.links[row * lanes + lane];
          totals[lane] += (link < 0 ? Out{-1} : Out{1}) * flow[larger(link, ~link)];
        }
      const Id* features = slices.features + slice * lanes;
      for (Index lane = 0; lane < lanes; ++lane) out[features[lane]] = c[features[lane]];
      for (Index lane = 0; lane < lanes; ++lane) out[features[lane]] -= totals[lane];
    };
    Device::for_each(n_slices_, at_slice, lanes);
  }

  Tables<Device, Id> ids_;
  Tables<Device, float> floats_;
  Tables<Device, double> doubles_;
  Index n_slices_, n_edges_;
  Edges edges_;
  Slices slices_;
};

}  // namespace structsparse
