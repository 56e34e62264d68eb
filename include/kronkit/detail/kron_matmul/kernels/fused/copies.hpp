// Turns a tile into the maps by which a team loads and stores it.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/shared_layout.hpp>

#include <cstdint>
#include <utility>

namespace kronkit::detail::kron_matmul::fused {

/// An axis of the tile, with what the grid knows of it.
struct placed_axis {
  const tiled_axis* along;
  int shared_stride;
  int edge_mask;  ///< Its bit in origin::edges if its last chunk is short, else 0.
};
using placed_axes = fixed_list<placed_axis, tile::max_tile_axes>;

/// Which buffer a copy map is for.
struct copy_side {
  bool is_target;
  bool is_aligned;
};

/// The axes of a copy, fastest in global memory first, and joined wherever they are contiguous on both sides.
inline void find_copy_axes(const placed_axes& placed_tile, const copy_side& side, copy_map& map) {
  fixed_list<copy_axis, tile::max_tile_axes> sorted;
  for (const placed_axis& placed : placed_tile) {
    const tiled_axis& a = *placed.along;
    const index_t extent = smaller(a.chunk, side.is_target ? a.out : a.in);
    if (extent > 1) {
      const copy_axis next{side.is_target ? a.target_stride : a.source_stride,
                           side.is_target ? a.diagonal_stride : 0,
                           {},
                           static_cast<std::uint16_t>(placed.shared_stride),
                           static_cast<std::uint16_t>(extent),
                           static_cast<std::uint16_t>(placed.edge_mask != 0 ? a.in % a.chunk : extent),
                           static_cast<std::uint16_t>(placed.edge_mask)};
      sorted.insert_sorted(next, [](const copy_axis& x, const copy_axis& y) {
        return y.global_stride == 0 || (x.global_stride != 0 && x.global_stride < y.global_stride);
      });
    }
  }
  for (const copy_axis& next : sorted) {
    copy_axis* last = map.axes.size > 0 ? &map.axes.back() : nullptr;
    if (last != nullptr && last->edge_mask == 0 && next.global_stride == last->global_stride * last->extent &&
        next.diagonal_stride == last->diagonal_stride * last->extent &&
        next.shared_stride == last->shared_stride * last->extent) {
      last->edge_extent = static_cast<std::uint16_t>(last->extent * next.edge_extent);
      last->extent = static_cast<std::uint16_t>(last->extent * next.extent);
      last->edge_mask = next.edge_mask;
    } else {
      map.axes.push_back(next);
    }
  }
  if (map.axes.size == 0) {
    map.axes.push_back({0, 0, {}, 0, 1, 1, 0});
  }
}

/// Whether every vector along the first axis is whole and aligned, and lies within the fastest diagonal factor.
inline bool fits_vectors(const copy_map& map, const copy_side& side, const parameters& kernel, int width) {
  const copy_axis& first = map.axes[0];
  index_t remainders = first.extent | first.edge_extent;
  for (int i = 1; i < map.axes.size; ++i) {
    remainders |= map.axes[i].global_stride | map.axes[i].shared_stride;
  }
  for (const tile::grid_axis& g : kernel.tiles.axes) {
    remainders |= side.is_target ? g.target_stride : g.source_stride;
  }
  remainders |= first.diagonal_stride == 1 ? kernel.diagonals.sizes[0].base : 0;
  const bool contiguous = first.global_stride == 1 && first.shared_stride == 1 && first.diagonal_stride <= 1;
  return side.is_aligned && remainders % width == 0 && (contiguous || width == 1);
}

inline void describe_copy(const target& card, const placed_axes& placed_tile, const copy_side& side,
                          const parameters& kernel, copy_map& map) {
  find_copy_axes(placed_tile, side, map);
  const int width = card.vector_width();
  map.vectorized = fits_vectors(map, side, kernel, width);
  if (map.vectorized) {
    copy_axis& first = map.axes[0];
    first.extent = static_cast<std::uint16_t>(first.extent / width);
    first.edge_extent = static_cast<std::uint16_t>(first.edge_extent / width);
    first.shared_stride = static_cast<std::uint16_t>(first.shared_stride * width);
    first.global_stride *= width;
    first.diagonal_stride *= width;
  }
  tile::choose_sweep(map, kernel.team_warps * warp_size);
}

/// A tile that is one run can go in vectors at any alignment, if shared memory holds it equally far into a vector.
inline void find_contiguous_spans(const request& step, const target& card, parameters& kernel) {
  const auto is_one_run = [](const copy_map& map) {
    return !map.vectorized && map.axes.size == 1 && map.axes[0].global_stride == 1 && map.axes[0].shared_stride == 1;
  };
  auto differences = static_cast<std::uintptr_t>(step.misalignment(step.source) - step.misalignment(step.target));
  for (const tile::grid_axis& g : kernel.tiles.axes) {
    differences |= static_cast<std::uintptr_t>(g.source_stride - g.target_stride) * card.element_bytes;
  }
  kernel.load.is_contiguous =
      is_one_run(kernel.load) && !kernel.store.vectorized && step.is_aligned(step.source, card.element_bytes);
  kernel.store.is_contiguous = kernel.load.is_contiguous && is_one_run(kernel.store) && differences % vector_bytes == 0;
}

/// Gives a map as much of the shared memory from `used_bytes` on as its lines can use.
inline void cache_lines(int most_bytes, copy_map& map, int& used_bytes) {
  index_t span = 0;
  for (const copy_axis& a : map.axes) {
    span += smaller<index_t>(a.global_stride, INT32_MAX) * a.extent;
    map.edge_mask |= a.edge_mask;
  }
  constexpr int line_bytes = sizeof(tile::cached_line);
  map.cached_lines = span < INT32_MAX ? smaller(map.lines, (most_bytes - used_bytes) / line_bytes) : 0;
  map.cache_offset = std::exchange(used_bytes, used_bytes + map.cached_lines * line_bytes);
}

}  // namespace kronkit::detail::kron_matmul::fused
