// Lists the factors that each pass is given: its own, among those that it balances the scale with.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cstdint>

namespace kronkit::detail::kron_matmul {

using factor_list = fixed_list<tile::factor_view, max_factors>;

/// Places in a plan's list of factors.
struct factor_range {
  int begin;  ///< Of the product that is balanced as a whole.
  int first_dense;
  int first_diagonal;
  int own_end;
  int end;
  bool has_alpha;  ///< Whether that product ends a term.
};

inline bool conjugates(const problem& job, const pass& step) { return job.conjugate_x && step.source == buffer::x; }

/// Its address is filled in at each call.
inline tile::factor_view view_of(const problem& job, const target& card, int number) {
  const leaf factor = job.acting(number);
  const bool is_dense = factor.kind == leaf_kind::dense;
  const auto narrow = [](index_t size) { return static_cast<std::uint16_t>(smaller<index_t>(size, UINT16_MAX)); };
  tile::factor_view view{};
  view.batch_stride = factor.batch_stride;
  view.out_stride = factor.row_stride;
  view.has_one_gain = !is_dense && varies(factor) && !card.is_fp16;
  view.in_stride = view.has_one_gain ? factor.batch_stride : factor.col_stride;
  view.out = narrow(factor.rows);
  view.in = narrow(is_dense ? factor.cols : view.has_one_gain ? factor.batch : 1);
  view.real = factor.real;
  view.conjugate = factor.conjugate;
  view.weight = static_cast<std::uint8_t>(1 + (is_dense ? floor_log2(index_t{view.in} * view.out) : 0));
  view.number = static_cast<std::uint8_t>(number);
  return view;
}

/// Appends a pass's own factors.
inline factor_range list_factors(const request& step, const proposal& chosen, const target& card, factor_list& list) {
  const int first = list.size;
  for (const proposal::step& each : chosen.order) {
    for (int i = 0; i < each.leaves; ++i) {
      tile::factor_view& view = list.push_back(view_of(step.job, card, each.leaf - i));
      view.conjugate = view.conjugate != conjugates(step.job, step);
      view.ends_step = i + 1 == each.leaves;
    }
  }
  const int first_diagonal = list.size;
  for (const mode& m : step.modes) {
    if (m.is(leaf_kind::diagonal, step.applies)) {
      list.push_back(view_of(step.job, card, m.leaf));
    }
  }
  if (list.size > first) {
    list.back().ends_step = true;
  }
  return {first, first, first_diagonal, list.size, list.size, step.ends_term};
}

/// Whether the passes of a product all see the same powers of two. See varies_as_a_whole.
inline bool can_balance_together(const problem& job, const target& card) {
  return !has_own_factors(job, card) || varies_as_a_whole(job, card);
}

}  // namespace kronkit::detail::kron_matmul
