// Loads and stores of global memory: of one element at any legal address, and of an aligned vector in one instruction.
#pragma once

#include <kronkit/detail/core/scalar.hpp>

namespace kronkit::detail {

/// The widest access of one thread.
inline constexpr int vector_bytes = 16;

inline constexpr index_t sector_bytes = 32;
inline constexpr index_t cache_line_bytes = 128;

/// Shared memory's banks repeat after this.
inline constexpr int bank_row_bytes = 128;

/// Neighbouring elements that move together. Its address must be a multiple of its size.
template <class T, int Size = vector_bytes / static_cast<int>(sizeof(T))>
struct alignas(Size * sizeof(T)) aligned_vector {
  static constexpr int size = Size;
  T values[Size];

  KRONKIT_HOST_DEVICE T& operator[](int i) { return values[i]; }
  KRONKIT_HOST_DEVICE const T& operator[](int i) const { return values[i]; }

  KRONKIT_HOST_DEVICE static aligned_vector load(const T* from) {
    return *reinterpret_cast<const aligned_vector*>(from);
  }
  KRONKIT_HOST_DEVICE void store(T* to) const { *reinterpret_cast<aligned_vector*>(to) = *this; }
};

/// A complex value moves part by part, because std::complex is aligned only like its parts.
template <class T>
KRONKIT_HOST_DEVICE T load_element(const T* from) {
  if constexpr (is_complex_v<T>) {
    const auto* parts = reinterpret_cast<const real_t<T>*>(from);
    return {parts[0], parts[1]};
  } else {
    return *from;
  }
}

template <class T>
KRONKIT_HOST_DEVICE void store_element(T* to, T value) {
  if constexpr (is_complex_v<T>) {
    auto* parts = reinterpret_cast<real_t<T>*>(to);
    parts[0] = value.re;
    parts[1] = value.im;
  } else {
    *to = value;
  }
}

}  // namespace kronkit::detail
