#pragma once

#include <kronkit/detail/core/config.hpp>

namespace kronkit::detail::arch {

/// Like __syncthreads, among the `count` threads (whole warps) that name barrier `id`, from 0 to 15. __syncthreads
/// is barrier 0, so the two must not be pending together.
KRONKIT_DEVICE void named_barrier(int id, int count) {
  asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(count) : "memory");
}

/// Leaves the multiprocessor to other warps for a moment, in a loop that waits for one of them.
KRONKIT_DEVICE void pause() { __nanosleep(100); }

}  // namespace kronkit::detail::arch
