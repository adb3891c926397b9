#include "kernels/cpu/spectral.hpp"

#include <optional>

#include "kernels/cpu/device.hpp"
#include "kernels/cpu/slim.hpp"

namespace structsparse {
namespace {

/// Copies a slice into another precision. Both are in the slice's order, and `stride` is that of the copy.
template <class From, class To>
void convert(const MatrixView<From>& m, To* to, Index stride) {
  const MatrixView<From> lines = m.column_major ? m.transposed() : m;
  const bool adjoin = lines.stride == lines.columns && stride == lines.columns;
  vectorised([&](auto) {
    if (adjoin) return void(std::copy_n(lines.data, lines.rows * lines.columns, to));
    for (Index i = 0; i < lines.rows; ++i) std::copy_n(&lines(i, 0), lines.columns, to + i * stride);
  });
}

/// A contiguous matrix of doubles, not yet written.
struct Scratch {
  Uninitialised<double> values;
  MatrixView<double> view;

  Scratch(Index rows, Index columns, bool column_major)
      : values(uninitialised<double>(rows * columns)), view(contiguous(values.get(), rows, columns, column_major)) {}
};

/// Slices of the rows that stay in cache. They do not depend on the thread count.
template <class T>
class Slices {
 public:
  explicit Slices(const MatrixView<T>& m)
      : m_(m), height_(std::max<Index>((Index{1} << 11) / m.columns, m.columns) * 8) {}

  [[nodiscard]] Index count() const noexcept { return ceil_div(m_.rows, height_); }

  /// Calls body(number, first row, slice in double). A second sweep goes `backwards`, to start on what is in cache.
  template <class Body>
  void for_each(Body&& body, bool backwards = false) const {
    parallel_tasks(count(), m_.rows * m_.columns * m_.columns > 1 << 20, [&](Index turn) {
      const Index k = backwards ? count() - 1 - turn : turn;
      const MatrixView<T> slice = m_.row_range(k * height_, std::min(m_.rows, (k + 1) * height_));
      if constexpr (std::is_same_v<T, double>) {
        body(k, k * height_, slice);
      } else {
        const Scratch exact(slice.rows, slice.columns, slice.column_major);
        convert(slice, exact.values.get(), exact.view.stride);
        body(k, k * height_, exact.view);
      }
    });
  }

 private:
  MatrixView<T> m_;
  Index height_;
};

/// From the eigenvalues of M'M, which is quick but squares the condition number. NaN if the squares are not finite.
template <class T>
Spectrum spectrum_by_gram(const MatrixView<T>& m) {
  const Slices slices(m);
  std::vector<Symmetric> grams(slices.count());
  slices.for_each([&](Index k, Index, const MatrixView<double>& slice) { grams[k] = column_gram(slice); });
  Spectrum spectrum{Vector(m.columns, NAN), Vector(m.columns * m.columns)};
  for (Symmetric& gram : grams) add_scaled(spectrum.vectors, 1, {gram.data(), spectrum.vectors.size()});
  if (!std::ranges::all_of(spectrum.vectors, [](double x) { return std::isfinite(x); })) return spectrum;
  char with_vectors = 'V', lower = 'L';
  int n = static_cast<int>(m.columns), size = 1 + n * (40 + 2 * n), n_integers = 3 + 5 * n, info = 0;
  Vector work(size);
  std::vector<int> integers(n_integers);
  blas.dsyevd(&with_vectors, &lower, &n, spectrum.vectors.data(), &n, spectrum.values.data(), work.data(), &size,
              integers.data(), &n_integers, &info);
  for (double& value : spectrum.values) value = info == 0 ? std::sqrt(std::max(value, 0.0)) : NAN;
  return spectrum;
}

/// Writes R of M = Q R, as a row-major square that is 0 at first.
void triangular_factor(const MatrixView<double>& m, double* r) {
  int rows = static_cast<int>(m.rows), n = static_cast<int>(m.columns), size = 32 * n, info = 0;
  Vector a(m.rows * n), work(size + n);
  for (Index j = 0; j < n; ++j)
    for (Index i = 0; i < rows; ++i) a[j * rows + i] = m(i, j);
  blas.dgeqrf(&rows, &n, a.data(), &rows, &work[size], work.data(), &size, &info);
  for (Index i = 0; i < std::min(rows, n); ++i)
    for (Index j = i; j < n; ++j) r[i * n + j] = a[j * rows + i];
}

/// From the SVD of the triangular factor of the slices' stacked factors.
template <class T>
Spectrum spectrum_by_qr(const MatrixView<T>& m) {
  const Slices slices(m);
  int n = static_cast<int>(m.columns), size = n * (80 + 5 * n), one = 1, info = 0;
  Vector stacked(slices.count() * n * n), work(size), others(Index{n} * n);
  std::vector<int> integers(8 * n);
  slices.for_each([&](Index k, Index, const auto& slice) { triangular_factor(slice, &stacked[k * n * n]); });
  Spectrum spectrum{Vector(n), Vector(Index{n} * n)};
  triangular_factor(contiguous(stacked.data(), slices.count() * n, n, false), spectrum.vectors.data());
  char in_place = 'O';  // LAPACK sees R', whose left vectors are the ones wanted
  blas.dgesdd(&in_place, &n, &n, spectrum.vectors.data(), &n, spectrum.values.data(), nullptr, &one, others.data(), &n,
              work.data(), &size, integers.data(), &info);
  if (info != 0) std::ranges::fill(spectrum.values, NAN);
  return spectrum;
}

template <class T>
Spectrum spectrum_of(const MatrixView<T>& m, double floor) {
  Spectrum spectrum = spectrum_by_gram(m);
  const auto [smallest, largest] = std::ranges::minmax(spectrum.values);
  return std::max(smallest, floor) < 3e-3 * largest ? spectrum_by_qr(m) : spectrum;
}

/// V diag(f(values)) V' as the product of two thin matrices, which leave out the vectors where f is 0.
struct Factors {
  Vector scaled, vectors;
  Index order, rank = 0;

