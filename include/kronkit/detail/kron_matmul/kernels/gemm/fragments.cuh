// How a warp of the GEMM kernel reads each atom's fragments from the panels, and where its sums then belong.
#pragma once

#include <kronkit/detail/arch/ldmatrix.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/parameters.hpp>
#include <kronkit/detail/tile/copy.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace kronkit::detail::kron_matmul::gemm {

/// Where a lane starts to read a panel, in bytes of shared memory.
struct panel_view {
  const panel& of;
  int first;

  KRONKIT_DEVICE void advance(int k) { first += k * of.k_pitch; }

  template <class T>
  [[nodiscard]] KRONKIT_DEVICE T read(int row, int k) const {
    return *tile::shared_at<T>(first + row * of.row_pitch + k * of.k_pitch);
  }
};

/// From the first row and k of its warp.
template <class Atom>
KRONKIT_DEVICE int lane_offset(const panel& of, int side) {
  const int lane = Atom::lane();
  if constexpr (Atom::kind == atom_kind::dmma) {
    return lane / 4 * of.row_pitch + lane % 4 * of.k_pitch;
  } else if constexpr (Atom::kind == atom_kind::ffma) {
    return (side == 0 ? lane / 4 : lane % 4) * 4 * of.row_pitch;
  } else {
    return of.copies_along_k ? lane % 16 * of.row_pitch + lane / 16 * 8 * of.k_pitch
                             : lane / 8 % 2 * 8 * of.row_pitch + (lane / 16 * 8 + lane % 8) * of.k_pitch;
  }
}

struct b_traits {
  bool conjugate;
  bool real;
};

/// Where a warp leaves its sums: a matrix with one of its two pitches 1.
template <class Scalar>
struct sums_view {
  Scalar* first;
  int m_pitch;
  int n_pitch;
};

template <class Atom>
using warp_sums = tile::warp_tile<Atom, most_fragments(sizeof(typename Atom::accumulator))>;

/// On the tensor cores, lane (g, t) has rows g, g + 8 and so on, and columns 2t and 2t + 1 of each fragment. FFMA loads
/// four rows of a panel at a time, so it has rows 4g to 4g + 3, and the four columns from 4t on in each two fragments.
template <class Atom, class Scalar>
KRONKIT_DEVICE void store_sums(warp_sums<Atom>& sums, int fragments, const sums_view<Scalar>& to) {
  constexpr bool in_fours = Atom::kind == atom_kind::ffma;
  constexpr int run = in_fours ? 4 : 2;
  Scalar* const mine =
      to.first + Atom::lane() / 4 * (in_fours ? 4 : 1) * to.m_pitch + Atom::lane() % 4 * run * to.n_pitch;
  KRONKIT_UNROLL
  for (int n = 0; n < most_fragments(sizeof(typename Atom::accumulator)); ++n) {
    KRONKIT_UNROLL
    for (int i = 0; i < 8 && n < fragments; ++i) {
      const int column = 2 * n + i % 2;
      mine[i / 2 * (in_fours ? 1 : 8) * to.m_pitch + (column / run * 4 * run + column % run) * to.n_pitch] =
          convert<Scalar>(sums.at(i / 2, n, i % 2));
    }
  }
}

template <int Fragments, class T, class Between>
KRONKIT_DEVICE void multiply(tile::dmma<T> /*atom*/, warp_sums<tile::dmma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits traits, Between between) {
  using Atom = tile::dmma<T>;
  constexpr int step = trip_k(Atom::kind, sizeof(typename Atom::accumulator));
  KRONKIT_NO_UNROLL
  for (int trip = 0; trip * step < length; between(trip++), a.advance(step), b.advance(step)) {
    KRONKIT_UNROLL
    for (int k = 0; k < step; k += Atom::k) {
      const auto b_fragment = [&](int n) -> typename Atom::b_fragment {
        return {{convert<typename Atom::operand>(conjugate_if(traits.conjugate, b.read<T>(n * tile::mma_n, k)))}};
      };
      sums.template accumulate<Fragments>([&](int row, int /*i*/) { return a.read<T>(8 * row, k); }, b_fragment,
                                          traits.real);
    }
  }
}

/// 16 rows by 16 values of k.
template <class T>
KRONKIT_DEVICE tile::fragment<T, 8> load_matrices(const panel_view& panel, int first_row) {
  const T* const row = tile::shared_at<T>(panel.first + first_row * panel.of.row_pitch);
  std::uint32_t matrices[4];
  panel.of.copies_along_k ? arch::ldmatrix<false>(matrices, row) : arch::ldmatrix<true>(matrices, row);
  return tile::hmma<T>::from_matrices(matrices);
}

template <int Fragments, class T, class Between>
KRONKIT_DEVICE void multiply(tile::hmma<T> /*atom*/, warp_sums<tile::hmma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits /*traits*/, Between between) {
  using Atom = tile::hmma<T>;
  KRONKIT_NO_UNROLL
  for (int trip = 0; trip * Atom::k < length; between(trip++), a.advance(Atom::k), b.advance(Atom::k)) {
    const typename Atom::a_fragment halves[2] = {load_matrices<T>(a, 0), load_matrices<T>(a, 16)};
    typename Atom::b_fragment columns[Fragments];
    KRONKIT_UNROLL
    for (int n = 0; n < Fragments; n += 2) {
      const tile::fragment<T, 8> two = load_matrices<T>(b, n * tile::mma_n);
      std::memcpy(static_cast<void*>(columns + n), &two, sizeof two);
    }
    sums.template multiply<Fragments>(halves, [&](int n) { return columns[n]; }, true);
  }
}

template <int Fragments, class T, class Between>
KRONKIT_DEVICE void multiply(tile::ffma<T> /*atom*/, warp_sums<tile::ffma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits traits, Between between) {
  using Atom = tile::ffma<T>;
  using four = tile::fragment<T, 4>;
  constexpr int step = trip_k(Atom::kind, sizeof(typename Atom::accumulator));
  const auto read = [](const panel_view& panel, int row, int k) {
    return *tile::shared_at<four>(panel.first + row * int{sizeof(T)} + k * panel.of.k_pitch);
  };
  KRONKIT_NO_UNROLL
  for (int trip = 0; trip * step < length; between(trip++), a.advance(step), b.advance(step)) {
    KRONKIT_UNROLL
    for (int k = 0; k < step; k += Atom::k) {
      const four rows[] = {read(a, 0, k), read(a, 0, k + 1)};
      const auto b_fragment = [&](int n) {
        const four columns[] = {read(b, n / 2 * 16, k), read(b, n / 2 * 16, k + 1)};
        typename Atom::b_fragment entries;
        KRONKIT_UNROLL
        for (int i = 0; i < 4; ++i) {
          entries.values[i] =
              conjugate_if(traits.conjugate, convert<typename Atom::operand>(columns[i % 2].values[n % 2 * 2 + i / 2]));
        }
        return entries;
      };
      sums.template accumulate<Fragments>([&](int row, int i) { return rows[i].values[row]; }, b_fragment, false);
    }
  }
}

}  // namespace kronkit::detail::kron_matmul::gemm
