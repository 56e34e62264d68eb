// From the terms of an operator to passes, and the buffers through which they run.
#pragma once

#include <kronkit/detail/kron_matmul/plan/grouping.hpp>

namespace kronkit::detail::kron_matmul {

class pass_list {
 public:
  pass_list(const problem& job, const mode_list& modes, const target& card, pricer price)
      : job_(job), modes_(modes), card_(card), price_(price) {
    if (!job.reads_x) {
      pass only_beta;
      only_beta.source = buffer::y;
      only_beta.is_sum = true;
      only_beta.old = next_old_y();
      passes.push_back(only_beta);
      return;
    }
    add_operator();
    if (job.in_place && overwrites_x_too_early_) {
      pass copy;
      copy.target = input_ = job.is_sum ? buffer::spare_2 : buffer::spare_0;
      passes.size = 0;
      spare_elements[0] = spare_elements[1] = 0;
      has_finished_a_term_ = false;
      add(copy, true);
      add_operator();
    }
  }

  fixed_list<pass, max_factors + 2> passes;
  index_t spare_elements[spare_buffers] = {};

 private:
  /// The first term takes beta, and the others add to it.
  [[nodiscard]] pass::old_values next_old_y() const {
    return has_finished_a_term_ ? pass::old_values::kept
           : job_.reads_y       ? pass::old_values::times_beta
                                : pass::old_values::dropped;
  }

  void add(pass step, bool works_in_place) {
    const bool replaces_x = step.source == buffer::x && step.target == buffer::y;
    step.in_place = step.source == step.target || (job_.in_place && replaces_x);
    overwrites_x_too_early_ =
        overwrites_x_too_early_ || (step.source == buffer::x && has_written_y_) || (replaces_x && !works_in_place);
    has_written_y_ = has_written_y_ || step.target == buffer::y;
    passes.push_back(step);
    if (const auto spare = static_cast<int>(step.target); spare < spare_buffers) {
      spare_elements[spare] = larger(spare_elements[spare], elements_after(modes_, step.applied | step.applies));
    }
  }

  /// Adds a pass that finishes a term.
  void add_result(pass step, bool works_in_place) {
    step.target = buffer::y;
    step.ends_term = true;
    step.old = next_old_y();
    add(step, works_in_place);
    has_finished_a_term_ = true;
  }

  [[nodiscard]] group_list groups_of(mode_set set, bool is_sum, int identities) const {
    const bool reads_target = next_old_y() != pass::old_values::dropped;
    return grouping(job_, modes_, card_, price_, {set, is_sum, identities, reads_target}).groups;
  }

  void add_operator() {
    mode_set term = 0;
    mode_set lone_terms = 0;
    int identities = 0;
    fixed_list<const mode*, max_modes> by_leaf;
    for (const mode& m : modes_) {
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
    for (const group& each : groups_of(terms, true, identities)) {
      pass step;
      step.source = input_;
      step.applies = each.applies;
      step.is_sum = each.has_several_terms();
      step.identities = each.identities;
      add_result(step, each.price.works_in_place);
    }
  }

  void add_product(mode_set factors) {
    const group_list groups = groups_of(factors, false, 0);
    const auto works_in_place = [&](int i) { return groups[i].price.works_in_place; };
    fixed_list<pass, max_factors + 1> chain;
    mode_set applied = 0;
    for (const group& each : groups) {
      pass& step = chain.push_back({});
      step.applies = each.applies;
      step.applied = std::exchange(applied, applied | each.applies);
    }

    // From the last pass back: stay in a buffer where possible, and use Y as one unless its values are needed.
    const bool y_is_free = next_old_y() == pass::old_values::dropped;
    const bool x_is_safe = !job_.in_place || works_in_place(0);
    chain[0].source = input_;
    for (int i = chain.size - 1; i > 0; --i) {
      const buffer target = chain[i].target;
      const bool y_serves = y_is_free && (i > 1 || x_is_safe) && are_square(modes_, factors & ~chain[i].applied);
      buffer source = target == buffer::spare_0 ? buffer::spare_1 : buffer::spare_0;
      if (works_in_place(i) && (target != buffer::y || y_serves)) {
        source = target;
      } else if (target != buffer::y && y_serves) {
        source = buffer::y;
      }
      chain[i].source = chain[i - 1].target = source;
    }
    for (int i = 0; i + 1 < chain.size; ++i) {
      add(chain[i], works_in_place(i));
    }
    add_result(chain.back(), works_in_place(chain.size - 1));
  }

  const problem& job_;
  const mode_list& modes_;
  const target& card_;
  pricer price_;
  buffer input_ = buffer::x;  // Or a copy of X, if a pass would overwrite it before the last has read it.
  bool has_finished_a_term_ = false;
  bool has_written_y_ = false;
  bool overwrites_x_too_early_ = false;
};

}  // namespace kronkit::detail::kron_matmul
