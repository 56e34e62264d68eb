// Chooses the tile of a fused pass: how much of each axis it spans, and how many teams hold one.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/cost.hpp>
#include <kronkit/detail/kron_matmul/kernels/fused/shared_layout.hpp>

#include <initializer_list>

namespace kronkit::detail::kron_matmul::fused {

/// Larger tiles spend less on addressing, and smaller ones leave less work for the last round.
inline constexpr int tile_bytes_per_warp = 8192;

/// Contiguous runs of global memory longer than this are hardly faster.
inline constexpr int full_run_bytes = 256;

/// A tile may span a first axis up to this long, if that spares it an awkward split.
inline constexpr int whole_axis_bytes = 1024;

/// With this many teams, a block always has some computing and some waiting for memory.
inline constexpr int ample_teams = 6;

/// Down to this many, teams are given up so that warps have more to do.
inline constexpr int enough_teams = 4;

/// A factor past this size leaves little room for tiles. Neither room in L1 nor a whole first axis is then worth having
/// fewer than `scarce_teams`.
inline constexpr int large_factor_size = 64;
inline constexpr int scarce_teams = 3;

class tile_shaper {
 public:
  tile_shaper(const request& step, const target& card)
      : step_(step),
        card_(card),
        copies_(needs_second_tile(step, card) ? 2 : 1),
        own_factors_(step.is_batched && varies_as_a_whole(step.job, card)) {
    for (const axis& a : step.axes) {
      axes_.push_back({a, a.factor != nullptr ? larger(a.in, a.out) : 1});
    }
    for (int i = 0; i < axes_.size; ++i) {
      tiled_axis& a = axes_[i];
      by_source_.insert_sorted(i, [&](int j, int k) { return axes_[j].source_stride < axes_[k].source_stride; });
      by_target_.insert_sorted(i, [&](int j, int k) { return axes_[j].target_stride < axes_[k].target_stride; });
      total_elements_ = saturating_product(total_elements_, larger(a.in, a.out));
      if (a.factor != nullptr) {
        // Contiguous columns that are whole vectors would put four lanes in each bank.
        a.is_simt = tile::fits_simt(card, a.in, a.out) && (i > 0 || a.chunk % 4 != 0);
        own_factors_ = own_factors_ || a.factor->batched;
        widest_ = larger(widest_, a.chunk);
        slices_ = larger(slices_, tile::slices_for(card, a.in, a.out));
      }
    }
    is_narrow_ = has_narrow_instantiation(card.atom) && widest_ <= tile::narrow_size && !step.diagonals.any();
    for (const tiled_axis& a : axes_) {
      factor_bytes_ += a.factor != nullptr ? staged_shape(card, a, is_narrow_).bytes : 0;
    }
  }

  /// Finds the smallest tile that is efficient. Longer runs of global memory are traded against more teams.
  /// Failing that, the tile is cramped: it spans only the factors' own axes. Returns false if even that does not fit,
  /// which depends on the factors alone, so that a pass fits if the planner's trial of it did.
  bool choose_smallest() {
    int best_run = 0;
    double least = 0;
    for (int run = longest_run(); run >= 32; run = smaller(run / 2, full_run_bytes)) {
      start(run, tile::warp_m);
      const int teams = teams_that_fit();
      if (teams == 0 || (run > full_run_bytes && is_short_of_teams())) {
        continue;
      }
      if (const double clocks = card_.price(kernel_name, card_.atom, estimate(teams, whole_rounds(teams)));
          best_run == 0 || clocks < least) {
        best_run = run;
        least = clocks;
      }
      if (teams >= ample_teams && run <= full_run_bytes) {
        break;
      }
    }
    start(best_run, best_run == 0 ? 1 : tile::warp_m);
    teams_ = teams_that_fit();
    return teams_ > 0;
  }

