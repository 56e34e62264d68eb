// Hands a pass to the BLAS library that the caller has lent.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/blas/config.hpp>
#include <kronkit/detail/kron_matmul/pass_queue.cuh>

#include <type_traits>

namespace kronkit::detail::kron_matmul::blas {

template <class T>
inline constexpr cudaDataType data_type = std::is_same_v<T, __half> ? CUDA_R_16F
                                          : is_half_v<T>            ? CUDA_R_16BF
                                          : is_complex_v<T>         ? (sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F)
                                                                    : (sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F);

inline namespace KRONKIT_TARGET {

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const pass_queue& queue) {
  if (!queue.only_loads) {
    const void* const x = data.source;
    const void* const factor = data.factors[data.first_dense].data;
    queue.blas.gemm(
        queue.blas.handle, chosen.gemm,
        {data_type<T>, &data.alpha, chosen.x_is_a ? x : factor, chosen.x_is_a ? factor : x, &data.beta, data.target},
        queue.stream);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::blas
