// The ends of the kernels: elements on their way into shared memory, and diagonal factors on the way out.
#pragma once

#include <kronkit/detail/arch/shared_memory.cuh>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/kron_matmul/parameters.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>

#include <cstdint>

namespace kronkit::detail::factorwise {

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

/// A stretch is one run of memory, which shared memory holds equally far into a vector at least. Threads share out the
/// calls `copy_vector(global, shared)`, and `copy_element` for the few at each end.
template <class Global, class Shared, class CopyPacket, class CopyElement>
KRONKIT_DEVICE void for_stretch(int length, int thread, int threads, Global* global, Shared* shared,
                                CopyPacket copy_vector, CopyElement copy_element) {
  constexpr int width = vector_bytes / sizeof(Global);
  const int head = smaller(length, (width - bytes_into_line(global) / int{sizeof(Global)}) & (width - 1));
  const int body = (length - head) & -width;
  int at = head + thread * width;
  KRONKIT_NO_UNROLL
  for (; at + 3 * threads * width < head + body; at += 4 * threads * width) {
    KRONKIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      copy_vector(global + (at + i * threads * width), shared + (at + i * threads * width));
    }
  }
  KRONKIT_NO_UNROLL
  for (; at < head + body; at += threads * width) {
    copy_vector(global + at, shared + at);
  }
  if (const int i = thread < head ? thread : thread + body; i < length) {
    copy_element(global + i, shared + i);
  }
}

/// The product of the diagonal factors at `position` of their joint index; in a sum, their sum with the identities.
/// If `along`, the vector runs along the fastest of them. Otherwise all of its weights are the same.
template <class T, int Width>
KRONKIT_DEVICE void find_weights(const epilogue& finish, index_t batch, index_t position, bool along,
                                 accumulator_t<T> (&weights)[Width]) {
  using scalar = accumulator_t<T>;
  KRONKIT_UNROLL
  for (scalar& weight : weights) {
    weight = convert<scalar>(finish.is_sum ? finish.identities : 1);
  }
  KRONKIT_NO_UNROLL
  for (int d = 0; d < finish.diagonals.size; ++d) {
    const diagonal_leaf& factor = finish.diagonals[d];
    const index_t first = batch * factor.batch_stride + factor.size.take_digit(position) * factor.stride;
    scalar entry{};
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      if (i == 0 || (d == 0 && along)) {
        entry = convert<scalar>(load_entry<T>(factor.data, first + i * factor.stride, factor.real, factor.conjugate));
      }
      weights[i] = finish.is_sum ? weights[i] + entry : weights[i] * entry;
    }
  }
}

}  // namespace kronkit::detail::factorwise
