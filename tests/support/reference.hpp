// The arithmetic of reference results: exact for integers, and for the rest in long double with an error bound.
#pragma once

#include <tests/support/random.hpp>
#include <tests/support/types.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

namespace kronkit::test {

/// A value, and what its formula gives on absolute values. Rounding errors are proportional to the latter.
struct precise {
  long double re = 0;
  long double im = 0;
  double magnitude = 0;
};

inline precise operator+(const precise& a, const precise& b) {
  return {a.re + b.re, a.im + b.im, a.magnitude + b.magnitude};
}

inline precise operator*(const precise& a, const precise& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re, a.magnitude * b.magnitude};
}

inline precise conjugate(const precise& a) { return {a.re, -a.im, a.magnitude}; }
inline std::uint64_t conjugate(std::uint64_t a) { return a; }

/// Has +, * and `conjugate`; its value-initialised state is zero.
template <class T>
using reference_t = std::conditional_t<std::is_integral_v<T>, std::uint64_t, precise>;

template <class T>
reference_t<T> to_reference(const T& value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(value);
  } else if constexpr (is_complex<T>) {
    part_t<T> parts[2];
    std::memcpy(parts, &value, sizeof parts);
    return {parts[0], parts[1], std::fabs(static_cast<double>(parts[0])) + std::fabs(static_cast<double>(parts[1]))};
  } else {
    const auto re = detail::convert<double>(value);
    return {re, 0, std::fabs(re)};
  }
}

template <class T>
std::vector<reference_t<T>> to_reference(const std::vector<T>& values) {
  std::vector<reference_t<T>> result;
  result.reserve(values.size());
  for (const T& value : values) {
    result.push_back(to_reference(value));
  }
  return result;
}

template <class T>
T times_power_of_two(const T& value, index_t exponent) {
  const precise x = to_reference(value);
  const auto scale = [&](long double part) {
    return std::ldexp(static_cast<double>(part), static_cast<int>(exponent));
  };
  return make_value<T>(scale(x.re), scale(x.im));
}

template <class T>
std::vector<T> times_power_of_two(std::vector<T> values, [[maybe_unused]] index_t exponent) {
  if constexpr (!std::is_integral_v<T>) {
    for (T& value : values) {
      value = times_power_of_two(value, exponent);
    }
  }
  return values;
}

/// How far a result may be from its reference.
struct error_bound {
  double relative = 0;  ///< Times the reference's magnitude.
  double absolute = 0;
};

/// The first-order IEEE bound of a result that passes through `operations` multiply-adds or products. A 16-bit type
/// does them in float, and is rounded to 16 bits `roundings` times, perhaps to a subnormal.
template <class T>
error_bound rounding_bound(index_t operations, index_t roundings = 1) {
  const auto steps = static_cast<double>((is_complex<T> ? 2 : 1) * operations);
  if constexpr (sizeof(T) == 2) {
    const auto stores = static_cast<double>(roundings);
    return {steps * unit_roundoff<float>() + stores * unit_roundoff<T>(),
            std::is_same_v<T, f16> ? stores * 0x1p-25 : 0};
  } else {
    return {steps * unit_roundoff<T>(), 0};
  }
}

/// Integers must be equal. The rest must lie within the bound, and be finite exactly where the reference is.
template <class T>
testing::AssertionResult matches(const std::vector<T>& got, const std::vector<reference_t<T>>& expected,
                                 [[maybe_unused]] const error_bound& bound = {}) {
  if (got.size() != expected.size()) {
    return testing::AssertionFailure() << got.size() << " elements instead of " << expected.size();
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      if (got[i] != static_cast<T>(expected[i])) {
        return testing::AssertionFailure()
               << "element " << i << " is " << got[i] << ", not " << static_cast<T>(expected[i]);
      }
    } else {
      const precise is = to_reference(got[i]);
      const precise& should = expected[i];
      const double allowed = bound.relative * should.magnitude + bound.absolute;
      const bool close = std::fabs(is.re - should.re) <= allowed && std::fabs(is.im - should.im) <= allowed;
      if (std::isfinite(should.magnitude) ? !close : std::isfinite(is.magnitude)) {
        return testing::AssertionFailure() << "element " << i << " is (" << is.re << ", " << is.im << "), not ("
                                           << should.re << ", " << should.im << ") within " << allowed;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace kronkit::test