  Factors(const Spectrum& spectrum, const SpectralFunction& f) : order(spectrum.order()) {
    scaled.reserve(order * order), vectors.reserve(order * order);
    for (Index k = 0; k < order; ++k) {
      const double factor = f(spectrum.values[k]);
      if (factor == 0) continue;
      for (double x : std::span(spectrum.vectors).subspan(k * order, order))
        scaled.push_back(factor * x), vectors.push_back(x);
      ++rank;
    }
  }

  [[nodiscard]] MatrixView<double> left() const { return contiguous(scaled.data(), order, rank, true); }
  [[nodiscard]] MatrixView<double> right() const { return contiguous(vectors.data(), rank, order, false); }

  [[nodiscard]] Vector product() const {
    Vector out(order * order);
    multiply_dense(left(), right(), out.data(), order);
    return out;
  }
};

/// out = M times the factors, contiguous and in the order of M.
template <class T>
void apply(const MatrixView<T>& m, const Factors& factors, T* out) {
  const Index n = m.columns, stride = m.column_major ? m.rows : n;
  if (factors.rank == 0) return void(std::fill_n(out, m.rows * n, T{0}));
  const bool thin = n > 16 && 5 * factors.rank <= 2 * n;  // two thin products then cost less than a square one
  const RightFactor first(thin ? factors.left() : contiguous(factors.product().data(), n, n, true));
  const auto second = thin ? std::optional<RightFactor>(factors.right()) : std::nullopt;
  const auto multiply = [&](const MatrixView<double>& slice, double* to, Index to_stride) {
    if (!second) return first.multiply(slice, to, to_stride);
    const Scratch between(slice.rows, factors.rank, m.column_major);
    first.multiply(slice, between.values.get(), between.view.stride);
    second->multiply(between.view, to, to_stride);
  };
  const auto write = [&](Index, Index top, const MatrixView<double>& slice) {
    T* to = out + (m.column_major ? top : top * n);
    if constexpr (std::is_same_v<T, double>) {
      multiply(slice, to, stride);
    } else {
      const Scratch exact(slice.rows, n, m.column_major);
      multiply(slice, exact.values.get(), exact.view.stride);
      convert(exact.view, to, stride);
    }
  };
  Slices(m).for_each(write, true);
}

}  // namespace

Spectrum singular_spectrum(const MatrixView<double>& m, double floor) { return spectrum_of(m, floor); }

Vector spectral_matrix(const Spectrum& spectrum, const SpectralFunction& f) { return Factors(spectrum, f).product(); }

template <class T>
double shrink_singular_values(const MatrixView<T>& m, double threshold, double curvature, T* out) {
  const MatrixView<T> tall = m.rows < m.columns ? m.transposed() : m;
  const auto kept = [=](double value) { return value <= threshold ? 0 : (value - threshold) / value / curvature; };
  const Spectrum spectrum = spectrum_of(tall, threshold);
  apply(tall, Factors(spectrum, kept), out);
  return dot(spectrum.values, spectrum.values);
}

template double shrink_singular_values(const MatrixView<float>&, double, double, float*);
template double shrink_singular_values(const MatrixView<double>&, double, double, double*);

void mix_tasks(const Tasks& tasks, const SpectralFunction& f, std::span<const double> w, double* out) {
  const Index p = std::ssize(w) / tasks.count;
  if (!tasks.tied_to_mean()) return apply(contiguous(w.data(), p, tasks.count, true), Factors(tasks.laplacian, f), out);
  Vector means(p);
  const double share = 1 / static_cast<double>(tasks.count), common = f(0), own = f(1);
  for (Index t = 0; t < tasks.count; ++t)
    Cpu::for_each(p, [=, mean = means.data(), x = &w[t * p]](Index j) { mean[j] += share * x[j]; });
  for (Index t = 0; t < tasks.count; ++t)
    Cpu::for_each(p, [=, mean = means.data(), x = &w[t * p], to = out + t * p](Index j) {
      to[j] = common * mean[j] + own * (x[j] - mean[j]);
    });
}

}  // namespace structsparse
