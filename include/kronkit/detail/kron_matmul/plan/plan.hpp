// From a problem to its passes, each with the config of its cheapest kernel. It is a pure function of the shapes.
#pragma once

#include <kronkit/detail/core/one_of.hpp>
#include <kronkit/detail/core/workspace.hpp>
#include <kronkit/detail/kron_matmul/plan/buffers.hpp>
#include <kronkit/detail/kron_matmul/plan/factors.hpp>

#include <cstddef>
#include <string_view>
#include <vector>

namespace kronkit::detail::kron_matmul {

/// Each of the Configs is a `proposal` with a `name`, a `describe()`, and `propose(request, target)`.
template <class... Configs>
class basic_plan {
 public:
  struct planned_pass : pass {
    one_of<Configs...> config;
    proposal chosen;  ///< What all configs have.
    factor_range factors;
  };

  basic_plan(const problem& job, const target& card) : basic_plan(job, card, split_into_modes(job, card)) {}

  target card;
  std::vector<planned_pass> passes;
  factor_list factors;  ///< In the order in which they are applied.
  std::size_t spare_offsets[spare_buffers] = {};
  std::size_t scratch_offset = 0;
  std::size_t workspace_bytes = 0;
  int cluster_blocks = 0;  ///< The most of any pass.

 private:
  basic_plan(const problem& job, const target& card, const mode_list& modes)
      : basic_plan(job, card, modes, pass_list(job, modes, card, price)) {}

  basic_plan(const problem& job, const target& card, const mode_list& modes, const pass_list& list)
      : card(card), passes(list.passes.size) {
    std::size_t most_scratch = 0;
    for (int i = 0; i < list.passes.size; ++i) {
      const request asked(job, modes, list.passes[i]);
      planned_pass& next = passes[i];
      // Whether BLAS can take complex numbers depends on their addresses, which the size of the workspace must not.
      if (card.has_blas && card.is_complex) {
        target alone = card;
        alone.has_blas = false;
        cheapest(asked, alone, &next);
        most_scratch = larger(most_scratch, next.chosen.scratch_bytes);
      }
      if (cheapest(asked, card, &next).clocks == never) {
        refuse(job.operation, "a pass is too large for any kernel");
      }
      static_cast<pass&>(next) = list.passes[i];
      next.factors = list_factors(asked, next.chosen, card, factors);
      most_scratch = larger(most_scratch, next.chosen.scratch_bytes);
      cluster_blocks = larger(cluster_blocks, next.chosen.shape.cluster_blocks);
    }
    if (can_balance_together(job, card)) {
      join_products();
    }
    lay_out_workspace(job, list, most_scratch);
  }

  /// Leaves the cheapest config in `kept`, unless that is null.
  static quote cheapest(const request& asked, const target& card, planned_pass* kept) {
    quote best;
    const auto is_best = [&](std::string_view name, const proposal& offer) {
      const double clocks = card.price(name, offer.atom, offer.cost) + card.steer.handicap(name, asked.dense.size);
      if (clocks >= best.clocks || (asked.in_place && !offer.works_in_place)) {
        return false;
      }
      best = {clocks, offer.works_in_place};
      return true;
    };
    const auto consider = [&](const auto& offer) {
      if (offer && is_best(offer->name, *offer) && kept != nullptr) {
        kept->config.hold(*offer);
        kept->chosen = static_cast<const proposal&>(*offer);
      }
    };
    (consider(Configs::propose(asked, card)), ...);
    return best;
  }

  static quote price(const request& asked, const target& card) { return cheapest(asked, card, nullptr); }

  /// Widens the range of each pass to its neighbours in the same product.
  void join_products() {
    const auto joins_next = [&](std::size_t i) {
      return passes[i].applies != 0 && !passes[i].ends_term && !passes[i].chosen.is_foreign &&
             !passes[i + 1].chosen.is_foreign;
    };
    for (std::size_t i = 0; i + 1 < passes.size(); ++i) {
      passes[i + 1].factors.begin = passes[joins_next(i) ? i : i + 1].factors.begin;
    }
    for (std::size_t i = passes.size() - 1; i-- > 0;) {
      const factor_range& last = passes[joins_next(i) ? i + 1 : i].factors;
      passes[i].factors.end = last.end;
      passes[i].factors.has_alpha = last.has_alpha;
    }
  }

  void lay_out_workspace(const problem& job, const pass_list& list, std::size_t scratch_bytes) {
    const auto reserve = [&](std::size_t bytes) {
      const std::size_t start = round_up(workspace_bytes, workspace_alignment);
      workspace_bytes = bytes > 0 ? start + bytes : workspace_bytes;
      return bytes > 0 ? start : 0;
    };
    for (int i = 0; i < spare_buffers; ++i) {
      const index_t bytes = saturating_product(list.spare_elements[i], card.element_bytes);
      if (bytes > INT64_MAX / (spare_buffers + 1)) {
        refuse(job.operation, "the size of an intermediate result overflows 63 bits");
      }
      spare_offsets[i] = reserve(static_cast<std::size_t>(bytes));
    }
    scratch_offset = reserve(scratch_bytes);
  }
};

}  // namespace kronkit::detail::kron_matmul
