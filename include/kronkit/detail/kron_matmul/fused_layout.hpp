// Turns a pass and its tile into the parameters of the fused kernel.
#pragma once

#include <kronkit/detail/kron_matmul/leaves.hpp>
#include <kronkit/detail/kron_matmul/step_layout.hpp>
#include <kronkit/detail/kron_matmul/tile_shape.hpp>

#include <limits>

namespace kronkit::detail::factorwise {

/// An axis of the tile, with what the grid knows of it.
struct placed_axis {
  const axis* along;
  int shared_stride;
  int edge_mask;  ///< Its bit in origin::edges if its last chunk is short, else 0.
};
using placed_axes = fixed_list<placed_axis, max_tile_axes>;

/// Which buffer a copy map is for.
struct copy_side {
  bool is_target;
  bool is_aligned;
};

/// The axes of a copy, fastest in global memory first, and joined wherever they are contiguous on both sides.
inline void find_copy_axes(const placed_axes& tile, const copy_side& side, copy_map& map) {
  fixed_list<copy_axis, max_tile_axes> sorted;
  for (const placed_axis& placed : tile) {
    const axis& a = *placed.along;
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
inline bool fits_vectors(const copy_map& map, const copy_side& side, const fused_pass& kernel, int width) {
  const copy_axis& first = map.axes[0];
  index_t remainders = first.extent | first.edge_extent;
  for (int i = 1; i < map.axes.size; ++i) {
    remainders |= map.axes[i].global_stride | map.axes[i].shared_stride;
  }
  for (const grid_axis& g : kernel.tiles.axes) {
    remainders |= side.is_target ? g.target_stride : g.source_stride;
  }
  remainders |= first.diagonal_stride == 1 ? kernel.finish.diagonals[0].size.base : 0;
  const bool contiguous = first.global_stride == 1 && first.shared_stride == 1 && first.diagonal_stride <= 1;
  return side.is_aligned && remainders % width == 0 && (contiguous || width == 1);
}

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

inline void describe_copy(const machine& card, const placed_axes& tile, const copy_side& side, const fused_pass& kernel,
                          copy_map& map) {
  find_copy_axes(tile, side, map);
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
  choose_sweep(map, kernel.team_warps * warp_size);
}

/// A tile that is one run can go in vectors at any alignment, if shared memory holds it equally far into a vector.
inline void find_stretches(const machine& card, const void* source, const void* target, fused_pass& kernel) {
  const auto is_one_run = [](const copy_map& map) {
    return !map.vectorized && map.axes.size == 1 && map.axes[0].global_stride == 1 && map.axes[0].shared_stride == 1;
  };
  auto differences = reinterpret_cast<std::uintptr_t>(source) - reinterpret_cast<std::uintptr_t>(target);
  for (const grid_axis& g : kernel.tiles.axes) {
    differences |= static_cast<std::uintptr_t>(g.source_stride - g.target_stride) * card.element_bytes;
  }
  kernel.load.is_stretch =
      is_one_run(kernel.load) && !kernel.store.vectorized && is_aligned(source, card.element_bytes);
  kernel.store.is_stretch = kernel.load.is_stretch && is_one_run(kernel.store) && differences % vector_bytes == 0;
}

/// Orders the steps, and places their tables and factors in shared memory. Returns the bytes of the factors.
inline int describe_steps(const problem& job, const machine& card, const pass& whole, const placed_axes& tile,
                          bool narrow, fused_pass& kernel) {
  fixed_list<int, max_pass_leaves> order;
  index_t elements = 1;
  for (int i = 0; i < tile.size; ++i) {
    elements *= kernel.axes[i].in.divisor;
    if (tile[i].along->factor != nullptr) {
      order.insert_sorted(i, [&](int j, int k) {
        return order_key(tile[j].along->in, tile[j].along->out) < order_key(tile[k].along->in, tile[k].along->out);
      });
    }
  }
  int factor_bytes = 0;
  unsigned applied = 0;
  kernel.team_offset = sizeof(tile_queue);
  for (const int i : order) {
    const axis& a = *tile[i].along;
    tile_step& step = kernel.steps.push_back({});
    step.factor_offset = std::exchange(factor_bytes, factor_bytes + staged_shape(card, a, narrow).bytes);
    step.table_offset = std::exchange(kernel.team_offset, kernel.team_offset + table_bytes(card, a, elements / a.in));
    step.in = static_cast<std::uint16_t>(a.in);
    step.out = static_cast<std::uint16_t>(a.out);
    step.columns = static_cast<std::uint16_t>(elements / a.in);
    step.applied = static_cast<std::uint16_t>(std::exchange(applied, applied | 1U << i));
    step.axis = static_cast<std::uint8_t>(i);
    step.first_leaf = static_cast<std::uint8_t>(kernel.leaves.size);
    step.leaves = static_cast<std::uint8_t>(a.factor->leaves);
    deal_columns(card, kernel, narrow, a.by_lanes, step);
    const staged_shape staged(card, a, narrow && step.kind == step_kind::fragments);
    step.has_lone_output = card.has_lone_output(a.in, a.out);
    step.depths = static_cast<std::uint8_t>(staged.depths);
    step.fragment_reciprocal = static_cast<std::uint16_t>(ceil_div(1 << 15, staged.fragments));
    step.fragments = static_cast<std::uint8_t>(staged.fragments);
    // Warps that would find no columns of their own take a share of the outputs, down to two fragments each.
    const int spare = smaller(kernel.team_warps / ceil_div<int>(step.columns, warp_columns), staged.fragments / 2);
    step.slices = static_cast<std::uint8_t>(larger(spare, card.slices_for(a.in, a.out)));
    step.slice_reciprocal = static_cast<std::uint16_t>(ceil_div(256, step.slices));
    step.fragments_each = static_cast<std::uint8_t>(staged.fragments / step.slices);
    step.shorter_slices = static_cast<std::uint8_t>(step.slices - staged.fragments % step.slices);
    step.groups_at_once = static_cast<std::uint8_t>(kernel.team_warps / step.slices);
    step.real = true;
    for (int j = 0; j < a.factor->leaves; ++j) {
      step.real = kernel.leaves.push_back(describe_dense(job, whole, a.factor->leaf - j)).real && step.real;
    }
    elements = step.columns * a.out;
  }
  return factor_bytes;
}

/// Gives a map as much of the shared memory from `used_bytes` on as its lines can use.
inline void cache_lines(int most_bytes, copy_map& map, int& used_bytes) {
  index_t span = 0;
  for (const copy_axis& a : map.axes) {
    span += smaller<index_t>(a.global_stride, INT32_MAX) * a.extent;
    map.edge_mask |= a.edge_mask;
  }
  constexpr int line_bytes = sizeof(cached_line);
  map.cached_lines = span < INT32_MAX ? smaller(map.lines, (most_bytes - used_bytes) / line_bytes) : 0;
  map.cache_offset = std::exchange(used_bytes, used_bytes + map.cached_lines * line_bytes);
}

struct fused_launch {
  index_t blocks;
  int threads;
  int shared_bytes;
  bool is_narrow;
};

/// `source` and `target` matter only for their alignment.
inline fused_launch describe_fused(const problem& job, const machine& card, const mode_list& modes, const pass& step,
                                   const void* source, const void* target, fused_pass& kernel) {
  axis_list axes;
  find_axes(job, modes, step, axes);
  tile_shaper shape(card, axes, needs_second_tile(job, card, step.is_sum));
  shape.choose_smallest();
  shape.fill_multiprocessor();
  kernel.teams = shape.teams();
  kernel.team_warps = shape.team_warps();
  kernel.own_factors = shape.own_factors();
  describe_epilogue(job, modes, step, kernel.finish);

  int edge_masks[max_modes] = {};
  for (int i = 0; i < axes.size; ++i) {
    const axis& a = axes[i];
    if (a.chunk < a.in) {
      edge_masks[i] = a.in % a.chunk != 0 ? 1 << kernel.tiles.axes.size : 0;
      kernel.tiles.batch_axis = a.selects_factors ? kernel.tiles.axes.size : kernel.tiles.batch_axis;
      kernel.tiles.add(ceil_div(a.in, a.chunk), a.source_stride * a.chunk, a.target_stride * a.chunk,
                       a.diagonal_stride * a.chunk);
    }
  }
  placed_axes tile;
  const index_t elements = lay_out_tile(card, axes, [&](const axis& a, index_t stride) {
    tile.push_back({&a, static_cast<int>(stride), edge_masks[&a - axes.begin()]});
    kernel.axes.push_back(
        {fast_divisor(smaller(a.chunk, a.in)), fast_divisor(smaller(a.chunk, a.out)), static_cast<int>(stride)});
  });
  if (job.reads_x) {
    describe_copy(card, tile, {false, is_aligned(source, vector_bytes)}, kernel, kernel.load);
  }
  describe_copy(card, tile, {true, is_aligned(target, vector_bytes)}, kernel, kernel.store);
  find_stretches(card, source, target, kernel);

  const int factor_bytes = describe_steps(job, card, step, tile, shape.is_narrow(), kernel);
  kernel.tile_bytes = tile_bytes(card, elements);
  // A team that stages its own factors does so while it loads, and would keep the others waiting.
  kernel.loading_teams = kernel.own_factors ? kernel.teams : loading_teams(card, kernel.teams, kernel.load.vectorized);
  kernel.preloads = card.element_bytes == 2 && kernel.finish.reads_target && kernel.steps.size > 0 &&
                    (step.is_sum || kernel.finish.diagonals.size == 0);
  kernel.finish.reads_target = kernel.finish.reads_target && !kernel.preloads;
  kernel.team_bytes = kernel.tile_bytes * (step.is_sum || kernel.preloads ? 2 : 1);
  int& before_factors = kernel.own_factors ? kernel.team_bytes : kernel.team_offset;
  for (tile_step& each : kernel.steps) {
    each.factor_offset += before_factors;
  }
  before_factors += factor_bytes;
  kernel.team_offset = round_up(kernel.team_offset, bank_row_bytes);
  kernel.team_bytes = round_up(kernel.team_bytes, bank_row_bytes);

  int shared_bytes = kernel.team_offset + kernel.teams * kernel.team_bytes;
  const index_t rounds = kernel.tiles.size / (index_t{card.multiprocessors} * kernel.teams);
  if (rounds >= 2) {
    cache_lines(shape.most_shared_bytes(), kernel.load, shared_bytes);
    cache_lines(shape.most_shared_bytes(), kernel.store, shared_bytes);
  }
  kernel.bundle_shift = kernel.teams >= ample_teams && rounds >= 8 ? trailing_zeros(bundle_tiles) : 0;
  return {smaller<index_t>(kernel.tiles.size, card.multiprocessors), kernel.teams * kernel.team_warps * warp_size,
          shared_bytes, shape.is_narrow()};
}

}  // namespace kronkit::detail::factorwise
