// The order in which a kernel meets its factors follows from their layouts, so a partial product may leave the range
// although the result does not. Kernels multiply plainly and watch for that. Where it happens, they start again with
// products that keep their exponents apart.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/exponent.hpp>
#include <kronkit/detail/streaming/entry.hpp>

#include <limits>
#include <type_traits>

namespace kronkit::detail::streaming {

/// Integers wrap around.
template <class T>
inline constexpr bool has_range = !std::is_integral_v<T>;

/// The running products of Width neighbouring elements.
template <class T, int Width, bool Watched>
class plain_product {
  using number = accumulator_t<T>;

 public:
  KRONKIT_DEVICE explicit plain_product(const scale<T>& alpha) : started_(alpha.given) {
    KRONKIT_UNROLL
    for (number& value : values_) {
      value = alpha.value;
    }
  }

  KRONKIT_DEVICE void multiply(const aligned_vector<T, Width>& stored, bool conjugate, [[maybe_unused]] bool is_last) {
    number entries[Width];
    number next[Width];
    KRONKIT_UNROLL
    for (int e = 0; e < Width; ++e) {
      entries[e] = convert<number>(conjugate_if(conjugate, stored[e]));
      // The first complex factor is copied, because 1 + 0i times Inf has a NaN part.
      next[e] = is_complex_v<T> && !started_ ? entries[e] : values_[e] * entries[e];
    }
    if constexpr (Watched) {
      // The first product is exact, and the last is the result.
      KRONKIT_UNROLL
      for (int e = 0; e < Width && started_ && !is_last; ++e) {
        is_sound_ &= is_well_in_range(next[e]) || entries[e] == number{} || values_[e] == number{};
      }
    }
    KRONKIT_UNROLL
    for (int e = 0; e < Width; ++e) {
      values_[e] = next[e];
    }
    started_ = true;
  }

  [[nodiscard]] KRONKIT_DEVICE bool is_sound() const { return is_sound_; }
  KRONKIT_DEVICE number operator[](int e) const { return values_[e]; }

 private:
  /// Finite, and too large for the underflow of a part to matter.
  KRONKIT_DEVICE static bool is_well_in_range(number x) {
    using format = float_format<real_t<number>>;
    const int exponent = format::exponent_in(magnitude_of(x));
    return exponent >= std::numeric_limits<real_t<number>>::digits - format::bias && exponent <= format::bias;
  }

  number values_[Width];
  bool started_;
  bool is_sound_ = true;
};

/// The same for factors of any size.
template <class T, int Width>
class scaled_product {
  using number = accumulator_t<T>;

 public:
  KRONKIT_DEVICE explicit scaled_product(const scale<T>& alpha) {
    KRONKIT_UNROLL
    for (scaled<number>& value : values_) {
      value = scaled<number>::of(alpha.value);
    }
  }

  KRONKIT_DEVICE void multiply(const aligned_vector<T, Width>& stored, bool conjugate, bool /*is_last*/) {
    KRONKIT_UNROLL
    for (int e = 0; e < Width; ++e) {
      values_[e] = values_[e] * convert<number>(conjugate_if(conjugate, stored[e]));
    }
  }

  [[nodiscard]] KRONKIT_DEVICE static bool is_sound() { return true; }
  KRONKIT_DEVICE number operator[](int e) const { return values_[e].value(); }

 private:
  scaled<number> values_[Width];
};

/// One element. `multiply_up(product)` multiplies a product of width 1 by all its factors, and returns it.
template <bool Watched, class T, class MultiplyUp>
KRONKIT_DEVICE accumulator_t<T> product_in_range(const scale<T>& alpha, MultiplyUp multiply_up) {
  const auto plain = multiply_up(plain_product<T, 1, Watched>(alpha));
  if constexpr (Watched) {
    if (KRONKIT_RARELY(!plain.is_sound())) {
      return multiply_up(scaled_product<T, 1>(alpha))[0];
    }
  }
  return plain[0];
}

}  // namespace kronkit::detail::streaming
