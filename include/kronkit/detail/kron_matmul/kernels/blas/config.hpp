// What a lent BLAS library would do with a pass: one strided batch of GEMMs.
#pragma once

#include <kronkit/detail/core/lent_blas.hpp>
#include <kronkit/detail/kron_matmul/plan/factors.hpp>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul::blas {

/// Describes a `rows` x `cols` matrix, if one of its strides is 1 and its lines do not overlap.
inline bool describe_matrix(index_t rows, index_t row_stride, index_t cols, index_t col_stride, index_t batch_stride,
                            blas_matrix& made) {
  const auto fits = [&](index_t along, index_t stride, index_t across, index_t pitch, bool transposed) {
    made = {across == 1 ? along : pitch, batch_stride, transposed, false};
    return (stride == 1 || along == 1) && made.leading >= along && made.leading <= INT32_MAX;
  };
  return fits(rows, row_stride, cols, col_stride, false) || fits(cols, col_stride, rows, row_stride, true);
}

struct config : proposal {
  static constexpr std::string_view name = "cublas";

  blas_shape gemm;
  bool x_is_a = false;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    if (card.has_blas && may_take(step, card) && !made.emplace().lay_out(step, card)) {
      made.reset();
    }
    return made;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(gemm.m) + " x " + std::to_string(gemm.n) + " x " + std::to_string(gemm.k) + " in all";
  }

 private:
  /// It cannot balance the scale, so it takes only what the plain product, from the last factor to the first, does too.
  /// For __half that is not enough.
  static bool may_take(const request& step, const target& card) {
    const bool is_early_bf16 =
        card.element_bytes == 2 && !card.is_fp16 && card.atom != atom_kind::hmma;  // Before sm_80.
    if (!step.is_matrix_product() || step.diagonals.any() || is_early_bf16 ||
        (card.is_complex && conjugates(step.job, step))) {
      return false;
    }
    const int own = step.dense[0]->leaf;
    bool is_plain = true;
    for (const mode& m : step.modes) {
      if (!step.job.is_sum && m.is(leaf_kind::dense, ~step.applies)) {
        is_plain = is_plain && !card.is_fp16 && (m.leaf > own) == ((m.bit & step.applied) != 0);
      }
    }
    const leaf& factor = step.job.leaves[own];
    const int misalignments =
        misalignment_of(factor.data) | step.misalignment(step.source) | step.misalignment(step.target);
    const bool is_term_of_product = step.job.is_sum && (step.applied != 0 || !(step.ends_term || step.only_prices));
    return is_plain && !is_term_of_product && factor.real != card.is_complex &&
           (step.only_prices || misalignments % card.element_bytes == 0);
  }

  /// The columns must be one axis, and a second can be the batch.
  bool lay_out(const request& step, const target& card) {
    const matrix_axes axes(step.axes);
    const bool has_own = axes.batch.in > 1;
    if (axes.columns.size > (has_own ? 1 : 2)) {
      return false;
    }
    const axis none{1, 1, 0, 0, 0, nullptr, false};
    const axis& columns = axes.columns.size > 0 ? axes.columns[0] : none;
    const axis& batch = axes.columns.size > 1 ? axes.columns[1] : axes.batch;
    const axis& summed = axes.summed;
    const leaf factor = step.job.acting(summed.factor->leaf);
    const index_t factor_stride = has_own ? factor.batch_stride : 0;
    blas_matrix& c = gemm.c;
    if (!describe_matrix(summed.out, summed.target_stride, columns.in, columns.target_stride, batch.target_stride, c)) {
      return false;
    }
    // C is F X, or if that lies by rows, X' F'.
    x_is_a = std::exchange(c.transposed, false);
    blas_matrix& x = x_is_a ? gemm.a : gemm.b;
    blas_matrix& f = x_is_a ? gemm.b : gemm.a;
    const bool fits =
        describe_matrix(summed.in, summed.source_stride, columns.in, columns.source_stride, batch.source_stride, x) &&
        describe_matrix(summed.out, factor.row_stride, summed.in, factor.col_stride, factor_stride, f);
    x.transposed = x.transposed != x_is_a;
    f.transposed = f.transposed != x_is_a;
    f.conjugated = card.is_complex && factor.conjugate;
    gemm.m = x_is_a ? columns.in : summed.out;
    gemm.n = x_is_a ? summed.out : columns.in;
    gemm.k = summed.in;
    gemm.batch = batch.in;
    add_step(*summed.factor);
    is_foreign = true;
    shape = {gemm.batch, 0};
    count_work(step, card);
    return fits && (f.transposed || !f.conjugated) &&
           larger(larger(gemm.m, gemm.n), larger(gemm.k, gemm.batch)) <= INT32_MAX;
  }

  /// It takes tiles of about 64 or 128 a side, and floats stay off the tensor cores.
  void count_work(const request& step, target card) {
    const bool is_single = card.element_bytes == (card.is_complex ? 8 : 4);
    atom = card.atom = is_single ? atom_kind::ffma : card.element_bytes == 2 ? atom_kind::hmma : card.atom;
    const auto clocks_in_tiles = [&](int side) {
      const auto tiles =
          static_cast<double>(ceil_div(gemm.m, side)) * static_cast<double>(ceil_div(gemm.n, side) * gemm.batch);
      return tiles / card.multiprocessors * side * side * static_cast<double>(round_up(gemm.k, 16)) / card.math_rate();
    };
    const double bytes = (step.elements_in() + step.elements_out() * (step.reads_target() ? 2 : 1) +
                          static_cast<double>(step.dense[0]->in) * static_cast<double>(step.dense[0]->out)) *
                         card.element_bytes;
    const bool is_aligned = (gemm.a.leading | gemm.b.leading | gemm.c.leading) % card.vector_width() == 0;
    cost.start = card.rates->launch_clocks;
    cost.latency = 64.0 * 64 * static_cast<double>(smaller<index_t>(gemm.k, 1024)) / card.math_rate();
    cost.exposed = is_aligned ? 0 : 0.1 * clocks_in_tiles(64);
    card.add_transfer(cost, bytes / card.multiprocessors / card.rates->dram_bytes, bytes);
    cost.beta = step.reads_target() ? 0.1 * (cost.dram + cost.l2) : 0;
    cost.math = clocks_in_tiles(64);
    cost.access = 0.1 * clocks_in_tiles(128);
  }
};

}  // namespace kronkit::detail::kron_matmul::blas
