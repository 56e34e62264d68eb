// What the host tells the kernels about a pass. Nothing here depends on the element type.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/kron_matmul/tuning.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::factorwise {

// A launch takes 0.4 us longer for each KB of parameters, so the lists are no longer than passes can use.
inline constexpr int max_pass_leaves = 12;
inline constexpr int max_pass_diagonals = 8;
inline constexpr int max_tile_axes = max_pass_leaves + 2;
inline constexpr int max_dense_runs = 5;  // A run is a stretch of neighbouring modes. Gaps between runs are axes.
inline constexpr int max_diagonal_runs = 4;
inline constexpr int max_grid_axes = (max_dense_runs + max_diagonal_runs + 1) + max_diagonal_runs + 2;
inline constexpr int max_tile_elements = 0xffff;
inline constexpr int max_teams = 16;  // Each takes a named barrier.

/// One digit of a mixed-radix number of any size. Numbers below 2^31 take the fast way.
struct radix {
  index_t base;
  std::uint32_t multiplier;
  std::uint32_t shift;

  static radix of(index_t base) {
    const fast_divisor fast(base <= INT32_MAX ? base : 1);
    return {base, base <= INT32_MAX ? fast.multiplier : 0, fast.shift};
  }

  template <class Number>
  KRONKIT_HOST_DEVICE Number take_digit(Number& n) const {
    fast_divisor fast;
    fast.multiplier = multiplier;
    fast.shift = shift;
    const auto rest = static_cast<Number>(n <= INT32_MAX ? fast.quotient(static_cast<std::uint32_t>(n)) : n / base);
    const auto digit = static_cast<Number>(n - rest * base);
    n = rest;
    return digit;
  }
};

/// Where a tile, or a column, starts.
struct origin {
  index_t source = 0;
  index_t target = 0;
  index_t diagonal = 0;
  index_t batch = 0;
  std::uint32_t edges = 0;  ///< Bit i is set at the last position along grid axis i.
};

struct grid_axis {
  radix positions;
  index_t source_stride;
  index_t target_stride;
  index_t diagonal_stride;
};

/// Numbers the tiles, or columns, of a pass.
struct grid {
  fixed_list<grid_axis, max_grid_axes> axes;
  index_t size = 1;
  int batch_axis = -1;

  void add(index_t positions, index_t source_stride, index_t target_stride, index_t diagonal_stride) {
    axes.push_back({radix::of(positions), source_stride, target_stride, diagonal_stride});
    size *= positions;
  }

  template <class Number>
  [[nodiscard]] KRONKIT_HOST_DEVICE origin locate(Number number) const {
    origin at;
    KRONKIT_NO_UNROLL
    for (int i = 0; i < axes.size; ++i) {
      const index_t position = axes[i].positions.take_digit(number);
      at.source += position * axes[i].source_stride;
      at.target += position * axes[i].target_stride;
      at.diagonal += position * axes[i].diagonal_stride;
      at.batch = i == batch_axis ? position : at.batch;
      at.edges |= position == axes[i].positions.base - 1 ? 1U << i : 0;
    }
    return at;
  }
};

struct dense_leaf {
  const void* data;
  index_t batch_stride;
  index_t out_stride;
  index_t in_stride;
  std::uint16_t out;  // The sizes serve merged factors only.
  std::uint16_t in;
  bool real;
  bool conjugate;
};

struct diagonal_leaf {
  const void* data;
  index_t batch_stride;
  index_t stride;
  radix size;
  bool real;
  bool conjugate;
};

/// What happens to a result on its way out.
struct epilogue {
  fixed_list<diagonal_leaf, max_pass_diagonals> diagonals;  ///< Fastest first.
  int identities;
  bool is_sum;
  bool conjugate;  ///< K conj(X) is computed as conj(conj(K) X).
  bool reads_target;
  bool scales;
};

struct copy_axis {
  index_t global_stride;
  index_t diagonal_stride;
  fast_divisor starts;  ///< The extent, except along the swept axis.
  std::uint16_t shared_stride;
  std::uint16_t extent;
  std::uint16_t edge_extent;  ///< The extent in a tile whose origin has a bit of `edge_mask`.
  std::uint16_t edge_mask;
};

/// Cuts the copy of a tile into lines, which run along the swept axis. A thread finds a line's start once, and then
/// only adds strides. Neighbouring lines are neighbours in global memory.
struct copy_map {
  fixed_list<copy_axis, max_tile_axes> axes;
  int swept = 0;
  int lines = 0;
  int cached_lines = 0;  ///< How many of them are in a table at `cache_offset`. It holds for tiles at no edge.
  int cache_offset = 0;
  std::uint16_t edge_mask = 0;
  bool vectorized = false;  ///< Axis 0 then counts vectors.
  /// Never with `vectorized`. The tile is one run, which shared memory holds as far into a cache line as the source
  /// does, so all but its ends can go in vectors.
  bool is_stretch = false;
};

