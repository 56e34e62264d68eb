// The sizes of tiles, and the limits between kernels.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cstdint>

namespace kronkit::detail::factorwise {

/// What multiplies: plain multiply-adds, the FP64 matrix unit (for floats too, since it outruns FP32 multiply-adds),
/// or the 16-bit tensor cores. Multiply-adds and the FP64 matrix unit do not run at the same time.
enum class unit_kind : std::uint8_t { plain, fp64, half };

/// A warp computes 32 columns by some fragments of 8 outputs.
inline constexpr int warp_columns = 32;
inline constexpr int fragment_outputs = 8;

/// The values of the summed index that one fragment spans.
constexpr int fragment_depth(unit_kind unit) { return unit == unit_kind::half ? 16 : unit == unit_kind::fp64 ? 4 : 2; }

/// The fused kernel comes in two builds. The narrow one takes factors up to `narrow_size`: its loops are unrolled, and
/// it spends its registers on more warps, which hide the latency of such short steps. The wide one takes any factor.
inline constexpr int narrow_size = 16;

constexpr bool has_narrow_build(unit_kind unit) { return unit != unit_kind::plain; }

/// 24 warps have 80 registers a thread, and 16 warps have 128.
constexpr int fused_warps(bool narrow, int sum_bytes) { return narrow && sum_bytes <= 8 ? 24 : 16; }

/// Fragments of outputs for each warp: 64 registers of sums, and 80 where real doubles leave room for them. Plain
/// multiply-adds gain nothing past 4 fragments.
constexpr int most_fragments(unit_kind unit, int sum_bytes) {
  return unit == unit_kind::fp64 && sum_bytes == 8 ? 5 : smaller(32 / sum_bytes, unit == unit_kind::plain ? 4 : 8);
}

struct gemm_tuning {
  int column_warps;
  int output_warps;
  int fragments;
  int depth;
  int stages;

  [[nodiscard]] constexpr int columns() const { return column_warps * warp_columns; }
  [[nodiscard]] constexpr int outputs() const { return output_warps * fragments * fragment_outputs; }
  [[nodiscard]] constexpr int threads() const { return column_warps * output_warps * warp_size; }
};

/// Two blocks of 256 threads share a multiprocessor, so that one computes while the other starts or stores. A block is
/// wider in outputs than in columns, since it can work in place if it has all of them. A stage is one cache line deep.
/// The plain unit serves cards with 64 KB of shared memory, which holds two stages.
inline constexpr int gemm_blocks_per_multiprocessor = 2;

constexpr gemm_tuning gemm_tuning_for(unit_kind unit, int element_bytes, int sum_bytes) {
  return {2, 4, smaller(32 / sum_bytes, 4), 128 / element_bytes, unit == unit_kind::plain ? 2 : 3};
}

/// The card and the element type, as the planner needs them.
struct machine {
  int multiprocessors;
  int shared_bytes;
  unit_kind unit;
  int element_bytes;
  int factor_bytes;  ///< Of an entry of a factor in shared memory.
  int sum_bytes;
  bool is_complex;
  bool merges_factors;  ///< Not for __half, whose range is too small for products of entries.
  bool has_clusters;

  [[nodiscard]] gemm_tuning gemm() const { return gemm_tuning_for(unit, element_bytes, sum_bytes); }
  [[nodiscard]] int vector_width() const { return vector_bytes / element_bytes; }

  /// On one multiprocessor, if each takes so much shared memory.
  [[nodiscard]] int blocks_that_fit(int bytes) const {
    constexpr int reserved = 1024;  // By the system, for each block.
    return (shared_bytes + reserved) / (bytes + reserved);
  }

  /// See lone_output.cuh. It reads each column once more, which for doubles costs what it saves.
  [[nodiscard]] bool has_lone_output(index_t in, index_t out) const {
    return unit == unit_kind::fp64 && element_bytes == 4 && in >= fragment_depth(unit) && out > narrow_size &&
           out % fragment_outputs == 1;
  }

