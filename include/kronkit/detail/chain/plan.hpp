// From a call's sizes to a tree of partial products. Level 0 is the input, and an item of each higher level is the
// product of a run of the level below. One launch builds each level, and a last one writes the results:
//   a reduction folds the top level;
//   a segment folds the few nodes that cover it;
//   a scan folds, for each run of the input, the nodes that cover all before it, and goes on through the run.
// The grouping depends on the sizes, the layout and the card alone, so the bits never vary.
#pragma once

#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/tile.hpp>
#include <kronkit/detail/chain/tuning.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/workspace.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::chain {

/// The top level is folded however long it is, so this limits no size.
inline constexpr int max_levels = 10;

struct level {
  index_t length = 0;  ///< Items in each chain.
  index_t run = 0;     ///< Items of the level below in each of them. Only level 1 of whole chains is no power of two.
  std::size_t items_at = 0;
  std::size_t exponents_at = 0;
};

struct plan {
  index_t chains = 0;  ///< In the tree. Segments share one.
  int top = 0;
  level levels[max_levels];
  std::size_t workspace_bytes = 0;
};

/// How many items of the input one subwarp folds.
inline index_t first_run(const call& request, const tile_layout& tile, int multiprocessors) {
  if (request.length <= index_t{tiles_in_one_launch} * tile.slot_count) {
    return request.length;
  }
  const index_t warps = index_t{multiprocessors} * tile.resident_warps;
  const int shortest = larger(tile.slot_count, least_fan_in);
  if (request.kind == task::reduce_segments) {
    const index_t wanted = smaller(request.length / request.chains / runs_per_segment, request.length / warps);
    return index_t{1} << floor_log2(larger<index_t>(wanted, 2 * shortest));
  }
  // A scan that cuts its chains reads them twice, which a third of the warps outrun on whole chains.
  if (request.kind == task::scan && 3 * request.chains > warps) {
    return request.length;
  }
  const index_t waves = 8 * request.chains <= warps ? 1 : uneven_waves;
  const auto runs = larger<index_t>(waves * warps / request.chains, 1);
  return round_up(larger<index_t>(ceil_div(request.length, runs), shortest), tile.slot_count);
}

inline plan make_plan(const call& request, const tile_layout& tile, int multiprocessors) {
  plan result;
  result.chains = request.kind == task::reduce_segments ? 1 : request.chains;
  result.levels[0].length = request.length;
  const auto reserve = [&](index_t bytes) {
    const std::size_t at = result.workspace_bytes;
    result.workspace_bytes += round_up(static_cast<std::size_t>(bytes), workspace_alignment);
    return at;
  };

  const index_t fan_in = index_t{1} << floor_log2(larger(tile.slot_count, least_fan_in));
  index_t run = first_run(request, tile, multiprocessors);
  index_t longest_top = run;
  for (index_t length = request.length; length > longest_top && result.top + 1 < max_levels;) {
    length = ceil_div(length, run);
    const index_t nodes = result.chains * length;
    result.levels[++result.top] = {length, run, reserve(nodes * request.item.bytes()),
                                   reserve(nodes * request.exponent_bytes())};
    run = fan_in;
    longest_top = 2 * fan_in;  // A second tile takes less time than a launch.
  }
  return result;
}

/// Lanes in the subwarp that folds about `length` items: a warp, or the part of it whose share of the tile holds them.
constexpr int subwarp_size(const tile_layout& tile, index_t length) {
  if (tile.items_per_lane == 0 || length >= tile.slot_count) {
    return warp_size;
  }
  // Two lanes move a whole sector.
  return 2 << floor_log2(ceil_div(length, tile.items_per_lane) - 1);
}

}  // namespace kronkit::detail::chain
