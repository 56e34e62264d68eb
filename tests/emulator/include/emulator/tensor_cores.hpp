// The matrix instructions, each in one rendezvous of the warp. The fragments are those of arch/mma.cuh.
#pragma once

#include <cstdint>

namespace kronkit::emulator {

/// `a` holds Depth / 2 values and `b` holds Depth / 4. Depth is 4 or 8.
template <int Depth>
void mma_double(double* c, const double* a, const double* b);

/// Half is __half or __nv_bfloat16.
template <class Half>
void mma_half(float* c, const std::uint32_t* a, const std::uint32_t* b);

/// As in arch/wgmma.cuh.
std::uint32_t nearest_finite_bf16(float value);
void wgmma_bf16(int n, float* d, const std::uint32_t* a, const void* b, bool adds);

/// As in arch/ldmatrix.cuh.
void ldmatrix(std::uint32_t (&words)[4], const void* row, bool transposed);
void stmatrix(void* row, const std::uint32_t (&words)[4], bool transposed);

}  // namespace kronkit::emulator
