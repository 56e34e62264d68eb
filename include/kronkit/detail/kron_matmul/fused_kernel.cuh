// Applies several factors in one trip through memory.
//
// One block fills a multiprocessor and stays for the whole pass. It keeps the factors, and a table of column offsets
// for each, in shared memory. Its warps form teams. A team owns one tile at a time, which spans the indices of all the
// pass's factors: it loads the tile, applies one factor after another in place, and stores it. Teams share nothing
// else, but take turns to load, so some compute while the others wait for memory.
#pragma once

#include <kronkit/detail/arch/cache_hints.cuh>
#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/kron_matmul/tile_staging.cuh>
#include <kronkit/detail/kron_matmul/tile_steps.cuh>
#include <kronkit/detail/kron_matmul/tile_store.cuh>
#include <kronkit/detail/kron_matmul/tile_tickets.cuh>

#include <cstddef>

namespace kronkit::detail::factorwise {

template <class Unit, bool Narrow>
struct fused_policy {
  using unit = Unit;
  using data = operands<typename Unit::element>;
  static constexpr bool narrow = Narrow;
  static constexpr int threads = fused_warps(Narrow, sizeof(typename Unit::sum)) * warp_size;
};

/// What a team does to its tiles.
template <class Policy>
class fused_team {
  using Unit = typename Policy::unit;
  using T = typename Unit::element;

 public:
  // The shuffles tell the compiler that all lanes agree, which moves most addressing into uniform registers.
  KRONKIT_DEVICE fused_team(const fused_pass& pass, const typename Policy::data& data) : pass_(pass), data_(data) {
    const auto warp = static_cast<int>(threadIdx.x / warp_size);
    const int number = warp / pass.team_warps;
    // Warps go to the four schedulers in turn, and a team's first often have more to do. Where each scheduler would
    // have the same warp of every team, each team starts at another.
    const int shift = pass.team_warps % 4 == 0 ? number * pass.team_warps / 4 : 0;
    us_ = {__shfl_sync(all_lanes, number, 0), pass.team_warps,
           __shfl_sync(all_lanes, (warp + shift) % pass.team_warps, 0)};
  }

  [[nodiscard]] KRONKIT_DEVICE bool loads_before_staging() const { return us_.number < early_teams && !pass_.follows; }

  /// Finds the team's next tile, unless they have run out.
  KRONKIT_DEVICE bool locate(bool first_time, origin& at) const {
    const std::uint32_t ticket = first_time ? us_.number : held_ticket(us_);
    const index_t bundle = index_t{ticket >> pass_.bundle_shift} * gridDim.x + blockIdx.x;
    const index_t tile = bundle << pass_.bundle_shift | (ticket & ((1U << pass_.bundle_shift) - 1));
    if (tile < pass_.tiles.size) {
      at = pass_.tiles.locate(pass_.backwards ? pass_.tiles.size - 1 - tile : tile);
    }
    return tile < pass_.tiles.size;
  }

  KRONKIT_DEVICE void start_loading(const origin& at, bool staged) const {
    std::byte* const input = tile_at(at);
    factorwise::start_loading(pass_.load, us_, at.edges, staged, data_.source + at.source, reinterpret_cast<T*>(input));
    if (preloads()) {
      factorwise::start_loading(pass_.store, us_, at.edges, staged, data_.target + at.target,
                                reinterpret_cast<T*>(input + output_offset()));
    } else if (pass_.finish.reads_target) {
      // The store has few loads of old values in flight, so they had better be in L2 by then.
      const auto prefetch = [](const T* global, const T* /*shared*/) { arch::prefetch_line(global); };
      for_each_line(pass_.store, us_, at.edges, staged, data_.target + at.target, reinterpret_cast<T*>(input),
                    [&](auto for_items) { for_items(prefetch); });
    }
  }

  /// Stages the team's own factors; or, the first time, with the whole block, all that the teams share.
  KRONKIT_DEVICE void stage(index_t batch, bool first_time) const {
    team block{0, pass_.teams * us_.warps, us_.number * us_.warps + us_.warp};
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s) {
      const tile_step& step = pass_.steps[s];
      factor_stager<Unit>(pass_, step, batch, factor(step)).run(pass_.own_factors ? us_ : block);
      if (first_time) {
        stage_table<T>(pass_, step, block, table(step));
      }
      // A small factor keeps few warps waiting for its entries. Others start on the next.
      block.warp = (block.warp + 4 * block.warps - 4) % block.warps;
    }
    if (first_time) {
      KRONKIT_NO_UNROLL
      for (int side = 0; side < 2; ++side) {
        stage_lines(side == 0 ? pass_.load : pass_.store, block);
      }
      issue_first_tickets(pass_, us_);
      __syncthreads();
    }
  }

