// Losses over `size` samples. They are always in double.

#include "inputs.hpp"
#include "losses/loss_prox.hpp"

namespace structsparse::bench {
namespace {

/// Reads the targets, weights and scores, and writes the residuals and curvatures.
void loss_derivatives(benchmark::State& state, LossKind kind) {
  const Index n = state.range(0);
  const Labels labels(n, 1);
  const Loss loss = labels.loss(kind);
  LossPoint point;
  loss.fit_unpenalised(gaussian<double>(n), point);
  measure(state, [&] {
    loss.differentiate(point);
    return Work{40. * n, 40. * n};
  });
}

/// Reads the targets, weights and residuals.
void loss_dual(benchmark::State& state, LossKind kind) {
  const Index n = state.range(0);
  const Labels labels(n, 1);
  const Loss loss = labels.loss(kind);
  const Vector residuals = loss.empty_point().residuals;
  measure(state, [&] {
    benchmark::DoNotOptimize(loss.dual(residuals, 0.9));
    return Work{24. * n, 24. * n};
  });
}

/// A cold prox on the Gram matrix of as many features as samples. It needs one Cholesky factor at least, and BLAS
/// chooses its own instruction set.
void loss_prox(benchmark::State& state, LossKind kind) {
  const Index n = state.range(0);
  const Labels labels(n, 1);
  const Loss loss = labels.loss(kind);
  const Vector x = gaussian<double>(n * n), offset = gaussian<double>(n), start = loss.empty_point().residuals;
  Symmetric gram(n);
  gram.add_gram(contiguous(x.data(), n, n, false));
  const Stop stop;
  measure(state, [&] {
    LossProx prox(loss, std::make_unique<SampleSystem>(gram), stop);
    prox.start(start);
    prox.set_rho(1);
    prox.solve(offset, 1e-8);
    return Work{8. * n * n, 8. * n * n, n * n * n / 3.};
  });
}

BENCHMARK_CAPTURE(loss_derivatives, logistic, LossKind::logistic)->Apply(sizes<600, 60'000>);
BENCHMARK_CAPTURE(loss_derivatives, squared, LossKind::squared)->Apply(sizes<600, 60'000>);
BENCHMARK_CAPTURE(loss_dual, logistic, LossKind::logistic)->Apply(sizes<600, 60'000>);
BENCHMARK_CAPTURE(loss_dual, squared, LossKind::squared)->Apply(sizes<600, 60'000>);
BENCHMARK_CAPTURE(loss_prox, logistic, LossKind::logistic)->Apply(sizes<100, 600>);
BENCHMARK_CAPTURE(loss_prox, squared, LossKind::squared)->Apply(sizes<100, 600>);

}  // namespace
}  // namespace structsparse::bench
