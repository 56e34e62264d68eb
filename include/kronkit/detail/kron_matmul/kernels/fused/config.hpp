// What the fused kernel proposes for a pass.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/banks.hpp>
#include <kronkit/detail/kron_matmul/kernels/fused/copies.hpp>
#include <kronkit/detail/kron_matmul/kernels/fused/shape.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace kronkit::detail::kron_matmul::fused {

/// A larger factor would leave no room for tiles, or have more fragments than a step can count.
inline constexpr int max_factor_size = 160;

/// A block with ample teams takes this many neighbouring tiles in a row, so that their short runs reach memory
/// together. Where teams are few, neighbouring tiles do so sooner in neighbouring blocks.
inline constexpr int bundle_tiles = 4;

/// How many of the teams may be loading at a time. With more, they get their tiles together and fall into step. Floats
/// take longer to multiply for their size, most of all at odd sizes, so fewer keep memory busy.
inline int loading_teams(const target& card, int teams, bool vectorized) {
  return card.element_bytes != 4 ? ceil_div(teams, 2) : larger(1, teams / (vectorized ? 2 : 3));
}

/// Deals a step's fragments out to the warps of a team.
inline void slice_outputs(const target& card, const tiled_axis& a, bool narrow, int team_warps, mode_step& step) {
  const staged_shape staged(card, a, narrow && step.kind == step_kind::fragments);
  step.has_lone_output = tile::has_lone_output(card, a.in, a.out);
  step.k_tiles = static_cast<std::uint8_t>(staged.k_tiles);
  step.fragment_reciprocal = static_cast<std::uint16_t>(ceil_div(1 << 15, staged.fragments));
  step.fragments = static_cast<std::uint8_t>(staged.fragments);
  // Warps that would find no columns of their own take a share of the outputs, down to two fragments each.
  const int spare = smaller(team_warps / ceil_div<int>(step.columns, tile::warp_m), staged.fragments / 2);
  step.slices = static_cast<std::uint8_t>(larger(spare, tile::slices_for(card, a.in, a.out)));
  step.slice_reciprocal = static_cast<std::uint16_t>(ceil_div(256, step.slices));
  step.fragments_each = static_cast<std::uint8_t>(staged.fragments / step.slices);
  step.shorter_slices = static_cast<std::uint8_t>(step.slices - staged.fragments % step.slices);
  step.groups_at_once = static_cast<std::uint8_t>(team_warps / step.slices);
}

struct config : proposal {
  static constexpr std::string_view name = kernel_name;

