// The one interface of the atoms, which is the layout of mma.sync. An atom adds A (16 x k) times B (k x 8) to C.
// Lane (g, t) = (lane() / 4, lane() % 4) holds C for rows g and g + 8, and columns 2t and 2t + 1.
//
// It supplies `lane_k` values of each of its two rows of A, at k_of(b_lane, i), and B at the same k for `lane_n`
// columns. Lanes with the same b_lane(lane), of which there are `b_lanes`, need the same values of B.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/tile/atoms/kind.hpp>
#include <kronkit/detail/tile/team.cuh>

#include <cstddef>

namespace kronkit::detail::tile {

/// So many lanes share a row of C, and an atom's `k_lanes` share a row of A.
inline constexpr int n_lanes = 4;

template <class Operand, int Size>
struct alignas(smaller<std::size_t>(Size * sizeof(Operand), vector_bytes)) fragment {
  Operand values[Size];
};

/// What the tensor cores have in common: the four lanes of a row take turns along k.
template <class Operand, atom_kind Kind>
struct tensor_core_layout {
  static constexpr atom_kind kind = Kind;
  using operand = Operand;

  static constexpr int k = mma_k(kind);
  static constexpr int lane_k = k / 4;
  static constexpr int lane_n = 1;
  static constexpr int k_lanes = 4;
  static constexpr int b_lanes = warp_size;
  using a_fragment = fragment<operand, 2 * lane_k>;
  using b_fragment = fragment<operand, lane_k>;

  KRONKIT_DEVICE static int lane() { return lane_id(); }
  KRONKIT_DEVICE static int b_lane(int lane) { return lane; }
  KRONKIT_DEVICE static int k_of(int b_lane, int i) { return b_lane % 4 + 4 * i; }
  KRONKIT_DEVICE static int n_of(int b_lane, int /*j*/) { return b_lane / 4; }
};

}  // namespace kronkit::detail::tile
