#pragma once

#include <kronkit/detail/tile/atoms/fragment.cuh>

namespace kronkit::detail::tile {

/// Multiply-adds, for integers and wherever the tensor cores do not pay.
template <class T>
struct ffma {
  static constexpr atom_kind kind = atom_kind::ffma;
  using element = T;
  using operand = accumulator_t<T>;
  using accumulator = accumulator_t<T>;

  static constexpr int k = mma_k(kind);
  static constexpr int lane_k = k;
  static constexpr int lane_n = 2;
  static constexpr int k_lanes = 1;
  static constexpr int b_lanes = n_lanes;
  using a_fragment = fragment<operand, 2 * lane_k>;
  using b_fragment = fragment<operand, lane_n * lane_k>;

  /// A wide load from shared memory takes half the time if each lane reads what the next does, or the next but one.
  /// With bits 1 and 2 swapped, the first holds for A and the second for B.
  KRONKIT_DEVICE static int lane() { return (lane_id() & ~6) | (lane_id() & 2) << 1 | (lane_id() & 4) >> 1; }
  KRONKIT_DEVICE static int b_lane(int lane) { return lane % 4; }
  KRONKIT_DEVICE static int k_of(int /*b_lane*/, int i) { return i; }
  KRONKIT_DEVICE static int n_of(int b_lane, int j) { return 2 * b_lane + j; }

  KRONKIT_DEVICE static void multiply(accumulator (&c)[4], const a_fragment& a, const b_fragment& b, bool /*real*/) {
    KRONKIT_UNROLL
    for (int i = 0; i < lane_k; ++i) {
      KRONKIT_UNROLL
      for (int j = 0; j < 4; ++j) {
        c[j] = multiply_add(a.values[j / 2 * lane_k + i], b.values[j % 2 * lane_k + i], c[j]);
      }
    }
  }
};

}  // namespace kronkit::detail::tile
