#pragma once

#include <kronkit/detail/chain/thread_matrix.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/views.hpp>

#include <type_traits>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// An N x N matrix that one thread holds, in registers as long as its indices are known when compiling.
/// It is an aggregate of rows, laid out like one matrix of `matrices<N>`.
template <class T, int N>
struct small_matrix {
  static_assert(detail::is_element_v<T> && !detail::is_half_v<T>,
                "kronkit: the elements of a small_matrix must be float, double, complex float or double, or 32- or "
                "64-bit integers.");
  static_assert(alignof(T) == sizeof(T),
                "kronkit: std::complex does not work in device code; use cuda::std::complex in a small_matrix.");
  static_assert(N >= 1 && N <= 32, "kronkit: a small_matrix has 1 to 32 rows.");

  using value_type = T;
  static constexpr int size = N;

  T entries[N][N];

  [[nodiscard]] KRONKIT_HOST_DEVICE static small_matrix identity() {
    return detail::chain::recast<small_matrix>(plain::identity());
  }

  KRONKIT_HOST_DEVICE T& operator()(int row, int column) { return entries[row][column]; }
  KRONKIT_HOST_DEVICE const T& operator()(int row, int column) const { return entries[row][column]; }

  /// Integers wrap around, and complex products use the four-multiply formula.
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix operator*(const small_matrix& right) const {
    return detail::chain::recast<small_matrix>(detail::chain::recast<plain>(*this) *
                                               detail::chain::recast<plain>(right));
  }

  /// Becomes the matrix of `view` at the leading indices: load(view, k), load(view, batch, k), or load(view).
  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE small_matrix& load(const View& view, Indices... indices) {
    KRONKIT_UNROLL
    for (int i = 0; i < N * N; ++i) {
      const typename View::value_type entry = element(view, indices..., i / N, i % N);
      entries[i / N][i % N] = detail::chain::recast<T>(entry);
    }
    return *this;
  }

  /// Writes the matrix of `view` at the leading indices.
  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE void store(const View& view, Indices... indices) const {
    detail::require_writable_view<View>();
    KRONKIT_UNROLL
    for (int i = 0; i < N * N; ++i) {
      element(view, indices..., i / N, i % N) = detail::chain::recast<typename View::value_type>(entries[i / N][i % N]);
    }
  }

 private:
  using plain = detail::chain::thread_matrix<detail::canonical_t<T>, N>;

  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE static typename View::reference element(const View& view, Indices... indices) {
    static_assert(View::rank() == sizeof...(Indices),
                  "kronkit: give one index for each of the view's leading indices.");
    static_assert(std::is_same_v<detail::canonical_t<typename View::element_type>, detail::canonical_t<T>>,
                  "kronkit: the view and the small_matrix must have the same element type.");
    constexpr auto rows = View::extents_type::static_extent(View::rank() - 2);
    constexpr auto columns = View::extents_type::static_extent(View::rank() - 1);
    static_assert(
        (rows == N || rows == cuda::std::dynamic_extent) && (columns == N || columns == cuda::std::dynamic_extent),
        "kronkit: the view's matrices and the small_matrix must have the same size.");
    return view.accessor().access(view.data_handle(),
                                  view.mapping()(static_cast<typename View::index_type>(indices)...));
  }
};

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
