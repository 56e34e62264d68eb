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

  /// Those bits without the sign. They order numbers by size, with Inf and NaN last.
  KRONKIT_HOST_DEVICE static std::uint32_t magnitude(Real x) {
    std::uint32_t words[sizeof(Real) / 4];
    std::memcpy(words, &x, sizeof x);
    return words[low_bits / 32] << 1U;
  }

  /// floor(log2) of a normal number, from its magnitude; -bias for zeros and subnormals, and bias + 1 for Inf and NaN.
  KRONKIT_HOST_DEVICE static int exponent_in(std::uint32_t magnitude) {
    return static_cast<int>(magnitude >> (exponent_shift + 1U)) - bias;
  }

  KRONKIT_HOST_DEVICE static int biased_exponent(Real x) { return exponent_in(magnitude(x)) + bias; }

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

/// float_format's magnitude of the larger part of x.
template <class T>
KRONKIT_HOST_DEVICE std::uint32_t magnitude_of(T x) {
  if constexpr (is_complex_v<T>) {
    return larger(magnitude_of(x.re), magnitude_of(x.im));
  } else {
    return float_format<T>::magnitude(x);
  }
}

/// floor(log2) of the larger part of x, clamped so that it can be divided out.
template <class T>
KRONKIT_HOST_DEVICE int exponent_of(T x) {
  using format = float_format<real_t<T>>;
  return format::clamped(format::exponent_in(magnitude_of(x)));
}

inline constexpr int no_exponent = INT32_MIN;

/// floor(log2) of the larger finite part of x, subnormal or not; no_exponent if that is zero, or there is none.
template <class T>
KRONKIT_HOST_DEVICE int exact_exponent_of(T x) {
  if constexpr (is_complex_v<T>) {
    return larger(exact_exponent_of(x.re), exact_exponent_of(x.im));
  } else {
    using format = float_format<T>;
    const int lift = format::biased_exponent(x) == 0 ? 64 : 0;
    const int lifted = format::exponent_in(format::magnitude(format::power_of_two(lift) * x));
    return lifted == -format::bias || lifted > format::bias ? no_exponent : lifted - lift;
  }
}

/// x 2^exponent, in two steps that go the same way. Exponents past twice max_exponent count as that, which changes no
/// result for an x near 1.
template <class T, class Integer>
KRONKIT_HOST_DEVICE T times_power_of_two(T x, Integer exponent) {
  using format = float_format<real_t<T>>;
  constexpr Integer limit = 2 * format::max_exponent;
  const auto whole = static_cast<int>(smaller(larger(exponent, -limit), Integer{limit}));
  const int half = whole >> 1;
  return format::power_of_two(whole - half) * (format::power_of_two(half) * x);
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

  [[nodiscard]] KRONKIT_HOST_DEVICE T value() const { return times_power_of_two(mantissa, exponent); }

  [[nodiscard]] KRONKIT_HOST_DEVICE multiplier<T> as_multiplier() const {
    if constexpr (std::is_integral_v<T>) {
      return {1, mantissa};
    } else {
      using format = float_format<real_t<T>>;
      const int near = format::clamped(exponent);
      const int far = mantissa == T{} ? 0 : format::clamped(exponent - near);  // An Inf would turn it into NaN.
      // What is left of a huge exponent changes no result: zero must stay zero, and all else has overflowed.
      const int tiny = smaller(format::clamped(exponent - near - far), 0);
      return {format::power_of_two(far) * format::power_of_two(tiny), format::power_of_two(near) * mantissa};
    }
  }
};

}  // namespace kronkit::detail
