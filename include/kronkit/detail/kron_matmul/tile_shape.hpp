// Chooses the tile of a fused pass: how much of each axis it spans, and how many teams hold one.
#pragma once

#include <kronkit/detail/kron_matmul/costs.hpp>
#include <kronkit/detail/kron_matmul/parameters.hpp>
#include <kronkit/detail/kron_matmul/tile_memory.hpp>

#include <initializer_list>

namespace kronkit::detail::factorwise {

/// Sets the chunks of the axes that it is given.
class tile_shaper {
 public:
  tile_shaper(const machine& card, axis_list& axes, bool has_second_tile)
      : card_(card), axes_(axes), copies_(has_second_tile ? 2 : 1) {
    for (int i = 0; i < axes.size; ++i) {
      axis& a = axes[i];
      by_source_.insert_sorted(i, [&](int j, int k) { return axes[j].source_stride < axes[k].source_stride; });
      by_target_.insert_sorted(i, [&](int j, int k) { return axes[j].target_stride < axes[k].target_stride; });
      total_elements_ = saturating_product(total_elements_, larger(a.in, a.out));
      if (a.factor != nullptr) {
        // Contiguous columns that are whole vectors would put four lanes in each bank.
        a.by_lanes = fits_lanes(card, a.in, a.out) && (i > 0 || a.chunk % 4 != 0);
        own_factors_ = own_factors_ || a.factor->batched;
        widest_ = larger(widest_, a.chunk);
        slices_ = larger(slices_, card.slices_for(a.in, a.out));
      }
    }
    is_narrow_ = has_narrow_build(card.unit) && widest_ <= narrow_size;
    for (const axis& a : axes) {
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
      start(run, warp_columns);
      const int teams = teams_that_fit();
      if (teams == 0 || (run > full_run_bytes && may_lose_pass())) {
        continue;
      }
      if (const double clocks = estimate(teams, whole_rounds(teams)); best_run == 0 || clocks < least) {
        best_run = run;
        least = clocks;
      }
      if (teams >= ample_teams && run <= full_run_bytes) {
        break;
      }
    }
    is_cramped_ = best_run == 0;
    start(best_run, is_cramped_ ? 1 : warp_columns);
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
    for (const axis& a : axes_) {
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
    const index_t busy = ceil_div(larger<index_t>(elements(), factor_bytes_ / card_.factor_bytes), 4 * warp_size);
    team_warps_ = static_cast<int>(smaller<index_t>(team_warps_, round_up(busy, slices_)));
  }

  /// For comparing passes, after choose_smallest.
  [[nodiscard]] double clocks() { return estimate(teams_, whole_groups(teams_)); }

  [[nodiscard]] int most_shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] int teams() const { return teams_; }
  [[nodiscard]] int team_warps() const { return team_warps_; }
  [[nodiscard]] bool is_narrow() const { return is_narrow_; }
  [[nodiscard]] bool is_cramped() const { return is_cramped_; }
  [[nodiscard]] bool own_factors() const { return own_factors_; }

 private:
  using axis_order = fixed_list<int, max_modes>;

  [[nodiscard]] index_t elements() const {
    index_t product = 1;
    for (const axis& a : axes_) {
      product *= a.chunk;
    }
    return product;
  }

  [[nodiscard]] int warps() const { return fused_warps(is_narrow_, card_.sum_bytes); }

  /// The few parts of a short first axis would fill their groups of columns badly, so it may be better whole.
  [[nodiscard]] int longest_run() const {
    const bool is_ragged = axes_.size > 0 && axes_[0].factor == nullptr && axes_[0].in % warp_columns != 0;
    const bool is_short = is_ragged && axes_[0].in <= whole_axis_bytes / card_.element_bytes;
    return is_short && axes_[0].in > full_run_bytes / card_.element_bytes ? whole_axis_bytes : full_run_bytes;
  }

  [[nodiscard]] int most_teams() const { return smaller(max_teams, warps() / slices_); }