  parameters kernel;
  bool is_narrow = false;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    index_t elements = 1;
    for (const mode* m : step.dense) {
      elements = saturating_product(elements, larger(m->in, m->out));
      if (larger(m->in, m->out) > max_factor_size || elements > tile::max_tile_elements) {
        return made;
      }
    }
    if (tile_shaper shaper(step, card); shaper.choose_smallest()) {
      made.emplace();
      made->atom = card.atom;
      made->cost = shaper.cost();
      made->works_in_place = step.is_square();
      if (!step.only_prices) {
        shaper.fill_multiprocessor();
        made->lay_out(step, card, shaper);
      }
    }
    return made;
  }

  [[nodiscard]] std::string describe() const {
    std::string text;
    for (int i = kernel.axes.size - 1; i >= 0; --i) {
      text += std::to_string(kernel.axes[i].in.divisor) + (i > 0 ? " x " : "");
    }
    return (text.empty() ? "1" : text) + " in " + std::to_string(kernel.teams) + " teams";
  }

 private:
  void lay_out(const request& step, const target& card, const tile_shaper& shaper) {
    is_narrow = shaper.is_narrow();
    kernel.atom = card.atom;
    kernel.teams = shaper.teams();
    kernel.team_warps = shaper.team_warps();
    kernel.own_factors = shaper.own_factors();
    kernel.diagonals = step.diagonals;
    const placed_axes placed = place_tile(card, shaper.axes());
    if (step.job.reads_x) {
      describe_copy(card, placed, {false, step.is_aligned(step.source)}, kernel, kernel.load);
    }
    describe_copy(card, placed, {true, step.is_aligned(step.target)}, kernel, kernel.store);
    find_contiguous_spans(step, card, kernel);
    const int factor_bytes = add_steps(step, card, placed);

    // A team that stages its own factors does so while it loads, and would keep the others waiting.
    kernel.loading_teams =
        kernel.own_factors ? kernel.teams : loading_teams(card, kernel.teams, kernel.load.vectorized);
    kernel.preloads = card.element_bytes == 2 && step.reads_target() && kernel.steps.size > 0 &&
                      (step.is_sum || step.diagonals.sizes.size == 0);
    int shared_bytes = place_buffers(step.is_sum || kernel.preloads ? 2 : 1, factor_bytes);
    const index_t rounds = kernel.tiles.size / (index_t{card.multiprocessors} * kernel.teams);
    if (rounds >= 2) {
      cache_lines(shaper.most_shared_bytes(), kernel.load, shared_bytes);
      cache_lines(shaper.most_shared_bytes(), kernel.store, shared_bytes);
    }
    kernel.bundle_shift = kernel.teams >= ample_teams && rounds >= 8 ? trailing_zeros(bundle_tiles) : 0;
    shape = {smaller<index_t>(kernel.tiles.size, card.multiprocessors), kernel.teams * kernel.team_warps * warp_size,
             shared_bytes, 0, true};
  }

  /// Divides the axes between the grid and the tile.
  placed_axes place_tile(const target& card, const tiled_axes& axes) {
    int edge_masks[max_modes] = {};
    for (int i = 0; i < axes.size; ++i) {
      if (const tiled_axis& a = axes[i]; a.chunk < a.in) {
        edge_masks[i] = a.in % a.chunk != 0 ? 1 << kernel.tiles.axes.size : 0;
        kernel.tiles.batch_axis = a.selects_factors ? kernel.tiles.axes.size : kernel.tiles.batch_axis;
        kernel.tiles.add(ceil_div(a.in, a.chunk), a.source_stride * a.chunk, a.target_stride * a.chunk,
                         a.diagonal_stride * a.chunk);
      }
    }
    placed_axes placed;
    const index_t elements = lay_out_tile(card, axes, [&](const tiled_axis& a, index_t stride) {
      placed.push_back({&a, static_cast<int>(stride), edge_masks[&a - axes.begin()]});
      kernel.axes.push_back(
          {fast_divisor(smaller(a.chunk, a.in)), fast_divisor(smaller(a.chunk, a.out)), static_cast<int>(stride)});
    });
    kernel.tile_bytes = tile_bytes(card, elements);
    return placed;
  }

  /// Orders the steps, and places their tables in shared memory. Returns the bytes of the factors.
  int add_steps(const request& whole, const target& card, const placed_axes& placed) {
    const auto key = [&](int i) { return order_key(placed[i].along->in, placed[i].along->out); };
    fixed_list<int, max_pass_leaves> sorted;
    index_t elements = 1;
    for (int i = 0; i < placed.size; ++i) {
      elements *= kernel.axes[i].in.divisor;
      if (placed[i].along->factor != nullptr) {
        sorted.insert_sorted(i, [&](int j, int k) { return key(j) < key(k); });
      }
    }
    int factor_bytes = tile::scaling_bytes;
    unsigned applied = 0;
    kernel.team_offset = sizeof(scheduler_state);
    for (const int i : sorted) {
      const tiled_axis& a = *placed[i].along;
      mode_step& step = kernel.steps.push_back({});
      step.factor_offset = std::exchange(factor_bytes, factor_bytes + staged_shape(card, a, is_narrow).bytes);
      step.table_offset = std::exchange(kernel.team_offset, kernel.team_offset + table_bytes(card, a, elements / a.in));
      step.in = static_cast<std::uint16_t>(a.in);
      step.out = static_cast<std::uint16_t>(a.out);
      step.columns = static_cast<std::uint16_t>(elements / a.in);
      step.applied = static_cast<std::uint16_t>(std::exchange(applied, applied | 1U << i));
      step.axis = static_cast<std::uint8_t>(i);
      step.first_factor = static_cast<std::uint8_t>(add_step(*a.factor));
      step.factors = static_cast<std::uint8_t>(a.factor->leaves);
      step.real = true;
      for (int j = 0; j < a.factor->leaves; ++j) {
        step.real = step.real && whole.job.leaves[a.factor->leaf - j].real;
      }
      deal_columns(card, kernel, is_narrow, a.is_simt, step);
      slice_outputs(card, a, is_narrow, kernel.team_warps, step);
      elements = step.columns * a.out;
    }
    return factor_bytes;
  }

  /// Places the factors and each team's `tiles`. Returns where they end.
  int place_buffers(int tiles, int factor_bytes) {
    kernel.team_bytes = kernel.tile_bytes * tiles;
    int& before_factors = kernel.own_factors ? kernel.team_bytes : kernel.team_offset;
    kernel.scaling_offset = before_factors;
    for (mode_step& each : kernel.steps) {
      each.factor_offset += before_factors;
    }
    before_factors += factor_bytes;
    kernel.team_offset = round_up(kernel.team_offset, bank_row_bytes);
    kernel.team_bytes = round_up(kernel.team_bytes, bank_row_bytes);
    return kernel.team_offset + kernel.teams * kernel.team_bytes;
  }
};

}  // namespace kronkit::detail::kron_matmul::fused
