// Clusters: neighbouring blocks that run together, and can reach each other's shared memory. Dispatch launches them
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

/// The same place in the shared memory of block `rank`, which must not exit while others use it.
KRONKIT_DEVICE std::byte* in_block(std::byte* shared, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
#endif
  return shared;
}

/// Which of its writes a thread shows to those that wait for it. The more, the longer it takes to arrive.
enum class shows : std::uint8_t { nothing, own_shared_memory, everything };

/// Half of the cluster's barrier. Whole warps arrive, and each waits before it arrives again.
template <shows Writes>
KRONKIT_DEVICE void arrive_in_cluster() {
#if __CUDA_ARCH__ >= 900
  constexpr bool has_narrow_fence = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208;
  if constexpr (Writes == shows::nothing) {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  } else if constexpr (Writes == shows::own_shared_memory && has_narrow_fence) {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed.aligned;" ::
                     : "memory");
  } else {
    asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
  }
#endif
}

KRONKIT_DEVICE void wait_for_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
#endif
}

}  // namespace kronkit::detail::arch
