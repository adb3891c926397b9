#include "kernels/cpu/thresholding.hpp"

#include <atomic>
#include <numeric>
#include <optional>

#include "kernels/cpu/device.hpp"
#include "kernels/cpu/packs.hpp"

namespace structsparse {

STRUCTSPARSE_INLINE_BEGIN

namespace {

constexpr Index piece = 1 << 15;  // the values of one thread's task
constexpr Index ahead = 384;      // how far ahead of a loop its values are fetched
constexpr Index batch = 32;       // runs that are scaled together
constexpr Index stretches = 8, stretch = 41, block = stretches * stretch;

/// Replaces each group's sum of squares by the share of the group that is kept. Returns their total.
double to_shares(std::span<double> squares, double weight) {
  double total = 0, *values = squares.data();
#pragma omp simd reduction(+ : total)
  for (std::size_t g = 0; g < squares.size(); ++g) total += values[g], values[g] = 1 - ball_factor(values[g], weight);
  return total;
}

/// A whole number of groups. Each `shrink` returns the sum of the squares of v. Adding 0 clears the sign of a zero.
template <class T, class Label>
struct Grouped {
  const T* v;
  const Label* labels;
  T* out;
  Index size;
  double weight;

  /// Where the label changes. It skips ahead, so that is the end of the run only if the labels are sorted.
  [[nodiscard]] Index end_of_run(Index j) const {
    const Label label = labels[j];
    while (j + 32 < size && labels[j + 32] == label) j += 32;
    while (j < size && labels[j] == label) ++j;
    return j;
  }

  void prefetch(Index j) const { __builtin_prefetch(v + j), __builtin_prefetch(labels + j); }

  template <int Lanes>
  [[nodiscard]] double squares(Index first, Index last) const {
    Pack<double, Lanes> sums{}, x, places;
    for (int lane = 0; lane < Lanes; ++lane) places[lane] = lane;
    for (; first + Lanes < last; first += Lanes)
      prefetch(first + ahead), load<double, Lanes>(x, v + first), sums += x * x;
    if (first + Lanes <= size) [[likely]] {
      prefetch(first + ahead), load<double, Lanes>(x, v + first);
      sums += places < static_cast<double>(last - first) ? x * x : 0;
      return sum_of_lanes<double, Lanes>(sums);
    }
    return std::accumulate(v + first, v + last, sum_of_lanes<double, Lanes>(sums),
                           [](double sum, double y) { return sum + y * y; });
  }

  /// The last pack runs on into the next run, which is written later.
  template <int Lanes>
  void scale(Index first, Index last, T share) const {
    const Index end = std::min(last, size - Lanes);
    for (Pack<T, Lanes> x; first < end; first += Lanes)
      load<T, Lanes>(x, v + first), store(out + first, share * x + T{0});
    for (; first < last; ++first) [[unlikely]]
      out[first] = share * v[first] + T{0};
  }

  /// Shrinks a batch of runs of one length, each within Packs packs. Nothing is written unless the labels agree.
  template <int Lanes, int Packs>
  [[nodiscard]] bool shrink_even(Index first, Index length, double& total) const {
    Pack<double, Lanes> x, places;
    for (int lane = 0; lane < Lanes; ++lane) places[lane] = (Packs - 1) * Lanes + lane;
    const auto inside = places < static_cast<double>(length);
    double shares[batch];
    Index ends = 0;
    for (Index k = 0, j = first; k < batch; ++k, j += length) {
      Pack<double, Lanes> sums{};
#pragma GCC unroll 4
      for (int p = 0; p < Packs; ++p) {
        if (p * Lanes % 8 == 0) prefetch(j + p * Lanes + ahead);
        load<double, Lanes>(x, v + j + p * Lanes);
        sums += p + 1 < Packs ? x * x : inside ? x * x : 0;
      }
      shares[k] = sum_of_lanes<double, Lanes>(sums);
      ends += labels[j + length - 1] < labels[j + length];
    }
    Label changes = 0;
    for (Index i = first; i < first + batch * length; ++i) changes += labels[i] != labels[i + 1];
    if (ends != batch || changes != batch) return false;
    total += to_shares(shares, weight);
    for (Index k = 0, j = first; k < batch; ++k, j += length)
#pragma GCC unroll 4
      for (int p = 0; p < Packs; ++p) {
        Pack<T, Lanes> y;
        load<T, Lanes>(y, v + j + p * Lanes), store(out + j + p * Lanes, static_cast<T>(shares[k]) * y + T{0});
      }
    return true;
  }

