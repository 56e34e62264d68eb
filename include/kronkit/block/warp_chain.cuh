#pragma once

#include <kronkit/block/small_matrix.cuh>
#include <kronkit/chain_options.hpp>
#include <kronkit/detail/chain/lanes.cuh>

#include <cuda_runtime.h>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail::chain {

/// Counts along x, then y, then z, as warps are formed.
KRONKIT_DEVICE int thread_in_block() {
  return static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}

struct ordered_product {
  chain_order order;

  template <class Matrix>
  KRONKIT_DEVICE Matrix operator()(const Matrix& earlier, const Matrix& later) const {
    return order == chain_order::later_on_right ? earlier * later : later * earlier;
  }
};

}  // namespace detail::chain

/// Products of one matrix from each lane of a warp, in lane order. All 32 lanes make each call together, with the same
/// order and count.
template <class T, int N>
class warp_chain {
 public:
  using matrix = small_matrix<T, N>;

  /// Empty: the lanes exchange their matrices by shuffles. It lets code switch between this and block_chain.
  struct temp_storage {};

  warp_chain() = default;
  KRONKIT_DEVICE explicit warp_chain(temp_storage& /*scratch*/) {}

  /// In lane 0, the product of the matrices of the first `count` lanes; the identity if there are none.
  [[nodiscard]] KRONKIT_DEVICE matrix reduce(const matrix& mine, chain_order order,
                                             index_t count = detail::warp_size) const {
    if (count <= 0) {
      return matrix::identity();
    }
    return lanes(static_cast<int>(detail::smaller(count, index_t{detail::warp_size})))
        .reduce(mine, detail::chain::ordered_product{order});
  }

  /// In each lane, the product of the matrices up to and including its own.
  [[nodiscard]] KRONKIT_DEVICE matrix prefix(const matrix& mine, chain_order order) const {
    return lanes(detail::warp_size).prefix(mine, detail::chain::ordered_product{order});
  }

 private:
  KRONKIT_DEVICE static detail::chain::factor_lanes lanes(int count) {
    return {detail::chain::thread_in_block() % detail::warp_size, count};
  }
};

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
