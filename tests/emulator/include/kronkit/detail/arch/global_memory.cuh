// Stands in for accesses of global memory.
#pragma once

#include <kronkit/detail/core/access.hpp>

namespace kronkit::detail::arch {

template <class T>
T* as_global(T* pointer) {
  return pointer;
}

template <class T, int Size>
void store_vector(T* global, const aligned_vector<T, Size>& values, bool valid = true) {
  if (valid) {
    values.store(global);
  }
}

}  // namespace kronkit::detail::arch
