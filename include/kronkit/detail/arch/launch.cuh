// The one place where kernels are loaded and launched, and the question of what they may use.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/arch/launch_shape.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/error.hpp>

#include <cuda_runtime.h>

#include <cstddef>

namespace kronkit::detail::arch {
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

/// The most blocks of a cluster in the stream's context, which a green context or a MIG slice may lower. It is 0 where
/// there are no clusters.
template <class Unused = void>
int largest_cluster(cudaStream_t stream) {
  int blocks = 0;
  if (built_architecture<Unused>() >= 90) {
    const cudaLaunchConfig_t config{dim3(max_cluster_blocks), dim3(warp_size), 0, stream, nullptr, 0};
    check_cuda(cudaOccupancyMaxPotentialClusterSize(&blocks, empty_kernel<Unused>, &config), "sizing a cluster");
  }
  return smaller(blocks, max_cluster_blocks);
}

/// Does all that could make a kernel's launch fail later: loads it, and lets it have the card's whole shared memory.
inline void load(const void* kernel) {
  // cudaFuncSetAttribute would clear the error that the caller's own last launch has left for cudaGetLastError.
  static const auto set_attribute = [] {
    void* found = nullptr;
    check_cuda(cudaGetDriverEntryPointByVersion("cuKernelSetAttribute", &found, 12000, cudaEnableDefault, nullptr),
               "querying the driver");
    return reinterpret_cast<cudaError_t (*)(cudaFuncAttribute, int, cudaKernel_t, int)>(found);
  }();
  const device_info& device = current_device();
  const relaxed_capture relaxed;
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  cudaKernel_t handle = nullptr;
  check_cuda(cudaGetKernel(&handle, kernel), "loading a kernel");
  const int most = device.shared_bytes_per_block - static_cast<int>(attributes.sharedSizeBytes);
  check_cuda(set_attribute(cudaFuncAttributeMaxDynamicSharedMemorySize, most, handle, device.ordinal),
             "raising a kernel's shared memory");
}

/// Puts kernels on a stream.
struct queue {
  cudaStream_t stream = nullptr;
  bool is_dependent = false;  ///< The next kernel may start early; see dependent_launch.cuh.
  bool only_loads = false;    ///< A rehearsal, which a kernel with over 48 KB of shared memory needs once on a device.

  /// Launches at most max_blocks blocks.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), const launch_shape& shape, const Arguments&... arguments) const {
    if (only_loads) {
      load(reinterpret_cast<const void*>(kernel));
      return;
    }
    cudaLaunchAttribute attributes[most_attributes];
    const cudaLaunchConfig_t config = describe(shape, attributes);
    check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  }

  /// How many clusters of such a launch run at once. That depends on how the context's multiprocessors are grouped.
  template <class... Parameters>
  int resident_clusters(void (*kernel)(Parameters...), const launch_shape& shape) const {
    int clusters = 1;
    if (!only_loads) {
      cudaLaunchAttribute attributes[most_attributes];
      const cudaLaunchConfig_t config = describe(shape, attributes);
      check_cuda(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config), "counting a kernel's clusters");
    }
    return clusters;
  }

  /// For a kernel that depends on the one just launched.
  [[nodiscard]] queue next() const { return {stream, true, only_loads}; }

 private:
  static constexpr int most_attributes = 3;

  cudaLaunchConfig_t describe(const launch_shape& shape, cudaLaunchAttribute* attributes) const {
    cudaLaunchConfig_t config{dim3(static_cast<unsigned>(smaller(shape.blocks, max_blocks))),
                              dim3(static_cast<unsigned>(shape.threads)),
                              static_cast<std::size_t>(shape.shared_bytes),
                              stream,
                              attributes,
                              0};
    const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
      return (attributes[config.numAttrs++] = {id, {}, {}}).val;
    };
    if (is_dependent && built_architecture() >= 90) {
      add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
      // Otherwise it would keep the split of the kernel before it. Older drivers lack the attribute.
      if (const device_info& device = current_device(); shape.is_alone && device.driver_version >= 12050) {
        add(cudaLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout =
            100U * shape.shared_bytes / device.shared_bytes_per_block;
      }
    }
    if (shape.cluster_blocks > 0) {
      add(cudaLaunchAttributeClusterDimension).clusterDim = {static_cast<unsigned>(shape.cluster_blocks), 1, 1};
    }
    return config;
  }
};

/// For a kernel with at most 48 KB of shared memory.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const launch_shape& shape, cudaStream_t stream,
            const Arguments&... arguments) {
  queue{stream}.launch(kernel, shape, arguments...);
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::arch
