#include "kernels/cpu/design.hpp"

#include "geometry/tasks.hpp"
#include "kernels/cpu/multiply.hpp"
#include "kernels/cpu/sketch.hpp"

namespace structsparse {
namespace {

/// A block of X, converted to T and stored contiguously in X's own order.
template <class T>
struct Tile {
  std::vector<T> values;
  Index rows = 0, columns = 0;
  bool column_major = false;

  template <class Stored>
  void read(const MatrixView<Stored>& x, Index row, Index n_rows, Index column, Index n_columns) {
    rows = n_rows, columns = n_columns, column_major = x.column_major;
    values.resize(rows * columns);
    const Stored* corner = x.data + (column_major ? column * x.stride + row : row * x.stride + column);
    const Index length = column_major ? rows : columns;
    for (Index line = 0; line < (column_major ? columns : rows); ++line)
      std::copy_n(corner + line * x.stride, length, &values[line * length]);
  }

  [[nodiscard]] MatrixView<T> view() const { return contiguous(values.data(), rows, columns, column_major); }

  /// Calls body(row, column, value) in storage order.
  template <class Body>
  void for_each(Body&& body) {
    vectorised([&](auto) {
      T* value = values.data();
      if (column_major)
        for (Index j = 0; j < columns; ++j)
          for (Index i = 0; i < rows; ++i) body(i, j, *value++);
      else
        for (Index i = 0; i < rows; ++i)
          for (Index j = 0; j < columns; ++j) body(i, j, *value++);
    });
  }

  void centre_columns() {
    std::vector<T> means(columns);
    const T share = T{1} / static_cast<T>(rows);
    for_each([mean = means.data(), share](Index, Index j, T& value) { mean[j] += share * value; });
    for_each([mean = means.data()](Index, Index j, T& value) { value -= mean[j]; });
  }
};

/// The sum over slices of [0, depth) of the Gram matrices that add(tile, first, size, out) adds to `out`.
template <class T, class Add>
SymmetricOf<T> sum_of_grams(Index order, Index depth, const Stop& stop, Add&& add) {
  const Index slice = std::clamp<Index>((Index{1} << 19) / order, 256, 1024), n_slices = ceil_div(depth, slice);
  // Each share has a matrix of its own: unless they are small, together they stay well under the size of X. With a
  // single share, the threads divide its matrix instead.
  const Index wanted = std::min<Index>(available_threads(), n_slices);
  Index n_shares = std::clamp<Index>(depth / order, 1, wanted);
  if (order > 1024 && depth < 8 * order * wanted) n_shares = 1;
  std::vector<SymmetricOf<T>> shares(n_shares);
  parallel_tasks(n_shares, true, [&](Index share) {
    shares[share] = SymmetricOf<T>(order);
    Tile<T> tile;
    for (Index first = share * slice; first < depth; first += n_shares * slice) {
      stop.check();
      add(tile, first, std::min(slice, depth - first), shares[share]);
    }
  });
  for (Index share = 1; share < n_shares; ++share) shares[0].add(shares[share]);
  return std::move(shares[0]);
}

template <class T, class Stored>
SymmetricOf<T> gram_of_rows(const MatrixView<Stored>& x, bool centred, const Stop& stop) {
  return sum_of_grams<T>(x.rows, x.columns, stop, [&](Tile<T>& tile, Index first, Index size, SymmetricOf<T>& out) {
    tile.read(x, 0, x.rows, first, size);
    if (centred) tile.centre_columns();
    out.add_gram(tile.view());
  });
}

/// Copies the chosen columns into a row-major matrix.
template <class Stored, class T>
void gather(const MatrixView<Stored>& x, std::span<const Id> chosen, T* out) {
  const Index width = std::ssize(chosen), height = x.column_major ? 16 : 4;  // rows that are read together
  parallel_tasks(ceil_div(x.rows, height), x.rows * width > 1 << 17, [&](Index task) {
    const Index first = task * height, last = std::min(x.rows, first + height);
    const Index across = x.column_major ? x.stride : 1, down = x.column_major ? 1 : x.stride;
    for (Index k = 0; k < width; ++k) {
      const Stored* column = x.data + chosen[k] * across;
      for (Index i = first; i < last; ++i) out[i * width + k] = column[i * down];
    }
  });
}

template <class Stored>
class CpuDesign final : public HostDesign {
 public:
  CpuDesign(const MatrixView<Stored>& x, std::vector<Index> task_starts, Uninitialised<Stored> owned = nullptr)
      : HostDesign(x.columns, std::move(task_starts)), x_(x), owned_(std::move(owned)) {}