  /// Deals the warps out to teams, and grows the tile into the shared memory that is left.
  void fill_multiprocessor() {
    const index_t tiles_each = ceil_div(total_elements_ / elements(), card_.multiprocessors);
    const auto team_limit = static_cast<int>(smaller<index_t>(smaller(teams_, most_teams()), tiles_each));
    teams_ = teams_that_use_warps(team_limit);
    team_warps_ = warps_each(teams_);

    const index_t share = total_elements_ / (index_t{card_.multiprocessors} * teams_);
    const auto wanted = smaller<index_t>(share, team_warps_ * tile_bytes_per_warp / card_.element_bytes);
    fixed_list<index_t, max_modes> smallest;
    for (const tiled_axis& a : axes_) {
      smallest.push_back(a.chunk);
    }
    for (index_t size = wanted; size > elements(); size /= 2) {
      grow(size);
      if (teams_that_fit() >= teams_) {
        break;
      }
      for (int i = 0; i < axes_.size; ++i) {
        axes_[i].chunk = smallest[i];
      }
    }
    fill_rounds(share, team_limit);
    // A small tile keeps no warps that would only wait.
    const index_t busy = ceil_div(larger<index_t>(elements(), factor_bytes_ / card_.operand_bytes()), 4 * warp_size);
    team_warps_ = static_cast<int>(smaller<index_t>(team_warps_, round_up(busy, slices_)));
  }

  /// For comparing passes, after choose_smallest.
  [[nodiscard]] work cost() { return estimate(teams_, whole_groups(teams_)); }

  [[nodiscard]] int most_shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] int teams() const { return teams_; }
  [[nodiscard]] int team_warps() const { return team_warps_; }
  [[nodiscard]] bool is_narrow() const { return is_narrow_; }
  [[nodiscard]] const tiled_axes& axes() const { return axes_; }
  [[nodiscard]] bool own_factors() const { return own_factors_; }

 private:
  using axis_order = fixed_list<int, max_modes>;

  [[nodiscard]] index_t elements() const {
    index_t product = 1;
    for (const tiled_axis& a : axes_) {
      product *= a.chunk;
    }
    return product;
  }

  [[nodiscard]] int warps() const { return block_warps(is_narrow_, card_.accumulator_bytes()); }

  /// The few parts of a short first axis would fill their groups of columns badly, so it may be better whole.
  [[nodiscard]] int longest_run() const {
    const bool is_ragged = axes_.size > 0 && axes_[0].factor == nullptr && axes_[0].in % tile::warp_m != 0;
    const bool is_short = is_ragged && axes_[0].in <= whole_axis_bytes / card_.element_bytes;
    return is_short && axes_[0].in > full_run_bytes / card_.element_bytes ? whole_axis_bytes : full_run_bytes;
  }

  [[nodiscard]] int most_teams() const { return smaller(max_teams, warps() / slices_); }

  /// Clocks per element to apply the factors to a tile of `elements`, if so many warps go through the columns of each
  /// kind of step together. They take them in groups, and their last round of groups takes as long as any other.
  [[nodiscard]] tile::column_cost arithmetic(index_t elements, int simt_warps, int fragment_warps) const {
    tile::column_cost clocks{0, 0};
    for (const tiled_axis& a : axes_) {
      if (a.factor != nullptr) {
        const int round = a.is_simt ? simt_warps * tile::simt_warp_m
                                    : larger(1, fragment_warps / tile::slices_for(card_, a.in, a.out)) * tile::warp_m;
        const double columns = static_cast<double>(round_up(elements / a.chunk, round)) / static_cast<double>(elements);
        const tile::column_cost each = tile::cost_of_column(card_, a.in, a.out);
        clocks = {clocks.math + columns * each.math, clocks.access + columns * each.access};
      }
    }
    return clocks;
  }

  [[nodiscard]] int warps_each(int teams) const { return warps() / teams / slices_ * slices_; }

  /// Fewer teams, if so many would leave over an eighth of the warps unused.
  [[nodiscard]] int teams_that_use_warps(int teams) const {
    while (teams > enough_teams && teams * warps_each(teams) * 8 < warps() * 7) {
      --teams;
    }
    return teams;
  }