struct alignas(8) cached_line {
  std::int32_t global;
  std::uint16_t shared;
  std::uint16_t count;
};

/// Hands a block's tiles to whichever of its teams is free. It lies at the start of shared memory.
struct alignas(16) tile_queue {
  std::uint32_t tickets_issued;
  std::uint32_t tickets_served;
  std::uint32_t next_ticket[max_teams];
  origin current[max_teams];  ///< Kept here, to leave the registers to the sums.
};

struct tile_axis {
  fast_divisor in;
  fast_divisor out;
  int stride;
};

/// How a step reads and writes its columns. Blocks are 8 x 8 values of 16 bits, whose rows lie along or across columns.
enum class step_kind : std::uint8_t { lanes, fragments, blocks_along, blocks_across };

/// Applies one factor to every column of a tile. Offsets are bytes of shared memory.
struct alignas(8) tile_step {
  int factor_offset;
  int table_offset;
  std::uint16_t in;
  std::uint16_t out;
  std::uint16_t columns;
  std::uint16_t applied;              ///< The tile axes that have their `out` extent by now.
  std::uint16_t slice_reciprocal;     ///< 256 / slices, rounded up.
  std::uint16_t fragment_reciprocal;  ///< 2^15 / fragments, rounded up.
  std::uint8_t depths;                ///< The factor is staged as `depths` x `fragments` fragments.
  std::uint8_t fragments;
  std::uint8_t axis;
  std::uint8_t first_column_axis;
  std::uint8_t row_bits[2];  ///< The two bits of a column's number that tell a lane's four columns apart.
  std::uint8_t first_leaf;
  std::uint8_t leaves;
  std::uint8_t slices;  ///< Warps that share a group of columns. After `shorter_slices` they have one fragment more.
  std::uint8_t fragments_each;
  std::uint8_t shorter_slices;
  std::uint8_t groups_at_once;
  step_kind kind;
  bool vectorized;       ///< A lane's four columns are a vector.
  bool has_lone_output;  ///< The last output is in none of the fragments.
  bool real;
};

struct fused_pass {
  grid tiles;
  copy_map load;
  copy_map store;
  fixed_list<tile_axis, max_tile_axes> axes;
  fixed_list<tile_step, max_pass_leaves> steps;
  fixed_list<dense_leaf, max_pass_leaves> leaves;
  epilogue finish;
  int teams;
  int team_warps;
  int loading_teams;  ///< At one time.
  int team_offset;    ///< Before it lie the tables and the shared factors.
  int team_bytes;
  int tile_bytes;
  int bundle_shift;  ///< A block takes 2^bundle_shift neighbouring tiles in a row.
  bool preloads;     ///< The old values of the target start out in a second tile, to which the steps add.
  bool own_factors;  ///< Each team then keeps its factors behind its tiles.
  bool follows;      ///< Another pass may still be running when this one starts.
  bool backwards;
};

/// How the rows of X, or of the factor, are copied into the panels of the GEMM kernel.
struct panel_source {
  index_t depth_stride;
  bool depth_is_fastest;
  bool vectorized;
};

struct gemm_pass {
  grid columns;
  index_t blocks;
  radix output_blocks;  ///< The fastest digit of a block's number, so that blocks that run together share columns of X.
  radix column_blocks;  ///< What then remains is the position in a batch of own factors.
  index_t source_batch_stride;
  index_t target_batch_stride;
  index_t in;
  index_t out;
  index_t out_stride;
  int quick_rounds;  ///< After the ring is full, so many stages are whole and come in vectors with 32-bit numbers.
  dense_leaf factor;
  panel_source data_panel;
  panel_source factor_panel;
  epilogue finish;
};

/// Which elements are neighbours in memory, and aligned as a pair, in both buffers of a pass of the column kernel.
enum class pairing : std::uint8_t { none, along_columns, across_columns };

struct column_side {
  index_t stride;
  int length;
};

struct column_pass {
  grid columns;
  index_t tiles;  ///< A tile is the columns that a warp has at one time.
  column_side source;
  column_side target;
  int depths;  ///< The factor is staged as `depths` x `fragments` fragments.
  int fragments;
  dense_leaf factor;
  epilogue finish;
  pairing pairs;
  bool backwards;
};

inline constexpr int max_row_steps = 6;
inline constexpr int plane_steps = 2;  // The first, which the row kernel takes together.

/// It lies at the start of shared memory, which leaves the registers to the sums.
struct alignas(16) row_header {
  std::byte* slices[max_row_size(false)];  ///< Where each lies in the cluster.
  const void* source[max_cluster_rows];    ///< Of the block's slices.
  void* target[max_cluster_rows];          ///< Of the whole row.
};