  void multiply(bool transposed, std::span<const double* const> vectors, std::span<double* const> out) const override {
    structsparse::multiply<Stored, double>(x_, starts, transposed, vectors, out);
  }

  std::unique_ptr<HostDesign> rows(Index first, Index last) const override {
    return make_design(x_.row_range(first, last));
  }

  std::unique_ptr<HostDesign> columns(std::span<const Id> chosen) const override {
    auto values = uninitialised<Stored>(x_.rows * std::ssize(chosen));
    gather(x_, chosen, values.get());
    const auto view = contiguous(values.get(), x_.rows, std::ssize(chosen), false);
    return std::make_unique<CpuDesign>(view, starts, std::move(values));
  }

  void read(std::span<const Id> chosen, double* out) const override { gather(x_, chosen, out); }

  void predict(std::span<const Buffer<Cpu, float>* const> w, std::span<Vector* const> scores) const override {
    predict_with(x_, starts, w, scores);
  }
  void predict(std::span<const Buffer<Cpu, double>* const> w, std::span<Vector* const> scores) const override {
    predict_with(x_, starts, w, scores);
  }
  void correlate(std::span<const Vector* const> residuals, std::span<Buffer<Cpu, float>* const> out) const override {
    correlate_with(x_, starts, residuals, out);
  }
  void correlate(std::span<const Vector* const> residuals, std::span<Buffer<Cpu, double>* const> out) const override {
    correlate_with(x_, starts, residuals, out);
  }

  std::unique_ptr<Products<Cpu, float>> sketch(const Stop& stop) const override {
    // It pays if X is far beyond the cache, is harmless if X is wide (so that rounding barely moves its smallest
    // singular values), and saves more than its anchor's vectors cost if there are enough rows.
    if constexpr (std::is_same_v<Stored, float>)
      if (x_.rows * x_.columns >= 3 << 20 && x_.columns >= 64 * x_.rows && x_.rows >= 64)
        return std::make_unique<ByteSketch>(x_, stop);
    return nullptr;
  }

  Symmetric feature_gram(std::span<const double> weights, std::span<const double> means,
                         const Stop& stop) const override {
    Vector roots(weights.size());
    std::ranges::transform(weights, roots.begin(), [](double weight) { return std::sqrt(weight); });
    return sum_of_grams<double>(
        x_.columns, x_.rows, stop, [&](Tile<double>& tile, Index first, Index size, Symmetric& out) {
          tile.read(x_, first, size, 0, x_.columns);
          tile.for_each(
              [root = &roots[first], means](Index i, Index j, double& value) { value = (value - means[j]) * root[i]; });
          out.add_gram(tile.view().transposed());
        });
  }

 private:
  SymmetricOf<float> sample_gram_in(float, bool centred, const Stop& stop) const override {
    return gram_of_rows<float>(x_, centred, stop);
  }
  Symmetric sample_gram_in(double, bool centred, const Stop& stop) const override {
    return gram_of_rows<double>(x_, centred, stop);
  }

  MatrixView<Stored> x_;
  Uninitialised<Stored> owned_;
};

}  // namespace

template <class Stored>
std::unique_ptr<HostDesign> make_design(const MatrixView<Stored>& x, std::vector<Index> starts) {
  if (starts.empty()) starts = {0, x.rows};
  require_task_starts(starts, x.rows);
  return std::make_unique<CpuDesign<Stored>>(x, std::move(starts));
}

template std::unique_ptr<HostDesign> make_design(const MatrixView<float>&, std::vector<Index>);
template std::unique_ptr<HostDesign> make_design(const MatrixView<double>&, std::vector<Index>);

}  // namespace structsparse
