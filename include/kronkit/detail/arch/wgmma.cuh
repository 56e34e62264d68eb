// Hopper's wgmma instructions, which only a build for sm_90a has. A warpgroup, of four warps from a multiple of four,
// issues each one. A warp has 16 rows of A and of D, in the layouts that mma.cuh gives for k = 16.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/config.hpp>

#include <cuda_runtime.h>

#include <cstdint>

namespace kronkit::detail::arch {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define KRONKIT_HAS_WGMMA true
#else
#define KRONKIT_HAS_WGMMA false
#endif

/// Host code cannot tell sm_90a from sm_90, and files of both kinds may offer the same kernel. So a kernel's launch
/// bounds allow a warpgroup only with KRONKIT_HAS_WGMMA, and this asks the one that was loaded.
inline bool has_wgmma(const void* kernel) {
  const relaxed_capture relaxed;
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return attributes.maxThreadsPerBlock > warp_size;
}

/// Two floats, rounded to the nearest finite bf16, the first in the low half.
KRONKIT_DEVICE std::uint32_t cvt_satfinite_bf16x2(float low, float high) {
  std::uint32_t word = 0;
  asm("cvt.rn.satfinite.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

/// Keeps the compiler from moving a register's other uses across this place.
KRONKIT_DEVICE void pin(std::uint32_t& word) { asm volatile("" : "+r"(word)); }
KRONKIT_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)); }

/// Comes between the last write of a register and a wgmma that uses it.
KRONKIT_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Waits for all that the warpgroup has issued. Until then its registers and B must stay as they are.
KRONKIT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// A place in shared memory, as wgmma takes it. The whole warp has the same, which a shuffle tells the compiler.
class matrix_descriptor {
 public:
  KRONKIT_DEVICE explicit matrix_descriptor(const void* shared)
      : address_(__shfl_sync(all_lanes, static_cast<std::uint32_t>(__cvta_generic_to_shared(shared)) / 16 % (1U << 14U),
                             0)) {}

  [[nodiscard]] KRONKIT_DEVICE std::uint64_t at(int bytes) const {
    return std::uint64_t{256 / 16} << 32U | (address_ + (128U / 16 << 16U) + bytes / 16);
  }

 private:
  std::uint32_t address_;
};

#define KRONKIT_FOUR_SUMS(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define KRONKIT_SIXTEEN_SUMS(i) \
  KRONKIT_FOUR_SUMS(i), KRONKIT_FOUR_SUMS((i) + 4), KRONKIT_FOUR_SUMS((i) + 8), KRONKIT_FOUR_SUMS((i) + 12)

/// D = A B, plus D if it `adds`, for N = 32 or 64 columns of bf16. The unit truncates its sums. B(k, n) lies in shared
/// memory at b[n / 8][k / 8][n % 8][k % 8].
template <int N>
// NOLINTNEXTLINE(readability-non-const-parameter): the instruction writes it.
KRONKIT_DEVICE void wgmma_m64k16(float* d, const std::uint32_t (&a)[4], std::uint64_t b, bool adds) {
  const int scale = adds ? 1 : 0;
  if constexpr (N == 32) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %21, 0; wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19}, %20, p, 1, 1, 0; }"
        : KRONKIT_SIXTEEN_SUMS(0)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(scale));
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %37, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,"
        "%29,%30,%31}, {%32,%33,%34,%35}, %36, p, 1, 1, 0; }"
        : KRONKIT_SIXTEEN_SUMS(0), KRONKIT_SIXTEEN_SUMS(16)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(scale));
  }
}

#undef KRONKIT_SIXTEEN_SUMS
#undef KRONKIT_FOUR_SUMS

}  // namespace kronkit::detail::arch
