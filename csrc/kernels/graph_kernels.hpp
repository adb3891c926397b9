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
        n_links_(std::ssize(d.incidence.links)),
        edges_{ids_.of(d.tails), ids_.of(d.heads), ids_.of(d.incidence.places), doubles_.of(d.weights)},
        slices_{ids_.of(d.incidence.features), ids_.of(d.incidence.starts), ids_.of(d.incidence.links),
                ids_.of(d.incidence.neighbours), floats_.of(d.incidence.rates)} {}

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

  /// Both ends of an edge keep its flow, as it arrives there, so that a step looks up one neighbour a link and no flow.
  /// The two copies stay exact opposites, since the step is odd in the flow and the slope.
  void take_steps(const SeparableView<T>& h, const PrimalDualRun& run, const PrimalDualState<T>& state,
                  const Stop& stop) override {
    Buffer<Device, T> inflows(n_links_ + 1), weights(inflows.size());
    T *inflow = inflows.data(), *weight = weights.data(), *flow = state.flow;
    const auto last_edge = static_cast<Id>(n_edges_ - 1);  // any weight will do for padding, which has no slope
    Device::for_each(n_links_, [=, links = slices_.links, of_edge = edges_.weights] STRUCTSPARSE_SHARED(Index k) {
      inflow[k] = signed_entry(flow, links[k]);
      weight[k] = T(of_edge[smaller(larger(links[k], ~links[k]), last_edge)]);
    });
    alternate_halves<Device>(h, run, state, stop, [&](const PrimalDualStep<T>& step, const T* ahead, T* rest) {
      ascend(step, ahead, weight, inflow, rest);
    });
    Device::for_each(n_edges_, [=, places = edges_.places] STRUCTSPARSE_SHARED(Index e) {
      flow[e] = signed_entry(inflow, places[e]);
    });
  }

 private:
  static constexpr Index lanes = SlicedIncidence::lanes;

  struct Edges {
    const Id *tails, *heads, *places;
    const double* weights;

    template <class Out>
    STRUCTSPARSE_SHARED std::array<Out, 1> slope(const T* w, Index edge) const {
      const auto value = [&](Id node) { return Out{w[larger(node, Id{0})] * (node == ground ? T{0} : T{1})}; };
      return {value(heads[edge]) - value(tails[edge])};
    }
  };

  struct Slices {
    const Id *features, *starts, *links, *neighbours;
    const float* rates;
  };

  /// values[at], or -values[~at].
  static STRUCTSPARSE_SHARED T signed_entry(const T* values, Id at) {
    return (at < 0 ? T{-1} : T{1}) * values[larger(at, ~at)];
  }

  void ascend(const PrimalDualStep<T>& step, const T* ahead, const T* weight, T* inflow, T* rest) const {
    const auto at_slice = [=, slices = slices_] STRUCTSPARSE_SHARED(Index slice) {
      const Id* features = slices.features + slice * lanes;
      T own[lanes], totals[lanes] = {};
#pragma omp simd
      for (Index lane = 0; lane < lanes; ++lane) own[lane] = ahead[features[lane]];
      for (Index row = slices.starts[slice]; row < slices.starts[slice + 1]; ++row)
#pragma omp simd
        for (Index lane = 0; lane < lanes; ++lane) {
          const Index k = row * lanes + lane;
          const std::array slope{own[lane] - ahead[slices.neighbours[k]]};
          totals[lane] += inflow[k] = step.hastened(slices.rates[k]).flow(std::array{inflow[k]}, slope, weight[k])[0];
        }
      for (Index lane = 0; lane < lanes; ++lane) rest[features[lane]] -= totals[lane];
    };
    Device::for_each(n_slices_, at_slice, lanes);
  }

  template <class Out>
  void subtract(const T* c, const T* flow, Out* out) const {
    const auto at_slice = [=, slices = slices_] STRUCTSPARSE_SHARED(Index slice) {
      Out totals[lanes] = {};
      for (Index row = slices.starts[slice]; row < slices.starts[slice + 1]; ++row)
#pragma omp simd
        for (Index lane = 0; lane < lanes; ++lane) totals[lane] += signed_entry(flow, slices.links[row * lanes + lane]);
      const Id* features = slices.features + slice * lanes;
      for (Index lane = 0; lane < lanes; ++lane) out[features[lane]] = c[features[lane]];
      for (Index lane = 0; lane < lanes; ++lane) out[features[lane]] -= totals[lane];
    };
    Device::for_each(n_slices_, at_slice, lanes);
  }

  Tables<Device, Id> ids_;
  Tables<Device, float> floats_;
  Tables<Device, double> doubles_;
  Index n_slices_, n_edges_, n_links_;
  Edges edges_;
  Slices slices_;
};

}  // namespace structsparse