  /// Changes the chunk of the tile's slowest axis, and the number of teams, so that the rounds come out full.
  void fill_rounds(index_t most_elements, int team_limit) {
    int last = 0;
    for (const int i : by_target_) {
      if (axes_[i].factor == nullptr && axes_[i].chunk < axes_[i].in) {
        last = i;
        break;
      }
    }
    tiled_axis& a = axes_[last];
    if (last == 0 || a.selects_factors || widest_ == 1) {
      return;
    }
    const double warp_start_clocks = step_start_clocks / team_warps_;
    const auto clocks = [&](int teams) {
      const index_t size = elements();
      const double edges = static_cast<double>(round_up(a.in, a.chunk)) / static_cast<double>(a.in);
      const double starts = 2 * warp_start_clocks * warps_each(teams) / static_cast<double>(size);
      const double unused_warps = 1 - static_cast<double>(teams * warps_each(teams)) / warps();
      return (arithmetic(size, warps_each(teams), warps_each(teams)).total() * edges + starts) *
             (1 + lost_overlap(teams) + 0.75 * unused_warps);
    };
    const int least_teams = smaller(teams_, enough_teams);
    index_t best = a.chunk;
    double least = 0.95 * clocks(teams_);
    const index_t step = ceil_div(a.chunk, 8);
    const index_t longest = smaller(a.in, 16 * step);
    for (a.chunk = step; a.chunk <= longest && elements() <= most_elements; a.chunk += step) {
      const int fitting = smaller(teams_that_fit(), team_limit);
      if (fitting < least_teams) {
        break;
      }
      for (const int teams : {teams_that_use_warps(fitting), fitting}) {
        if (const double cost = clocks(teams); cost < least) {
          least = 0.95 * cost;
          best = a.chunk;
          teams_ = teams;
        }
      }
    }
    a.chunk = best;
    team_warps_ = warps_each(teams_);
  }

  [[nodiscard]] int teams_that_fit() const {
    const index_t unpadded = elements();
    index_t common = index_t{sizeof(scheduler_state)} + (own_factors_ ? 0 : factor_bytes_);
    int tile_axes = 0;
    const index_t padded = lay_out_tile(card_, axes_, [&](const tiled_axis& a, index_t /*stride*/) {
      common += a.factor != nullptr ? table_bytes(card_, a, unpadded / a.chunk) : 0;
      ++tile_axes;
    });
    if (padded > tile::max_tile_elements || tile_axes > tile::max_tile_axes ||
        round_up(common, bank_row_bytes) > shared_bytes_) {
      return 0;
    }
    return static_cast<int>(
        (shared_bytes_ - round_up(common, bank_row_bytes)) /
        (tile_bytes(card_, padded) * copies_ + (own_factors_ ? round_up(factor_bytes_, bank_row_bytes) : 0)));
  }

  [[nodiscard]] bool is_short_of_teams() const {
    return widest_ > large_factor_size && teams_that_fit() < scarce_teams;
  }

  /// Gives a free axis a chunk of at most `most`, a power of two unless the axis then splits more evenly.
  void widen(tiled_axis& a, index_t most) const {
    const index_t chunk = index_t{1} << floor_log2(most);
    const index_t even = round_up(ceil_div(a.in, ceil_div(a.in, chunk)), card_.vector_width());
    a.chunk = larger(a.chunk, a.in <= most ? a.in : smaller(chunk, even));
  }

  /// The elements that the tile spans along the fastest axes of a buffer, after widening them towards `wanted`.
  index_t extend_run(const axis_order& order, index_t axis::* stride, index_t axis::* extent, index_t wanted) {
    index_t run = 1;
    for (const int i : order) {
      tiled_axis& a = axes_[i];
      if (a.*stride == 0 || a.*extent == 1) {
        continue;
      }
      if (a.selects_factors || (run > 1 && a.*stride != run)) {
        break;
      }
      if (a.factor == nullptr) {
        widen(a, larger<index_t>(wanted / run, run < wanted ? 2 : 1));
      }
      run *= smaller(a.chunk, a.*extent);
      if (a.chunk < a.*extent) {
        break;
      }
    }
    return run;
  }

