#pragma once

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <functional>
#include <optional>

namespace kronkit::emulator {

inline constexpr unsigned max_block_threads = 1024;
inline constexpr unsigned max_cluster_blocks = 8;

/// Clusters lie along x.
inline std::optional<unsigned> blocks_per_cluster(const cudaLaunchConfig_t& config) {
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    if (config.attrs[i].id == cudaLaunchAttributeClusterDimension) {
      return config.attrs[i].val.clusterDim.x;
    }
  }
  return std::nullopt;
}

/// Runs a grid whose shape is valid. Grids from several host threads take turns.
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

inline int environment_or(const char* name, int otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets the environment.
  return text == nullptr ? otherwise : static_cast<int>(std::strtol(text, nullptr, 10));
}

}  // namespace kronkit::emulator
