// Decides whether a call is so small that only its latency counts, and describes it to the kernel for such calls.
#pragma once

#include <kronkit/detail/kron_matmul/parameters.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>
#include <kronkit/detail/kron_matmul/tuning.hpp>

namespace kronkit::detail::factorwise {

struct small_launch {
  index_t blocks = 0;  ///< 0 if the call is not small.
  int threads = 0;
  int shared_bytes = 0;
};

/// Takes dense factors on the one long index of X and Y, as kron_matmul has them.
inline bool has_small_form(const problem& job) {
  const view_index& acted = job.indices[0];
  bool fits = !job.is_grid && !job.is_sum && job.reads_x && acted.end_leaf >= 1 && acted.end_leaf <= max_pass_leaves &&
              larger(acted.x_extent, acted.y_extent) <= max_small_length;
  for (int i = 0; fits && i < acted.end_leaf; ++i) {
    const leaf& factor = job.leaves[i];
    fits = factor.kind == leaf_kind::dense && larger(factor.row_stride, factor.col_stride) <= INT32_MAX;
  }
  return fits;
}

inline small_launch describe_small(const problem& job, const machine& card, small_pass& kernel) {
  if (!has_small_form(job)) {
    return {};
  }
  const view_index& acted = job.indices[0];
  const view_index& other = job.indices[1];
  const view_index& batch = job.indices[2];
  const index_t vectors = other.y_extent * batch.y_extent;
  if (vectors > index_t{small_blocks_per_multiprocessor} * card.multiprocessors) {
    return {};
  }

  // Idle multiprocessors each take some outputs of the first factors. In place, one would overwrite another's input.
  index_t blocks_left = job.in_place ? 1 : larger<index_t>(1, card.multiprocessors / vectors);
  index_t parts = 1;
  index_t last_parts = 1;
  index_t y_stretch = acted.y_extent;

  const auto narrow = [](index_t n) { return static_cast<std::uint16_t>(n); };  // What it cuts is refused below.
  index_t length = acted.x_extent;
  index_t longest = 0;
  index_t entries = 0;
  index_t multiply_adds = 0;
  for (int i = 0; i < acted.end_leaf; ++i) {
    const leaf factor = job.acting(i);
    const index_t out = ceil_div(factor.rows, blocks_left);
    const index_t own_parts = ceil_div(factor.rows, out);
    if (own_parts > 1) {
      y_stretch = acted.y_extent / parts;
      last_parts = own_parts;
    }
    parts *= own_parts;
    blocks_left = out == 1 ? blocks_left / own_parts : 1;
    const index_t rest = length / factor.cols;
    kernel.steps.push_back({factor.data, factor.batch_stride, static_cast<std::int32_t>(factor.row_stride),
                            static_cast<std::int32_t>(factor.col_stride),
                            ceil_div(1U << 31U, static_cast<unsigned>(out)), narrow(out), narrow(factor.rows),
                            narrow(factor.cols), narrow(rest), narrow(entries), narrow(own_parts), 1, factor.real,
                            factor.conjugate != job.conjugate_x});
    length = rest * out;
    longest = larger(longest, length);
    entries += out * factor.cols;
    multiply_adds += length * factor.cols;
  }
  for (int i = kernel.steps.size - 1; i > 0; --i) {
    kernel.steps[i - 1].part_stride = narrow(index_t{kernel.steps[i].part_stride} * kernel.steps[i].parts);
  }
  const index_t blocks = vectors * parts;
  const index_t shared_bytes = (entries + larger(acted.x_extent, longest) + longest) * card.element_bytes;
  if (longest > max_small_length || shared_bytes > max_small_shared_bytes ||
      multiply_adds * card.element_bytes * ceil_div(blocks, card.multiprocessors) > max_small_traffic_bytes) {
    return {};
  }

  kernel.x_strides = {acted.x_stride, other.x_stride, batch.x_stride};
  kernel.y_strides = {acted.y_stride, other.y_stride, batch.y_stride};
  kernel.parts = fast_divisor(parts);
  kernel.vectors = fast_divisor(other.y_extent);
  kernel.last_parts = fast_divisor(last_parts);
  kernel.y_stretch = static_cast<unsigned>(y_stretch);
  kernel.x_length = static_cast<int>(acted.x_extent);
  kernel.buffer_offsets[0] = static_cast<int>(entries);
  kernel.buffer_offsets[1] = static_cast<int>(entries + larger(acted.x_extent, longest));
  kernel.conjugate = job.conjugate_x;
  kernel.reads_target = job.reads_y;

  // Every factor is loaded by warps of its own.
  const auto warps = larger<index_t>(acted.end_leaf, ceil_div(larger(longest, entries / 4), warp_size));
  const auto threads = static_cast<int>(smaller<index_t>(warps * warp_size, max_small_threads));
  kernel.threads_each = fast_divisor(threads / warp_size / acted.end_leaf * warp_size);
  return {blocks, threads, static_cast<int>(shared_bytes)};
}

}  // namespace kronkit::detail::factorwise
