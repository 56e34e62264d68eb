// The indices of a problem, taken apart into modes: one for each factor, and one for each index that nothing acts on.
#pragma once

#include <kronkit/detail/kron_matmul/plan/target.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>
#include <kronkit/detail/tile/mode_product/step.hpp>
#include <kronkit/detail/tile/operands.hpp>

#include <cstdint>

namespace kronkit::detail::kron_matmul {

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
  bool batched;  ///< Whether what is applied here differs through the batch.

  [[nodiscard]] bool is(leaf_kind wanted, mode_set among) const { return (bit & among) != 0 && kind == wanted; }
};

inline constexpr int max_modes = max_factors + 2;

/// Fastest first, as Y has them in memory.
using mode_list = fixed_list<mode, max_modes>;

/// Neighbouring factors are multiplied out on chip, where that makes fuller fragments, up to this size.
inline constexpr int max_merged_size = 32;
inline constexpr int max_merged_leaves = 4;

/// Arithmetic is least when factors are applied in ascending order of this, which puts those that shrink first.
inline double order_key(index_t in, index_t out) { return 1 / static_cast<double>(in) - 1 / static_cast<double>(out); }

inline bool varies(const leaf& factor) { return factor.batch > 1 && factor.batch_stride != 0; }

/// Whether the powers of two that balance a product differ through the batch. Only __half asks each diagonal.
inline bool has_own_factors(const problem& job, const target& card) {
  bool found = false;
  for (int i = 0; i < job.leaf_count; ++i) {
    found = found || (varies(job.leaves[i]) && (job.leaves[i].kind == leaf_kind::dense || card.is_fp16));
  }
  return found;
}

/// For its passes to agree on those powers, all must stage their factors anew for each member. That is slow, so they do
/// it only where they must: in __half, or if the factors may be reordered. Otherwise each pass balances its own.
inline bool varies_as_a_whole(const problem& job, const target& card) {
  bool must_balance = card.is_fp16;
  for (int i = 0; i < job.leaf_count; ++i) {
    must_balance = must_balance || job.leaves[i].rows != job.leaves[i].cols;
  }
  return must_balance && has_own_factors(job, card);
}

/// The mode of leaf `last`, which takes in as many of the dense leaves [first, last) as saves the most arithmetic.
inline mode merged_mode(const problem& job, const target& card, int index, int first, int last) {
  // Own factors would have to be multiplied out for every tile.
  const auto may_merge = [](const leaf& factor) {
    return factor.kind == leaf_kind::dense && !varies(factor) && larger(factor.rows, factor.cols) <= max_merged_size &&
           factor.rows * factor.cols <= tile::max_merged_entries;
  };
  const auto clocks = [&](index_t in, index_t out) { return tile::cost_of_column(card, in, out).total(); };
  const leaf factor = job.acting(last);
  const bool all_vary = factor.kind != leaf_kind::identity && varies_as_a_whole(job, card);
  mode best{factor.cols, factor.rows, mode_set{1} << last, index, last, 1, factor.kind, varies(factor) || all_vary};
  if (job.is_sum || best.batched || !may_merge(factor)) {  // A sum has zeros that would spread an Inf.
    return best;
  }
  mode merged = best;
  double apart = clocks(merged.in, merged.out);
  double best_ratio = 1;
  for (int i = last - 1; i >= first && merged.leaves < max_merged_leaves; --i) {
    const leaf next = job.acting(i);
    if (!may_merge(next) || larger(next.cols * merged.in, next.rows * merged.out) > max_merged_size) {
      break;
    }
    apart = apart * static_cast<double>(next.cols) + clocks(next.cols, next.rows) * static_cast<double>(merged.out);
    merged.in *= next.cols;
    merged.out *= next.rows;
    ++merged.leaves;
    if (const double ratio = clocks(merged.in, merged.out) / apart; ratio < best_ratio) {
      best_ratio = ratio;
      best = merged;
    }
  }
  return best;
}

inline mode_list split_into_modes(const problem& job, const target& card) {
  bool y_shows_order = true;  // An index of extent 1 has no stride to sort by.
  for (const view_index& index : job.indices) {
    y_shows_order = y_shows_order && (index.y_extent > 1 || index.x_extent <= 1);
  }
  const auto key = [&](int i) {
    const index_t stride = y_shows_order ? job.indices[i].y_stride : job.indices[i].x_stride;
    return stride == 0 ? INT64_MAX : stride;
  };
  fixed_list<int, max_indices> order;
  for (int i = 0; i < job.indices.size; ++i) {
    order.insert_sorted(i, [&](int a, int b) { return key(a) < key(b); });
  }

  mode_list modes;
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
  return modes;
}

/// Of the data, once the modes in `applied` have their `out` extents. It saturates.
inline index_t elements_after(const mode_list& modes, mode_set applied) {
  index_t elements = 1;
  for (const mode& m : modes) {
    elements = saturating_product(elements, (m.bit & applied) != 0 ? m.out : m.in);
  }
  return elements;
}

/// Whether the modes in `set` all have the same extent before and after.
inline bool are_square(const mode_list& modes, mode_set set) {
  bool square = true;
  for (const mode& m : modes) {
    square = square && ((m.bit & set) == 0 || m.in == m.out);
  }
  return square;
}

}  // namespace kronkit::detail::kron_matmul
