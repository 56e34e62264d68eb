// Turns a pass with one big factor into the parameters of the GEMM kernel. All other axes together are its columns.
#pragma once

#include <kronkit/detail/kron_matmul/leaves.hpp>

namespace kronkit::detail::factorwise {

/// A panel's rows come in vectors along whichever index is contiguous, if all vectors are whole and aligned.
/// `other_strides` is the bitwise or of the strides that lie between vectors, besides the two that are named.
inline panel_source describe_panel(const void* data, index_t depth, index_t depth_stride, index_t rows,
                                   index_t row_stride, index_t other_strides, int width) {
  const bool depth_is_fastest = rows == 1 || (depth > 1 && depth_stride < row_stride);
  const index_t remainders = other_strides | (depth_is_fastest ? depth | row_stride : rows | depth_stride);
  const bool contiguous = (depth_is_fastest ? depth_stride : row_stride) == 1;
  return {depth_stride, depth_is_fastest, contiguous && remainders % width == 0 && is_aligned(data, vector_bytes)};
}

inline void describe_gemm(const problem& job, const machine& card, const mode_list& modes, const pass& step,
                          const void* source, gemm_pass& kernel) {
  axis_list axes;
  find_axes(job, modes, step, axes);
  describe_epilogue(job, modes, step, kernel.finish);

  const auto [summed, batch, columns] = lone_factor_axes(axes);
  kernel.factor = describe_dense(job, step, summed.factor->leaf);
  index_t outer_strides = batch.source_stride;
  for (const axis& a : columns) {
    outer_strides |= kernel.columns.axes.size > 0 ? a.source_stride : 0;
    kernel.columns.add(a.in, a.source_stride, a.target_stride, a.diagonal_stride);
  }
  kernel.in = summed.in;
  kernel.out = summed.out;
  kernel.out_stride = summed.target_stride;

  const int width = card.vector_width();
  const dense_leaf& factor = kernel.factor;
  kernel.data_panel = describe_panel(source, summed.in, summed.source_stride, columns.size > 0 ? columns[0].in : 1,
                                     columns.size > 0 ? columns[0].source_stride : 0, outer_strides, width);
  kernel.factor_panel = describe_panel(factor.data, summed.in, factor.in_stride, summed.out, factor.out_stride,
                                       factor.batch_stride, width);
  kernel.factor_panel.vectorized = kernel.factor_panel.vectorized && factor.real != card.is_complex;

  const gemm_tuning tile = card.gemm();
  kernel.output_blocks = radix::of(ceil_div(summed.out, tile.outputs()));
  kernel.column_blocks = radix::of(ceil_div(kernel.columns.size, tile.columns()));
  kernel.blocks = kernel.output_blocks.base * kernel.column_blocks.base * batch.in;
  index_t span = summed.out * factor.out_stride + summed.in * factor.in_stride + batch.in * factor.batch_stride;
  for (const axis& a : axes) {
    span += a.in * a.source_stride;
  }
  const bool is_quick = kernel.data_panel.vectorized && kernel.factor_panel.vectorized && span / width <= UINT32_MAX;
  kernel.quick_rounds = is_quick ? static_cast<int>(larger<index_t>(0, summed.in / tile.depth - (tile.stages - 1))) : 0;
  kernel.source_batch_stride = batch.source_stride;
  kernel.target_batch_stride = batch.target_stride;
}

}  // namespace kronkit::detail::factorwise
