// What the warpgroup kernel proposes for a pass with one factor, in the modes bf16x6 and bf16x3.
//
// Its sizes count floats: a complex number is two, and a complex entry of the factor a 2 x 2 matrix.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>
#include <kronkit/detail/tile/ring_layout.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul::warpgroup {

inline constexpr int block_warps = 8;
inline constexpr int tile_m = 16 * block_warps;
inline constexpr int n_unit = 32;
inline constexpr int most_n_units = 4;

/// What the tensor cores sum on their own. A longer span would show their truncation, and take more registers.
inline constexpr int chunk_k = 64;

/// X passes through L1, so the ring leaves that the rest.
inline constexpr int most_ring_bytes = 160 * 1024;
inline constexpr int most_stages = 4;

/// Shared memory starts with the scaling, two barriers for the warpgroups' turns, and those of the ring.
inline constexpr int turns_offset = tile::scaling_bytes;
inline constexpr int barriers_offset = turns_offset + 16;
inline constexpr int stages_offset = round_up(barriers_offset + most_stages * tile::ring_layout::barrier_bytes, 128);

/// Which of a lane's floats are aligned neighbours in a buffer: those along a column, or those across its two.
enum class vectors : std::uint8_t { none, along, across };

struct parameters {
  tile::grid columns;
  tile::fused_diagonals diagonals;
  tile::ring_layout ring;  ///< A stage has the factor's parts for one chunk of one tile.
  index_t source_stride;   ///< Along a column, like the next.
  index_t target_stride;
  index_t tiles;
  tile::radix n_tiles;  ///< The fast digit of a tile's number.
  int in;               ///< In elements, like the next.
  int out;
  int n_units;
  int chunks;
  int parts;
  vectors loads;
  vectors stores;
  bool is_resident;  ///< The ring has the whole factor. Otherwise a launch that `only_splits` leaves that in scratch.
  bool only_splits;
};

struct config : proposal {
  static constexpr std::string_view name = "warpgroup";

