// A matrix of a canonical type that one thread holds.
#pragma once

#include <kronkit/detail/core/scalar.hpp>

#include <cstring>

namespace kronkit::detail::chain {

/// Between two spellings of the same numbers.
template <class To, class From>
KRONKIT_HOST_DEVICE To recast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  const From copy = from;  // Reads memory by its own type and alignment, which memcpy would forget.
  To to;
  std::memcpy(static_cast<void*>(&to), &copy, sizeof(To));
  return to;
}

/// result = row times the matrix whose entries `right(k, j)` gives. The two rows may be the same.
template <class T, int N, int K, class Right>
KRONKIT_HOST_DEVICE void multiply_row(T (&result)[N], const T (&row)[K], Right right) {
  T sums[N] = {};
  KRONKIT_UNROLL
  for (int k = 0; k < K; ++k) {
    KRONKIT_UNROLL
    for (int j = 0; j < N; ++j) {
      sums[j] = k == 0 ? row[k] * right(k, j) : multiply_add(row[k], right(k, j), sums[j]);
    }
  }
  KRONKIT_UNROLL
  for (int j = 0; j < N; ++j) {
    result[j] = sums[j];
  }
}

/// Only the product takes one that is not square.
template <class T, int N, int Cols = N>
struct thread_matrix {
  T at[N][Cols];

  KRONKIT_HOST_DEVICE static thread_matrix identity() {
    thread_matrix result{};
    KRONKIT_UNROLL
    for (int i = 0; i < N; ++i) {
      result.at[i][i] = convert<T>(1);
    }
    return result;
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE thread_matrix transposed() const {
    thread_matrix result;
    KRONKIT_UNROLL
    for (int i = 0; i < N * N; ++i) {
      result.at[i / N][i % N] = at[i % N][i / N];
    }
    return result;
  }

  template <int Others>
  KRONKIT_HOST_DEVICE friend thread_matrix<T, N, Others> operator*(const thread_matrix& a,
                                                                   const thread_matrix<T, Cols, Others>& b) {
    thread_matrix<T, N, Others> result;
    KRONKIT_UNROLL
    for (int i = 0; i < N; ++i) {
      multiply_row(result.at[i], a.at[i], [&](int k, int j) { return b.at[k][j]; });
    }
    return result;
  }
};

}  // namespace kronkit::detail::chain
