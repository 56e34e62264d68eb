#pragma once

#include <kronkit/detail/chain/elimination.hpp>
#include <kronkit/detail/chain/thread_matrix.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/views.hpp>

#include <type_traits>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// A matrix that one thread holds, in registers as long as its indices are known when compiling. All of it works on the
/// host too. It is an aggregate of rows; a square one is laid out like one matrix of `matrices<N>`.
template <class T, int Rows, int Cols = Rows>
struct small_matrix {
  static_assert(detail::is_element_v<T> && !detail::is_half_v<T>,
                "kronkit: the elements of a small_matrix must be float, double, complex float or double, or 32- or "
                "64-bit integers.");
  static_assert(alignof(T) == sizeof(T),
                "kronkit: std::complex does not work in device code; use cuda::std::complex in a small_matrix.");
  static_assert(Rows >= 1 && Rows <= 32 && Cols >= 1 && Cols <= 32,
                "kronkit: a small_matrix has 1 to 32 rows and columns.");

  using value_type = T;
  static constexpr int size = Rows;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;

  T entries[Rows][Cols];

  [[nodiscard]] KRONKIT_HOST_DEVICE static small_matrix identity() {
    return made_of([](int i, int j) { return detail::convert<number>(i == j ? 1 : 0); });
  }

  KRONKIT_HOST_DEVICE T& operator()(int row, int column) { return entries[row][column]; }
  KRONKIT_HOST_DEVICE const T& operator()(int row, int column) const { return entries[row][column]; }

  /// An entry of one row or one column.
  KRONKIT_HOST_DEVICE T& operator()(int i) { return entry_of_vector(*this, i); }
  KRONKIT_HOST_DEVICE const T& operator()(int i) const { return entry_of_vector(*this, i); }

  /// Integers wrap around, and complex products use the four-multiply formula.
  template <int Others = Cols>
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix<T, Rows, Others> operator*(
      const small_matrix<T, Cols, Others>& right) const {
    using detail::chain::recast;
    const auto a = recast<plain<Rows, Cols>>(*this);
    const auto b = recast<plain<Cols, Others>>(right);
    return recast<small_matrix<T, Rows, Others>>(a * b);
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix operator+(const small_matrix& right) const {
    return made_of([&](int i, int j) { return at(i, j) + right.at(i, j); });
  }
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix operator-() const {
    return made_of([&](int i, int j) { return detail::chain::negated(at(i, j)); });
  }
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix operator-(const small_matrix& right) const { return *this + -right; }

  /// By an element, or by a real number. An integer matrix takes only integers.
  template <class Scalar, class = std::enable_if_t<std::is_arithmetic_v<Scalar> || std::is_same_v<Scalar, T>>>
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix operator*(Scalar scale) const {
    static_assert(!std::is_integral_v<T> || std::is_integral_v<Scalar>,
                  "kronkit: an integer small_matrix needs an integer scale.");
    return made_of([&](int i, int j) {
      if constexpr (std::is_arithmetic_v<Scalar>) {
        return static_cast<detail::real_t<number>>(scale) * at(i, j);
      } else {
        return detail::chain::recast<number>(scale) * at(i, j);
      }
    });
  }
  template <class Scalar, class = std::enable_if_t<std::is_arithmetic_v<Scalar> || std::is_same_v<Scalar, T>>>
  KRONKIT_HOST_DEVICE friend small_matrix operator*(Scalar scale, const small_matrix& matrix) {
    return matrix * scale;
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix<T, Cols, Rows> transposed() const { return flipped(false); }
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix<T, Cols, Rows> adjoint() const { return flipped(true); }

  /// The X for which this times X is `right`, by Gaussian elimination with partial pivoting. A singular matrix gives
  /// Inf or NaN.
  template <int Others>
  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix<T, Rows, Others> solve(
      const small_matrix<T, Rows, Others>& right) const {
    static_assert(Rows == Cols && !std::is_integral_v<T>, "kronkit: solve needs a square matrix of a floating type.");
    using detail::chain::recast;
    return recast<small_matrix<T, Rows, Others>>(
        detail::chain::solve(recast<plain<Rows, Cols>>(*this), recast<plain<Rows, Others>>(right)));
  }

  /// Becomes the matrix of `view` at the leading indices: load(view, k), load(view, batch, k), or load(view).
  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE small_matrix& load(const View& view, Indices... indices) {
    KRONKIT_UNROLL
    for (int i = 0; i < Rows * Cols; ++i) {
      const typename View::value_type entry = element(view, indices..., i / Cols, i % Cols);
      entries[i / Cols][i % Cols] = detail::chain::recast<T>(entry);
    }
    return *this;
  }

  /// Writes the matrix of `view` at the leading indices.
  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE void store(const View& view, Indices... indices) const {
    detail::require_writable_view<View>();
    KRONKIT_UNROLL
    for (int i = 0; i < Rows * Cols; ++i) {
      element(view, indices..., i / Cols, i % Cols) =
          detail::chain::recast<typename View::value_type>(entries[i / Cols][i % Cols]);
    }
  }

 private:
  template <class, int, int>
  friend struct small_matrix;

  using number = detail::canonical_t<T>;
  template <int Height, int Width>
  using plain = detail::chain::thread_matrix<number, Height, Width>;

  [[nodiscard]] KRONKIT_HOST_DEVICE number at(int i, int j) const {
    return detail::chain::recast<number>(entries[i][j]);
  }

  template <class Entry>
  KRONKIT_HOST_DEVICE static small_matrix made_of(Entry entry) {
    plain<Rows, Cols> made;
    KRONKIT_UNROLL
    for (int i = 0; i < Rows * Cols; ++i) {
      made.at[i / Cols][i % Cols] = entry(i / Cols, i % Cols);
    }
    return detail::chain::recast<small_matrix>(made);
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE small_matrix<T, Cols, Rows> flipped(bool conjugate) const {
    return small_matrix<T, Cols, Rows>::made_of(
        [&](int i, int j) { return detail::conjugate_if(conjugate, at(j, i)); });
  }

  template <class Self>
  KRONKIT_HOST_DEVICE static auto& entry_of_vector(Self& self, int i) {
    static_assert(Rows == 1 || Cols == 1,
                  "kronkit: only a small_matrix of one row or one column takes a single index.");
    return self.entries[i / Cols][i % Cols];
  }

  template <class View, class... Indices>
  KRONKIT_HOST_DEVICE static typename View::reference element(const View& view, Indices... indices) {
    static_assert(View::rank() == sizeof...(Indices),
                  "kronkit: give one index for each of the view's leading indices.");
    static_assert(std::is_same_v<detail::canonical_t<typename View::element_type>, detail::canonical_t<T>>,
                  "kronkit: the view and the small_matrix must have the same element type.");
    constexpr auto height = View::extents_type::static_extent(View::rank() - 2);
    constexpr auto width = View::extents_type::static_extent(View::rank() - 1);
    static_assert((height == Rows || height == cuda::std::dynamic_extent) &&
                      (width == Cols || width == cuda::std::dynamic_extent),
                  "kronkit: the view's matrices and the small_matrix must have the same size.");
    return view.accessor().access(view.data_handle(),
                                  view.mapping()(static_cast<typename View::index_type>(indices)...));
  }
};

template <class T, int N>
using small_vector = small_matrix<T, N, 1>;

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