  /// Waits for the tile, and lets another team load.
  KRONKIT_DEVICE void receive(const origin& at) const {
    if (us_.thread() == 0) {
      shared_queue().current[us_.number] = at;
    }
    arch::cp_async_wait<0>();
    us_.sync();
    serve_ticket(us_);
  }

  KRONKIT_DEVICE void apply_factors() const {
    std::byte* const input = tile_at(shared_queue().current[us_.number]);
    const bool is_sum = pass_.finish.is_sum;
    const auto one = convert<accumulator_t<T>>(1);
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s) {
      const tile_step& step = pass_.steps[s];
      const bool gives_result = is_sum || s + 1 == pass_.steps.size;
      const bool meets_old = preloads() && (is_sum ? s == 0 : gives_result);
      const step_operands<T> on{step,
                                us_,
                                table(step),
                                factor(step),
                                pass_.axes[step.axis].stride * static_cast<int>(sizeof(T)),
                                input,
                                input + (gives_result ? output_offset() : 0),
                                meets_old || (is_sum && s > 0),
                                gives_result ? data_.alpha : one,
                                meets_old ? data_.beta : one};
      apply_step<Unit, Policy::narrow>(on);
      us_.sync();
    }
  }

  KRONKIT_DEVICE void store() const {
    const team us = afresh();
    const origin at = shared_queue().current[us.number];
    std::byte* const input = tile_at(at);
    store_tile(pass_, data_, us, at, reinterpret_cast<const T*>(input),
               reinterpret_cast<const T*>(input + output_offset()));
    draw_ticket(pass_, us);
  }

  KRONKIT_DEVICE void leave() const { serve_ticket(us_); }

 private:
  [[nodiscard]] KRONKIT_DEVICE bool preloads() const { return steps_scale<T> && pass_.preloads; }
  /// Without the shuffle the compiler works out what follows from the warp ahead of the steps, and spills it.
  [[nodiscard]] KRONKIT_DEVICE team afresh() const {
    return {us_.number, us_.warps, __shfl_sync(all_lanes, us_.warp, 0)};
  }
  [[nodiscard]] KRONKIT_DEVICE int team_offset() const { return pass_.team_offset + us_.number * pass_.team_bytes; }
  KRONKIT_DEVICE static int* table(const tile_step& step) {
    return reinterpret_cast<int*>(arch::dynamic_shared() + step.table_offset);
  }
  [[nodiscard]] KRONKIT_DEVICE std::byte* factor(const tile_step& step) const {
    return arch::dynamic_shared() + (pass_.own_factors ? team_offset() : 0) + step.factor_offset;
  }
  /// A stretch starts as far into a cache line as it does in the source. The offset is shuffled whole: added in parts,
  /// it makes nvcc split the steps' stores into words.
  [[nodiscard]] KRONKIT_DEVICE std::byte* tile_at(const origin& at) const {
    const int skew = pass_.load.is_stretch ? bytes_into_line(data_.source + at.source) : 0;
    return arch::dynamic_shared() + __shfl_sync(all_lanes, team_offset() + skew, 0);
  }
  [[nodiscard]] KRONKIT_DEVICE int output_offset() const {
    return pass_.finish.is_sum || preloads() ? pass_.tile_bytes : 0;
  }

  const fused_pass& pass_;
  const typename Policy::data& data_;
  team us_{};
};

inline namespace KRONKIT_TARGET {

template <class Policy>
__global__ void __launch_bounds__(Policy::threads, 1)
    fused_kernel(const __grid_constant__ fused_pass pass, const __grid_constant__ typename Policy::data data) {
  arch::launch_dependents();
  const fused_team<Policy> us(pass, data);
  KRONKIT_NO_UNROLL
  for (bool first_time = true;; first_time = false) {
    const bool only_stages = first_time && !us.loads_before_staging();
    origin at;
    const bool has_tile = !only_stages && us.locate(first_time, at);
    if (has_tile) {
      us.start_loading(at, !first_time);
    }
    // Staging hides behind the load. The first time every team helps, even one without a tile.
    if (first_time || (has_tile && pass.own_factors)) {
      us.stage(at.batch, first_time);
    }
    if (only_stages) {
      arch::wait_for_prerequisites();
      continue;
    }
    if (!has_tile) {
      us.leave();
      return;
    }
    us.receive(at);
    us.apply_factors();
    us.store();
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
