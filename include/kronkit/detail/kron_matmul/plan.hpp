// From shapes to passes: which factors share a pass, in which order the passes run, and through which buffers.
#pragma once

#include <kronkit/detail/kron_matmul/modes.hpp>
#include <kronkit/detail/kron_matmul/odd_layout.hpp>
#include <kronkit/detail/kron_matmul/row_shape.hpp>
#include <kronkit/detail/kron_matmul/tile_shape.hpp>

#include <limits>

namespace kronkit::detail::factorwise {

class plan {
 public:
  plan(const problem& job, const machine& card) : job_(job), card_(card) {
    split_into_modes(job, card, modes);
    if (!job.reads_x) {
      pass only_beta;
      only_beta.source = buffer::y;
      only_beta.is_sum = true;
      only_beta.old = old_y();
      passes.push_back(only_beta);
      return;
    }
    add_operator();
    if (job.in_place && overwrites_x_too_early()) {
      pass copy;
      copy.target = input_ = job.is_sum ? buffer::spare_2 : buffer::spare_0;
      passes.size = 0;
      spare_elements[0] = spare_elements[1] = 0;
      add(copy);
      add_operator();
    }
  }

  mode_list modes;
  fixed_list<pass, max_factors + 2> passes;
  index_t spare_elements[spare_buffers] = {};

 private:
  static constexpr double never = std::numeric_limits<double>::infinity();

  /// The factors of one pass.
  struct group {
    mode_set applies;
    index_t in;
    index_t out;
    kernel_kind kernel;
  };
  using group_list = fixed_list<group, max_factors + 1>;

  [[nodiscard]] pass::old_values old_y() const {
    return job_.reads_y ? pass::old_values::times_beta : pass::old_values::dropped;
  }

  [[nodiscard]] index_t elements_after(mode_set applied) const {
    index_t elements = 1;
    for (const mode& m : modes) {
      elements = saturating_product(elements, (m.bit & applied) != 0 ? m.out : m.in);
    }
    return elements;
  }

  /// Whether the modes in `set` all have the same extent before and after.
  [[nodiscard]] bool are_square(mode_set set) const {
    bool square = true;
    for (const mode& m : modes) {
      square = square && ((m.bit & set) == 0 || m.in == m.out);
    }
    return square;
  }

  /// A tile is read whole before the same places are written. In a GEMM that holds if one block has all outputs.
  [[nodiscard]] bool works_in_place(const pass& step) const {
    bool in_one_block = true;
    for (const mode& m : modes) {
      const bool is_summed = (m.bit & step.applies) != 0 && m.kind == leaf_kind::dense;
      in_one_block = in_one_block && (!is_summed || m.out <= card_.gemm().outputs());
    }
    return (step.kernel != kernel_kind::gemm || in_one_block) && are_square(step.applies);
  }

  [[nodiscard]] bool overwrites_x_too_early() const {
    bool overwritten = false;
    for (const pass& step : passes) {
      if (step.source == buffer::x && (overwritten || (step.target == buffer::y && !works_in_place(step)))) {
        return true;
      }
      overwritten = overwritten || step.target == buffer::y;
    }
    return false;
  }

  void add(const pass& step) {
    passes.push_back(step);
    if (const auto spare = static_cast<int>(step.target); spare < spare_buffers) {
      spare_elements[spare] = larger(spare_elements[spare], elements_after(step.applied | step.applies));
    }
  }

  [[nodiscard]] bool has_finished_a_term() const {
    bool found = false;
    for (const pass& earlier : passes) {
      found = found || earlier.times_alpha;
    }
    return found;
  }

  /// The first term takes beta, and the others add to it.
  [[nodiscard]] pass::old_values next_old_y() const { return has_finished_a_term() ? pass::old_values::kept : old_y(); }

  /// Adds a pass that finishes a term.
  void add_result(pass step) {
    step.target = buffer::y;
    step.times_alpha = true;
    step.old = next_old_y();
    add(step);
  }

  void add_operator() {
    mode_set term = 0;
    mode_set lone_terms = 0;
    int identities = 0;
    fixed_list<const mode*, max_modes> by_leaf;
    for (const mode& m : modes) {
      if (m.bit != 0) {
        by_leaf.insert_sorted(&m, [](const mode* a, const mode* b) { return a->leaf > b->leaf; });
      }
    }
    for (const mode* m : by_leaf) {
      term |= m->kind != leaf_kind::identity ? m->bit : 0;
      if (job_.is_sum && job_.leaves[m->leaf].starts_term) {
        if (term == 0) {
          ++identities;
        } else if ((term & (term - 1)) == 0) {
          lone_terms |= term;
        } else {
          add_product(term);
        }
        term = 0;
      }
    }
    if (!job_.is_sum) {
      add_product(term);
    } else if (lone_terms != 0 || identities > 0) {
      add_sum(lone_terms, identities);
    }
  }

