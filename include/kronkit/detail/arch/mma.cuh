// The tensor cores' mma.sync instructions. A whole warp calls each one; lane l is in row group g = l / 4 at position t
// = l % 4. Each adds a 16 x k matrix A times a k x 8 matrix B to a 16 x 8 matrix C, of which a lane holds
//   c[0] = C(g, 2t)   c[1] = C(g, 2t + 1)   c[2] = C(g + 8, 2t)   c[3] = C(g + 8, 2t + 1).
// They are called only in code that was built for sm_80 or later.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::arch {

/// k = 4:  a0 = A(g, t)   a1 = A(g + 8, t)   b = B(t, g).
KRONKIT_DEVICE void mma_m16n8k4([[maybe_unused]] double (&c)[4], [[maybe_unused]] double a0, [[maybe_unused]] double a1,
                                [[maybe_unused]] double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a0), "d"(a1), "d"(b));
#elif __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%4}, {%6}, {%0,%1};\n\t"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%5}, {%6}, {%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a0), "d"(a1), "d"(b));
#elif defined(__CUDA_ARCH__)
  __trap();
#endif
}

/// k = 8:  a = {A(g, t), A(g + 8, t), A(g, t + 4), A(g + 8, t + 4)}   b = {B(t, g), B(t + 4, g)}.
KRONKIT_DEVICE void mma_m16n8k8(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
  mma_m16n8k4(c, a[0], a[1], b[0]);
  mma_m16n8k4(c, a[2], a[3], b[1]);
#endif
}

/// k = 16, for Half = __half or __nv_bfloat16. A word holds two neighbours along k, the first in its low half:
///   a = {A(g, 2t), A(g + 8, 2t), A(g, 2t + 8), A(g + 8, 2t + 8)}   b = {B(2t, g), B(2t + 8, g)}.
template <class Half>
KRONKIT_DEVICE void mma_m16n8k16([[maybe_unused]] float (&c)[4], [[maybe_unused]] const std::uint32_t (&a)[4],
                                 [[maybe_unused]] const std::uint32_t (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Half, __half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
#elif defined(__CUDA_ARCH__)
  __trap();
#endif
}

}  // namespace kronkit::detail::arch
