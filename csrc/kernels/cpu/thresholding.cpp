#include "kernels/cpu/thresholding.hpp"

#include "kernels/cpu/device.hpp"

namespace structsparse {

template <class T>
void prox_group(std::span<const T> v, std::span<const Index> labels, Index n_groups, double weight, std::span<T> out) {
  require(labels.size() == v.size() && out.size() == v.size(), "group needs a label for each feature");
  // Two sweeps in the order of v cost less than sorting it into groups once.
  Vector shares(n_groups);
  for (std::size_t j = 0; j < v.size(); ++j) {
    require(static_cast<std::size_t>(labels[j]) < shares.size(), "group labels are out of range");
    shares[labels[j]] += square<double>(v[j]);
  }
  Cpu::for_each(n_groups, [=, share = shares.data()](Index g) { share[g] = 1 - ball_factor(share[g], weight); });
  Cpu::for_each(std::ssize(v), [=, share = shares.data()](Index j) {
    out[j] = static_cast<T>(share[labels[j]]) * v[j] + T{0};  // adding 0 clears the sign of a zero
  });
}

template void prox_group(std::span<const float>, std::span<const Index>, Index, double, std::span<float>);
template void prox_group(std::span<const double>, std::span<const Index>, Index, double, std::span<double>);

}  // namespace structsparse