  void add_sum(mode_set terms, int identities) {
    group_list groups;
    find_groups(terms, true, identities > 0, groups);
    for (const group& each : groups) {
      pass step;
      step.source = input_;
      step.applies = each.applies;
      step.kernel = each.kernel;
      step.is_sum = each.kernel == kernel_kind::fused;
      step.identities = step.is_sum ? std::exchange(identities, 0) : 0;
      add_result(step);
    }
  }

  void add_product(mode_set factors) {
    group_list groups;
    find_groups(factors, false, factors == 0, groups);
    fixed_list<pass, max_factors + 1> chain;
    mode_set applied = 0;
    for (const group& each : groups) {
      pass& step = chain.push_back({});
      step.applies = each.applies;
      step.applied = std::exchange(applied, applied | each.applies);
      step.kernel = each.kernel;
    }

    // From the last pass back: stay in a buffer where possible, and use Y as one unless its values are needed.
    const bool y_is_free = !job_.reads_y && !has_finished_a_term();
    const bool x_is_safe = !job_.in_place || works_in_place(chain[0]);
    chain[0].source = input_;
    for (int i = chain.size - 1; i > 0; --i) {
      const buffer target = chain[i].target;
      const bool y_serves = y_is_free && (i > 1 || x_is_safe) && are_square(factors & ~chain[i].applied);
      buffer source = target == buffer::spare_0 ? buffer::spare_1 : buffer::spare_0;
      if (works_in_place(chain[i]) && (target != buffer::y || y_serves)) {
        source = target;
      } else if (target != buffer::y && y_serves) {
        source = buffer::y;
      }
      chain[i].source = chain[i - 1].target = source;
    }
    for (int i = 0; i + 1 < chain.size; ++i) {
      add(chain[i]);
    }
    add_result(chain.back());
  }

  using dense_modes = fixed_list<const mode*, max_factors>;

  [[nodiscard]] bool has(leaf_kind kind) const {
    bool found = false;
    for (const mode& m : modes) {
      found = found || (m.bit != 0 && m.kind == kind);
    }
    return found;
  }

  /// In a sum, the identities and diagonals would need a pass of their own if no fused one were left to carry them.
  [[nodiscard]] bool takes_column_kernel(const mode& m, bool is_sum) const {
    const bool has_riders = has(leaf_kind::identity) || has(leaf_kind::diagonal);
    return !m.batched && fits_column_kernel(card_, m.in, m.out) && !(is_sum && has_riders);
  }

  /// The modes dense[begin, end) as one pass on chip, and its estimated clocks; `never` if that is too much for one.
  [[nodiscard]] double fuse(const dense_modes& dense, int begin, int end, bool is_sum, group& fused) const {
    if (const mode& m = *dense[begin]; end - begin == 1 && takes_column_kernel(m, is_sum)) {
      fused = {m.bit, m.in, m.out, kernel_kind::column};
      const index_t columns_each = elements_after(0) / m.in / card_.multiprocessors;
      return launch_clocks + static_cast<double>(columns_each) * column_clocks(card_, m.in, m.out);
    }
    fused = {0, 1, 1, kernel_kind::fused};
    index_t widest = 0;
    index_t slot_count = 1;
    bool has_column_rival = false;
    for (int i = begin, leaves = 0, runs = 0; i < end; ++i) {
      const mode& m = *dense[i];
      leaves += m.leaves;
      has_column_rival = has_column_rival || takes_column_kernel(m, is_sum);
      runs += i == begin || dense[i - 1] + 1 != &m ? 1 : 0;
      widest = larger(widest, larger(m.in, m.out));
      slot_count = saturating_product(slot_count, larger(m.in, m.out));
      if (leaves > max_pass_leaves || runs > max_dense_runs || widest > max_fused_size ||
          slot_count > max_tile_elements) {
        return never;
      }
      fused = {fused.applies | m.bit, fused.in * m.in, fused.out * m.out, kernel_kind::fused};
    }
    pass trial;
    trial.applies = fused.applies;
    trial.target = buffer::spare_0;
    axis_list axes;
    find_axes(job_, modes, trial, axes);
    tile_shaper tile(card_, axes, needs_second_tile(job_, card_, is_sum));
    const bool has_gemm_rival =
        fused.out <= card_.gemm().outputs() && end - begin == 1 && card_.unit != unit_kind::half;
    const int least_teams = widest <= always_fused_size          ? 1
                            : has_gemm_rival || has_column_rival ? teams_to_beat_rivals
                                                                 : 2;
    const bool fits = tile.choose_smallest() && tile.teams() >= least_teams;
    if (!fits || (widest > always_fused_size && tile.is_cramped())) {
      return never;
    }
    // The odd kernel takes neither the diagonals, which ride with the first group, nor old values, which meet the last.
    trial.is_sum = is_sum;
    trial.old = end == dense.size ? next_old_y() : pass::old_values::dropped;
    const bool is_plain = allows_stand_in(card_, modes, trial) && (begin > 0 || !has(leaf_kind::diagonal));
    odd_pass unused;
    const odd_launch odd = is_plain ? describe_odd(job_, card_, trial, axes, unused) : odd_launch{};
    return odd.blocks > 0 ? odd.clocks : tile.clocks();
  }

