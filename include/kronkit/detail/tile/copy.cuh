// Copies between global and shared memory: of one element, and of a contiguous span.
#pragma once

#include <kronkit/detail/arch/shared_memory.cuh>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/tile/team.cuh>

#include <cstdint>

namespace kronkit::detail::tile {

template <class T>
KRONKIT_DEVICE T* shared_at(int byte_offset) {
  return reinterpret_cast<T*>(arch::dynamic_shared() + byte_offset);
}

/// Starts the copy of one element from any legal address, or of a zero if not `valid`. Runs of such copies
/// share their end lines with other runs, so L2 is asked for whole lines.
template <class T>
KRONKIT_DEVICE void fetch_element(T* shared, const T* global, bool valid = true) {
  if constexpr (is_complex_v<T>) {
    const auto* parts = reinterpret_cast<const real_t<T>*>(global);
    fetch_element(&shared->re, parts, valid);
    fetch_element(&shared->im, parts + 1, valid);
  } else if constexpr (sizeof(T) >= 4) {
    arch::cp_async<sizeof(T), cache_line_bytes>(shared, global, valid);
  } else {
    *shared = valid ? *global : T{};
  }
}

/// The same for entry `offset` of a factor, which may be stored as real numbers.
template <class T>
KRONKIT_DEVICE void fetch_entry(T* shared, const void* data, index_t offset, bool real, bool valid = true) {
  if constexpr (is_complex_v<T>) {
    const auto* const parts = static_cast<const real_t<T>*>(data) + (real ? offset : 2 * offset);
    fetch_element(&shared->re, parts, valid);
    fetch_element(&shared->im, real ? parts : parts + 1, valid && !real);
  } else {
    fetch_element(shared, static_cast<const T*>(data) + offset, valid);
  }
}

/// Asynchronous copies are fastest if this is the same at both ends.
KRONKIT_DEVICE int bytes_into_line(const void* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % cache_line_bytes);
}

/// For a span that starts equally far into a 16-byte vector at both ends. The team shares out the calls
/// `copy_vector(global, shared)`, and `copy_element` for the few at each end.
template <class Global, class Shared, class CopyVector, class CopyElement>
KRONKIT_DEVICE void copy_span(int length, team us, Global* global, Shared* shared, CopyVector copy_vector,
                              CopyElement copy_element) {
  constexpr int width = vector_bytes / sizeof(Global);
  const int head = smaller(length, (width - bytes_into_line(global) / int{sizeof(Global)}) & (width - 1));
  const int body = (length - head) & -width;
  const int step = us.threads() * width;
  int at = head + us.thread() * width;
  KRONKIT_NO_UNROLL
  for (; at + 3 * step < head + body; at += 4 * step) {
    KRONKIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      copy_vector(global + (at + i * step), shared + (at + i * step));
    }
  }
  KRONKIT_NO_UNROLL
  for (; at < head + body; at += step) {
    copy_vector(global + at, shared + at);
  }
  if (const int i = us.thread() < head ? us.thread() : us.thread() + body; i < length) {
    copy_element(global + i, shared + i);
  }
}

}  // namespace kronkit::detail::tile
