// The indices of a problem, taken apart into modes: one for each factor, and one for each index that nothing acts on.
// A pass sees the modes as axes, with the extents and strides that they have in the buffers that it reads and writes.
#pragma once

#include <kronkit/detail/kron_matmul/costs.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>

#include <cstdint>

namespace kronkit::detail::factorwise {

/// A set of modes. Each is known by the bit of its fastest leaf.
using mode_set = std::uint64_t;

struct mode {
  index_t in;
  index_t out;
  mode_set bit;  ///< 0 for an index of the views that has no leaf.
  int index;     ///< Which of the problem's indices it is part of.
  int leaf;      ///< The fastest leaf. A merged mode goes on with leaf - 1, and so on.
  int leaves;
  leaf_kind kind;
  bool batched;  ///< Whether a leaf differs through the batch.
};

inline constexpr int max_modes = max_factors + 2;

/// Fastest first, as Y has them in memory.
using mode_list = fixed_list<mode, max_modes>;

/// The mode of leaf `last`, which takes in as many of the dense leaves [first, last) as saves the most arithmetic.
inline mode merged_mode(const problem& job, const machine& card, int index, int first, int last) {
  const leaf factor = job.acting(last);
  mode best{factor.cols, factor.rows, mode_set{1} << last, index, last, 1, factor.kind, factor.batch > 1};
  // A sum has zeros that would spread an Inf, and own factors would have to be multiplied out for every tile.
  if (!card.merges_factors || job.is_sum || factor.kind != leaf_kind::dense || best.batched ||
      larger(best.in, best.out) > max_merged_size) {
    return best;
  }
  mode merged = best;
  double apart = step_clocks(card, merged.in, merged.out);
  double best_ratio = 1;
  for (int i = last - 1; i >= first && merged.leaves < max_merged_leaves; --i) {
    const leaf next = job.acting(i);
    if (next.kind != leaf_kind::dense || next.batch > 1 || next.cols > max_merged_size / merged.in ||
        next.rows > max_merged_size / merged.out) {
      break;
    }
    apart = apart * static_cast<double>(next.cols) +
            step_clocks(card, next.cols, next.rows) * static_cast<double>(merged.out);
    merged.in *= next.cols;
    merged.out *= next.rows;
    ++merged.leaves;
    if (const double ratio = step_clocks(card, merged.in, merged.out) / apart; ratio < best_ratio) {
      best_ratio = ratio;
      best = merged;
    }
  }
  return best;
}

inline void split_into_modes(const problem& job, const machine& card, mode_list& modes) {
  bool y_shows_order = true;  // An index of extent 1 has no stride to sort by.
  for (const view_index& index : job.indices) {
    y_shows_order = y_shows_order && (index.y_extent > 1 || index.x_extent <= 1);
  }
  const auto key = [&](int i) {
    const index_t stride = y_shows_order ? job.indices[i].y_stride : job.indices[i].x_stride;
    return stride == 0 ? INT64_MAX : stride;
  };
  fixed_list<int, max_view_rank> order;
  for (int i = 0; i < job.indices.size; ++i) {
    order.insert_sorted(i, [&](int a, int b) { return key(a) < key(b); });
  }

  for (const int i : order) {
    const view_index& index = job.indices[i];
    if (index.first_leaf == index.end_leaf || !job.reads_x) {
      modes.push_back({index.y_extent, index.y_extent, 0, i, 0, 0, leaf_kind::identity, false});
      continue;
    }
    for (int last = index.end_leaf - 1; last >= index.first_leaf; last -= modes.back().leaves) {
      modes.push_back(merged_mode(job, card, i, index.first_leaf, last));
    }
  }
}

/// Spare buffers are packed in the order of the modes.
enum class buffer : std::uint8_t { spare_0, spare_1, spare_2, x, y };
inline constexpr int spare_buffers = 3;

/// The column and GEMM kernels apply one dense factor. Only the fused one has X at hand for the terms of a sum.
enum class kernel_kind : std::uint8_t { fused, row, column, gemm };

/// One kernel launch: target = [alpha] (the product or sum of some factors) source + [beta or 1] target.
struct pass {
  enum class old_values : std::uint8_t { dropped, times_beta, kept };

  mode_set applies = 0;
  mode_set applied = 0;  ///< By the passes before it.
  buffer source = buffer::x;
  buffer target = buffer::y;
  kernel_kind kernel = kernel_kind::fused;
  bool is_sum = false;
  int identities = 0;  ///< Terms of the sum that are the identity.
  bool times_alpha = false;
  old_values old = old_values::dropped;
};

struct axis {
  index_t in;
  index_t out;
  index_t source_stride;
  index_t target_stride;
  index_t diagonal_stride;  ///< In the joint index of the pass's diagonal factors.
  index_t chunk;            ///< How much of it one tile spans.
  const mode* factor;       ///< Null unless the pass applies a dense factor here.
  bool selects_factors;     ///< The batch index, when this pass's factors differ through it.
  bool by_lanes = false;    ///< Whether single lanes apply the factor, or else fragments.
};

using axis_list = fixed_list<axis, max_modes>;

/// Walks through the modes, and gives the stride of each in one buffer.
class stride_walk {
 public:
  stride_walk(const problem& job, buffer where) : job_(job), where_(where) {}

  index_t next(const mode& m, index_t extent) {
    if (m.index != index_ && (where_ == buffer::x || where_ == buffer::y)) {
      stride_ = where_ == buffer::x ? job_.indices[m.index].x_stride : job_.indices[m.index].y_stride;
    }
    index_ = m.index;
    return std::exchange(stride_, saturating_product(stride_, extent));
  }

 private:
  const problem& job_;
  buffer where_;
  int index_ = -1;
  index_t stride_ = 1;
};

/// The axes of a pass. Neighbours that it treats alike, and that are contiguous in both buffers, become one.
inline void find_axes(const problem& job, const mode_list& modes, const pass& step, axis_list& axes) {
  bool batched = false;
  for (const mode& m : modes) {
    batched = batched || (m.batched && (m.bit & step.applies) != 0);
  }
  stride_walk source(job, step.source);
  stride_walk target(job, step.target);
  index_t diagonal_stride = 1;
  for (const mode& m : modes) {
    const bool acts = (m.bit & step.applies) != 0;
    const index_t in = (m.bit & step.applied) != 0 ? m.out : m.in;
    const index_t out = acts ? m.out : in;
    axis next{
        in, out, source.next(m, in), target.next(m, out), 0, 1, nullptr, batched && job.indices[m.index].is_batch};
    if (acts && m.kind == leaf_kind::diagonal) {
      next.diagonal_stride = std::exchange(diagonal_stride, diagonal_stride * in);
    } else if (acts) {
      next.factor = &m;
      next.chunk = larger(in, out);
    }
    const auto continues = [&](const axis& last) {
      return last.factor == nullptr && !last.selects_factors && !next.selects_factors &&
             next.source_stride == saturating_product(last.source_stride, last.in) &&
             next.target_stride == saturating_product(last.target_stride, last.in) &&
             next.diagonal_stride == last.diagonal_stride * last.in;
    };
    if (next.factor == nullptr && axes.size > 0 && continues(axes.back())) {
      axes.back().in = axes.back().out = axes.back().in * in;
    } else if (next.factor != nullptr || in > 1) {
      axes.push_back(next);
    }
  }
}

/// Arithmetic is least when factors are applied in ascending order of this, which puts those that shrink first.
inline double order_key(index_t in, index_t out) { return 1 / static_cast<double>(in) - 1 / static_cast<double>(out); }

}  // namespace kronkit::detail::factorwise
