// Chooses the GEMM kernel's tile, and how far to split K, by counting the work of each choice.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/gemm/parameters.hpp>

#include <cmath>
#include <initializer_list>
#include <string_view>
#include <utility>

namespace kronkit::detail::kron_matmul::gemm {

inline constexpr std::string_view kernel_name = "gemm";

/// The warps of a block. Those along K add up their sums in the end.
struct warp_grid {
  int m;
  int n;
  int k;

  [[nodiscard]] constexpr int count() const { return m * n * k; }
};

inline constexpr warp_grid warp_grids[] = {{2, 4, 1}, {4, 2, 1}, {4, 4, 1}, {4, 3, 1}, {8, 2, 1},
                                           {2, 2, 1}, {4, 1, 1}, {1, 4, 1}, {2, 2, 2}, {2, 2, 4},
                                           {2, 1, 4}, {1, 2, 4}, {1, 2, 2}, {1, 1, 4}, {1, 1, 8}};

/// Blocks split K only into shares of at least this, and only while their sums fit so much scratch memory.
inline constexpr index_t least_split_k = 128;
inline constexpr index_t max_scratch_bytes = index_t{32} << 20U;

/// One direction through a matrix in global memory: evenly spaced runs of elements.
struct direction {
  index_t run;
  index_t stride;

  /// The cache lines that a warp touches with so many neighbours along it, at most 32, for each of its elements.
  [[nodiscard]] double lines_each(index_t most, int element_bytes) const {
    const auto together = static_cast<double>(smaller(smaller(run, most), index_t{warp_size}));
    return smaller(1.0, larger(1 / together, static_cast<double>(stride) * element_bytes / cache_line_bytes));
  }
};

/// X or the factor.
struct matrix {
  index_t extent;
  direction rows;
  direction k;
  direction in_target;
  index_t other_strides;  ///< The bitwise or of all that lie between its runs of rows.
  bool is_stored_real;
  bool has_even_rows = true;

  [[nodiscard]] bool is_along_k(int bytes) const {
    return k.lines_each(warp_size, bytes) < rows.lines_each(warp_size, bytes);
  }

  [[nodiscard]] index_t line_stride(int bytes) const { return is_along_k(bytes) ? rows.stride : k.stride; }

  /// Whether it consists of whole 16-byte vectors, if it starts at one. FFMA takes its panels only along the rows.
  [[nodiscard]] bool has_vectors(const target& card) const {
    const bool along_k = is_along_k(card.element_bytes);
    const direction& fast = along_k ? k : rows;
    const index_t remainders = other_strides | fast.run | (along_k ? rows.stride : k.stride);
    const bool is_dense =
        fast.stride == 1 && remainders % card.vector_width() == 0 && (!along_k || card.atom != atom_kind::ffma);
    return (is_dense || card.vector_width() == 1) && is_stored_real != card.is_complex;
  }
};

struct gemm_problem {
  matrix x;
  matrix factor;
  index_t k;
  index_t batch;

  gemm_problem(const request& step, const target& card, const matrix_axes& axes)
      : k(axes.summed.in), batch(axes.batch.in) {
    const leaf stored = step.job.acting(axes.summed.factor->leaf);
    const axis& summed = axes.summed;
    factor = {summed.out,
              {summed.out, stored.row_stride},
              {k, stored.col_stride},
              {summed.out, summed.target_stride},
              stored.batch_stride,
              stored.real};
    x = {1, {1, 0}, {k, summed.source_stride}, {1, 0}, axes.batch.source_stride, !card.is_complex};
    for (const axis& a : axes.columns) {
      if (x.extent == 1) {
        x.rows = {a.in, a.source_stride};
        x.in_target = {a.in, a.target_stride};
      } else {
        x.other_strides |= a.source_stride;
        x.has_even_rows = x.has_even_rows && a.source_stride == saturating_product(x.extent, x.rows.stride);
      }
      x.extent = saturating_product(x.extent, a.in);
    }
  }
};

/// Either pitch of a panel, in bytes, spreads the loads of a fragment over all banks.
inline int pitch_along_k(const target& card, int k) {
  return (k + (card.atom == atom_kind::hmma ? 8 : 4)) * card.element_bytes;
}
inline int pitch_along_rows(const target& card, int rows) {
  const int unit = card.atom == atom_kind::dmma ? 2 * vector_bytes : vector_bytes;
  return rows * card.element_bytes | unit;
}

/// In either layout, so that whether a tiling fits does not depend on the strides.
inline int panel_bytes(const target& card, int rows, int k) {
  return larger(k * pitch_along_rows(card, rows), card.atom == atom_kind::ffma ? 0 : rows * pitch_along_k(card, k));
}

struct tiling {
  warp_grid warps{};
  int fragments = 0;
  int x_side = 0;
  int warp_k = 0;
  index_t splits = 1;