  /// One sweep, a few runs at a time. Each run is guessed to be as long as the one before, and the guesses hold if the
  /// labels then prove sorted. Gives up if they do not, or if runs are so short and uneven that most branches miss.
  template <int Bytes>
  [[nodiscard]] std::optional<double> shrink_runs() const {
    constexpr int lanes = Bytes / sizeof(double);
    Index starts[batch + 1], length = 1, misses = 0;
    double shares[batch], total = 0;
    for (Index j = 0; j < size;) {
      const Index earlier_misses = misses;
      Index count = 0;
      for (starts[0] = j; count < batch && j < size && j - starts[0] < 8 * ahead; starts[++count] = j += length) {
        if (j + length >= size || labels[j + length - 1] != labels[j] || labels[j + length] == labels[j])
          length = end_of_run(j) - j, ++misses;
        shares[count] = squares<lanes>(j, j + length);
      }
      Label falls = 0;
      for (Index i = std::max<Index>(starts[0], 1); i < j; ++i) falls |= labels[i] < labels[i - 1];
      if (falls || misses > batch + j / 32) return {};
      total += to_shares({shares, std::size_t(count)}, weight);
      for (Index k = 0; k < count; ++k) scale<Bytes / sizeof(T)>(starts[k], starts[k + 1], static_cast<T>(shares[k]));
      if (misses > earlier_misses || length > 4 * lanes || j == size || labels[j] < labels[j - 1]) continue;
      with_count<4>(ceil_div(length, lanes), [&](auto packs) {
        while (j + batch * length + lanes < size && shrink_even<lanes, packs>(j, length, total)) j += batch * length;
      });
    }
    return total;
  }

  /// The same in pieces that end where a run ends.
  [[nodiscard]] std::optional<double> shrink_sorted() const {
    std::vector<Index> starts{0};
    while (starts.back() < size) {
      const Index end = end_of_run(std::min(starts.back() + piece, size) - 1);
      if (end < size && labels[end] < labels[end - 1]) return {};
      starts.push_back(end);
    }
    Vector totals(starts.size() - 1);
    std::atomic<bool> failed = false;
    parallel_tasks(std::ssize(totals), size > 2 * piece, [&](Index k) {
      if (failed) return;
      vectorised([&](auto width) {
        const Grouped part{v + starts[k], labels + starts[k], out + starts[k], starts[k + 1] - starts[k], weight};
        const std::optional<double> total = part.template shrink_runs<width>();
        total ? void(totals[k] = *total) : void(failed = true);
      });
    });
    return failed ? std::nullopt : std::optional(std::reduce(totals.begin(), totals.end()));
  }

  /// Adds the squares in [first, last), a block at most, to their groups' sums. A whole block's stretches are
  /// interleaved, so that the additions within a run do not each wait for the one before.
  void add_squares(Index first, Index last, double* sums) const {
    if (last - first < block) {
      for (Index j = first; j < last; ++j) sums[labels[j]] += square<double>(v[j]);
      return;
    }
    for (Index j = first, upcoming = last + block; j < first + stretch; ++j, upcoming += stretches) {
      __builtin_prefetch(v + upcoming), __builtin_prefetch(labels + upcoming);
      Label groups[stretches];
      double x[stretches];
#pragma GCC unroll 8
      for (int k = 0; k < stretches; ++k) groups[k] = labels[j + k * stretch], x[k] = v[j + k * stretch];
#pragma GCC unroll 8
      for (int k = 0; k < stretches; ++k) sums[groups[k]] += square(x[k]);
    }
  }

