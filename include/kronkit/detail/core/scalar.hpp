// The element types that kernels see, and their arithmetic. Every user spelling maps to one of eight: float, double,
// complex<float>, complex<double>, uint32_t, uint64_t (signed integers wrap the same way), __half and __nv_bfloat16.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector_types.h>

#include <cstdint>
#include <type_traits>
#include <utility>

namespace kronkit::detail {

/// Aligned for one wide access. A user's std::complex may not be: see load_element.
template <class R>
struct alignas(2 * sizeof(R)) complex {
  R re;
  R im;
};

template <class T>
inline constexpr bool is_complex_v = false;
template <class R>
inline constexpr bool is_complex_v<complex<R>> = true;

template <class T>
inline constexpr bool is_half_v = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

template <class T>
struct real_of {
  using type = T;
};
template <class R>
struct real_of<complex<R>> {
  using type = R;
};
template <class T>
using real_t = typename real_of<T>::type;

/// The type in which sums of T are formed.
template <class T>
using accumulator_t = std::conditional_t<is_half_v<T>, float, T>;

template <class U, class = void>
struct canonical {
  static constexpr bool is_word = std::is_integral_v<U> && (sizeof(U) == 4 || sizeof(U) == 8);
  static constexpr bool is_floating = std::is_same_v<U, float> || std::is_same_v<U, double> || is_half_v<U>;
  using word = std::conditional_t<sizeof(U) == 4, std::uint32_t, std::uint64_t>;
  using type = std::conditional_t<is_word, word, std::conditional_t<is_floating, U, void>>;
};
template <>
struct canonical<float2> {
  using type = complex<float>;
};
template <>
struct canonical<double2> {
  using type = complex<double>;
};
// std::, cuda::std:: and thrust::complex are known by their members, which spares users three includes.
template <class U>
struct canonical<U, std::void_t<typename U::value_type, decltype(std::declval<U>().imag())>> {
  using part = typename U::value_type;
  using type = std::conditional_t<std::is_same_v<part, float> || std::is_same_v<part, double>, complex<part>, void>;
};

/// The kernels' name for the user's element type U, without const; void if kronkit does not take it.
template <class U>
using canonical_t = typename canonical<std::remove_cv_t<U>>::type;

template <class U>
inline constexpr bool is_element_v = !std::is_void_v<canonical_t<U>>;

/// Whether numbers of the canonical type From may stand for those of To: the same ones, or real for complex.
template <class From, class To>
inline constexpr bool stands_for_v = std::is_same_v<From, To> || std::is_same_v<From, real_t<To>>;

/// The same for a user's types.
template <class From, class To>
inline constexpr bool fits_v = stands_for_v<canonical_t<From>, canonical_t<To>>;

template <class R>
KRONKIT_HOST_DEVICE constexpr complex<R> operator+(complex<R> a, complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}

/// The four-multiply formula, without the NaN recovery of the standard types.
template <class R>
KRONKIT_HOST_DEVICE constexpr complex<R> operator*(complex<R> a, complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class R>
KRONKIT_HOST_DEVICE constexpr complex<R> operator*(R a, complex<R> b) {
  return {a * b.re, a * b.im};
}
template <class R>
KRONKIT_HOST_DEVICE constexpr complex<R> operator*(complex<R> a, R b) {
  return b * a;
}
template <class R>
KRONKIT_HOST_DEVICE constexpr bool operator==(complex<R> a, complex<R> b) {
  return a.re == b.re && a.im == b.im;
}
template <class R>
KRONKIT_HOST_DEVICE constexpr bool operator!=(complex<R> a, complex<R> b) {
  return !(a == b);
}

/// a * b + c, grouped so that every product fuses with an addition.
template <class T>
KRONKIT_HOST_DEVICE constexpr T multiply_add(T a, T b, T c) {
  if constexpr (is_complex_v<T>) {
    return {(c.re + a.re * b.re) - a.im * b.im, (c.im + a.re * b.im) + a.im * b.re};
  } else {
    return a * b + c;
  }
}

template <class T>
KRONKIT_HOST_DEVICE constexpr T conjugate_if(bool conjugate, T x) {
  if constexpr (is_complex_v<T>) {
    x.im = conjugate ? -x.im : x.im;
  }
  return x;
}

/// Converts between canonical types, or from a built-in number. `convert<T>(1)` is one and `T{}` is zero.
template <class To, class From>
KRONKIT_HOST_DEVICE constexpr To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_complex_v<From>) {
    return {convert<real_t<To>>(x.re), convert<real_t<To>>(x.im)};
  } else if constexpr (is_complex_v<To>) {
    return {convert<real_t<To>>(x), real_t<To>{}};
  } else if constexpr (std::is_same_v<From, __half>) {  // By name, since PyTorch's flags take the casts away.
    return convert<To>(__half2float(x));
  } else if constexpr (std::is_same_v<From, __nv_bfloat16>) {
    return convert<To>(__bfloat162float(x));
  } else if constexpr (std::is_same_v<To, __half>) {
    return __float2half_rn(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16_rn(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace kronkit::detail