  [[nodiscard]] int rows(int side) const {
    return side == 0 ? warps.m * tile::warp_m : warps.n * fragments * tile::mma_n;
  }
  [[nodiscard]] int threads() const { return warps.count() * warp_size; }
  [[nodiscard]] int stage_k() const { return warps.k * warp_k; }
  [[nodiscard]] index_t split_k(index_t k) const { return round_up(ceil_div(k, splits), stage_k()); }

  [[nodiscard]] bool is_thin(const target& card) const {
    return fragments == fragment_unit(card.atom) && fragments < most_fragments(card.accumulator_bytes());
  }

  /// How many a thread may start for each panel while it multiplies one stage.
  [[nodiscard]] int interleaved_copies(const target& card, int width) const {
    const int trip = trip_k(card.atom, card.accumulator_bytes());
    return warp_k / trip * trip_copies(trip, width, is_thin(card));
  }

  [[nodiscard]] int targets_offset() const { return tile::scaling_bytes + (rows(0) + rows(1)) * int{sizeof(void*)}; }
  [[nodiscard]] int weights_offset() const { return targets_offset() + (rows(0) + rows(1)) * int{sizeof(index_t)}; }
  [[nodiscard]] int stages_offset(const target& card) const {
    return round_up(weights_offset() + rows(x_side) * 2 * card.scalar_bytes(), bank_row_bytes);
  }
  [[nodiscard]] int stage_bytes(const target& card) const {
    return panel_bytes(card, rows(0), stage_k()) + panel_bytes(card, rows(1), stage_k());
  }
  [[nodiscard]] int shared_bytes(const target& card, index_t k) const {
    const int sums = warps.k * (rows(0) * rows(1) + 4 * larger(rows(0), rows(1))) * card.scalar_bytes();
    const auto used = static_cast<int>(smaller<index_t>(split_k(k) / stage_k(), stages));
    return stages_offset(card) + larger(used * stage_bytes(card), sums);
  }
};

/// How a block's threads share out the copies of a panel, each of `width` elements.
inline sweep copy_sweep(const target& card, const matrix& stored, const tiling& tried, int side, int width) {
  const bool along_k = stored.is_along_k(card.element_bytes);
  return sweep::of((along_k ? tried.stage_k() : smaller<index_t>(tried.rows(side), stored.extent)) / width,
                   tried.threads());
}

/// The elements in each copy if the warps can start all between their multiplications, or else 0.
inline int interleaved_width(const target& card, const gemm_problem& job, const tiling& tried, bool is_aligned) {
  const bool vectors = is_aligned && job.x.has_vectors(card) && job.factor.has_vectors(card);
  const int width = vectors ? card.vector_width() : 1;
  const int most_lines = tried.interleaved_copies(card, width);
  bool fits = (vectors || card.element_bytes > 2) && job.factor.is_stored_real != card.is_complex &&
              (tried.is_thin(card) || tried.fragments >= least_steady_fragments(card.atom, card.accumulator_bytes())) &&
              job.k >= index_t{stages} * tried.stage_k();
  for (int side = 0; side < sides && fits; ++side) {
    const matrix& stored = side == tried.x_side ? job.x : job.factor;
    const bool along_k = stored.is_along_k(card.element_bytes);
    const int lines = copy_sweep(card, stored, tried, side, width).lines;
    fits = (along_k ? tried.rows(side) : tried.stage_k()) <= most_lines * lines && (stored.has_even_rows || !along_k) &&
           stored.line_stride(card.element_bytes) <= INT32_MAX / card.element_bytes / lines;
  }
  return fits ? width : 0;
}

class tiling_search {
 public:
  tiling_search(const request& step, const target& card, const gemm_problem& job)
      : step_(step), card_(card), job_(job) {
    consider_tiles(step.in_place);
    if (best.fragments == 0) {
      consider_tiles(true);
    }
  }

  tiling best;  ///< It has no fragments if nothing fits.
  work cost;

  [[nodiscard]] const matrix& side(const tiling& tried, int which) const {
    return which == tried.x_side ? job_.x : job_.factor;
  }

