// Chooses the kernel for a matrix size: one for each size that fits a lane, and one or two for each padded size.
// Exponents have kernels of their own, so that other calls pay no register for them.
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

template <class T, int Size, bool Scaled>
void multiply_with_kernel(const call& request, const options& settings) {
  if constexpr (fits_a_lane(matrix_shape<T, Size>)) {
    using algebra = std::conditional_t<Scaled, scaled_algebra<T, Size>, matrix_algebra<T, Size>>;
    run_passes<lane_fold<algebra>>(request, {}, settings);
  } else if (tile::choose_atom<T>(arch::current_device(), arch::built_architecture(), settings.math) ==
             tile::atom_kind::dmma) {
    run_passes<warp_fold<T, Size, !std::is_integral_v<T>, Scaled>>(request, {}, settings);
  } else {
    run_passes<warp_fold<T, Size, false, Scaled>>(request, {}, settings);
  }
}

template <class T, int LeastSize, bool Scaled>
void find_kernel(const call& request, const options& settings) {
  constexpr int size = kernel_size<T, LeastSize>;
  if (request.item.size <= size) {
    multiply_with_kernel<T, size, Scaled>(request, settings);
  } else if constexpr (size < max_matrix_size) {
    find_kernel<T, size + 1, Scaled>(request, settings);
  }
}

template <class T, int StaticSize, bool Scaled>
void multiply_chains(const call& request, const options& settings) {
  constexpr bool scaled = Scaled && !std::is_integral_v<T>;  // KRONKIT_INSTANTIATE_CHAIN names both for any type.
  if constexpr (StaticSize == 0) {
    find_kernel<T, 1, scaled>(request, settings);
  } else {
    multiply_with_kernel<T, kernel_size<T, StaticSize>, scaled>(request, settings);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::chain

/// Compiles chain_reduce, chain_prefix and chain_suffix, at every size, for one element type.
#define KRONKIT_INSTANTIATE_CHAIN(type)                                                                             \
  KRONKIT_INSTANTIATION(void kronkit::detail::chain::multiply_chains<kronkit::detail::canonical_t<type>, 0, false>( \
      const kronkit::detail::chain::call&, const kronkit::options&));                                               \
  KRONKIT_INSTANTIATION(void kronkit::detail::chain::multiply_chains<kronkit::detail::canonical_t<type>, 0, true>(  \
      const kronkit::detail::chain::call&, const kronkit::options&))
