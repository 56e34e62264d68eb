#pragma once

#include <kronkit/detail/arch/barrier.cuh>
#include <kronkit/detail/core/integer.hpp>

#include <cuda_runtime.h>

namespace kronkit::detail::tile {

KRONKIT_DEVICE int lane_id() { return static_cast<int>(threadIdx.x % warp_size); }

// A shuffle hides a value from the compiler, which would work out all that follows from it ahead of a kernel's loops,
// and then spill that. It also shows that all lanes agree on the warp, which moves the rest into uniform registers.

KRONKIT_DEVICE int opaque(int value) { return __shfl_sync(all_lanes, value, lane_id()); }

KRONKIT_DEVICE int fresh_lane_id() { return static_cast<int>(static_cast<unsigned>(opaque(lane_id())) % warp_size); }

KRONKIT_DEVICE int warp_id() { return __shfl_sync(all_lanes, static_cast<int>(threadIdx.x / warp_size), 0); }

KRONKIT_DEVICE int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(all_lanes, value);
#else
  for (int distance = 1; distance < warp_size; distance *= 2) {
    value = larger(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
#endif
}

template <class T>
KRONKIT_DEVICE T warp_sum(T value) {
  for (int distance = 1; distance < warp_size; distance *= 2) {
    value += __shfl_xor_sync(all_lanes, value, distance);
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
KRONKIT_DEVICE int warp_sum(int value) { return __reduce_add_sync(all_lanes, value); }
#endif

/// Some whole warps of a block that work together, and meet at the named barrier `number`.
struct team {
  int number;
  int warps;
  int warp;

  KRONKIT_DEVICE static team whole_block() { return {0, static_cast<int>(blockDim.x / warp_size), warp_id()}; }

  [[nodiscard]] KRONKIT_DEVICE int threads() const { return warps * warp_size; }
  [[nodiscard]] KRONKIT_DEVICE int thread() const { return warp * warp_size + lane_id(); }
  KRONKIT_DEVICE void sync() const { arch::named_barrier(number, threads()); }

  /// The same team, counted from another warp. A short job keeps only the first few busy, so the next starts on others.
  [[nodiscard]] KRONKIT_DEVICE team rotated() const {
    return {number, warps, warps <= 4 ? warp : warp < 4 ? warp + warps - 4 : warp - 4};
  }
};

}  // namespace kronkit::detail::tile
