// What the direct kernel proposes for a pass with one factor, on tensors small enough for 32-bit offsets.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul::direct {

/// A warp has so many columns of X, and as many outputs of the factor.
inline constexpr int tile_size = 16;
inline constexpr int max_warps = 16;
inline constexpr int max_column_axes = 3;
inline constexpr int max_leaves = 8;  ///< Of the whole operator.

/// On a multiprocessor, as the registers allow.
KRONKIT_HOST_DEVICE constexpr int resident_warps(bool is_complex) { return is_complex ? 16 : 32; }

/// The span of K whose loads a warp has in flight: 32 registers.
KRONKIT_HOST_DEVICE constexpr int chunk_k(int element_bytes) {
  return element_bytes == 16 ? 8 : element_bytes == 2 ? 32 : 16;
}

struct strides {
  unsigned source;
  unsigned target;
};

struct parameters {
  fast_divisor column_extents[max_column_axes];
  strides column_strides[max_column_axes];
  strides summed_strides;
  unsigned columns;
  unsigned k;
  unsigned outputs;
  fast_divisor k_warps;  ///< They share a tile, and take turns along K. The digits of a warp's number are its turn,
  fast_divisor n_tiles;  ///< its tile of the outputs, and its tile of the columns.
  unsigned warps;        ///< In all, padded to whole blocks.
};

struct config : proposal {
  static constexpr std::string_view name = "direct";

  parameters kernel{};

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> best;
    if (card.atom == atom_kind::ffma || !step.is_matrix_product() || step.diagonals.any() || step.is_batched ||
        step.job.leaf_count > max_leaves) {
      return best;
    }
    config tried;
    if (!tried.describe_tensors(step)) {
      return best;
    }
    const auto price = [&](const config& of) { return card.price(name, card.atom, of.cost); };
    for (int k_warps = 1; k_warps <= max_warps && (k_warps - 1U) * chunk_k(card.element_bytes) < tried.kernel.k;
         k_warps *= 2) {
      if (tried.lay_out_blocks(step, card, k_warps) && (!best || price(tried) < price(*best))) {
        best = tried;
      }
    }
    if (best && step.applied != 0) {
      card.spread(best->shape);
    }
    return best;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(tile_size) + " x " + std::to_string(tile_size) + " for " +
           std::to_string(kernel.k_warps.divisor) + " warps";
  }

 private:
  double lines_each_ = 0;  // The cache lines that a warp touches for each value of k.

  /// Of a fragment's 8 rows by 4 values of k.
  static double lines_in_fragment(index_t rows, index_t row_stride, index_t k_stride) {
    return row_stride < k_stride && rows >= 8 ? 4 : 8;
  }

  bool describe_tensors(const request& step) {
    const matrix_axes axes(step.axes);
    const leaf factor = step.job.acting(axes.summed.factor->leaf);
    double columns = 1;
    double spans = static_cast<double>(factor.rows) * static_cast<double>(factor.row_stride + 1) +
                   static_cast<double>(factor.cols) * static_cast<double>(factor.col_stride + 1);
    for (const axis& a : step.axes) {
      columns *= a.factor == nullptr ? static_cast<double>(a.in) : 1;
      spans += static_cast<double>(a.in) * static_cast<double>(a.source_stride) +
               static_cast<double>(a.out) * static_cast<double>(a.target_stride);
    }
    if (axes.columns.size > max_column_axes || spans + columns * static_cast<double>(factor.rows) > 0x1p30) {
      return false;
    }
    const auto strides_of = [](const axis& a) {
      return strides{static_cast<unsigned>(a.source_stride), static_cast<unsigned>(a.target_stride)};
    };
    for (int i = 0; i < axes.columns.size; ++i) {
      kernel.column_extents[i] = fast_divisor(axes.columns[i].in);
      kernel.column_strides[i] = strides_of(axes.columns[i]);
    }
    kernel.summed_strides = strides_of(axes.summed);
    kernel.columns = static_cast<unsigned>(columns);
    kernel.k = static_cast<unsigned>(factor.cols);
    kernel.outputs = static_cast<unsigned>(factor.rows);
    kernel.n_tiles = fast_divisor(ceil_div(factor.rows, tile_size));
    lines_each_ = (lines_in_fragment(kernel.column_extents[0].divisor, kernel.column_strides[0].source,
                                     axes.summed.source_stride) +
                   lines_in_fragment(factor.rows, factor.row_stride, factor.col_stride)) /
                  2;
    add_step(*axes.summed.factor);
    return true;
  }

  /// In place, a block has all outputs of its columns.
  bool lay_out_blocks(const request& step, const target& card, int k_warps) {
    const index_t together = index_t{k_warps} * (step.in_place ? kernel.n_tiles.divisor : 1);
    if (together > max_warps) {
      return false;
    }
    const index_t warps = index_t{ceil_div(kernel.columns, tile_size)} * kernel.n_tiles.divisor * k_warps;
    // Half a multiprocessor is left for the next pass to start on.
    const auto wanted = smaller<index_t>(larger<index_t>(warps / card.multiprocessors, 4), max_warps / 2);
    const index_t block_warps = larger<index_t>(wanted / together, 1) * together;
    const index_t resident = card.multiprocessors * (resident_warps(card.is_complex) / block_warps);
    kernel.k_warps = fast_divisor(k_warps);
    kernel.warps = static_cast<unsigned>(round_up(warps, block_warps));
    const auto threads = static_cast<int>(block_warps) * warp_size;
    shape = {smaller(kernel.warps / block_warps, resident), threads,
             tile::scaling_bytes + (k_warps > 1 ? threads * 8 * card.scalar_bytes() : 0)};
    atom = card.atom;
    works_in_place = step.in_place;
    count_work(step, card, block_warps);
    return shape.shared_bytes <= card.shared_bytes;
  }

  void count_work(const request& step, const target& card, index_t block_warps) {
    const int chunk = chunk_k(card.element_bytes);
    const auto k_warps = static_cast<double>(kernel.k_warps.divisor);
    const auto warps = static_cast<double>(ceil_div(kernel.warps / block_warps, card.multiprocessors) * block_warps);
    const auto rounds = static_cast<double>(ceil_div(kernel.warps / block_warps, shape.blocks));
    const double k = round_up(kernel.k, chunk) / k_warps;
    const double factor_elements = static_cast<double>(kernel.k) * kernel.outputs;
    const double bytes = (step.elements_in() + factor_elements + step.elements_out()) * card.element_bytes;
    cost.start = card.rates->launch_clocks;
    cost.latency = rounds * std::ceil(k / chunk) * card.rates->memory_latency;
    cost.exposed = rounds * (card.rates->memory_latency + 50 * k_warps);
    cost.beta = step.reads_target() ? rounds * card.rates->memory_latency : 0;
    cost.dram = card.miss_rate(bytes) * bytes / card.multiprocessors / card.rates->dram_bytes;
    cost.l2 = warps * tile_size * (k + 2 * tile_size / k_warps) * card.element_bytes / card.rates->l2_bytes;
    cost.math = warps * k * tile_size * tile_size / card.math_rate();
    cost.access = warps * (k * lines_each_ + 100) * (card.is_complex ? 2 : 1);
  }
};

}  // namespace kronkit::detail::kron_matmul::direct
