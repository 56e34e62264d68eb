// How the chain kernel is shaped for an item. Warps do not pipeline their own loads: each waits for a tile of several
// kilobytes while the others multiply, which keeps more bytes in flight than the memory's latency calls for.
#pragma once

#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/core/integer.hpp>

namespace kronkit::detail::chain {

/// Warps never meet, so a block is only the unit in which a multiprocessor takes on work.
inline constexpr int max_warps_per_block = 4;

/// No card needs an opt-in for this much, and the largest tile still fits.
inline constexpr int max_shared_bytes_per_block = 48 * 1024;

/// What the resident warps' tiles share on Hopper. Cards with less run fewer warps, and need fewer for their memory.
inline constexpr int tile_bytes_per_multiprocessor = 216 * 1024;

/// Chains too many to divide evenly among the resident warps make this many runs for each, so that the last wave is
/// short.
inline constexpr int uneven_waves = 4;

/// A chain of so many tiles is folded by one warp: in one launch, and without a workspace.
inline constexpr int tiles_in_one_launch = 8;

/// Each level of partial products is at least this many times shorter than the one below.
inline constexpr int least_fan_in = 4;

/// A segment reads the items of the runs at its two ends again, so runs are this many times shorter than the mean.
inline constexpr int runs_per_segment = 16;

/// Whether one lane multiplies whole matrices. Past this, a warp's DMMA is faster, but that takes no integers.
constexpr bool fits_a_lane(item_shape item) { return item.size <= 4 && (item.bytes() <= 72 || item.is_integer); }

struct lane_tuning {
  /// Per multiprocessor: as many as leave a lane registers for four items, their exponents and its addresses.
  int resident_warps;
  /// A lane's share of a tile, over which the five products of the scan across lanes are spread. Those cost more with
  /// exponents. It is odd, against bank conflicts.
  int items_per_lane;
};

constexpr lane_tuning tune_lanes(int item_bytes, bool has_exponents) {
  const int warps = item_bytes <= 16 ? 32 : item_bytes <= 40 ? 24 : item_bytes > 72 ? 8 : has_exponents ? 12 : 16;
  const int room = tile_bytes_per_multiprocessor / warps / warp_size / item_bytes;
  const int wanted = item_bytes <= 16 ? 144 / item_bytes : has_exponents ? 9 : 5;
  return {warps, (smaller(room, wanted) - 1) | 1};
}

/// The size to which a warp pads a matrix. Complex rows are twice as wide, so 4 of them fill an MMA tile.
constexpr int padded_size(item_shape item) { return round_up(item.size, item.size <= 16 ? 8 / item.parts : 8); }

/// Resident warps per multiprocessor: as many as leave registers for a product and the next.
constexpr int warp_fold_warps(int padded, int parts) {
  const int numbers = padded * padded * parts;
  return numbers <= 64 ? 24 : numbers <= 288 ? 16 : numbers <= 576 ? 12 : 8;
}

}  // namespace kronkit::detail::chain