  [[nodiscard]] index_t tiles(const tiling& tried) const {
    return ceil_div(side(tried, 0).extent, tried.rows(0)) * ceil_div(side(tried, 1).extent, tried.rows(1)) * job_.batch;
  }

  [[nodiscard]] index_t scratch_bytes(const tiling& tried) const {
    const index_t results = job_.x.extent * job_.factor.extent * job_.batch;
    return tried.splits == 1 ? 0 : saturating_product(results, tried.splits * card_.scalar_bytes());
  }

  /// A block reads its columns whole before it writes them, and the splits write only scratch memory.
  [[nodiscard]] bool works_in_place(const tiling& tried) const {
    return job_.factor.extent == job_.k && (tried.splits > 1 || job_.k <= tried.rows(1 - tried.x_side));
  }

 private:
  /// Whether half of the warps along a side would cover it.
  [[nodiscard]] bool is_wasteful(const tiling& tried) const {
    return tried.warps.m / 2 * tile::warp_m >= side(tried, 0).extent ||
           tried.warps.n / 2 * tried.fragments * tile::mma_n >= side(tried, 1).extent;
  }

  void consider_tiles(bool may_waste) {
    const int unit = fragment_unit(card_.atom);
    for (const warp_grid& warps : warp_grids) {
      for (int x_side = 0; x_side < sides; ++x_side) {
        for (int fragments = unit; fragments <= most_fragments(card_.accumulator_bytes()); fragments += unit) {
          const tiling tried{warps, fragments, x_side};
          if (may_waste || !is_wasteful(tried)) {
            consider_tile(tried);
          }
          if (tried.rows(1) >= side(tried, 1).extent) {
            break;
          }
        }
      }
    }
  }

  void consider_tile(tiling tried) {
    // The deepest stages that leave room for a full multiprocessor, and for L1.
    const int l1_room = job_.x.has_vectors(card_) && job_.factor.has_vectors(card_) ? 0 : card_.l1_room();
    const int room = (card_.shared_bytes - l1_room) / (max_warps / tried.warps.count()) - reserved_bytes;
    tried.warp_k = k_unit(card_.atom);
    for (tiling deeper = tried; tried.stage_k() < job_.k; tried = deeper) {
      deeper.warp_k *= 2;
      if (deeper.stage_k() > tried.threads() ||
          deeper.stages_offset(card_) + stages * deeper.stage_bytes(card_) > room) {
        break;
      }
    }
    if (larger(tried.rows(0), tried.rows(1)) > tried.threads() ||
        tried.shared_bytes(card_, job_.k) > card_.shared_bytes || tiles(tried) > arch::max_blocks) {
      return;
    }
    consider(tried);
    const index_t resident = index_t{card_.multiprocessors} * (max_warps / tried.warps.count());
    index_t previous = 1;
    for (const index_t blocks : {index_t{card_.multiprocessors}, resident, 2 * resident, 4 * resident}) {
      tiling split = tried;
      split.splits = smaller(blocks / tiles(tried), job_.k / larger<index_t>(least_split_k, tried.stage_k()));
      if (std::exchange(previous, split.splits) != split.splits && split.splits > 1 &&
          scratch_bytes(split) <= max_scratch_bytes) {
        split.splits = ceil_div(job_.k, split.split_k(job_.k));
        consider(split);
      }
    }
  }

  void consider(const tiling& tried) {
    if ((works_in_place(tried) || !step_.in_place) && tried.split_k(job_.k) / tried.stage_k() < INT32_MAX - stages) {
      const work counted = count_work(tried);
      if (const double clocks = card_.price(kernel_name, card_.atom, counted); best.fragments == 0 || clocks < least_) {
        least_ = clocks;
        best = tried;
        cost = counted;
      }
    }
  }

