// Stands in for cache hints. A prefetch checks its range, and reads both ends for the sanitizer to see.
#pragma once

#include <kronkit/detail/core/access.hpp>

#include <emulator/threads.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

inline void prefetch_range(const void* global, std::uint32_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(global) % 16 != 0 || bytes % 16 != 0 || bytes == 0) {
    emulator::fault("misaligned or empty prefetch");
  }
  const auto* range = static_cast<const volatile char*>(global);
  static_cast<void>(range[0]);
  static_cast<void>(range[bytes - 1]);
}

inline void prefetch_line(const void* global) { static_cast<void>(*static_cast<const volatile char*>(global)); }

template <class T>
T load_with_line(const T* global, bool valid) {
  return valid ? *global : 0;
}

template <class T>
void store_evicted(T* global, const aligned_vector<T>& values) {
  values.store(global);
}

}  // namespace kronkit::detail::arch
