// A mode product applies one factor to every column of a tile in shared memory. These are its limits, its parameters
// and its cost.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/tile/arithmetic.hpp>
#include <kronkit/detail/tile/copy_map.hpp>

#include <cstdint>

namespace kronkit::detail::tile {

/// The mode product has two instantiations. The narrow one takes factors up to this size: its loops are unrolled, and
/// it leaves registers for more warps, which hide the latency of such short steps. The wide one takes any factor,
/// and fused diagonals.
inline constexpr int narrow_size = 16;
inline constexpr int narrow_unit = 4;  ///< It pads both sizes of a factor to one multiple of this.

/// Along N, for each warp: 64 registers of accumulators, and 80 where real doubles leave room for them. FFMA gains
/// too little past 4 fragments to be worth compiling.
KRONKIT_HOST_DEVICE constexpr int most_fragments(atom_kind atom, int accumulator_bytes) {
  return atom == atom_kind::dmma && accumulator_bytes == 8
             ? 5
             : smaller(32 / accumulator_bytes, atom == atom_kind::ffma ? 4 : 8);
}

/// Up to this size a step is SIMT: a lane applies the factor to whole columns, with multiply-adds. A 2 x 2 factor would
/// fill an eighth of a fragment. Floats go further, since DMMA needs them widened, and then rounded again.
KRONKIT_HOST_DEVICE constexpr int max_simt_size(int element_bytes) { return element_bytes == 4 ? 9 : 2; }

/// The entries in a row of such a factor in shared memory, which is padded to whole loads.
KRONKIT_HOST_DEVICE constexpr int simt_row_length(int element_bytes) { return element_bytes == 4 ? 12 : 2; }

/// A lane then has four columns, so that each entry of the factor serves four times.
inline constexpr int simt_warp_m = 4 * warp_size;

/// If they are neighbours, the narrow instantiation moves them as one vector, except at the size where that would
/// spill.
KRONKIT_HOST_DEVICE constexpr bool has_simt_vectors(bool narrow, int element_bytes, int in) {
  return narrow && element_bytes == 4 && in <= 8;
}

inline bool fits_simt(const arithmetic& type, index_t in, index_t out) {
  return larger(in, out) <= max_simt_size(type.element_bytes);
}

/// See lone_output.cuh. It reads each column once more, which for doubles costs what it saves.
inline bool has_lone_output(const arithmetic& type, index_t in, index_t out) {
  return type.atom == atom_kind::dmma && type.element_bytes == 4 && in >= mma_k(type.atom) && out > narrow_size &&
         out % mma_n == 1;
}

inline int outputs_in_fragments(const arithmetic& type, index_t in, index_t out) {
  return static_cast<int>(out) - (has_lone_output(type, in, out) ? 1 : 0);
}

/// A factor's outputs are dealt out to at least this many warps.
inline int slices_for(const arithmetic& type, index_t in, index_t out) {
  return ceil_div(outputs_in_fragments(type, in, out), most_fragments(type.atom, type.accumulator_bytes()) * mma_n);
}

/// What a step costs for one column, in clocks of a multiprocessor like Hopper's.
struct column_cost {
  double math;
  double access;  ///< Of shared memory. Each slice of the outputs reads the column again.

  [[nodiscard]] double total() const { return math + access; }
};

inline column_cost cost_of_column(const arithmetic& type, index_t in, index_t out) {
  if (fits_simt(type, in, out)) {
    const double words = larger(1, type.element_bytes / 4);
    return {static_cast<double>(in * out) / 128 * words, static_cast<double>(in + out) * 0.06 * words};
  }
  const double access = type.atom == atom_kind::hmma ? 0.02
                        : type.is_complex            ? 0.06 + 0.005 * type.element_bytes
                                                     : 0.05;
  const double rate = type.atom == atom_kind::hmma ? 1024 : type.atom == atom_kind::dmma ? 128 : 64;
  const auto k = static_cast<double>(round_up(in, mma_k(type.atom)));
  const auto n = static_cast<double>(has_lone_output(type, in, out) ? out + 1 : round_up(out, mma_n));
  return {k * n * type.real_products() / rate, (k * slices_for(type, in, out) + n) * access};
}

/// An index of the tile, with its extent before and after its own step.
struct tile_axis {
  fast_divisor in;
  fast_divisor out;
  int stride;
};
using tile_axes = fixed_list<tile_axis, max_tile_axes>;

/// How a step reads and writes its columns. The rows that ldmatrix moves lie along a column, or across eight.
enum class step_kind : std::uint8_t { simt, fragments, ldmatrix_along, ldmatrix_across };

/// Offsets are bytes of shared memory.
struct alignas(8) mode_step {
  int factor_offset;
  int table_offset;
  std::uint16_t in;
  std::uint16_t out;
  std::uint16_t columns;
  std::uint16_t applied;              ///< The tile axes that have their `out` extent by now.
  std::uint16_t slice_reciprocal;     ///< 256 / slices, rounded up.
  std::uint16_t fragment_reciprocal;  ///< 2^15 / fragments, rounded up.
  std::uint8_t k_tiles;               ///< The factor is staged as `k_tiles` x `fragments` fragments.
  std::uint8_t fragments;
  std::uint8_t axis;
  std::uint8_t first_column_axis;
  std::uint8_t row_bits[2];   ///< The two bits of a column's number that tell a lane's four columns apart.
  std::uint8_t first_factor;  ///< Among the kernel's dense ones, of which it merges so many.
  std::uint8_t factors;
  std::uint8_t slices;  ///< Warps that share a group of columns. After `shorter_slices` they have one fragment more.
  std::uint8_t fragments_each;
  std::uint8_t shorter_slices;
  std::uint8_t groups_at_once;
  step_kind kind;
  bool vectorized;       ///< A lane's four columns are a 16-byte vector.
  bool has_lone_output;  ///< The last output is in none of the fragments.
  bool real;
};

}  // namespace kronkit::detail::tile
