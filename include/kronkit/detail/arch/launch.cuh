// The one place where kernels are launched, and the question of which code they were built as.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/config.hpp>
#include <kronkit/error.hpp>

#include <cuda_runtime.h>

#include <cstddef>

namespace kronkit::detail::arch {

/// Grids are one-dimensional, because only that axis is this long. Kernels with more work than blocks loop.
inline constexpr index_t max_blocks = 0x7fffffff;

struct launch_shape {
  index_t blocks = 1;
  int threads = warp_size;
  int shared_bytes = 0;
  bool is_dependent = false;  ///< See dependent_launch.cuh.
  int cluster_blocks = 0;     ///< For a kernel that uses cluster.cuh.
  bool is_alone = false;      ///< One block fills a multiprocessor, so what shared memory it leaves should be L1.
};

inline namespace KRONKIT_TARGET {

template <class Unused = void>
__global__ void empty_kernel() {}

/// The architecture that the running code was compiled for (90 for sm_90), which may be older than the card.
template <class Unused = void>
int built_architecture() {
  return once_per_device([](int) {
    const relaxed_capture relaxed;
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, empty_kernel<Unused>), "loading kernels for this device");
    return attributes.ptxVersion;
  });
}

/// Calls `use` with the runtime's description of a launch, once the kernel may have that much shared memory.
template <class Kernel, class Use>
void with_config(Kernel kernel, const launch_shape& shape, cudaStream_t stream, Use use) {
  constexpr int default_shared_bytes = 48 * 1024;
  if (shape.shared_bytes > default_shared_bytes) {
    // Always the card's maximum: a limit set to this call's size would race with other host threads.
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    current_device().shared_bytes_per_block),
               "raising a kernel's shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks < max_blocks ? shape.blocks : max_blocks));
  config.blockDim = dim3(static_cast<unsigned>(shape.threads));
  config.dynamicSmemBytes = static_cast<std::size_t>(shape.shared_bytes);
  config.stream = stream;
  cudaLaunchAttribute attributes[3] = {};
  config.attrs = attributes;
  if (shape.is_dependent && built_architecture() >= 90) {
    cudaLaunchAttribute& early_start = attributes[config.numAttrs++];
    early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early_start.val.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.is_dependent && shape.is_alone && built_architecture() >= 90) {
    // Otherwise it would keep the split of the kernel before it.
    cudaLaunchAttribute& split = attributes[config.numAttrs++];
    split.id = cudaLaunchAttributePreferredSharedMemoryCarveout;
    split.val.sharedMemCarveout = 100U * shape.shared_bytes / current_device().shared_bytes_per_block;
  }
  if (shape.cluster_blocks > 0) {
    cudaLaunchAttribute& cluster = attributes[config.numAttrs++];
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(shape.cluster_blocks), 1, 1};
  }
  use(config);
}

/// Launches at most max_blocks blocks. A kernel has static or dynamic shared memory, but not both past 48 KB.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const launch_shape& shape, cudaStream_t stream,
            const Arguments&... arguments) {
  with_config(kernel, shape, stream, [&](const cudaLaunchConfig_t& config) {
    check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  });
}

/// How many clusters of such a launch run at once. That depends on how the card's multiprocessors are grouped.
template <class... Parameters>
int resident_clusters(void (*kernel)(Parameters...), const launch_shape& shape) {
  int clusters = 0;
  with_config(kernel, shape, nullptr, [&](const cudaLaunchConfig_t& config) {
    check_cuda(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config), "counting a kernel's clusters");
  });
  return clusters;
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::arch
