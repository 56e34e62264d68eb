// Which factors share a pass, and in which order the passes run.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <limits>

namespace kronkit::detail::kron_matmul {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// What the cheapest kernel asks for a pass.
struct quote {
  double clocks = never;
  bool works_in_place = false;
};
using pricer = quote (*)(const request&, const target&);

/// Square factors up to this size that fit shared memory are applied in place, so that they need no workspace.
inline constexpr index_t max_in_place_size = 160;

/// The factors of one pass.
struct group {
  mode_set applies = 0;
  int identities = 0;
  double key = 0;  ///< See order_key.
  quote price;
  int leaf = -1;  ///< Of its fastest dense mode.

  /// Where the arithmetic is the same, factors keep the plain order, from the last to the first.
  [[nodiscard]] bool precedes(const group& other) const {
    return key < other.key || (key == other.key && leaf > other.leaf);
  }

  /// In a sum, one term alone is a product.
  [[nodiscard]] bool has_several_terms() const { return identities > 0 || (applies & (applies - 1)) != 0; }
};
using group_list = fixed_list<group, max_factors + 1>;

/// Groups the modes in `set`, which are a product, or else the lone terms of a sum.
class grouping {
 public:
  struct terms {
    mode_set set;
    bool is_sum;
    int identities;
    bool reads_target;  ///< Whether the result is added to what Y holds.
  };

  grouping(const problem& job, const mode_list& modes, const target& card, pricer price, const terms& wanted)
      : job_(job), modes_(modes), card_(card), price_(price), wanted_(wanted) {
    for (const mode& m : modes) {
      if (m.is(leaf_kind::dense, wanted.set)) {
        dense_.push_back(&m);
      }
    }
    group_dense();
    fuse_diagonals();
  }

  group_list groups;

 private:
  /// The pass that a group will probably be, before the others and the buffers are known.
  [[nodiscard]] pass trial_of(const group& each) const {
    pass trial;
    trial.applies = each.applies;
    trial.identities = each.identities;
    trial.is_sum = wanted_.is_sum && each.has_several_terms();
    bool is_first = true;
    bool is_last = true;
    for (const mode* m : dense_) {
      if ((m->bit & each.applies) == 0) {
        const bool is_earlier = group{m->bit, 0, order_key(m->in, m->out), {}, m->leaf}.precedes(each);
        (is_earlier ? is_first : is_last) = false;
        trial.applied |= is_earlier && !wanted_.is_sum ? m->bit : 0;
      }
    }
    trial.source = is_first || wanted_.is_sum ? buffer::x : buffer::spare_0;
    trial.target = is_last || wanted_.is_sum ? buffer::y : buffer::spare_0;
    const bool adds = wanted_.is_sum ? wanted_.reads_target || !is_first : wanted_.reads_target && is_last;
    trial.old = adds ? pass::old_values::kept : pass::old_values::dropped;
    return trial;
  }

  [[nodiscard]] quote price_of(const group& each) const {
    request trial(job_, modes_, trial_of(each));
    trial.only_prices = true;
    const bool is_whole = trial.source == buffer::x && trial.target == buffer::y;
    bool is_small = true;
    for (const mode* m : trial.dense) {
      is_small =
          is_small && m->out <= max_in_place_size && m->out * m->out * card_.operand_bytes() <= card_.shared_bytes;
    }
    trial.in_place = is_whole ? job_.in_place : is_small && trial.is_square();
    const quote price = price_(trial, card_);
    if (price.clocks < never || !trial.in_place) {
      return price;
    }
    // It will then read a copy of X, or write to a spare buffer.
    pass apart = trial_of(each);
    apart.source = buffer::spare_0;
    request retrial(job_, modes_, apart);
    retrial.only_prices = true;
    return price_(retrial, card_);
  }

  /// The modes dense_[begin, end) as one pass.
  [[nodiscard]] group join(int begin, int end) const {
    group joined;
    index_t in = 1;
    index_t out = 1;
    for (int i = begin, leaves = 0, runs = 0; i < end; ++i) {
      const mode& m = *dense_[i];
      leaves += m.leaves;
      runs += i == begin || dense_[i - 1] + 1 != &m ? 1 : 0;
      if (leaves > max_pass_leaves || runs > max_dense_runs) {
        return joined;
      }
      joined.applies |= m.bit;
      in = saturating_product(in, m.in);
      out = saturating_product(out, m.out);
    }
    joined.leaf = dense_[begin]->leaf;
    joined.key = order_key(in, out);
    joined.price = price_of(joined);
    return joined;
  }

  /// Cuts the dense modes into the cheapest runs of neighbours.
  void group_dense() {
    // The cheapest way to apply the first `end` modes finishes with the group last[end], which begins at start[end].
    double clocks[max_factors + 1];
    group last[max_factors + 1];
    int start[max_factors + 1];
    clocks[0] = 0;
    for (int end = 1; end <= dense_.size; ++end) {
      clocks[end] = never;
      for (int begin = larger(0, end - max_pass_leaves); begin < end; ++begin) {
        const group trial = join(begin, end);
        if (const double total = clocks[begin] + trial.price.clocks; total < clocks[end]) {
          clocks[end] = total;
          last[end] = trial;
          start[end] = begin;
        }
        // In place, a sum of several passes would need a copy of X.
        if (begin == 0 && end == dense_.size && wanted_.is_sum && job_.in_place && trial.price.works_in_place) {
          break;
        }
      }
      if (clocks[end] == never) {
        refuse(job_.operation, "factor " + std::to_string(dense_[end - 1]->leaf) + " is too large for any kernel");
      }
    }
    for (int end = dense_.size; end > 0; end = start[end]) {
      groups.insert_sorted(last[end], [](const group& a, const group& b) { return a.precedes(b); });
    }
  }

  /// Gives some diagonals to the pass that they cost least in, or to one of their own.
  void fuse(const group& diagonals) {
    group best = diagonals;
    best.price = price_of(best);
    group* replaced = nullptr;
    double least = never;
    for (group& each : groups) {
      group with = {each.applies | diagonals.applies, diagonals.identities, each.key, {}, each.leaf};
      with.price = (each.applies & fused_) == 0 ? price_of(with) : quote{};
      const bool keeps_buffers = with.price.works_in_place || !each.price.works_in_place;
      if (const double extra = with.price.clocks - each.price.clocks; extra < least && keeps_buffers) {
        least = extra;
        best = with;
        replaced = &each;
      }
    }
    (replaced != nullptr ? *replaced : groups.push_back({})) = best;
    fused_ |= diagonals.applies;
  }

  void fuse_diagonals() {
    group next{0, wanted_.identities, 0, {}};
    int count = 0;
    int runs = 0;
    bool in_run = false;
    for (const mode& m : modes_) {
      const bool is_diagonal = m.is(leaf_kind::diagonal, wanted_.set);
      if (is_diagonal) {
        if (count == tile::max_fused_diagonals || (!in_run && runs == max_diagonal_runs)) {
          fuse(std::exchange(next, {}));
          count = runs = 0;
        }
        runs += in_run && count > 0 ? 0 : 1;
        ++count;
        next.applies |= m.bit;
      }
      in_run = is_diagonal;
    }
    if (count > 0 || next.identities > 0 || groups.size == 0) {
      fuse(next);
    }
  }

  const problem& job_;
  const mode_list& modes_;
  const target& card_;
  pricer price_;
  terms wanted_;
  fixed_list<const mode*, max_factors> dense_;
  mode_set fused_ = 0;  // The diagonals that have a pass.
};

}  // namespace kronkit::detail::kron_matmul
