#include "kernels/cpu/sketch.hpp"

#include <numeric>

#include "kernels/cpu/products.hpp"
#include "kernels/vectors.hpp"

namespace structsparse {
namespace {

/// Quantises columns [first, last) into the row-major `out`.
template <bool ColumnMajor>
void quantise(const MatrixView<float>& x, Index first, Index last, float* centres, float* units, std::int8_t* out) {
  const auto at = [data = x.data, stride = x.stride](Index i, Index j) {
    return data[ColumnMajor ? j * stride + i : i * stride + j];
  };
  std::vector<float> lows(last - first), highs(last - first);
  float *low = lows.data() - first, *high = highs.data() - first;
  for (Index j = first; j < last; ++j) low[j] = high[j] = at(0, j);
  for (Index i = 1; i < x.rows; ++i)
#pragma omp simd
    for (Index j = first; j < last; ++j) low[j] = smaller(low[j], at(i, j)), high[j] = larger(high[j], at(i, j));
  for (Index j = first; j < last; ++j) {
    centres[j] = low[j] / 2 + high[j] / 2;
    units[j] = high[j] / 254 - low[j] / 254;
    high[j] = std::isnormal(units[j]) ? 1 / units[j] : 0;
  }
  for (Index i = 0; i < x.rows; ++i) {
    std::int8_t* row = out + i * x.columns;
#pragma omp simd
    for (Index j = first; j < last; ++j) {
      const float steps = smaller(larger((at(i, j) - centres[j]) * high[j], -127.f), 127.f);
      row[j] = static_cast<std::int8_t>(static_cast<int>(steps + 128.5f) - 128);
    }
  }
}

}  // namespace

ByteSketch::ByteSketch(const MatrixView<float>& x, const Stop& stop)
    : bytes_(new std::int8_t[x.rows * x.columns]),
      view_{bytes_.get(), x.rows, x.columns, x.columns, false},
      centres_(x.columns),
      units_(x.columns) {
  const Index width = x.column_major ? 64 : 2048;
  parallel_tasks(ceil_div(x.columns, width), true, [&](Index task) {
    stop.check();
    const Index first = task * width, last = std::min(x.columns, first + width);
    vectorised([&](auto) {
      if (x.column_major) return quantise<true>(x, first, last, centres_.data(), units_.data(), bytes_.get());
      quantise<false>(x, first, last, centres_.data(), units_.data(), bytes_.get());
    });
  });
}

void ByteSketch::predict(std::span<const Features* const> weights, std::span<Vector* const> scores) const {
  const Index n = view_.rows, p = view_.columns;
  std::vector<Features> scaled;
  std::vector<float> results(weights.size() * n);
  std::vector<const float*> from;
  std::vector<float*> to;
  for (const Features* w : weights) {
    float* out = scaled.emplace_back(p).data();
    Cpu::for_each(p, [out, x = w->data(), unit = units_.data()](Index j) { out[j] = unit[j] * x[j]; });
    to.push_back(&results[from.size() * n]), from.push_back(out);
  }
  dot_lines<std::int8_t, float>({view_.data, n, p, p}, from, to);
  for (std::size_t k = 0; k < weights.size(); ++k) {
    scores[k]->assign(n, dots(centres_, std::array{weights[k]->data()})[0]);
    for (Index i = 0; i < n; ++i) (*scores[k])[i] += to[k][i];
  }
}

void ByteSketch::correlate(std::span<const Vector* const> residuals, std::span<Features* const> correlations) const {
  const Index n = view_.rows, p = view_.columns;
  std::vector<std::vector<float>> inputs;
  std::vector<const float*> from;
  std::vector<float*> to;
  for (std::size_t k = 0; k < residuals.size(); ++k) {
    from.push_back(inputs.emplace_back(residuals[k]->begin(), residuals[k]->end()).data());
    to.push_back(correlations[k]->data());
  }
  combine_lines<std::int8_t, float>({view_.data, n, p, p}, from, to);
  for (std::size_t k = 0; k < residuals.size(); ++k) {
    const auto total = static_cast<float>(std::accumulate(residuals[k]->begin(), residuals[k]->end(), 0.0));
    Cpu::for_each(p, [c = to[k], total, unit = units_.data(), centre = centres_.data()](Index j) {
      c[j] = unit[j] * c[j] + total * centre[j];
    });
  }
}

}  // namespace structsparse
