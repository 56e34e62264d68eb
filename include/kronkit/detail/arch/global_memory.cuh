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

/// One 16-byte store. In an unrolled loop with a run-time stride, nvcc splits a plain one into words.
template <class T>
KRONKIT_DEVICE void store_packet(T* global, const packet<T>& values) {
  std::uint32_t words[4];
  std::memcpy(words, &values, sizeof words);
  asm volatile("st.global.v4.b32 [%0], {%1,%2,%3,%4};" ::"l"(__cvta_generic_to_global(global)), "r"(words[0]),
               "r"(words[1]), "r"(words[2]), "r"(words[3]));
}

/// The same if `valid`, without the branch that an `if` would put around it.
template <class T>
KRONKIT_DEVICE void store_packet(T* global, const packet<T>& values, bool valid) {
  std::uint32_t words[4];
  std::memcpy(words, &values, sizeof words);
  asm volatile("{ .reg .pred valid; setp.ne.b32 valid, %5, 0; @valid st.global.v4.b32 [%0], {%1,%2,%3,%4}; }" ::"l"(
                   __cvta_generic_to_global(global)),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(valid ? 1 : 0));
}

}  // namespace kronkit::detail::arch
