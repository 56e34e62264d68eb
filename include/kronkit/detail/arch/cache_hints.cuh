// Accesses that tell L2 what it should hold.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/config.hpp>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::arch {

/// Asks for a range of global memory to be brought into L2. Both are multiples of 16. Before sm_90 it does nothing.
KRONKIT_DEVICE void prefetch_range([[maybe_unused]] const void* global, [[maybe_unused]] std::uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
#endif
}

/// The same for the cache line of one address, on any card.
KRONKIT_DEVICE void prefetch_line(const void* global) { asm volatile("prefetch.global.L2 [%0];" ::"l"(global)); }

/// A load of a float or double, or zero if not `valid`, for which L2 fetches the whole cache line.
template <class T>
KRONKIT_DEVICE T load_with_line(const T* global, bool valid) {
  T value = 0;
  const int loads = valid ? 1 : 0;
  if constexpr (sizeof(T) == 4) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.L2::128B.f32 %0, [%1]; }"
                 : "+f"(value)
                 : "l"(global), "r"(loads));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.L2::128B.f64 %0, [%1]; }"
                 : "+d"(value)
                 : "l"(global), "r"(loads));
  }
  return value;
}

/// A store whose cache line is among the first to be evicted.
template <class T>
KRONKIT_DEVICE void store_evicted(T* global, const aligned_vector<T>& values) {
  std::uint32_t words[4];
  std::memcpy(words, &values, sizeof words);
  asm volatile("st.global.cs.v4.b32 [%0], {%1,%2,%3,%4};" ::"l"(global), "r"(words[0]), "r"(words[1]), "r"(words[2]),
               "r"(words[3])
               : "memory");
}

}  // namespace kronkit::detail::arch