  void grow(index_t wanted) {
    for (const int i : by_target_) {
      tiled_axis& a = axes_[i];
      if (a.factor == nullptr && !a.selects_factors && a.chunk < a.in) {
        widen(a, wanted / (elements() / a.chunk));
        if (a.chunk < a.in) {
          return;
        }
      }
    }
  }

  void start(int run_bytes, int columns) {
    for (tiled_axis& a : axes_) {
      a.chunk = a.factor != nullptr ? a.chunk : 1;
    }
    const index_t run = run_bytes / card_.element_bytes;
    extend_run(by_target_, &axis::target_stride, &axis::out, run);
    extend_run(by_source_, &axis::source_stride, &axis::in, run);
    grow(widest_ * columns);
    const index_t alignment =
        run_alignment(&axis::source_stride, extend_run(by_source_, &axis::source_stride, &axis::in, 0));
    const int room = run_bytes > 0 && alignment % vector_bytes != 0 ? card_.l1_room() : 0;
    shared_bytes_ = card_.shared_bytes - room;
    if (room > 0 && is_short_of_teams()) {
      shared_bytes_ = card_.shared_bytes;
    }
  }

  /// The alignment in bytes of a tile's runs in one buffer, relative to the first.
  [[nodiscard]] index_t run_alignment(index_t axis::* stride, index_t run) const {
    index_t strides = full_run_bytes;
    for (const tiled_axis& a : axes_) {
      strides |= a.*stride > run && is_in_tile(a) ? a.*stride : 0;
    }
    return (strides & -strides) * card_.element_bytes;
  }

  /// The arithmetic once the tile has grown into the room that more teams than a block can have would take.
  [[nodiscard]] tile::column_cost whole_rounds(int teams) const {
    const int team_warps = warps() / smaller(teams, most_teams());
    return arithmetic(elements() * larger(1, teams / most_teams()), team_warps, team_warps);
  }

  /// Closer to what fill_multiprocessor reaches: the tile may grow further, and warps without a group of columns leave
  /// the tensor cores to other teams.
  [[nodiscard]] tile::column_cost whole_groups(int teams) const {
    const auto grown = [&](int times) {
      return arithmetic(elements() * times, warps() / smaller(teams, most_teams()), 1);
    };
    tile::column_cost least = grown(larger(1, teams / most_teams()));
    for (int times = 2; times <= 8 && teams / times >= 2 * enough_teams; ++times) {
      least = grown(times).total() < least.total() ? grown(times) : least;
    }
    return least;
  }

  work estimate(int teams, tile::column_cost each_element) {
    tile_traffic traffic{};
    const auto describe = [&](const axis_order& order, auto stride, auto extent, transfer& side) {
      const index_t run = extend_run(order, stride, extent, 0);
      side = {run * card_.element_bytes, run_alignment(stride, run)};
    };
    describe(by_source_, &axis::source_stride, &axis::in, traffic.source);
    describe(by_target_, &axis::target_stride, &axis::out, traffic.target);
    traffic.elements = static_cast<double>(elements());
    traffic.tiles = static_cast<double>(total_elements_) / traffic.elements;
    traffic.factor_entries = static_cast<double>(factor_bytes_) / card_.operand_bytes();
    for (const tiled_axis& a : axes_) {
      traffic.table_digits +=
          a.factor != nullptr ? traffic.elements / static_cast<double>(a.chunk) * (step_.dense.size + 1) : 0;
    }
    traffic.own_factors = own_factors_;
    return count_work(step_, card_, traffic, each_element, teams);
  }

  const request& step_;
  const target& card_;
  tiled_axes axes_;
  int copies_;
  bool own_factors_;
  axis_order by_source_;
  axis_order by_target_;
  index_t total_elements_ = 1;
  index_t widest_ = 1;
  int shared_bytes_ = 0;
  int factor_bytes_ = tile::scaling_bytes;
  int slices_ = 1;
  int teams_ = 0;
  int team_warps_ = 0;
  bool is_narrow_ = false;
};

}  // namespace kronkit::detail::kron_matmul::fused
