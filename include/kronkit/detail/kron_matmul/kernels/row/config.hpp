// What the row kernel proposes for a pass.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/shape.hpp>

#include <optional>
#include <string>
#include <utility>

namespace kronkit::detail::kron_matmul::row {

struct config : proposal {
  static constexpr std::string_view name = kernel_name;

  parameters kernel;
  int size = 0;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    if (card.atom == atom_kind::dmma && !step.is_sum && !step.diagonals.any()) {
      if (const row_shaper shaper(step, card); shaper.cluster_blocks > 0) {
        made.emplace();
        made->lay_out_steps(shaper);
        made->lay_out_rows(step, card, shaper);
      }
    }
    return made;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(kernel.last.in * kernel.slice_in) + " in a cluster of " +
           std::to_string(kernel.cluster_blocks);
  }

 private:
  /// Places the factors and tables in shared memory, and the slices behind them.
  void lay_out_steps(const row_shaper& shaper) {
    int used_bytes = sizeof(header) + tile::scaling_bytes;
    for (int s = 0; s < shaper.modes.size; ++s) {
      row_step& step = kernel.steps.push_back({});
      step.factor_offset = std::exchange(used_bytes, used_bytes + shaper.factor_bytes(s));
      step.table_offset = std::exchange(used_bytes, used_bytes + shaper.table_bytes(s, shaper.slices_each));
      step.planes = shaper.planes(s);
      step.stride = shaper.strides[s];
      step.in = shaper.in(s);
      step.out = shaper.out(s);
      add_step(*shaper.modes[s]);
    }
    kernel.last = kernel.steps.back();
    kernel.slices_offset = round_up(used_bytes, bank_row_bytes);
    kernel.slices = fast_divisor(shaper.slices_each);
    kernel.plane_units = fast_divisor(shaper.plane_units());
    kernel.plane_in = shaper.in(0) * shaper.in(1);
    kernel.plane_out = shaper.out(0) * shaper.out(1);
    kernel.line_pairs = ceil_div(shaper.out(0), 2);
    kernel.odd_lines = fast_divisor(shaper.out(0) % 2 == 1 ? shaper.out(0) : kernel.plane_out);
    kernel.cluster_blocks = shaper.cluster_blocks;
    kernel.slice_in = kernel.plane_in * shaper.planes(1);
    kernel.slice_out = kernel.plane_out * kernel.last.planes;
    kernel.units_each = round_up(ceil_div(kernel.last.planes * shaper.plane_units(), shaper.cluster_blocks),
                                 shaper.has_simt_steps() ? bank_row_bytes / vector_bytes : 1);
  }

  void lay_out_rows(const request& step, const target& card, const row_shaper& shaper) {
    index_t source_remainders = shaper.in(0);
    index_t target_remainders = kernel.plane_out;
    for (const axis& a : step.axes) {
      if (a.factor == nullptr) {
        kernel.rows.add(a.in, a.source_stride, a.target_stride, 0);
        source_remainders |= a.source_stride;
        target_remainders |= a.target_stride;
      }
    }
    kernel.parts = static_cast<unsigned>(kernel.rows.size * shaper.cluster_blocks);
    kernel.loads_pairs =
        source_remainders % 2 == 0 && step.is_aligned(step.source, smaller(2 * card.element_bytes, vector_bytes));
    kernel.stores_vectors =
        shaper.out(0) % 2 == 0 && target_remainders % card.vector_width() == 0 && step.is_aligned(step.target);
    size = shaper.size;
    atom = card.atom;
    cost = shaper.cost;
    works_in_place = step.is_square();
    // The launch shortens the grid to whole waves of the clusters that its context holds.
    shape = {kernel.parts, shaper.warps * warp_size, kernel.slices_offset + shaper.slices_each * kernel.last.stride,
             shaper.cluster_blocks};
  }
};

}  // namespace kronkit::detail::kron_matmul::row
