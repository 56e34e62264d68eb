// What a chain call says besides its matrices: their order, where chains begin, and where exponents go.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cstdint>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// Where a later matrix stands in a product. There is no default, since a wrong guess would be silent.
enum class chain_order : std::uint8_t { later_on_right, later_on_left };

inline constexpr chain_order later_on_right = chain_order::later_on_right;  ///< M0 M1 ... Mlast
inline constexpr chain_order later_on_left = chain_order::later_on_left;    ///< Mlast ... M1 M0

template <class Offsets>
struct segmentation {
  Offsets offsets;
};

/// Cuts one run of matrices into chains: chain c is [offsets[c], offsets[c + 1]). `offsets` is a device vector of
/// 32- or 64-bit integers. Each is clamped to the run, and a chain that ends before it begins is empty.
template <class Offsets>
segmentation<Offsets> segments(const Offsets& offsets) {
  return {offsets};
}

template <class Matrices, class Exponents>
struct scaled_matrices {
  Matrices matrices;
  Exponents exponents;
};

/// An output whose products are P 2^e, with the largest real or imaginary part of each P between 1/2 and 1.
/// `exponents` is a device vector with one int64 for each product; a batched scan also takes (batch, count).
template <class Matrices, class Exponents>
scaled_matrices<Matrices, Exponents> with_exponent(const Matrices& matrices, const Exponents& exponents) {
  return {matrices, exponents};
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
