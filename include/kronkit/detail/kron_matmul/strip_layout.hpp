// Decides whether the strip kernel takes a fused pass, and turns that pass into its parameters.
#pragma once

#include <kronkit/detail/kron_matmul/row_layout.hpp>

#include <cstdint>
#include <utility>

namespace kronkit::detail::factorwise {

struct strip_launch {
  index_t blocks = 0;  ///< 0 if the pass stays with the fused kernel.
  int threads = 0;
  int shared_bytes = 0;
};

/// Whether the pass is a product of dense factors that the batch shares.
inline bool is_plain_product(const mode_list& modes, const pass& step) {
  bool plain = !step.is_sum;
  for (const mode& m : modes) {
    plain = plain && ((m.bit & step.applies) == 0 || (m.kind == leaf_kind::dense && !m.batched));
  }
  return plain;
}

/// Whether the first axis runs across rows, and starts and ends at a sector in both buffers.
inline bool has_sector_runs(const machine& card, const axis_list& axes) {
  index_t remainders = axes[0].in;
  for (int i = 1; i < axes.size; ++i) {
    remainders |= axes[i].source_stride | axes[i].target_stride;
  }
  return axes[0].factor == nullptr && axes[0].source_stride == 1 && axes[0].target_stride == 1 &&
         remainders % (sector_bytes / card.element_bytes) == 0;
}

/// The axes of a pass's factors.
struct strip_factors {
  fixed_list<const axis*, max_pass_leaves> axes;
  index_t planes_in = 1;

  explicit strip_factors(const axis_list& all) {
    for (const axis& a : all) {
      if (a.factor != nullptr) {
        axes.push_back(&a);
        planes_in *= a.in;
      }
    }
  }

  /// Whether they fill the kernel's build, and their planes are evenly spaced.
  [[nodiscard]] bool suit(const machine& card) const {
    bool fit = axes.size >= 2 && planes_in >= least_strip_planes &&
               larger(axes[0]->source_stride, axes[0]->target_stride) <= UINT32_MAX;
    for (int s = 0; fit && s < axes.size; ++s) {
      const axis& a = *axes[s];
      fit = smaller(a.in, a.out) >= least_strip_factor_size(card.is_complex) &&
            a.chunk <= strip_factor_size(card.is_complex) &&
            (s == 0 || (a.source_stride == axes[s - 1]->source_stride * axes[s - 1]->in &&
                        a.target_stride == axes[s - 1]->target_stride * axes[s - 1]->out));
    }
    return fit;
  }
};

/// Places the factors and tables in shared memory, and the buffers behind them. Returns the bytes of it all.
inline int lay_out_strip(const problem& job, const machine& card, const pass& whole, const strip_factors& factors,
                         strip_pass& kernel) {
  const int size = strip_factor_size(card.is_complex);
  const bool by_lanes = row_goes_by_lanes(card.element_bytes, size);
  const auto table_bytes = [](int planes) { return round_up(planes * int{sizeof(int)}, packet_bytes); };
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
inline strip_launch describe_strip(const problem& job, const machine& card, const mode_list& modes, const pass& step,
                                   const void* source, const void* target, strip_pass& kernel) {
  if (card.unit != unit_kind::fp64 || !is_plain_product(modes, step) || !is_aligned(source, sector_bytes) ||
      !is_aligned(target, sector_bytes)) {
    return {};
  }
  axis_list axes;
  find_axes(job, modes, step, axes);
  const strip_factors factors(axes);
  if (!factors.suit(card) || !has_sector_runs(card, axes)) {
    return {};
  }

  const int width = strip_plane_bytes / card.element_bytes;
  const int shared_bytes = lay_out_strip(job, card, step, factors, kernel);
  const int blocks = smaller(card.blocks_that_fit(shared_bytes), strip_warps / least_row_warps);
  kernel.strips.add(ceil_div(axes[0].in, width), width, width, 0);
  for (int i = 1; i < axes.size; ++i) {
    if (axes[i].factor == nullptr) {
      kernel.strips.add(axes[i].in, axes[i].source_stride, axes[i].target_stride, 0);
    }
  }
  const bool strips_are_full = round_up(axes[0].in, width) - axes[0].in <= axes[0].in / 8;
  if (blocks == 0 || !strips_are_full || kernel.strips.size < card.multiprocessors || kernel.strips.size > INT32_MAX) {
    return {};
  }

  kernel.plane_units = fast_divisor(width / strip_unit_columns(card.element_bytes, card.is_complex));
  kernel.last_width = static_cast<int>((axes[0].in - 1) % width + 1);
  kernel.source_pitch = static_cast<unsigned>(factors.axes[0]->source_stride);
  kernel.target_pitch = static_cast<unsigned>(factors.axes[0]->target_stride);
  kernel.finish = describe_row_epilogue(job, step);
  return {workers_in_waves(kernel.strips.size, blocks * card.multiprocessors, max_block_strips),
          strip_warps / blocks * warp_size, shared_bytes};
}

}  // namespace kronkit::detail::factorwise
