// Dynamic shared memory, and asynchronous copies into it. Before sm_80 the copies complete at once.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/config.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::arch {

/// The block's dynamic shared memory, aligned to 16 bytes.
KRONKIT_DEVICE std::byte* dynamic_shared() {
  extern __shared__ uint4 kronkit_dynamic_shared[];
  return reinterpret_cast<std::byte*>(kronkit_dynamic_shared);
}

/// Starts a copy of 4, 8 or 16 bytes, aligned to their size at both ends. If not `valid`, it writes zeros and does not
/// read `global`. With an `Around` of 128 or 256, L2 fetches that much in one trip, for whoever reads the neighbours.
template <int Bytes, int Around = 0>
KRONKIT_DEVICE void cp_async(void* shared, const void* global, bool valid = true) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  const int read = valid ? Bytes : 0;
  if constexpr (Bytes == 16 && Around == 0) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(global), "r"(read) : "memory");
  } else if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::%3B [%0], [%1], 16, %2;" ::"r"(address), "l"(global), "r"(read),
                 "n"(Around)
                 : "memory");
  } else if constexpr (Around == 0) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(global), "n"(Bytes), "r"(read)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global.L2::%4B [%0], [%1], %2, %3;" ::"r"(address), "l"(global), "n"(Bytes),
                 "r"(read), "n"(Around)
                 : "memory");
  }
#else
  using words = aligned_vector<std::uint32_t, Bytes / 4>;
  *static_cast<words*>(shared) = valid ? *static_cast<const words*>(global) : words{};
#endif
}

/// Closes a group of this thread's copies. A group may be empty.
KRONKIT_DEVICE void cp_async_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most `Pending` of this thread's groups are unfinished. Other threads need a barrier after it.
template <int Pending>
KRONKIT_DEVICE void cp_async_wait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

}  // namespace kronkit::detail::arch