  parameters kernel;
  index_t splitting_blocks = 0;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> best;
    if (tile::bf16_parts(card.split_atom) == 0 || !step.is_matrix_product() || step.is_batched ||
        step.dense[0]->in < least_in || larger(step.dense[0]->in, step.dense[0]->out) > max_size) {
      return best;
    }
    const auto price = [&](const config& of) { return card.price(name, of.atom, of.cost); };
    for (int units = most_n_units; units >= (step.in_place ? most_n_units : 2); --units) {
      config tried;
      tried.lay_out(step, card, units);
      if (!best || price(tried) < price(*best)) {
        best = tried;
      }
    }
    return best;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(tile_m) + " x " + std::to_string(kernel.n_units * n_unit) + " x " + std::to_string(chunk_k) +
           (kernel.is_resident ? ", resident" : ", streamed");
  }

 private:
  static constexpr index_t least_in = 16;  // A shorter sum would have more error than in float.
  static constexpr index_t max_size = index_t{1} << 24;

  /// In a buffer that starts at one. Along a column they have `width` elements, and across two.
  static vectors vectors_in(const matrix_axes& axes, index_t axis::* stride, index_t length, int width,
                            const target& card) {
    index_t remainders = 0;
    for (int i = 1; i < axes.columns.size; ++i) {
      remainders |= axes.columns[i].*stride;
    }
    const axis first = axes.columns.size > 0 ? axes.columns[0] : axis{};
    if (axes.summed.*stride == 1) {
      return (remainders | first.*stride | length) % width == 0 ? vectors::along : vectors::none;
    }
    const bool is_even = (remainders | axes.summed.*stride | first.in) % 2 == 0;
    return first.*stride == 1 && is_even && !card.is_complex ? vectors::across : vectors::none;
  }

  void lay_out(const request& step, const target& card, int most_units) {
    const matrix_axes axes(step.axes);
    const int floats = card.element_bytes / 4;
    kernel.columns = axes.column_grid();
    kernel.diagonals = step.diagonals;
    kernel.source_stride = axes.summed.source_stride;
    kernel.target_stride = axes.summed.target_stride;
    kernel.in = static_cast<int>(axes.summed.in);
    kernel.out = static_cast<int>(axes.summed.out);
    const int all_units = ceil_div(kernel.out * floats, n_unit);
    const int n_tiles = ceil_div(all_units, most_units);
    kernel.n_tiles = tile::radix::of(n_tiles);
    kernel.n_units = ceil_div(all_units, n_tiles);
    kernel.tiles = ceil_div(kernel.columns.size, tile_m) * n_tiles;
    kernel.chunks = ceil_div(kernel.in * floats, chunk_k);
    kernel.parts = tile::bf16_parts(card.split_atom);

    const int stage_bytes = kernel.parts * kernel.n_units * n_unit * chunk_k * 2;
    const int room = most_ring_bytes / stage_bytes;
    kernel.is_resident = n_tiles == 1 && kernel.chunks <= room;
    kernel.only_splits = false;
    kernel.ring = {barriers_offset, stages_offset, stage_bytes,
                   kernel.is_resident ? kernel.chunks : smaller(room, most_stages)};
    const vectors loads = vectors_in(axes, &axis::source_stride, axes.summed.in, card.vector_width(), card);
    const vectors stores =
        card.is_complex ? vectors::along : vectors_in(axes, &axis::target_stride, axes.summed.out, 2, card);
    kernel.loads = step.is_aligned(step.source, loads == vectors::along ? vector_bytes : 8) ? loads : vectors::none;
    kernel.stores = step.is_aligned(step.target, 8) ? stores : vectors::none;

    const index_t factor_stages = kernel.is_resident ? 0 : index_t{n_tiles} * kernel.chunks;
    splitting_blocks = smaller<index_t>(factor_stages, card.multiprocessors);
    scratch_bytes = static_cast<std::size_t>(factor_stages * stage_bytes);
    shape = {smaller<index_t>(kernel.tiles, card.multiprocessors), block_warps * warp_size,
             stages_offset + kernel.ring.stages * stage_bytes, 0, true};
    atom = card.split_atom;
    works_in_place = step.is_square() && n_tiles == 1;
    add_step(*axes.summed.factor);
    count_work(step, card, loads == vectors::along);
  }

  void count_work(const request& step, const target& card, bool source_has_vectors) {
    constexpr double multiply_adds_each_clock = 2048;
    const auto tiles = static_cast<double>(ceil_div(kernel.tiles, shape.blocks));
    const double k = round_up(kernel.in * card.element_bytes / 4, chunk_k / 2);
    const double n = kernel.n_units * n_unit;
    const double writes = step.reads_target() ? 2 : 1;
    const double bytes = (step.elements_in() + writes * step.elements_out()) * card.element_bytes;
    const auto split_bytes = static_cast<double>(scratch_bytes);
    const double stages_split =
        kernel.is_resident ? kernel.chunks : split_bytes / kernel.ring.stage_bytes / card.multiprocessors + 1;
    const double streamed = kernel.is_resident ? 0 : kernel.chunks * static_cast<double>(kernel.ring.stage_bytes);
    cost.start = card.rates->launch_clocks * (kernel.is_resident ? 1 : 2);
    cost.latency = card.rates->memory_latency * (2 + stages_split * kernel.n_units);
    cost.dram =
        card.miss_rate(bytes + split_bytes) * (bytes + 2 * split_bytes) / card.multiprocessors / card.rates->dram_bytes;
    cost.l2 = tiles * (4 * tile_m * (k + writes * n) + streamed) / card.rates->l2_bytes;
    cost.math = tiles * tile_m * n * k * (3 * kernel.parts - 3) / multiply_adds_each_clock;
    cost.access = tiles * kernel.chunks * (source_has_vectors ? 300 : 600);
    cost.exposed = tiles * n * 10;
    cost.beta = step.reads_target() ? tiles * kernel.n_units * card.rates->memory_latency / 2 : 0;
  }
};

}  // namespace kronkit::detail::kron_matmul::warpgroup