  [[nodiscard]] int outputs_in_fragments(index_t in, index_t out) const {
    return static_cast<int>(out) - (has_lone_output(in, out) ? 1 : 0);
  }

  /// The fragments of a factor's outputs are dealt out to this many warps.
  [[nodiscard]] int slices_for(index_t in, index_t out) const {
    return ceil_div(outputs_in_fragments(in, out), most_fragments(unit, sum_bytes) * fragment_outputs);
  }
};

/// The column kernel takes real factors with 81 to 160 outputs. Below that the fused kernel is as fast, or faster.
/// Its warps hold the sums for all outputs, which leaves registers for 8 warps, and for a few depths of X in flight.
inline constexpr int column_warps = 8;
inline constexpr int column_tile = 16;
inline constexpr int column_depth = 8;

struct column_tuning {
  int least_fragments;
  int most_fragments;
  int depths;
};

constexpr column_tuning column_tuning_for(bool large) {
  return large ? column_tuning{17, 20, 2} : column_tuning{11, 16, 4};
}

constexpr index_t column_factor_bytes(index_t in, index_t out) {
  return round_up(in, column_depth) * round_up(out, fragment_outputs) * index_t{sizeof(double)};
}

/// The row kernel has a build for each multiple of `patch_size`, up to where a plane fills a warp's registers.
inline constexpr int patch_size = 8;

constexpr int max_row_size(bool is_complex) { return is_complex ? 16 : 32; }

/// Floats go without a build for 24, whose rows fit a tile of the fused kernel.
constexpr int row_size_for(int element_bytes, int widest) {
  return element_bytes == 4 && widest > 16 ? 32 : round_up(widest, patch_size);
}

/// Larger clusters are not portable.
inline constexpr int max_cluster_blocks = 8;

/// A multiprocessor's 16 warps form one, two or four blocks: while one waits at a barrier, the others work. The
/// smallest build leaves registers for a fifth block.
inline constexpr int row_warps = 16;
inline constexpr int least_row_warps = 4;

KRONKIT_HOST_DEVICE constexpr int resident_row_warps(int size) { return size == patch_size ? 20 : row_warps; }

/// Clusters of more than two leave a tenth of the card idle. With nothing to overlap besides, two passes are as fast.
constexpr int least_row_blocks(int cluster_blocks) { return cluster_blocks > 2 ? 2 : 1; }

/// After so many rows a cluster makes way for another, which keeps the card's accesses close together.
inline constexpr int max_cluster_rows = 64;

/// The rows of a staged factor: real ones in sixteens, or both parts of complex ones.
KRONKIT_HOST_DEVICE constexpr int patch_rows(bool is_complex, int size) {
  return is_complex ? 2 * size : round_up(size, 2 * patch_size);
}

inline int row_factor_bytes(const machine& card, int size, bool by_lanes) {
  return by_lanes ? size * size * card.element_bytes : patch_rows(card.is_complex, size) * size * int{sizeof(double)};
}

/// A factor that takes up to 16 registers stays in them, which spares a quarter of the traffic in shared memory.
KRONKIT_HOST_DEVICE constexpr bool row_holds_factor(bool is_complex, int size) {
  return patch_rows(is_complex, size) * size <= 8 * warp_size;
}

/// Patches read four depths together, and an odd number of sectors puts those in different banks. Whole sectors, since
/// that is how shared memory is read across a cluster.
constexpr int row_stride(int bytes, bool by_lanes) { return by_lanes ? bytes : bytes | static_cast<int>(sector_bytes); }

/// The planes that a warp has in flight. More would spill.
inline constexpr int max_planes_at_once = 8;

KRONKIT_HOST_DEVICE constexpr int planes_at_once(bool is_complex, int size) {
  return larger(1, max_planes_at_once * patch_size * patch_size / (size * size) / (is_complex ? 2 : 1));
}

/// After the planes, small factors of floats go by lanes, since converting would take longer than multiplying.
KRONKIT_HOST_DEVICE constexpr bool row_goes_by_lanes(int element_bytes, int size) {
  return element_bytes == 4 && size <= 16;
}

/// The vectors that such a lane has in flight.
KRONKIT_HOST_DEVICE constexpr int row_lane_depth(int size) { return size == patch_size ? 8 : 4; }

/// A lane takes a vector of columns. In patches, a warp takes as many as give each lane up to 32 registers of sums.
KRONKIT_HOST_DEVICE constexpr int row_unit_columns(int element_bytes, bool is_complex, int size) {
  return row_goes_by_lanes(element_bytes, size) ? 4 : (is_complex ? 256 : 512) / (size == 24 ? 32 : size);
}

/// The strip kernel is built for real factors of 8 and complex ones of 16. The other way round, the fused kernel is as
/// fast.
KRONKIT_HOST_DEVICE constexpr int strip_factor_size(bool is_complex) {
  return is_complex ? 2 * patch_size : patch_size;
}

/// It pads each factor to that size, and the fused kernel pads less.
constexpr int least_strip_factor_size(bool is_complex) { return strip_factor_size(is_complex) - (is_complex ? 2 : 0); }

/// With fewer planes than this, the fused kernel has enough teams to keep memory busy.
inline constexpr int least_strip_planes = 192;

/// A plane is a cache line. Longer runs suit memory better, but two buffers of real factors would not fit, and
/// complex ones would have one block where two take turns at the matrix unit.
inline constexpr int strip_plane_bytes = cache_line_bytes;

KRONKIT_HOST_DEVICE constexpr int strip_unit_columns(int element_bytes, bool is_complex) {
  return (row_goes_by_lanes(element_bytes, strip_factor_size(is_complex)) ? vector_bytes : strip_plane_bytes) /
         element_bytes;
}

/// The blocks that fit a multiprocessor share these.
inline constexpr int strip_warps = 16;
inline constexpr int max_strip_threads = strip_warps * warp_size;

/// After so many strips a block makes way for another. It finds them all at its start.
inline constexpr int max_block_strips = 64;

/// The odd kernel has two builds, with 72 and 128 registers a thread. Larger tiles than their warps hold would leave
/// too few blocks to hide the loads. Factors of 13, 15 and over 19 fill fragments well enough, and those of 3 are
/// merged.
struct odd_tuning {
  int least_size;
  int most_size;
  int warps;
  int blocks;
  int value_registers;
};

KRONKIT_HOST_DEVICE constexpr odd_tuning odd_tuning_for(bool large) {
  return large ? odd_tuning{17, 19, 4, 4, 95} : odd_tuning{5, 11, 9, 3, 45};
}

/// The more columns a lane has, the more often each load of the factor serves.
inline constexpr int most_odd_lane_columns = 6;

KRONKIT_HOST_DEVICE constexpr int odd_lane_columns(int size) {
  const int fit = odd_tuning_for(size > odd_tuning_for(false).most_size).value_registers / size;
  return fit < most_odd_lane_columns ? fit : most_odd_lane_columns;
}

KRONKIT_HOST_DEVICE constexpr int odd_row_length(int size) { return round_up(size, 4); }

/// The share of the lanes that must have a column. The fused kernel is slower on strips than on rows.
constexpr double least_odd_fill(bool is_strip) { return is_strip ? 0.7 : 0.8; }

/// Each block stages the factors, which a smaller tile would not repay.
inline constexpr int least_odd_elements = 2048;

/// With so many rows for each multiprocessor, a block takes two. Strips go one to a block: they share cache lines with
/// their neighbours, and blocks start in order.
inline constexpr int ample_odd_rows = 128;

/// Neighbouring factors are multiplied out on chip, where that makes fuller fragments, up to this size.
inline constexpr int max_merged_size = 32;
inline constexpr int max_merged_leaves = 4;

/// A factor up to the first size stays in shared memory whenever it fits. Up to the second it does so if it leaves room
/// for so many teams, or for two where the column kernel cannot take it and the GEMM kernel would need a second block
/// of outputs, or is slow, as in 16-bit types.
inline constexpr int always_fused_size = 64;
inline constexpr int max_fused_size = 160;
inline constexpr int teams_to_beat_rivals = 3;

/// Up to this size a lane applies a factor to whole columns, with plain multiply-adds. A 2 x 2 factor would fill an
/// eighth of a fragment. Floats go further, since the matrix unit needs them widened, and then rounded again.
KRONKIT_HOST_DEVICE constexpr int max_lane_size(int element_bytes) { return element_bytes == 4 ? 9 : 2; }

/// The entries in a row of such a factor in shared memory, which is padded to whole loads.
KRONKIT_HOST_DEVICE constexpr int lane_row_length(int element_bytes) { return element_bytes == 4 ? 12 : 2; }

/// A lane then has four columns, so that each entry of the factor serves four times.
inline constexpr int lane_step_columns = 4 * warp_size;

/// If they are neighbours, the narrow build moves them as one vector, except at the size where that would spill.
KRONKIT_HOST_DEVICE constexpr bool has_lane_vectors(bool narrow, int element_bytes, int in) {
  return narrow && element_bytes == 4 && in <= 8;
}

inline bool fits_lanes(const machine& card, index_t in, index_t out) {
  return larger(in, out) <= max_lane_size(card.element_bytes);
}

inline bool fits_column_kernel(const machine& card, index_t in, index_t out) {
  const index_t fragments = ceil_div(out, fragment_outputs);
  return card.unit == unit_kind::fp64 && !card.is_complex && in > always_fused_size && in < card.shared_bytes &&
         fragments >= column_tuning_for(false).least_fragments && fragments <= column_tuning_for(true).most_fragments &&
         column_factor_bytes(in, out) <= card.shared_bytes;
}

/// Larger tiles spend less on addressing, and smaller ones leave less work for the last round.
inline constexpr int tile_bytes_per_warp = 8192;

/// Contiguous runs of global memory longer than this are hardly faster.
inline constexpr int full_run_bytes = 256;

/// A tile may span a first axis up to this long, if that spares it an awkward split.
inline constexpr int whole_axis_bytes = 1024;

/// With this many teams, a block always has some computing and some waiting for memory.
inline constexpr int ample_teams = 6;

/// Down to this many, teams are given up so that warps have more to do.
inline constexpr int enough_teams = 4;

/// A block with ample teams takes this many neighbouring tiles in a row, so that their short runs reach memory
/// together. Where teams are few, neighbouring tiles do so sooner in neighbouring blocks.
inline constexpr int bundle_tiles = 4;

/// How many of the teams may be loading at a time. With more, they get their tiles together and fall into step. Floats
/// take longer to multiply for their size, most of all at odd sizes, so fewer keep memory busy.
inline int loading_teams(const machine& card, int teams, bool vectorized) {
  return card.element_bytes != 4 ? ceil_div(teams, 2) : larger(1, teams / (vectorized ? 2 : 3));
}

/// Elements that are copied one by one pass through L1. When that runs out of room they hold up all accesses to shared
/// memory, so their tiles leave this much of it to L1, on cards that have plenty.
inline int l1_room(const machine& card) { return card.shared_bytes > 200 * 1024 ? 32 * 1024 : 0; }

/// So many teams load their first tile before the factors are staged. More would hold up the factors' own loads.
inline constexpr int early_teams = 2;

/// The fused kernel takes about 6 us to get going. Within these limits the small kernel has finished by then: it reads
/// two operands from shared memory for each multiply-add.
inline constexpr int max_small_traffic_bytes = 400'000;  // Of one operand, on one multiprocessor.
inline constexpr int max_small_length = 8192;
inline constexpr int max_small_shared_bytes = 48 * 1024;
inline constexpr int max_small_threads = 512;
inline constexpr int small_blocks_per_multiprocessor = 4;

/// The terms of a sum whose loads are in flight together.
inline constexpr int small_depth = 8;

}  // namespace kronkit::detail::factorwise