  /// From the last value down, since the end is what `add_squares` left in cache.
  template <int Lanes>
  void scale_by_label(Index first, Index last, const double* shares) const {
    for (Pack<T, Lanes> x; last - Lanes >= first; last -= Lanes) {
      const Index j = last - Lanes;
      prefetch(j - 2 * ahead), __builtin_prefetch(out + j - 2 * ahead, 1), load<T, Lanes>(x, v + j);
      [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
        const Pack<double, Lanes> share{shares[labels[j + Lane]]...};
        store(out + j, __builtin_convertvector(share, Pack<T, Lanes>) * x + T{0});
      }(std::make_index_sequence<Lanes>{});
    }
    for (Index j = first; j < last; ++j) out[j] = static_cast<T>(shares[labels[j]]) * v[j] + T{0};
  }

  /// Two sweeps in the order of v, which cost less than sorting it into groups once.
  [[nodiscard]] double shrink_scattered() const {
    Vector shares;
    double total = 0;
    vectorised([&](auto) {
      const Grouped local = *this;
      for (Index first = 0; first < size; first += block) {
        const Index last = std::min(first + block, size);
        std::make_unsigned_t<Label> highest = 0;  // a negative label is too high as well
        for (Index j = first; j < last; ++j) highest = larger<decltype(highest)>(highest, labels[j]);
        if (highest > std::min<std::uint64_t>(size, std::numeric_limits<Label>::max()))
          throw std::out_of_range("group labels are out of range");
        if (highest >= shares.size()) shares.resize(std::min<std::size_t>(2 * std::size_t{highest}, size) + 1);
        local.add_squares(first, last, shares.data());
      }
      total = to_shares(shares, weight);
    });
    parallel_tasks(ceil_div(size, piece), size > 2 * piece, [&](Index k) {
      vectorised([&, last = size - k * piece](auto width) {
        Grouped(*this).template scale_by_label<width / sizeof(double)>(std::max<Index>(last - piece, 0), last,
                                                                       shares.data());
      });
    });
    return total;
  }
};

}  // namespace

template <class T>
bool prox_l1(std::span<const T> v, double weight, std::span<T> out) {
  require(out.size() == v.size(), "the output does not match the input");
  std::atomic<bool> finite = true;
  parallel_tasks(ceil_div(std::ssize(v), piece), std::ssize(v) > 2 * piece, [&](Index k) {
    vectorised([&, threshold = static_cast<T>(weight), from = v.data(), to = out.data()](auto) {
      const Index last = std::min(std::ssize(v), (k + 1) * piece);
      std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> faults = 0;
      for (Index j = k * piece; j < last; ++j) {
        faults |= !(std::abs(from[j]) <= std::numeric_limits<T>::max());
        to[j] = soft_threshold(from[j], threshold);
      }
      if (faults) finite = false;
    });
  });
  return finite;
}

template <class T, class Label>
bool prox_group(std::span<const T> v, std::span<const Label> labels, double weight, std::span<T> out) {
  require(labels.size() == v.size() && out.size() == v.size(), "group needs a label for each feature");
  const Grouped<T, Label> all{v.data(), labels.data(), out.data(), std::ssize(v), weight};
  const std::optional<double> total = all.shrink_sorted();
  return squares_in_range<double>(total ? *total : all.shrink_scattered());
}

STRUCTSPARSE_INLINE_END

template bool prox_l1(std::span<const float>, double, std::span<float>);
template bool prox_l1(std::span<const double>, double, std::span<double>);
template bool prox_group(std::span<const float>, std::span<const std::int32_t>, double, std::span<float>);
template bool prox_group(std::span<const float>, std::span<const std::int64_t>, double, std::span<float>);
template bool prox_group(std::span<const double>, std::span<const std::int32_t>, double, std::span<double>);
template bool prox_group(std::span<const double>, std::span<const std::int64_t>, double, std::span<double>);

}  // namespace structsparse
