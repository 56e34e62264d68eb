// Copies a strided tile between global and shared memory, as a copy_map shares it out.
#pragma once

#include <kronkit/detail/tile/copy.cuh>
#include <kronkit/detail/tile/copy_map.hpp>

#include <cstdint>

namespace kronkit::detail::tile {

/// A thread's share of a copy: `count` items, which lie a constant step apart.
struct line {
  index_t global = 0;
  index_t diagonal = 0;
  int shared = 0;
  int count = 0;
};

KRONKIT_DEVICE line find_line(const copy_map& map, std::uint32_t number, std::uint32_t edges) {
  line found;
  bool inside = true;
  KRONKIT_NO_UNROLL
  for (int i = 0; i < map.axes.size; ++i) {
    const copy_axis& a = map.axes[i];
    const std::uint32_t position = a.starts.take_digit(number);
    const std::uint32_t extent = a.extent - ((edges & a.edge_mask) != 0 ? a.extent - a.edge_extent : 0);
    found.global += position * a.global_stride;
    found.diagonal += position * a.diagonal_stride;
    found.shared += static_cast<int>(position * a.shared_stride);
    inside = inside && position < extent;
    if (i == map.swept) {
      found.count = static_cast<int>(a.starts.quotient(extent + a.starts.divisor - 1 - position));
    }
  }
  found.count = inside ? found.count : 0;
  return found;
}

KRONKIT_DEVICE line step_along(const copy_map& map) {
  const copy_axis& a = map.axes[map.swept];
  const std::uint32_t starts = a.starts.divisor;
  return {starts * a.global_stride, starts * a.diagonal_stride, static_cast<int>(starts * a.shared_stride), 1};
}

KRONKIT_DEVICE cached_line* line_cache(const copy_map& map) { return shared_at<cached_line>(map.cache_offset); }

KRONKIT_DEVICE void stage_lines(const copy_map& map, team us) {
  for (int number = us.thread(); number < map.cached_lines; number += us.threads()) {
    const line found = find_line(map, number, 0);
    line_cache(map)[number] = {static_cast<std::int32_t>(found.global), static_cast<std::uint16_t>(found.shared),
                               static_cast<std::uint16_t>(found.count)};
  }
}

/// Calls `use(for_items)` for each of this thread's lines. That calls `copy(global, shared)` with the addresses of each
/// item in the line. `staged`: stage_lines is done.
template <class Global, class Shared, class Use>
KRONKIT_DEVICE void for_each_line(const copy_map& map, team us, std::uint32_t edges, bool staged, Global* origin,
                                  Shared* tile, Use use) {
  const line step = step_along(map);
  const int cached_lines = staged && (edges & map.edge_mask) == 0 ? map.cached_lines : 0;
  KRONKIT_NO_UNROLL
  for (int number = us.thread(); number < map.lines; number += us.threads()) {
    line at;
    if (number < cached_lines) {
      const cached_line cached = line_cache(map)[number];
      at = {cached.global, 0, cached.shared, cached.count};
    } else {
      at = find_line(map, number, edges);
    }
    use([&](auto copy) {
      Global* global = origin + at.global;
      Shared* shared = tile + at.shared;
      KRONKIT_UNROLL_BY(4)
      for (int i = 0; i < at.count; ++i, global += step.global, shared += step.shared) {
        copy(global, shared);
      }
    });
  }
}

/// Copies a tile with `copy_vector(global, shared)` and `copy_element`, as the map allows.
template <class Global, class Shared, class CopyVector, class CopyElement>
KRONKIT_DEVICE void copy_tile(const copy_map& map, team us, std::uint32_t edges, bool staged, Global* origin,
                              Shared* tile, CopyVector copy_vector, CopyElement copy_element) {
  if (map.is_contiguous) {
    const copy_axis& run = map.axes[0];
    const int length = (edges & run.edge_mask) != 0 ? run.edge_extent : run.extent;
    copy_span(length, us, origin, tile, copy_vector, copy_element);
  } else {
    for_each_line(map, us, edges, staged, origin, tile,
                  [&](auto for_items) { map.vectorized ? for_items(copy_vector) : for_items(copy_element); });
  }
}

template <class T>
KRONKIT_DEVICE void start_loading(const copy_map& map, team us, std::uint32_t edges, bool staged, const T* source,
                                  T* tile) {
  copy_tile(
      map, us, edges, staged, source, tile,
      [](const T* global, T* shared) { arch::cp_async<vector_bytes>(shared, global); },
      [](const T* global, T* shared) { fetch_element(shared, global); });
}

}  // namespace kronkit::detail::tile
