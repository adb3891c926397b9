#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "base/types.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace structsparse {

inline constexpr std::align_val_t cache_line{64};

/// Uninitialised memory. Large blocks ask for huge pages, since page faults and address translation otherwise cost as
/// much as streaming them.
inline void* allocate_aligned(std::size_t bytes) {
  void* memory = ::operator new(bytes, cache_line);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge = std::size_t{1} << 21;
  if (void* first = memory; bytes >= 2 * huge && std::align(huge, huge, first, bytes))
    madvise(first, bytes / huge * huge, MADV_HUGEPAGE);
#endif
  return memory;
}

struct ReleaseAligned {
  void operator()(void* memory) const noexcept { ::operator delete(memory, cache_line); }
};

template <class T>
using Uninitialised = std::unique_ptr<T[], ReleaseAligned>;

template <class T>
Uninitialised<T> uninitialised(Index size) {
  return Uninitialised<T>(static_cast<T*>(allocate_aligned(size * sizeof(T))));
}

struct ReleaseZeroed {
  void operator()(void* memory) const noexcept { std::free(memory); }
};

template <class T>
using Zeroed = std::unique_ptr<T[], ReleaseZeroed>;

/// Zeros. The pages of a large block take memory only once they are written.
template <class T>
Zeroed<T> zeroed(Index size) {
  Zeroed<T> memory(static_cast<T*>(std::calloc(size, sizeof(T))));
  if (size > 0 && !memory) throw std::bad_alloc();
  return memory;
}

}  // namespace structsparse