  /// Clocks per element to apply the factors to a tile of `elements`, if so many warps go through the columns of each
  /// kind of step together. They take them in groups, and their last round of groups takes as long as any other.
  [[nodiscard]] double arithmetic(index_t elements, int lane_warps, int fragment_warps) const {
    double clocks = 0;
    for (const axis& a : axes_) {
      if (a.factor != nullptr) {
        const int round = a.by_lanes ? lane_warps * lane_step_columns
                                     : larger(1, fragment_warps / card_.slices_for(a.in, a.out)) * warp_columns;
        clocks += static_cast<double>(round_up(elements / a.chunk, round)) * step_clocks(card_, a.in, a.out);
      }
    }
    return clocks / static_cast<double>(elements);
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
    axis& a = axes_[last];
    if (last == 0 || a.selects_factors || widest_ == 1) {
      return;
    }
    const double warp_start_clocks = step_start_clocks / team_warps_;
    const auto clocks = [&](int teams) {
      const index_t size = elements();
      const double edges = static_cast<double>(round_up(a.in, a.chunk)) / static_cast<double>(a.in);
      const double starts = 2 * warp_start_clocks * warps_each(teams) / static_cast<double>(size);
      const double unused_warps = 1 - static_cast<double>(teams * warps_each(teams)) / warps();
      return (arithmetic(size, warps_each(teams), warps_each(teams)) * edges + starts) *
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
    index_t common = index_t{sizeof(tile_queue)} + (own_factors_ ? 0 : factor_bytes_);
    int tile_axes = 0;
    const index_t padded = lay_out_tile(card_, axes_, [&](const axis& a, index_t /*stride*/) {
      common += a.factor != nullptr ? table_bytes(card_, a, unpadded / a.chunk) : 0;
      ++tile_axes;
    });
    if (padded > max_tile_elements || tile_axes > max_tile_axes || round_up(common, bank_row_bytes) > shared_bytes_) {
      return 0;
    }
    return static_cast<int>(
        (shared_bytes_ - round_up(common, bank_row_bytes)) /
        (tile_bytes(card_, padded) * copies_ + (own_factors_ ? round_up(factor_bytes_, bank_row_bytes) : 0)));
  }

  /// Whether the planner might turn to another kernel. Neither room in L1 nor a whole first axis is worth that.
  [[nodiscard]] bool may_lose_pass() const {
    return widest_ > always_fused_size && teams_that_fit() < teams_to_beat_rivals;
  }

  /// Gives a free axis a chunk of at most `most`, a power of two unless the axis then splits more evenly.
  void widen(axis& a, index_t most) const {
    const index_t chunk = index_t{1} << floor_log2(most);
    const index_t even = round_up(ceil_div(a.in, ceil_div(a.in, chunk)), card_.vector_width());
    a.chunk = larger(a.chunk, a.in <= most ? a.in : smaller(chunk, even));
  }

  /// The elements that the tile spans along the fastest axes of a buffer, after widening them towards `wanted`.
  index_t extend_run(const axis_order& order, index_t axis::* stride, index_t axis::* extent, index_t wanted) {
    index_t run = 1;
    for (const int i : order) {
      axis& a = axes_[i];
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
      axis& a = axes_[i];
      if (a.factor == nullptr && !a.selects_factors && a.chunk < a.in) {
        widen(a, wanted / (elements() / a.chunk));
        if (a.chunk < a.in) {
          return;
        }
      }
    }
  }

  void start(int run_bytes, int columns) {
    for (axis& a : axes_) {
      a.chunk = a.factor != nullptr ? a.chunk : 1;
    }
    const index_t run = run_bytes / card_.element_bytes;
    extend_run(by_target_, &axis::target_stride, &axis::out, run);
    extend_run(by_source_, &axis::source_stride, &axis::in, run);
    grow(widest_ * columns);
    const index_t alignment =
        run_alignment(&axis::source_stride, extend_run(by_source_, &axis::source_stride, &axis::in, 0));
    const int room = run_bytes > 0 && alignment % vector_bytes != 0 ? l1_room(card_) : 0;
    shared_bytes_ = card_.shared_bytes - room;
    if (room > 0 && may_lose_pass()) {
      shared_bytes_ = card_.shared_bytes;
    }
  }

  /// The alignment in bytes of a tile's runs in one buffer, relative to the first.
  [[nodiscard]] index_t run_alignment(index_t axis::* stride, index_t run) const {
    index_t strides = full_run_bytes;
    for (const axis& a : axes_) {
      strides |= a.*stride > run && is_in_tile(a) ? a.*stride : 0;
    }
    return (strides & -strides) * card_.element_bytes;
  }

  /// The arithmetic once the tile has grown into the room that more teams than a block can have would take.
  [[nodiscard]] double whole_rounds(int teams) const {
    const int team_warps = warps() / smaller(teams, most_teams());
    return arithmetic(elements() * larger(1, teams / most_teams()), team_warps, team_warps);
  }

  /// Closer to what fill_multiprocessor reaches: the tile may grow further, and warps without a group of columns leave
  /// the matrix unit to other teams.
  [[nodiscard]] double whole_groups(int teams) const {
    const auto grown = [&](int times) {
      return arithmetic(elements() * times, warps() / smaller(teams, most_teams()), 1);
    };
    double least = grown(larger(1, teams / most_teams()));
    for (int times = 2; times <= 8 && teams / times >= 2 * enough_teams; ++times) {
      least = smaller(least, grown(times));
    }
    return least;
  }

  /// `work` is the clocks of arithmetic for each element.
  double estimate(int teams, double work) {
    double transfer = 0;
    bool vectorized = true;
    const auto add_transfers = [&](const axis_order& order, auto stride, auto extent, int count) {
      const index_t run = extend_run(order, stride, extent, 0);
      const index_t alignment = run_alignment(stride, run);
      transfer += count * transfer_clocks(card_, run * card_.element_bytes, alignment);
      vectorized = vectorized && alignment % vector_bytes == 0;
    };
    add_transfers(by_source_, &axis::source_stride, &axis::in, 1);
    add_transfers(by_target_, &axis::target_stride, &axis::out, copies_);

    work += vectorized ? 0 : single_copy_clocks;
    const index_t each = larger(elements(), total_elements_ / card_.multiprocessors);
    return launch_clocks + static_cast<double>(each) * fused_clocks(transfer, work, teams);
  }

  const machine& card_;
  axis_list& axes_;
  int copies_;
  axis_order by_source_;
  axis_order by_target_;
  index_t total_elements_ = 1;
  index_t widest_ = 1;
  int shared_bytes_ = 0;
  int factor_bytes_ = 0;
  int slices_ = 1;
  int teams_ = 0;
  int team_warps_ = 0;
  bool own_factors_ = false;
  bool is_narrow_ = false;
  bool is_cramped_ = false;
};

}  // namespace kronkit::detail::factorwise
