// ldmatrix and stmatrix move four 8 x 8 matrices of 16-bit values between shared memory and a warp's registers.
//
// Lane l gives the address of row l % 8 of matrix l / 8, which is 16 aligned bytes. In word m, lane (g, t) holds values
// 2t and 2t + 1 of row g of matrix m, or of its transpose. They are called only in code for sm_80 or later.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

template <bool Transposed>
KRONKIT_DEVICE void ldmatrix(std::uint32_t (&words)[4], const void* row) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {  // NOLINT(bugprone-branch-clone): it does not compare the instructions.
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
}

template <bool Transposed>
KRONKIT_DEVICE void stmatrix(void* row, const std::uint32_t (&words)[4]) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
#if __CUDA_ARCH__ >= 900
  if constexpr (Transposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  }
#else
  const unsigned lane = threadIdx.x % warp_size;
  KRONKIT_UNROLL
  for (unsigned m = 0; m < 4; ++m) {
    std::uint32_t word = words[m];
    if constexpr (Transposed) {
      asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    }
    const std::uint32_t mine = __shfl_sync(all_lanes, address, static_cast<int>(8 * m + lane / 4)) + lane % 4 * 4;
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(mine), "r"(word) : "memory");
  }
#endif
}

}  // namespace kronkit::detail::arch
