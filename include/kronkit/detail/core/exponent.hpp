// Products that keep their exponent in an integer. Scaling by a power of two rounds nothing, so they have the bits of
// the plain product wherever that stays in range.
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/scalar.hpp>

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace kronkit::detail {

/// The first 32 bits of a float or double: the sign, the exponent and the start of the mantissa.
template <class Real>
struct float_format {
  static constexpr int bias = sizeof(Real) == 4 ? 127 : 1023;
  static constexpr int exponent_shift = sizeof(Real) == 4 ? 23 : 20;

  /// Both 2^max_exponent and its inverse are normal numbers, which no flush-to-zero mode touches.
  static constexpr int max_exponent = bias - 1;

  KRONKIT_HOST_DEVICE static int biased_exponent(Real x) {
    word bits = 0;
    std::memcpy(&bits, &x, sizeof bits);
    return static_cast<int>(bits >> (low_bits + exponent_shift)) & (2 * bias + 1);
  }

  /// For an exponent of at most max_exponent, either way.
  KRONKIT_HOST_DEVICE static Real power_of_two(int exponent) {
    const word bits = static_cast<word>(bias + exponent) << (low_bits + exponent_shift);
    Real power = 0;
    std::memcpy(&power, &bits, sizeof power);
    return power;
  }

  KRONKIT_HOST_DEVICE static int clamped(int exponent) {
    return smaller(larger(exponent, -max_exponent), int{max_exponent});
  }

 private:
  using word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int low_bits = 8 * sizeof(Real) - 32;
};

/// floor(log2) of the larger part of x, clamped so that it can be divided out.
template <class T>
KRONKIT_HOST_DEVICE int exponent_of(T x) {
  using format = float_format<real_t<T>>;
  if constexpr (is_complex_v<T>) {
    return larger(exponent_of(x.re), exponent_of(x.im));
  } else {
    return format::clamped(format::biased_exponent(x) - format::bias);
  }
}

/// Multiplies by a number that may lie outside the range of T, in two steps that go the same way: neither overflows or
/// underflows unless the result does.
template <class T>
struct multiplier {
  real_t<T> excess;  ///< A power of two, and 1 if the number is in range.
  T rest;

  [[nodiscard]] KRONKIT_HOST_DEVICE T operator()(T x) const { return (excess * x) * rest; }
};

/// mantissa 2^exponent, for T = float, double or complex. An integer T wraps around, and has no exponent.
template <class T>
struct scaled {
  T mantissa;
  int exponent;

  KRONKIT_HOST_DEVICE static scaled of(T x, int exponent = 0) {
    if constexpr (std::is_integral_v<T>) {
      return {x, 0};
    } else {
      const int own = exponent_of(x);
      return {float_format<real_t<T>>::power_of_two(-own) * x, exponent + own};
    }
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE scaled operator*(T x) const {
    const scaled other = of(x, exponent);
    return of(mantissa * other.mantissa, other.exponent);
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE multiplier<T> as_multiplier() const {
    if constexpr (std::is_integral_v<T>) {
      return {1, mantissa};
    } else {
      using format = float_format<real_t<T>>;
      const int near = format::clamped(exponent);
      const int far = format::clamped(exponent - near);
      // What is left of a huge exponent changes no result: zero must stay zero, and all else has overflowed.
      const int tiny = smaller(format::clamped(exponent - near - far), 0);
      return {format::power_of_two(far) * format::power_of_two(tiny), format::power_of_two(near) * mantissa};
    }
  }
};

}  // namespace kronkit::detail
