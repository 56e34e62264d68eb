// What the host tells the GEMM kernel. It adds A (M x K) times B (K x N). One of the two is X, whose columns are all
// the indices that the factor leaves alone, and the other is the factor. Both are stored by rows: A by m, and B by n.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cstdint>

namespace kronkit::detail::kron_matmul::gemm {

/// Arrays of two have A's first.
inline constexpr int sides = 2;

/// At 128 registers a thread, as many as a multiprocessor holds.
inline constexpr int max_warps = 16;
inline constexpr int stages = 3;

/// A warp's share of N, in fragments: up to 64 registers of sums. FFMA and HMMA load two fragments at a time.
KRONKIT_HOST_DEVICE constexpr int most_fragments(int accumulator_bytes) { return 32 / accumulator_bytes; }
KRONKIT_HOST_DEVICE constexpr int fragment_unit(atom_kind atom) { return atom == atom_kind::dmma ? 1 : 2; }

/// The loop in which copies and multiplications alternate is for warps with at least so many, and for thin tiles, whose
/// warps have a single unit.
KRONKIT_HOST_DEVICE constexpr int least_steady_fragments(atom_kind atom, int accumulator_bytes) {
  return larger(most_fragments(accumulator_bytes) - (atom == atom_kind::ffma ? 0 : fragment_unit(atom)), 2);
}

/// A warp's share of K is padded to a multiple of this.
KRONKIT_HOST_DEVICE constexpr int k_unit(atom_kind atom) { return atom == atom_kind::hmma ? 16 : 8; }

/// The span of K in one trip through a warp's innermost loop: 16 DMMAs or HMMAs, or up to 256 FFMAs.
KRONKIT_HOST_DEVICE constexpr int trip_k(atom_kind atom, int accumulator_bytes) {
  return atom == atom_kind::ffma ? larger(16 / accumulator_bytes, 2) : 64 / accumulator_bytes;
}

/// The copies of `width` elements that a thread may start for each panel in one trip. They are enough where two warps
/// share 32 rows, or in a thin tile where each has its own.
KRONKIT_HOST_DEVICE constexpr int trip_copies(int trip_k, int width, bool is_thin) {
  return ceil_div(trip_k, (is_thin ? 1 : 2) * width);
}

/// A block's threads cover a rectangle with one for each item of a line, and then as many lines as there are threads
/// for.
struct sweep {
  fast_divisor line;
  int lines;

  static sweep of(index_t items, int threads) { return {fast_divisor(items), static_cast<int>(threads / items)}; }
};

/// What one copy moves. Complex numbers go in parts if they are not aligned, or stored as real ones.
enum class copy_unit : std::uint8_t { vector, element, parts };

/// A block's rows of one operand, by one stage's span of K. Strides and pitches are bytes.
struct panel {
  index_t extent;  ///< Of the whole operand, in rows.
  index_t k_stride;
  index_t stage_skip;    ///< From where a thread's trips through one stage end, to its first copy for the next.
  unsigned global_step;  ///< From one of a thread's copies to the next,
  int shared_step;       ///< at both ends.
  tile::radix tiles;
  sweep threads;
  fast_divisor lines;  ///< Those of `threads`.
  int rows;
  int first_row;  ///< In the block's tables.
  int offset;     ///< In a stage.
  int bytes;
  int row_pitch;
  int k_pitch;
  int width;  ///< The elements in one copy.
  copy_unit unit;
  bool copies_along_k;
  bool real;
};

/// Offsets are bytes of shared memory.
struct parameters {
  panel panels[sides];
  int x_side;
  int near_side;       ///< Neighbouring blocks differ along this one, and so share the other's panels in L2.
  int fast_side;       ///< The one that is nearer to contiguous in the target.
  tile::radix splits;  ///< Of K, among blocks. Several write their sums to scratch memory.
  int rounds;          ///< Stages in a split,
  int last_rounds;     ///< and in the last,
  int last_k;          ///< whose last stage may be short.
  index_t batch;
  index_t source_batch_stride;
  index_t target_batch_stride;
  index_t target_out_stride;
  fast_divisor m_warps;
  fast_divisor n_warps;
  int k_warps;
  int fragments;
  int warp_k;
  int stage_k;
  int stage_bytes;
  int targets_offset;
  int weights_offset;
  int stages_offset;  ///< The sums take the place of the stages in the end,
  int sums_pitch;     ///< in lines along the fast side, of so many entries.
  sweep stores;
  int stage_copies;  ///< Of a thread for each panel, if it interleaves. Not all of them need exist.
  atom_kind atom;
  bool is_thin;
  bool has_aligned_target;
  bool interleaves;  ///< Whether the copies of a stage fit into the trips. Both panels then have the same unit.
  tile::grid columns;
  tile::fused_diagonals diagonals;
};

/// The kernel that adds up the splits has a lane for each of `results` neighbours, and shares the splits among the
/// rest.
struct reduction {
  tile::radix fast;
  tile::radix slow;
  index_t count;  ///< Of all results.
  fast_divisor results;
};

inline constexpr int reduction_threads = 256;

}  // namespace kronkit::detail::kron_matmul::gemm
