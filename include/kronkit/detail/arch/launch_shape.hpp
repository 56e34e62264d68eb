#pragma once

#include <kronkit/detail/core/config.hpp>

namespace kronkit::detail::arch {

/// Grids are one-dimensional, because only that axis is this long. Kernels with more work than blocks loop.
inline constexpr index_t max_blocks = 0x7fffffff;

/// Larger clusters are not portable.
inline constexpr int max_cluster_blocks = 8;

struct launch_shape {
  index_t blocks = 1;
  int threads = warp_size;
  int shared_bytes = 0;
  int cluster_blocks = 0;  ///< For a kernel that uses cluster.cuh.
  bool is_alone = false;   ///< One block fills a multiprocessor, so what shared memory it leaves should be L1.
};

}  // namespace kronkit::detail::arch
