// The accumulators of a warp, on any atom.
#pragma once

#include <kronkit/detail/tile/atoms/dmma.cuh>
#include <kronkit/detail/tile/atoms/ffma.cuh>
#include <kronkit/detail/tile/atoms/hmma.cuh>

#include <type_traits>

namespace kronkit::detail::tile {

template <class T, atom_kind Kind = tensor_core_kind<T>>
using atom_t =
    std::conditional_t<Kind == atom_kind::hmma, hmma<T>, std::conditional_t<Kind == atom_kind::dmma, dmma<T>, ffma<T>>>;

/// Calls `use` with T's atom of that kind. A kernel that chooses so shares the rest of its code among the atoms, and is
/// compiled only for those that choose_atom can give.
template <class T, class Use>
KRONKIT_DEVICE void with_atom([[maybe_unused]] atom_kind kind, Use use) {
#ifdef __CUDA_ARCH__
  constexpr bool has_tensor_cores = __CUDA_ARCH__ >= 800 && !std::is_integral_v<T>;
  constexpr bool has_ffma = !has_tensor_cores || !is_half_v<T>;
#else
  constexpr bool has_tensor_cores = !std::is_integral_v<T>;
  constexpr bool has_ffma = true;
#endif
  if constexpr (has_tensor_cores && has_ffma) {
    kind == atom_kind::ffma ? use(ffma<T>{}) : use(atom_t<T>{});
  } else {
    use(std::conditional_t<has_ffma, ffma<T>, atom_t<T>>{});
  }
}

/// Calls `use` with the constant n, which lies between Least and Most.
template <int Most, int Least = 1, class Use>
KRONKIT_DEVICE void with_constant(int n, Use use) {
  if constexpr (Most > Least) {
    if (n < Most) {
      with_constant<Most - 1, Least>(n, use);
      return;
    }
  }
  use(std::integral_constant<int, Most>{});
}

/// warp_m rows of C by `Fragments` times mma_n columns. A lane has a share in four of the rows, r = 0 to 3, and in two
/// columns of each fragment. Which rows those are is up to the caller.
template <class Atom, int Fragments>
struct warp_tile {
  static constexpr int rows = 4;
  typename Atom::accumulator values[2][Fragments][4] = {};

  KRONKIT_DEVICE typename Atom::accumulator& at(int row, int fragment, int j) {
    return values[row / 2][fragment][row % 2 * 2 + j];
  }

  /// Adds one atom's k to the first `Used` fragments. `a(row, i)` loads an element, and `b(n)` a fragment.
  template <int Used = Fragments, class A, class B>
  KRONKIT_DEVICE void accumulate(A a, B b, bool real) {
    typename Atom::a_fragment halves[2];
    KRONKIT_UNROLL
    for (int row = 0; row < rows; ++row) {
      KRONKIT_UNROLL
      for (int i = 0; i < Atom::lane_k; ++i) {
        halves[row / 2].values[row % 2 * Atom::lane_k + i] = convert<typename Atom::operand>(a(row, i));
      }
    }
    multiply<Used>(halves, b, real);
  }

  template <int Used = Fragments, class B>
  KRONKIT_DEVICE void multiply(const typename Atom::a_fragment (&a)[2], B b, bool real) {
    KRONKIT_UNROLL
    for (int n = 0; n < Used; ++n) {
      const typename Atom::b_fragment column = b(n);
      Atom::multiply(values[0][n], a[0], column, real);
      Atom::multiply(values[1][n], a[1], column, real);
    }
  }
};

}  // namespace kronkit::detail::tile