  [[nodiscard]] work count_work(const tiling& tried) const {
    const index_t blocks = tiles(tried) * tried.splits;
    const auto blocks_each = static_cast<double>(ceil_div(blocks, card_.multiprocessors));
    const int resident =
        smaller(max_warps / tried.warps.count(), card_.blocks_that_fit(tried.shared_bytes(card_, job_.k)));
    const double waves = std::ceil(blocks_each / resident);
    const index_t k = round_up(smaller(tried.split_k(job_.k), job_.k), k_unit(card_.atom));
    const auto rounds = static_cast<double>(ceil_div(k, tried.stage_k()));
    const double bytes = card_.element_bytes;

    // Of a typical block on the busiest multiprocessor: its rows, and those that its warps pad them to.
    double rows[sides];
    double padded[sides];
    work each;
    const int interleaved = interleaved_width(card_, job_, tried, true);
    for (int s = 0; s < sides; ++s) {
      const matrix& stored = side(tried, s);
      const index_t whole = round_up(stored.extent, s == 0 ? tile::warp_m : tile::mma_n * fragment_unit(card_.atom));
      const auto largest = static_cast<double>(smaller<index_t>(whole, tried.rows(s)));
      const double mean = static_cast<double>(whole) / static_cast<double>(ceil_div(whole, tried.rows(s)));
      padded[s] = blocks_each == 1 ? largest : (largest + mean) / 2;
      rows[s] = smaller(padded[s], static_cast<double>(stored.extent));
      const double lines = stored.is_along_k(card_.element_bytes)
                               ? stored.k.lines_each(tried.stage_k(), card_.element_bytes)
                               : stored.rows.lines_each(tried.rows(s), card_.element_bytes);
      const double elements = rows[s] * static_cast<double>(k);
      const bool has_vectors = interleaved == 0 ? stored.has_vectors(card_) : interleaved == card_.vector_width();
      each.l2 += elements * (bytes + lines * (has_vectors ? 8 : 32)) / card_.rates->l2_bytes;
      each.access += elements * (has_vectors ? bytes / 128 : bytes == 2 ? 0.25 : 0.06 + lines);
    }
    const double results = rows[0] * rows[1];
    const double target_lines =
        smaller(job_.x.in_target.lines_each(tried.rows(tried.x_side), card_.element_bytes),
                job_.factor.in_target.lines_each(tried.rows(1 - tried.x_side), card_.element_bytes));
    const double writes = step_.reads_target() || tried.splits > 1 ? 2 : 1;
    const double epilogue = results * (0.15 + 0.05 * tried.warps.k + target_lines);
    const double warp_tiles =
        std::ceil(padded[0] / tile::warp_m) * std::ceil(padded[1] / (tried.fragments * tile::mma_n));
    const double busy_warps =
        warp_tiles * static_cast<double>(smaller<index_t>(tried.warps.k, ceil_div(k, tried.warp_k)));
    const double idle_schedulers = blocks_each == 1 ? std::ceil(busy_warps / 4) * 4 / busy_warps : 1;
    const double real_saving = card_.is_complex && job_.factor.is_stored_real && tried.x_side == 0 ? 0.5 : 1;
    each.l2 += results * writes * (bytes + target_lines * 32) / card_.rates->l2_bytes;
    each.math = padded[0] * padded[1] * static_cast<double>(k) * idle_schedulers * real_saving / card_.math_rate();
    each.access += warp_tiles * static_cast<double>(k) * (tile::warp_m + tried.fragments * tile::mma_n) *
                       larger(bytes, 4.0) / bank_row_bytes +
                   (interleaved > 0 ? 8 * rounds + 350 : 58 * rounds + 300) * tried.warps.count() + epilogue;

    work all;
    const double factor_elements = static_cast<double>(job_.factor.extent) * static_cast<double>(job_.k * job_.batch);
    const double total_bytes = (step_.elements_in() + factor_elements + step_.elements_out()) * bytes;
    all.dram = (total_bytes + (step_.reads_target() ? step_.elements_out() * bytes : 0)) *
               card_.miss_rate(total_bytes) / card_.multiprocessors / card_.rates->dram_bytes;
    all.l2 = blocks_each * each.l2;
    all.math = blocks_each * each.math;
    all.access = blocks_each * each.access;
    const double latency = card_.rates->memory_latency;
    const double busy = larger(larger(all.dram, all.l2), all.math);
    all.start = card_.rates->launch_clocks * (tried.splits > 1 ? 2 : 1);
    all.latency = overlapped(busy, waves * rounds * latency / (stages - 1)) - busy;
    // A block's start and end hide only behind other blocks.
    all.exposed = waves * (latency + epilogue) / smaller<double>(resident, blocks_each);
    all.beta = step_.reads_target()
                   ? waves * latency * std::ceil(results / tried.threads() / 8) / smaller<double>(resident, blocks_each)
                   : 0;
    return all;
  }

  const request& step_;
  const target& card_;
  const gemm_problem& job_;
  double least_ = 0;
};

}  // namespace kronkit::detail::kron_matmul::gemm
