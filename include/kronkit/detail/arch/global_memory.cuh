#pragma once

#include <kronkit/detail/core/access.hpp>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::arch {

/// For a pointer whose origin the compiler cannot see. Without this, each access would ask what memory it is in.
template <class T>
KRONKIT_DEVICE T* as_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// One store of 8 or 16 bytes, if `valid`. In an unrolled loop with a run-time stride, nvcc splits a plain one into
/// words, and an `if` would put a branch around this one.
template <class T, int Size>
KRONKIT_DEVICE void store_vector(T* global, const aligned_vector<T, Size>& values, bool valid = true) {
  std::uint32_t words[sizeof values / 4];
  std::memcpy(words, &values, sizeof words);
  const auto address = __cvta_generic_to_global(global);
  const int stores = valid ? 1 : 0;
  if constexpr (sizeof values == 8) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p st.global.v2.b32 [%0], {%2,%3}; }" ::"l"(address),
                 "r"(stores), "r"(words[0]), "r"(words[1]));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p st.global.v4.b32 [%0], {%2,%3,%4,%5}; }" ::"l"(address),
                 "r"(stores), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
  }
}

}  // namespace kronkit::detail::arch
