// How a warp of the GEMM kernel reads each atom's fragments from the panels, and where its sums then belong.
#pragma once

#include <kronkit/detail/arch/ldmatrix.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/parameters.hpp>
#include <kronkit/detail/tile/team.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace kronkit::detail::kron_matmul::gemm {

/// A warp's part of a panel. Pitches are bytes.
struct panel_view {
  const std::byte* first;
  int row_pitch;
  int k_pitch;

  [[nodiscard]] KRONKIT_DEVICE panel_view from(int row, int k) const {
    return {first + (row * row_pitch + k * k_pitch), row_pitch, k_pitch};
  }

  template <class T>
  [[nodiscard]] KRONKIT_DEVICE T read(int row, int k) const {
    return *reinterpret_cast<const T*>(from(row, k).first);
  }
};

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

/// Lane (g, t) has rows g, g + 8 and so on, and columns 2t and 2t + 1 of each fragment.
template <class Atom, class Scalar>
KRONKIT_DEVICE void store_sums(warp_sums<Atom>& sums, int fragments, const sums_view<Scalar>& to) {
  Scalar* const mine = to.first + tile::lane_id() / 4 * to.m_pitch + tile::lane_id() % 4 * 2 * to.n_pitch;
  KRONKIT_UNROLL
  for (int n = 0; n < most_fragments(sizeof(typename Atom::accumulator)); ++n) {
    KRONKIT_UNROLL
    for (int i = 0; i < 8 && n < fragments; ++i) {
      mine[i / 2 * 8 * to.m_pitch + (n * tile::mma_n + i % 2) * to.n_pitch] = convert<Scalar>(sums.at(i / 2, n, i % 2));
    }
  }
}

template <int Fragments, class T>
KRONKIT_DEVICE void multiply(tile::dmma<T> /*atom*/, warp_sums<tile::dmma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits traits) {
  using Atom = tile::dmma<T>;
  constexpr int step = is_complex_v<T> ? Atom::k : 2 * Atom::k;
  a = a.from(tile::lane_id() / 4, tile::lane_id() % 4);
  b = b.from(tile::lane_id() / 4, tile::lane_id() % 4);
  KRONKIT_NO_UNROLL
  for (; length > 0; length -= step, a = a.from(0, step), b = b.from(0, step)) {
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
  const int lane = tile::lane_id();
  std::uint32_t matrices[4];
  if (panel.k_pitch == sizeof(T)) {
    arch::ldmatrix<false>(matrices, panel.from(first_row + lane % 16, lane / 16 * 8).first);
  } else {
    arch::ldmatrix<true>(matrices, panel.from(first_row + lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8).first);
  }
  return tile::hmma<T>::from_matrices(matrices);
}

template <int Fragments, class T>
KRONKIT_DEVICE void multiply(tile::hmma<T> /*atom*/, warp_sums<tile::hmma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits /*traits*/) {
  using Atom = tile::hmma<T>;
  KRONKIT_NO_UNROLL
  for (; length > 0; length -= Atom::k, a = a.from(0, Atom::k), b = b.from(0, Atom::k)) {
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

// FFMA's panels lie along their rows, and a lane loads four at a time: rows 4g to 4g + 3 of A, and of B those from 4t
// on in each two fragments.

template <int Fragments, class T>
KRONKIT_DEVICE void multiply(tile::ffma<T> /*atom*/, warp_sums<tile::ffma<T>>& sums, panel_view a, panel_view b,
                             int length, b_traits traits) {
  using Atom = tile::ffma<T>;
  using four = tile::fragment<T, 4>;
  constexpr int step = sizeof(T) <= 4 ? 4 * Atom::k : Atom::k;
  a.row_pitch = b.row_pitch = sizeof(T);
  a = a.from(tile::lane_id() / 4 * 4, 0);
  b = b.from(tile::lane_id() % 4 * 4, 0);
  KRONKIT_NO_UNROLL
  for (; length > 0; length -= step, a = a.from(0, step), b = b.from(0, step)) {
    KRONKIT_UNROLL
    for (int k = 0; k < step; k += Atom::k) {
      const four rows[] = {a.read<four>(0, k), a.read<four>(0, k + 1)};
      const auto b_fragment = [&](int n) {
        const four columns[] = {b.read<four>(n / 2 * 16, k), b.read<four>(n / 2 * 16, k + 1)};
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

template <class T, class Scalar>
KRONKIT_DEVICE void store_sums_in_fours(warp_sums<tile::ffma<T>>& sums, int fragments, const sums_view<Scalar>& to) {
  using four = tile::fragment<Scalar, 4>;
  Scalar* const mine = to.first + tile::lane_id() / 4 * 4 * to.m_pitch + tile::lane_id() % 4 * 4 * to.n_pitch;
  KRONKIT_UNROLL
  for (int n = 0; n < most_fragments(sizeof(Scalar)); n += 2) {
    const auto sum = [&](int row, int column) { return sums.at(row, n + column / 2, column % 2); };
    KRONKIT_UNROLL
    for (int i = 0; i < 4 && n < fragments; ++i) {
      if (to.n_pitch == 1) {
        *reinterpret_cast<four*>(mine + i * to.m_pitch +
                                 n * tile::mma_n) = {{sum(i, 0), sum(i, 1), sum(i, 2), sum(i, 3)}};
      } else {
        *reinterpret_cast<four*>(mine +
                                 (n * tile::mma_n + i) * to.n_pitch) = {{sum(0, i), sum(1, i), sum(2, i), sum(3, i)}};
      }
    }
  }
}

}  // namespace kronkit::detail::kron_matmul::gemm
