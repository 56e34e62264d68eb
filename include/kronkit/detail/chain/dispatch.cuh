// Chooses the kernel for a matrix size: one for each size that fits a lane, and one or two for each padded size.
#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/chain/algebra.cuh>
#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/lane_fold.cuh>
#include <kronkit/detail/chain/schedule.cuh>
#include <kronkit/detail/chain/tuning.hpp>
#include <kronkit/detail/chain/warp_fold.cuh>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/detail/tile/atoms/kind.hpp>

#include <type_traits>

namespace kronkit::detail::chain {

template <class T, int Size>
inline constexpr item_shape matrix_shape{Size, sizeof(T), is_complex_v<T> ? 2 : 1, std::is_integral_v<T>};

/// The largest size that shares a kernel with Size.
template <class T, int Size>
inline constexpr int kernel_size = fits_a_lane(matrix_shape<T, Size>) ? Size : padded_size(matrix_shape<T, Size>);

inline namespace KRONKIT_TARGET {

template <class T, int Size>
void multiply_with_kernel(const call& request, const options& settings) {
  if constexpr (fits_a_lane(matrix_shape<T, Size>)) {
    run_passes<lane_fold<matrix_algebra<T, Size>>>(request, {}, settings);
  } else if (tile::choose_atom<T>(arch::current_device(), arch::built_architecture(), settings.math) ==
             tile::atom_kind::dmma) {
    run_passes<warp_fold<T, Size, !std::is_integral_v<T>>>(request, {}, settings);
  } else {
    run_passes<warp_fold<T, Size, false>>(request, {}, settings);
  }
}

template <class T, int LeastSize>
void find_kernel(const call& request, const options& settings) {
  constexpr int size = kernel_size<T, LeastSize>;
  if (request.item.size <= size) {
    multiply_with_kernel<T, size>(request, settings);
  } else if constexpr (size < max_matrix_size) {
    find_kernel<T, size + 1>(request, settings);
  }
}

template <class T, int StaticSize>
void multiply_chains(const call& request, const options& settings) {
  if constexpr (StaticSize == 0) {
    find_kernel<T, 1>(request, settings);
  } else {
    multiply_with_kernel<T, kernel_size<T, StaticSize>>(request, settings);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::chain

/// Builds chain_reduce, chain_prefix and chain_suffix, at every size, for one element type.
#define KRONKIT_INSTANTIATE_CHAIN(type)                                                         \
  template void kronkit::detail::chain::multiply_chains<kronkit::detail::canonical_t<type>, 0>( \
      const kronkit::detail::chain::call&, const kronkit::options&)