/// One factor of the row or strip kernel. Offsets and the stride are bytes of shared memory.
struct row_step {
  int factor_offset;
  int table_offset;  ///< The table lists the planes at which its columns start,
  int planes;        ///< of which a slice has so many.
  int stride;
  int in;
  int out;
  int first_leaf;
  int leaves;
};

/// Fastest first.
using row_step_list = fixed_list<row_step, max_row_steps>;

struct row_epilogue {
  bool conjugate;
  bool reads_target;
  bool scales;
};

struct row_pass {
  grid rows;
  row_step_list steps;
  row_step last;  ///< Once more, at a place that the compiler knows.
  fixed_list<dense_leaf, max_pass_leaves> leaves;
  fast_divisor slices;       ///< That each block has room for,
  int slices_offset;         ///< from here on.
  fast_divisor plane_units;  ///< The columns of a plane are numbered in so many units.
  int units_each;            ///< A block's share of the last step.
  int plane_in;              ///< These four are elements of global memory.
  int plane_out;
  int slice_in;
  int slice_out;
  int line_pairs;          ///< In shared memory, each line of a plane is padded to so many whole pairs.
  fast_divisor odd_lines;  ///< Gives the padding before a place in a plane.
  unsigned cluster_blocks;
  unsigned parts;  ///< Of all rows: one for each block of a cluster.
  bool loads_pairs;
  bool stores_vectors;
  row_epilogue finish;
  bool backwards;
};

/// Where one of a block's strips lies. A list of them is at the start of shared memory.
struct strip_place {
  index_t source;
  index_t target;
  int width;
};

struct strip_pass {
  grid strips;  ///< Its first axis runs along the planes.
  row_step_list steps;
  fixed_list<dense_leaf, max_pass_leaves> leaves;
  fast_divisor plane_units;  ///< The columns of a plane are numbered in so many units.
  int last_width;            ///< Of the strips at the end of that axis.
  int planes_in;
  int loads_offset;   ///< The table there lists all of those planes.
  int buffer_offset;  ///< Of the first of two.
  int buffer_bytes;
  unsigned source_pitch;  ///< Elements from one plane to the next.
  unsigned target_pitch;
  row_epilogue finish;
  bool backwards;
};

/// Offsets are elements of shared memory.
struct odd_step {
  const void* data;
  std::uint32_t out_stride;
  std::uint32_t in_stride;
  fast_divisor size;
  int columns;
  int factor_offset;
};

struct odd_pass {
  grid tiles;                                 ///< For strips, its first axis runs along the planes.
  fixed_list<odd_step, max_row_steps> steps;  ///< Fastest first.
  fast_divisor warps;
  int tile_offset;
  int planes;             ///< For a row, its elements.
  int width;              ///< Of a strip, or 1 for a row.
  int last_width;         ///< Of the strips at the end of that axis.
  unsigned source_pitch;  ///< Elements from one plane of a strip to the next.
  unsigned target_pitch;
  bool backwards;
};

/// Turns a vector [in, rest] into [rest, out], so that the next factor's index is the slowest. Offsets are elements of
/// shared memory.
struct small_step {
  const void* data;
  index_t batch_stride;
  std::int32_t out_stride;
  std::int32_t in_stride;
  std::uint32_t out_reciprocal;  ///< 2^31 / out, rounded up.
  std::uint16_t out;             ///< How many of its outputs a block has.
  std::uint16_t all_out;
  std::uint16_t in;
  std::uint16_t rest;
  std::uint16_t factor_offset;
  std::uint16_t parts;        ///< Blocks that share out its outputs,
  std::uint16_t part_stride;  ///< and how far apart their numbers are.
  bool real;
  bool conjugate;

  /// Returns n % out and leaves the quotient in n, for n below 2^16.
  KRONKIT_HOST_DEVICE std::uint32_t take_output(std::uint32_t& n) const {
    const auto quotient = static_cast<std::uint32_t>(std::uint64_t{2 * n} * out_reciprocal >> 32U);
    const std::uint32_t output = n - quotient * out;
    n = quotient;
    return output;
  }
};

struct small_pass {
  struct strides {
    index_t element;
    index_t vector;
    index_t batch;
  };

  strides x_strides;
  strides y_strides;
  fast_divisor parts;  ///< The digits of a block's number: the part of a vector, the vector, and then the batch.
  fast_divisor vectors;
  fast_divisor last_parts;    ///< Of the last factor that is shared out. They may be uneven.
  unsigned y_stretch;         ///< The results of those parts together.
  fast_divisor threads_each;  ///< That load one factor.
  int x_length;
  int buffer_offsets[2];
  bool conjugate;
  bool reads_target;
  fixed_list<small_step, max_pass_leaves> steps;
};

}  // namespace kronkit::detail::factorwise
