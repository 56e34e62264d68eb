// Clusters: neighbouring blocks that run together, and can reach each other's shared memory. The planner takes them
// only in code that was built for sm_90 or later.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::arch {

/// The block's number in its cluster. It is read anew each time, so that what follows from it takes no registers.
KRONKIT_DEVICE int cluster_rank() {
  int rank = 0;
#if __CUDA_ARCH__ >= 900
  asm volatile("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
#endif
  return rank;
}

/// Distributed shared memory: the same place in block `rank`, which must not exit while others use it.
KRONKIT_DEVICE std::byte* map_shared_rank(std::byte* shared, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  return static_cast<std::byte*>(__cluster_map_shared_rank(shared, rank));
#else
  return shared;
#endif
}

/// Which of its writes a thread releases to those that wait for it. The more, the longer it takes to arrive.
enum class release : std::uint8_t { nothing, own_shared_memory, everything };

/// Half of the cluster's barrier. Whole warps arrive, and each waits before it arrives again. cuda::ptx
/// lacks these aligned forms, and its header adds half a second to every file.
template <release Writes>
KRONKIT_DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900
  constexpr bool has_narrow_fence = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208;
  if constexpr (Writes == release::own_shared_memory && has_narrow_fence) {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed.aligned;" ::
                     : "memory");
  } else if constexpr (Writes == release::nothing) {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  } else {
    asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
  }
#endif
}

KRONKIT_DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
#endif
}

}  // namespace kronkit::detail::arch
