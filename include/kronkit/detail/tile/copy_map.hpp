// How a team's threads share out the copy of a strided tile: the parameters of tile_copy.cuh.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cstdint>

namespace kronkit::detail::tile {

inline constexpr int max_tile_axes = 14;
inline constexpr int max_tile_elements = 0xffff;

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
  int swept = 0;
  int lines = 0;
  int cached_lines = 0;  ///< How many of them are in a table at `cache_offset`. It holds for tiles at no edge.
  int cache_offset = 0;
  std::uint16_t edge_mask = 0;
  bool vectorized = false;  ///< Axis 0 then counts 16-byte vectors.
  /// Never if `vectorized`. The tile is one span, which shared memory holds as far into a cache line as the source
  /// does, so all but its ends can go in vectors.
  bool is_contiguous = false;
  fixed_list<copy_axis, max_tile_axes> axes;
};

struct alignas(8) cached_line {
  std::int32_t global;
  std::uint16_t shared;
  std::uint16_t count;
};

/// Sweeps the axis that keeps the team's threads busiest. Finding a line costs about as much as copying a few items.
inline void choose_sweep(copy_map& map, int threads) {
  int items = 1;
  for (const copy_axis& a : map.axes) {
    items *= a.extent;
  }
  int least_cost = INT32_MAX;
  int best_starts = 1;
  for (int i = 0; i < map.axes.size; ++i) {
    const int extent = map.axes[i].extent;
    const int others = items / extent;
    const int coalesced = i > 0 ? 1 : map.vectorized ? 8 : warp_size;
    const int starts = smaller(extent, larger(coalesced, threads / others / coalesced * coalesced));
    const int cost = ceil_div(others * starts, threads) * (ceil_div(extent, starts) + 3 * map.axes.size);
    if (cost <= least_cost) {
      least_cost = cost;
      best_starts = starts;
      map.swept = i;
      map.lines = others * starts;
    }
  }
  for (int i = 0; i < map.axes.size; ++i) {
    map.axes[i].starts = fast_divisor(i == map.swept ? best_starts : map.axes[i].extent);
  }
}

}  // namespace kronkit::detail::tile
