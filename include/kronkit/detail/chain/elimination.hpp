// Gaussian elimination on a matrix that one thread holds. Every index is known when compiling, so it stays in
// registers.
#pragma once

#include <kronkit/detail/chain/thread_matrix.hpp>
#include <kronkit/detail/core/integer.hpp>

namespace kronkit::detail::chain {

template <class T>
KRONKIT_HOST_DEVICE T negated(T x) {
  if constexpr (is_complex_v<T>) {
    return {-x.re, -x.im};
  } else {
    return -x;
  }
}

/// The absolute value of the larger part.
template <class T>
KRONKIT_HOST_DEVICE real_t<T> pivot_size(T x) {
  if constexpr (is_complex_v<T>) {
    return larger(pivot_size(x.re), pivot_size(x.im));
  } else {
    return x < 0 ? -x : x;
  }
}

/// A complex divisor is brought near 1 first, so that its squares stay in range.
template <class T>
KRONKIT_HOST_DEVICE T quotient(T x, T divisor) {
  if constexpr (is_complex_v<T>) {
    const real_t<T> size = pivot_size(divisor);
    const T unit{divisor.re / size, -divisor.im / size};
    const real_t<T> square = unit.re * unit.re + unit.im * unit.im;
    return T{x.re / size, x.im / size} * T{unit.re / square, unit.im / square};
  } else {
    return x / divisor;
  }
}

/// Both work on the columns from `first` on.
template <class T, int Cols>
KRONKIT_HOST_DEVICE void swap_rows_if(bool swaps, T (&a)[Cols], T (&b)[Cols], int first) {
  KRONKIT_UNROLL
  for (int j = first; j < Cols; ++j) {
    const T kept = a[j];
    a[j] = swaps ? b[j] : kept;
    b[j] = swaps ? kept : b[j];
  }
}
template <class T, int Cols>
KRONKIT_HOST_DEVICE void subtract_row(T (&from)[Cols], T times, const T (&row)[Cols], int first) {
  KRONKIT_UNROLL
  for (int j = first; j < Cols; ++j) {
    from[j] = multiply_add(negated(times), row[j], from[j]);
  }
}

/// The X for which a X = b.
template <class T, int N, int Cols>
KRONKIT_HOST_DEVICE thread_matrix<T, N, Cols> solve(thread_matrix<T, N> a, thread_matrix<T, N, Cols> b) {
  KRONKIT_UNROLL
  for (int k = 0; k < N; ++k) {
    KRONKIT_UNROLL
    for (int i = k + 1; i < N; ++i) {
      const bool is_larger = pivot_size(a.at[i][k]) > pivot_size(a.at[k][k]);
      swap_rows_if(is_larger, a.at[k], a.at[i], k);
      swap_rows_if(is_larger, b.at[k], b.at[i], 0);
    }
    KRONKIT_UNROLL
    for (int i = k + 1; i < N; ++i) {
      const T times = quotient(a.at[i][k], a.at[k][k]);
      subtract_row(a.at[i], times, a.at[k], k + 1);
      subtract_row(b.at[i], times, b.at[k], 0);
    }
  }
  KRONKIT_UNROLL
  for (int k = N - 1; k >= 0; --k) {
    KRONKIT_UNROLL
    for (T& x : b.at[k]) {
      x = quotient(x, a.at[k][k]);
    }
    KRONKIT_UNROLL
    for (int i = 0; i < k; ++i) {
      subtract_row(b.at[i], a.at[i][k], b.at[k], 0);
    }
  }
  return b;
}

}  // namespace kronkit::detail::chain
