// Decides whether the odd kernel takes a fused pass, and turns that pass into its parameters.
#pragma once

#include <kronkit/detail/kron_matmul/stand_ins.hpp>
#include <kronkit/detail/kron_matmul/tile_shape.hpp>

#include <cstdint>

namespace kronkit::detail::factorwise {

struct odd_launch {
  index_t blocks = 0;  ///< 0 if the pass stays with the fused kernel.
  int threads = 0;
  int shared_bytes = 0;
  bool is_large = false;
  double clocks = 0;
};

/// Whether the factors are square, odd and all in the range of one build, and each is one leaf that 32 bits can span.
inline bool have_odd_sizes(const problem& job, const factor_axes& factors, const odd_tuning& build) {
  bool fit = true;
  for (const axis* a : factors.axes) {
    const leaf factor = job.acting(a->factor->leaf);
    fit = fit && a->factor->leaves == 1 && factor.row_stride + factor.col_stride <= UINT32_MAX / build.most_size &&
          a->in == a->out && a->in % 2 == 1 && a->in >= build.least_size && a->in <= build.most_size;
  }
  return fit;
}

/// Places the factors in shared memory. Returns the share of the lanes' arithmetic that is of use.
inline double describe_odd_steps(const problem& job, const factor_axes& factors, odd_pass& kernel) {
  int warps = 0;
  double useful = 0;
  double each_warp = 0;
  kernel.tile_offset = 0;
  for (const axis* a : factors.axes) {
    const auto size = static_cast<int>(a->in);
    const int columns = kernel.planes * kernel.width / size;
    const int warp_share = odd_lane_columns(size) * warp_size;
    const leaf factor = job.acting(a->factor->leaf);
    kernel.steps.push_back({factor.data, static_cast<std::uint32_t>(factor.row_stride),
                            static_cast<std::uint32_t>(factor.col_stride), fast_divisor(size), columns,
                            kernel.tile_offset});
    kernel.tile_offset += size * odd_row_length(size);
    warps = larger(warps, ceil_div(columns, warp_share));
    useful += size * size * columns;
    each_warp += size * size * warp_share;
  }
  kernel.tile_offset = round_up(kernel.tile_offset, bank_row_bytes / int{sizeof(float)});
  kernel.warps = fast_divisor(warps);
  return useful / (warps * each_warp);
}

/// The tile has room for all that the lanes hold, and to start anywhere in a cache line.
inline int odd_shared_bytes(const machine& card, const odd_pass& kernel) {
  int lane_values = 0;
  for (const odd_step& step : kernel.steps) {
    const auto size = static_cast<int>(step.size.divisor);
    lane_values = larger(lane_values, size * odd_lane_columns(size));
  }
  const int values = lane_values * warp_size * static_cast<int>(kernel.warps.divisor);
  return (kernel.tile_offset + values) * card.element_bytes + cache_line_bytes;
}

/// The fused kernel has vectors for aligned strips, where the odd kernel copies single elements.
inline bool is_fused_faster(const machine& card, axis_list axes, double clocks) {
  tile_shaper tile(card, axes, false);
  return tile.choose_smallest() && tile.clocks() < clocks;
}

inline odd_launch describe_odd(const problem& job, const machine& card, const pass& step, const axis_list& axes,
                               odd_pass& kernel) {
  const factor_axes factors(axes);
  if (card.element_bytes != sizeof(float) || factors.axes.size < 2 || factors.axes.size > max_row_steps ||
      step.old != pass::old_values::dropped) {
    return {};
  }
  const bool is_large = factors.axes[0]->in > odd_tuning_for(false).most_size;
  const bool is_strip = axes[0].factor == nullptr;
  kernel.width = is_strip ? warp_size : 1;
  if (!have_odd_sizes(job, factors, odd_tuning_for(is_large)) || !factors.are_evenly_spaced() ||
      axes[0].source_stride != 1 || axes[0].target_stride != 1 || factors.planes_in > max_tile_elements ||
      (is_strip && !fills_strips(axes[0].in, kernel.width))) {
    return {};
  }

  kernel.planes = static_cast<int>(factors.planes_in);
  const double fill = describe_odd_steps(job, factors, kernel);
  const auto warps = static_cast<int>(kernel.warps.divisor);
  add_strips(axes, kernel.width, kernel.tiles);
  if (fill < least_odd_fill(is_strip) || warps > odd_tuning_for(is_large).warps ||
      kernel.planes * kernel.width < least_odd_elements || !suits_card(card, kernel.tiles)) {
    return {};
  }
  describe_planes(axes, factors, kernel.width, kernel);
  const bool takes_two = !is_strip && kernel.tiles.size >= index_t{ample_odd_rows} * card.multiprocessors;
  double multiply_adds = 0;
  for (const axis* a : factors.axes) {
    multiply_adds += static_cast<double>(a->in) / fill;
  }
  const double elements_each =
      static_cast<double>(kernel.tiles.size * kernel.planes * kernel.width) / card.multiprocessors;
  const double clocks = launch_clocks + elements_each * odd_clocks(card, is_strip, multiply_adds, factors.axes.size);
  if (is_fused_faster(card, axes, clocks)) {
    return {};
  }
  return {ceil_div(kernel.tiles.size, takes_two ? 2 : 1), warps * warp_size, odd_shared_bytes(card, kernel), is_large,
          clocks};
}

}  // namespace kronkit::detail::factorwise
