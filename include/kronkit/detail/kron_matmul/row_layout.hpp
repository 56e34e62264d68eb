// Turns a pass into the parameters of the row kernel.
#pragma once

#include <kronkit/detail/kron_matmul/leaves.hpp>
#include <kronkit/detail/kron_matmul/row_shape.hpp>

#include <utility>

namespace kronkit::detail::factorwise {

struct row_launch {
  int cluster_blocks;
  int threads;
  int shared_bytes;
  int size;
};

/// The blocks or clusters to launch, in whole waves of the `resident` ones, so that none has over `most_each` items.
inline index_t workers_in_waves(index_t items, int resident, int most_each) {
  return smaller(items, ceil_div(items, resident * most_each) * resident);
}

/// Appends a step for the mode, whose factor and table go to shared memory at `used_bytes`.
template <class Kernel>
row_step& add_row_step(const problem& job, const pass& whole, const mode& m, int factor_bytes, int table_bytes,
                       int& used_bytes, Kernel& kernel) {
  row_step& step = kernel.steps.push_back({});
  step.factor_offset = std::exchange(used_bytes, used_bytes + factor_bytes);
  step.table_offset = std::exchange(used_bytes, used_bytes + table_bytes);
  step.in = static_cast<int>(m.in);
  step.out = static_cast<int>(m.out);
  step.first_leaf = kernel.leaves.size;
  step.leaves = m.leaves;
  for (int j = 0; j < m.leaves; ++j) {
    kernel.leaves.push_back(describe_dense(job, whole, m.leaf - j));
  }
  return step;
}

inline row_epilogue describe_row_epilogue(const problem& job, const pass& step) {
  return {conjugates(job, step), step.old != pass::old_values::dropped, false};
}

/// Places the factors and tables in shared memory, and the slices behind them.
inline void describe_row_steps(const problem& job, const pass& whole, const row_shaper& shape, row_pass& kernel) {
  int used_bytes = sizeof(row_header);
  for (int s = 0; s < shape.modes.size; ++s) {
    row_step& step = add_row_step(job, whole, *shape.modes[s], shape.factor_bytes(s),
                                  shape.table_bytes(s, shape.slices_each), used_bytes, kernel);
    step.stride = shape.strides[s];
    step.planes = shape.planes(s);
  }
  kernel.last = kernel.steps.back();
  kernel.slices_offset = round_up(used_bytes, bank_row_bytes);
}

/// `source` and `target` matter only for their alignment.
inline row_launch describe_row(const problem& job, const machine& card, const mode_list& modes, const pass& step,
                               const void* source, const void* target, row_pass& kernel) {
  const row_shaper shape(job, card, modes, step.applies);
  describe_row_steps(job, step, shape, kernel);
  kernel.slices = fast_divisor(shape.slices_each);
  kernel.plane_units = fast_divisor(shape.plane_units());
  kernel.plane_in = shape.in(0) * shape.in(1);
  kernel.plane_out = shape.out(0) * shape.out(1);
  kernel.line_pairs = ceil_div(shape.out(0), 2);
  kernel.odd_lines = fast_divisor(shape.out(0) % 2 == 1 ? shape.out(0) : kernel.plane_out);
  kernel.cluster_blocks = shape.cluster_blocks;
  kernel.slice_in = kernel.plane_in * shape.planes(1);
  kernel.slice_out = kernel.plane_out * kernel.last.planes;
  kernel.units_each = round_up(ceil_div(kernel.last.planes * shape.plane_units(), shape.cluster_blocks),
                               shape.goes_by_lanes() ? bank_row_bytes / vector_bytes : 1);
  kernel.finish = describe_row_epilogue(job, step);

  axis_list axes;
  find_axes(job, modes, step, axes);
  index_t source_remainders = shape.in(0);
  index_t target_remainders = kernel.plane_out;
  for (const axis& a : axes) {
    if (a.factor == nullptr) {
      kernel.rows.add(a.in, a.source_stride, a.target_stride, 0);
      source_remainders |= a.source_stride;
      target_remainders |= a.target_stride;
    }
  }
  kernel.parts = static_cast<unsigned>(kernel.rows.size * shape.cluster_blocks);
  kernel.loads_pairs = source_remainders % 2 == 0 && is_aligned(source, smaller(2 * card.element_bytes, vector_bytes));
  kernel.stores_vectors =
      shape.out(0) % 2 == 0 && target_remainders % card.vector_width() == 0 && is_aligned(target, vector_bytes);
  return {shape.cluster_blocks, shape.warps * warp_size, kernel.slices_offset + shape.slices_each * kernel.last.stride,
          shape.size};
}

}  // namespace kronkit::detail::factorwise
