#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "base/types.hpp"

namespace structsparse {

/// An array in a device's memory, zeroed at first. Only kernels read its elements.
///
/// A device (see kernels/cpu/device.hpp) provides memory, for_each and reduce. The kernels in this folder are written
/// on those alone; each device specialises the few that are not: Design, lattice_kernels and average_flat_regions.
template <class Device, class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : size_(size), data_(size ? static_cast<T*>(Device::allocate(size * sizeof(T))) : nullptr) {}

  /// A copy of host values, converted to T.
  template <class Range>
  static Buffer from(const Range& values) {
    Buffer buffer(std::ssize(values));
    if constexpr (std::is_same_v<typename Range::value_type, T>) {
      buffer.upload(values);
    } else if constexpr (Device::reads_host_memory) {
      std::ranges::transform(values, buffer.data(), [](auto value) { return static_cast<T>(value); });
    } else {
      const std::vector<T> rounded(values.begin(), values.end());
      buffer.upload(rounded);
    }
    return buffer;
  }

  [[nodiscard]] Index size() const noexcept { return size_; }
  T* data() noexcept { return data_.get(); }
  const T* data() const noexcept { return data_.get(); }

  void upload(std::span<const T> values) { Device::copy(data(), values.data(), size_ * sizeof(T)); }

  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(size_);
    Device::copy(values.data(), data(), size_ * sizeof(T));
    return values;
  }

 private:
  struct Release {
    void operator()(T* data) const noexcept { Device::release(data); }
  };

  Index size_ = 0;
  std::unique_ptr<T, Release> data_;
};

/// Lends host tables to a device, and keeps copies if it cannot read them.
template <class Device, class T>
class Tables {
 public:
  const T* of(const std::vector<T>& values) {
    if constexpr (Device::reads_host_memory) return values.data();
    return copies_.emplace_back(Buffer<Device, T>::from(values)).data();
  }

 private:
  std::vector<Buffer<Device, T>> copies_;
};

}  // namespace structsparse
