// Stands in for the matrix instructions.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/tensor_cores.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::arch {

inline void mma_m16n8k4(double (&c)[4], double a0, double a1, double b) {
  const double a[] = {a0, a1};
  emulator::mma_double<4>(c, a, &b);
}

inline void mma_m16n8k8(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
  emulator::mma_double<8>(c, a, b);
}

template <class Half>
void mma_m16n8k16(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  emulator::mma_half<Half>(c, a, b);
}

}  // namespace kronkit::detail::arch
