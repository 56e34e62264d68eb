// Programmatic dependent launch (PDL): a kernel sets itself up on the multiprocessors that the one before it has left.
// Before sm_90 these do nothing, and kernels start in turn.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda_runtime.h>

namespace kronkit::detail::arch {

/// Once all blocks have called this, a next kernel whose launch `is_dependent` may start.
KRONKIT_DEVICE void launch_dependents() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Such a kernel calls this before it touches memory that the one before it uses.
KRONKIT_DEVICE void wait_for_prerequisites() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

}  // namespace kronkit::detail::arch
