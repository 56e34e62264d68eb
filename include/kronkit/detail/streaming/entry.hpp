// What lies below the checks of kron, khatri_rao, multiply and the diagonals. T is a canonical type.
#pragma once

#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/detail/streaming/product.hpp>

#include <cuda_runtime_api.h>

#include <vector>

namespace kronkit::detail::streaming {

template <class T>
struct scale {
  accumulator_t<T> value = convert<accumulator_t<T>>(1);
  bool given = false;
};

inline namespace KRONKIT_TARGET {

/// The job has at least one element.
template <class T>
KRONKIT_ENTRY_POINT void write_product(product job, const scale<T>& alpha, cudaStream_t stream);

/// The output is not empty.
template <class T>
KRONKIT_ENTRY_POINT void write_sum(const std::vector<leaf>& leaves, const tensor<T, 3>& out, cudaStream_t stream);

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::streaming
