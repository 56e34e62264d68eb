// Which instruction multiplies an element type, on a card and in a build.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/options.hpp>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::tile {

/// Multiply-adds of the element's own type, the FP64 tensor cores, the 16-bit tensor cores; or those on floats that
/// are split, as in split_bf16.cuh.
enum class atom_kind : std::uint8_t { ffma, dmma, hmma, bf16x6, bf16x3 };

KRONKIT_HOST_DEVICE constexpr int bf16_parts(atom_kind atom) {
  return atom == atom_kind::bf16x6 ? 3 : atom == atom_kind::bf16x3 ? 2 : 0;
}

/// In a product of X with a factor, M counts the columns of X, N the factor's outputs, and K the summed index. An atom
/// spans 16 x mma_n x mma_k of them, and a warp has two atoms along M.
inline constexpr int warp_m = 32;
inline constexpr int mma_n = 8;

KRONKIT_HOST_DEVICE constexpr int mma_k(atom_kind atom) {
  return atom == atom_kind::hmma ? 16 : atom == atom_kind::dmma ? 4 : 2;
}

/// The tensor cores that take T; integers have none.
template <class T>
inline constexpr atom_kind tensor_core_kind = std::is_integral_v<T> ? atom_kind::ffma
                                              : is_half_v<T>        ? atom_kind::hmma
                                                                    : atom_kind::dmma;

template <class T>
atom_kind choose_atom(const arch::device_info& device, int built_architecture, math_mode math) {
  const bool pays = std::is_same_v<real_t<T>, float> ? device.fp64_outruns_fp32 && math != math_mode::ffma
                                                     : device.has_fast_fp64 || is_half_v<T>;
  return pays && built_architecture >= 80 ? tensor_core_kind<T> : atom_kind::ffma;
}

}  // namespace kronkit::detail::tile
