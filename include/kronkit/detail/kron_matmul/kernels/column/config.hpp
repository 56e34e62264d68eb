// What the column kernel proposes for a pass with one factor. All other axes together are its columns.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul::column {

/// Its warps hold the sums for all outputs, which leaves registers for 8 warps, and for a chunk of X in flight.
inline constexpr int block_warps = 8;
inline constexpr int tile_m = 16;
inline constexpr int tile_k = 8;

/// As many as the registers hold.
KRONKIT_HOST_DEVICE constexpr int k_tiles_in_chunk(int element_bytes) { return element_bytes == 4 ? 4 : 3; }

/// It takes 81 to 160 outputs. Below that the fused kernel is as fast, or faster.
inline constexpr int least_fragments = 11;
inline constexpr int most_fragments = 20;

/// Which elements are neighbours in memory, and aligned as a pair, in both buffers.
enum class pairing : std::uint8_t { none, along_columns, across_columns };

struct column_side {
  index_t stride;
  int length;
};

struct parameters {
  index_t tiles;  ///< A tile is the columns that a warp has at one time.
  column_side source;
  column_side target;
  int k_tiles;  ///< The factor is staged as `k_tiles` x `fragments` fragments.
  int fragments;
  pairing pairs;
  tile::grid columns;
  tile::fused_diagonals diagonals;
};

/// Whether both buffers consist of whole pairs along `paired`, which is one of the axes.
inline bool has_pairs(const matrix_axes& axes, const axis& paired) {
  index_t remainders = paired.in | paired.out;
  const auto include = [&](const axis& a) { remainders |= &a == &paired ? 0 : a.source_stride | a.target_stride; };
  include(axes.summed);
  include(axes.batch);
  for (const axis& a : axes.columns) {
    include(a);
  }
  return paired.source_stride == 1 && paired.target_stride == 1 && remainders % 2 == 0;
}

struct config : proposal {
  static constexpr std::string_view name = "column";

  parameters kernel;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    if (card.atom != atom_kind::dmma || card.is_complex || !step.is_matrix_product()) {
      return made;
    }
    const mode& factor = *step.dense[0];
    const index_t fragments = ceil_div(factor.out, tile::mma_n);
    if (!factor.batched && fragments >= least_fragments && fragments <= most_fragments &&
        factor.in < card.shared_bytes && shared_bytes_for(factor) <= card.shared_bytes) {
      made.emplace();
      made->lay_out(step, card);
    }
    return made;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(tile_m) + " x " + std::to_string(kernel.fragments * tile::mma_n) + " for each warp";
  }

 private:
  static index_t shared_bytes_for(const mode& factor) {
    return tile::scaling_bytes +
           round_up(factor.in, tile_k) * round_up(factor.out, tile::mma_n) * index_t{sizeof(double)};
  }

  void lay_out(const request& step, const target& card) {
    const matrix_axes axes(step.axes);
    kernel.columns = axes.column_grid();
    if (axes.batch.in > 1) {
      kernel.columns.batch_axis = kernel.columns.axes.size;
      kernel.columns.add(axes.batch.in, axes.batch.source_stride, axes.batch.target_stride, 0);
    }
    kernel.diagonals = step.diagonals;
    kernel.tiles = ceil_div(kernel.columns.size, tile_m);
    kernel.source = {axes.summed.source_stride, static_cast<int>(axes.summed.in)};
    kernel.target = {axes.summed.target_stride, static_cast<int>(axes.summed.out)};
    kernel.k_tiles = ceil_div(kernel.source.length, tile_k);
    kernel.fragments = ceil_div(kernel.target.length, tile::mma_n);
    const bool across = axes.columns.size > 0 && has_pairs(axes, axes.columns[0]);
    const pairing pairs = has_pairs(axes, axes.summed) ? pairing::along_columns
                          : across                     ? pairing::across_columns
                                                       : pairing::none;
    const int pair_bytes = 2 * card.element_bytes;
    kernel.pairs =
        step.is_aligned(step.source, pair_bytes) && step.is_aligned(step.target, pair_bytes) ? pairs : pairing::none;

    add_step(*step.dense[0]);
    atom = card.atom;
    works_in_place = step.is_square();
    shape = {smaller<index_t>(ceil_div(kernel.tiles, block_warps), card.multiprocessors), block_warps * warp_size,
             static_cast<int>(shared_bytes_for(*step.dense[0]))};
    count_work(step, card, pairs != pairing::none);
  }

  void count_work(const request& step, const target& card, bool is_paired) {
    const auto rounds = static_cast<double>(ceil_div(kernel.tiles, shape.blocks * block_warps));
    const double columns = rounds * block_warps * tile_m;
    const double entries = kernel.k_tiles * tile_k * kernel.fragments * tile::mma_n;
    const int moved = kernel.source.length + kernel.target.length * (step.reads_target() ? 2 : 1);
    const int chunks = ceil_div(kernel.k_tiles, k_tiles_in_chunk(card.element_bytes));
    cost.start = card.rates->launch_clocks;
    cost.latency = card.rates->memory_latency * (1 + chunks) + entries / 4;
    card.add_transfer(cost, columns * moved * card.element_bytes / card.rates->dram_bytes,
                      (step.elements_in() + step.elements_out()) * card.element_bytes);
    cost.math = columns * entries / card.math_rate();
    cost.access = columns * moved * (is_paired ? 0.02 : 0.1);
    cost.exposed = 0.1 * smaller(cost.dram + cost.l2, cost.math);
    cost.beta = step.reads_target() ? 0.25 * rounds * kernel.fragments * card.rates->memory_latency : 0;
  }
};

}  // namespace kronkit::detail::kron_matmul::column