  /// The same, in the row kernel where that is faster. Diagonal factors cannot ride along with it.
  [[nodiscard]] double cheapest_pass(const dense_modes& dense, int begin, int end, bool is_sum, group& best) const {
    const double fused = fuse(dense, begin, end, is_sum, best);
    if (begin > 0 || end > max_row_steps || is_sum || has(leaf_kind::diagonal)) {
      return fused;
    }
    group whole_rows{0, 1, 1, kernel_kind::row};
    for (int i = 0; i < end; ++i) {
      whole_rows = {whole_rows.applies | dense[i]->bit, saturating_product(whole_rows.in, dense[i]->in),
                    saturating_product(whole_rows.out, dense[i]->out), kernel_kind::row};
    }
    const double rows = row_shaper(job_, card_, modes, whole_rows.applies).clocks;
    best = rows < fused ? whole_rows : best;
    return smaller(rows, fused);
  }

  /// Cuts the dense modes in `set` into the cheapest stretches, and returns those in the order in which to run them.
  void group_dense(mode_set set, bool is_sum, group_list& groups) const {
    dense_modes dense;
    for (const mode& m : modes) {
      if ((m.bit & set) != 0 && m.kind == leaf_kind::dense) {
        dense.push_back(&m);
      }
    }
    group trial{};
    if (dense.size > 0 && cheapest_pass(dense, 0, dense.size, is_sum, trial) <= 2 * launch_clocks) {
      groups.push_back(trial);  // No two passes can beat it, so a small call is spared the search.
      return;
    }

    // The cheapest way to apply the first `end` modes finishes with the group last[end], which begins at start[end].
    double clocks[max_factors + 1];
    group last[max_factors + 1];
    int start[max_factors + 1];
    clocks[0] = 0;
    // The estimate of a pass with a second tile counts the old values already.
    const bool meets_old = next_old_y() != pass::old_values::dropped && !needs_second_tile(job_, card_, is_sum);
    for (int end = 1; end <= dense.size; ++end) {
      clocks[end] = never;
      const double weight = meets_old && end == dense.size ? old_values_slowdown : 1;
      for (int begin = larger(0, end - max_pass_leaves); begin < end; ++begin) {
        const double total = clocks[begin] + weight * cheapest_pass(dense, begin, end, is_sum, trial);
        if (total < clocks[end]) {
          clocks[end] = total;
          last[end] = trial;
          start[end] = begin;
        }
      }
      if (clocks[end] == never) {
        clocks[end] = clocks[end - 1];  // Every plan has this GEMM, so its cost decides nothing.
        last[end] = {dense[end - 1]->bit, dense[end - 1]->in, dense[end - 1]->out, kernel_kind::gemm};
        start[end] = end - 1;
      }
    }
    for (int end = dense.size; end > 0; end = start[end]) {
      groups.insert_sorted(
          last[end], [](const group& a, const group& b) { return order_key(a.in, a.out) <= order_key(b.in, b.out); });
    }
  }

  /// Diagonal factors ride along with the dense ones. `needs_fused` asks for a fused pass even if none of them does.
  void find_groups(mode_set set, bool is_sum, bool needs_fused, group_list& groups) const {
    group_dense(set, is_sum, groups);
    int carrier = -1;
    int diagonals = max_pass_diagonals;
    int runs = 0;
    const auto next_carrier = [&] {
      do {
        ++carrier;
      } while (carrier < groups.size && is_sum && groups[carrier].kernel != kernel_kind::fused);
      if (carrier == groups.size) {
        groups.push_back({0, 1, 1, kernel_kind::fused});
      }
      diagonals = runs = 0;
    };
    if (needs_fused) {
      next_carrier();
    }
    bool in_run = false;
    for (const mode& m : modes) {
      const bool is_diagonal = (m.bit & set) != 0 && m.kind == leaf_kind::diagonal;
      if (is_diagonal) {
        if (diagonals == max_pass_diagonals || (!in_run && runs == max_diagonal_runs)) {
          next_carrier();
        }
        runs += in_run && diagonals > 0 ? 0 : 1;
        ++diagonals;
        groups[carrier].applies |= m.bit;
      }
      in_run = is_diagonal;
    }
  }

  const problem& job_;
  const machine& card_;
  buffer input_ = buffer::x;  // Or a copy of X, if a pass would overwrite it before the last has read it.
};

}  // namespace kronkit::detail::factorwise
