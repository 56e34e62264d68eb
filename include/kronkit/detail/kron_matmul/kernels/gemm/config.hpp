// What the GEMM kernel proposes for a pass with one factor.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/gemm/tiling.hpp>

#include <cstddef>
#include <optional>
#include <string>

namespace kronkit::detail::kron_matmul::gemm {

struct config : proposal {
  static constexpr std::string_view name = kernel_name;

  parameters kernel;
  reduction sum_of_splits;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    if (!step.is_matrix_product()) {
      return made;
    }
    const matrix_axes axes(step.axes);
    const gemm_problem job(step, card, axes);
    if (const tiling_search search(step, card, job); search.best.fragments > 0) {
      made.emplace();
      made->atom = card.atom;
      made->cost = search.cost;
      made->works_in_place = search.works_in_place(search.best);
      made->scratch_bytes = static_cast<std::size_t>(search.scratch_bytes(search.best));
      made->shape = {search.tiles(search.best) * search.best.splits, search.best.threads(),
                     search.best.shared_bytes(card, job.k)};
      made->add_step(*step.dense[0]);
      if (step.applied != 0) {
        card.spread(made->shape);
      }
      made->lay_out_blocks(step, card, axes, job, search.best);
      made->lay_out_panels(step, card, job, search.best);
    }
    return made;
  }

  /// Columns of X, by outputs of the factor, by K.
  [[nodiscard]] std::string describe() const {
    return std::to_string(kernel.panels[kernel.x_side].rows) + " x " +
           std::to_string(kernel.panels[1 - kernel.x_side].rows) + " x " + std::to_string(kernel.stage_k) + ", X as " +
           (kernel.x_side == 0 ? "A" : "B") + ", warps " + std::to_string(kernel.m_warps.divisor) + " x " +
           std::to_string(kernel.n_warps.divisor) + " x " + std::to_string(kernel.k_warps) + ", K in " +
           std::to_string(kernel.splits.base) + (kernel.interleaves ? ", interleaved" : "");
  }

 private:
  void lay_out_blocks(const request& step, const target& card, const matrix_axes& axes, const gemm_problem& job,
                      const tiling& chosen) {
    const int factor_side = 1 - chosen.x_side;
    const bool x_is_fast = job.x.in_target.lines_each(chosen.rows(chosen.x_side), card.element_bytes) <
                           job.factor.in_target.lines_each(chosen.rows(factor_side), card.element_bytes);
    kernel.atom = card.atom;
    kernel.is_thin = chosen.is_thin(card);
    kernel.x_side = chosen.x_side;
    kernel.near_side = job.x.extent < job.factor.extent ? chosen.x_side : factor_side;
    kernel.fast_side = x_is_fast ? chosen.x_side : factor_side;
    kernel.rounds = static_cast<int>(chosen.split_k(job.k) / chosen.stage_k());
    kernel.last_rounds = static_cast<int>(ceil_div(job.k, chosen.stage_k()) - (chosen.splits - 1) * kernel.rounds);
    kernel.last_k = static_cast<int>((job.k - 1) % chosen.stage_k() + 1);
    kernel.splits = tile::radix::of(chosen.splits);
    kernel.batch = job.batch;
    kernel.source_batch_stride = axes.batch.source_stride;
    kernel.target_batch_stride = axes.batch.target_stride;
    kernel.target_out_stride = axes.summed.target_stride;
    kernel.m_warps = fast_divisor(chosen.warps.m);
    kernel.n_warps = fast_divisor(chosen.warps.n);
    kernel.k_warps = chosen.warps.k;
    kernel.fragments = chosen.fragments;
    kernel.warp_k = chosen.warp_k;
    kernel.stage_k = chosen.stage_k();
    kernel.stage_bytes = chosen.stage_bytes(card);
    kernel.targets_offset = chosen.targets_offset();
    kernel.weights_offset = chosen.weights_offset();
    kernel.stages_offset = chosen.stages_offset(card);
    kernel.sums_pitch = chosen.rows(kernel.fast_side) + 4;
    kernel.has_aligned_target = step.is_aligned(step.target, card.element_bytes);
    kernel.columns = axes.column_grid();
    kernel.diagonals = step.diagonals;

    const index_t fast = (x_is_fast ? job.x : job.factor).extent;
    const index_t slow = (x_is_fast ? job.factor : job.x).extent;
    kernel.stores = sweep::of(smaller<index_t>(fast, chosen.rows(kernel.fast_side)), chosen.threads());
    const int sharers = 1 << floor_log2(smaller<index_t>(chosen.splits / 4, reduction_threads / 8));
    sum_of_splits = {tile::radix::of(fast), tile::radix::of(slow), fast * slow * job.batch,
                     fast_divisor(reduction_threads / sharers)};
  }

  void lay_out_panels(const request& step, const target& card, const gemm_problem& job, const tiling& chosen) {
    const int factor_misalignment = misalignment_of(step.job.leaves[step.dense[0]->leaf].data);
    const int misalignments = factor_misalignment | step.misalignment(step.source);
    const int interleaved =
        misalignments % card.element_bytes == 0 ? interleaved_width(card, job, chosen, misalignments == 0) : 0;
    kernel.interleaves = interleaved > 0;
    kernel.stage_copies = chosen.interleaved_copies(card, larger(interleaved, 1));
    for (int side = 0; side < sides; ++side) {
      const matrix& stored = side == chosen.x_side ? job.x : job.factor;
      const int misalignment = side == chosen.x_side ? step.misalignment(step.source) : factor_misalignment;
      const bool has_vectors =
          kernel.interleaves ? interleaved == card.vector_width() : stored.has_vectors(card) && misalignment == 0;
      const bool is_widened = card.is_complex && stored.is_stored_real;
      panel& made = kernel.panels[side];
      made.extent = stored.extent;
      made.k_stride = stored.k.stride * card.element_bytes / (is_widened ? 2 : 1);
      made.rows = chosen.rows(side);
      made.tiles = tile::radix::of(ceil_div(stored.extent, made.rows));
      made.first_row = side * chosen.rows(0);
      made.offset = side * kernel.panels[0].bytes;
      made.bytes = panel_bytes(card, made.rows, kernel.stage_k);
      made.real = stored.is_stored_real;
      made.unit = has_vectors                                            ? copy_unit::vector
                  : is_widened || misalignment % card.element_bytes != 0 ? copy_unit::parts
                                                                         : copy_unit::element;
      made.width = made.unit == copy_unit::vector ? card.vector_width() : 1;
      made.copies_along_k = stored.is_along_k(card.element_bytes);
      const bool lies_along_k = made.copies_along_k && card.atom != atom_kind::ffma;
      made.row_pitch = lies_along_k ? pitch_along_k(card, kernel.stage_k) : card.element_bytes;
      made.k_pitch = lies_along_k ? card.element_bytes : pitch_along_rows(card, made.rows);
      made.threads = copy_sweep(card, stored, chosen, side, made.width);
      if (kernel.interleaves) {
        made.lines = fast_divisor(made.threads.lines);
        made.global_step =
            static_cast<unsigned>(stored.line_stride(card.element_bytes) * card.element_bytes * made.threads.lines);
        made.shared_step = (made.copies_along_k ? made.row_pitch : made.k_pitch) * made.threads.lines;
        made.stage_skip = made.k_stride * kernel.stage_k - index_t{kernel.stage_copies} * made.global_step;
      }
    }
  }
};

}  // namespace kronkit::detail::kron_matmul::gemm
