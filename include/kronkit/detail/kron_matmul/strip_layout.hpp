// Decides whether the strip kernel takes a fused pass, and turns that pass into its parameters.
#pragma once

#include <kronkit/detail/kron_matmul/row_layout.hpp>
#include <kronkit/detail/kron_matmul/stand_ins.hpp>

#include <utility>

namespace kronkit::detail::factorwise {

struct strip_launch {
  index_t blocks = 0;  ///< 0 if the pass stays with the fused kernel.
  int threads = 0;
  int shared_bytes = 0;
};

/// Whether the first axis runs across rows, and starts and ends at a sector in both buffers.
inline bool has_sector_runs(const machine& card, const axis_list& axes) {
  index_t remainders = axes[0].in;
  for (int i = 1; i < axes.size; ++i) {
    remainders |= axes[i].source_stride | axes[i].target_stride;
  }
  return axes[0].factor == nullptr && axes[0].source_stride == 1 && axes[0].target_stride == 1 &&
         remainders % (sector_bytes / card.element_bytes) == 0;
}

/// Whether the factors fill the kernel's build.
inline bool have_strip_sizes(const machine& card, const factor_axes& factors) {
  bool fit = factors.axes.size >= 2 && factors.planes_in >= least_strip_planes;
  for (const axis* a : factors.axes) {
    fit = fit && smaller(a->in, a->out) >= least_strip_factor_size(card.is_complex) &&
          a->chunk <= strip_factor_size(card.is_complex);
  }
  return fit;
}

/// Places the factors and tables in shared memory, and the buffers behind them. Returns the bytes of it all.
inline int lay_out_strip(const problem& job, const machine& card, const pass& whole, const factor_axes& factors,
                         strip_pass& kernel) {
  const int size = strip_factor_size(card.is_complex);
  const bool by_lanes = row_goes_by_lanes(card.element_bytes, size);
  const auto table_bytes = [](int planes) { return round_up(planes * int{sizeof(int)}, vector_bytes); };
  int used_bytes = max_block_strips * sizeof(strip_place);
  int planes = kernel.planes_in = static_cast<int>(factors.planes_in);
  int bytes = strip_plane_bytes;
  for (const axis* a : factors.axes) {
    planes /= static_cast<int>(a->in);
    row_step& step = add_row_step(job, whole, *a->factor, row_factor_bytes(card, size, by_lanes), table_bytes(planes),
                                  used_bytes, kernel);
    step.planes = std::exchange(planes, planes * step.out);
    step.stride = row_stride(bytes, by_lanes);
    bytes = step.stride * static_cast<int>(a->chunk);
  }
  kernel.loads_offset = used_bytes;
  kernel.buffer_offset = round_up(used_bytes + table_bytes(kernel.planes_in), bank_row_bytes);
  kernel.buffer_bytes = round_up(bytes, bank_row_bytes);
  return kernel.buffer_offset + 2 * kernel.buffer_bytes;
}

/// `source` and `target` matter only for their alignment.
inline strip_launch describe_strip(const problem& job, const machine& card, const pass& step, const axis_list& axes,
                                   const void* source, const void* target, strip_pass& kernel) {
  const factor_axes factors(axes);
  if (!have_strip_sizes(card, factors) || !factors.are_evenly_spaced() || !has_sector_runs(card, axes) ||
      !is_aligned(source, sector_bytes) || !is_aligned(target, sector_bytes)) {
    return {};
  }

  const int width = strip_plane_bytes / card.element_bytes;
  const int shared_bytes = lay_out_strip(job, card, step, factors, kernel);
  const int blocks = smaller(card.blocks_that_fit(shared_bytes), strip_warps / least_row_warps);
  add_strips(axes, width, kernel.strips);
  if (blocks == 0 || !fills_strips(axes[0].in, width) || !suits_card(card, kernel.strips)) {
    return {};
  }

  kernel.plane_units = fast_divisor(width / strip_unit_columns(card.element_bytes, card.is_complex));
  describe_planes(axes, factors, width, kernel);
  kernel.finish = describe_row_epilogue(job, step);
  return {workers_in_waves(kernel.strips.size, blocks * card.multiprocessors, max_block_strips),
          strip_warps / blocks * warp_size, shared_bytes};
}

}  // namespace kronkit::detail::factorwise
