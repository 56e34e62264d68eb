// Applies several factors in one trip through memory.
//
// One block fills a multiprocessor and stays for the whole pass. It keeps the factors, and a table of column offsets
// for each, in shared memory. Its warps form teams. A team owns one tile at a time, which spans the indices of all the
// pass's factors: it loads the tile, applies one factor after another in place, and stores it. Teams share nothing
// else, but take turns to load, so some compute while the others wait for memory.
#pragma once

#include <kronkit/detail/arch/cache_hints.cuh>
#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/fused/config.hpp>
#include <kronkit/detail/kron_matmul/kernels/fused/scheduler.cuh>
#include <kronkit/detail/kron_matmul/kernels/fused/store.cuh>
#include <kronkit/detail/tile/mode_product/product.cuh>
#include <kronkit/detail/tile/mode_product/unstaged.cuh>

#include <cstddef>
#include <type_traits>

namespace kronkit::detail::kron_matmul::fused {

/// What a team does to its tiles.
template <class T, bool Narrow>
class tile_worker {
  using scalar = accumulator_t<T>;
  static constexpr bool may_lose_entries = tile::may_lose_entries<T, T>;

 public:
  // The shuffles tell the compiler that all lanes agree, which moves most addressing into uniform registers.
  KRONKIT_DEVICE tile_worker(const parameters& pass, const tile::operands<T>& data) : pass_(pass), data_(data) {
    const auto warp = static_cast<int>(threadIdx.x / warp_size);
    const int number = warp / pass.team_warps;
    // Warps go to the four schedulers in turn, and a team's first often have more to do. Where each scheduler would
    // have the same warp of every team, each team starts at another.
    const int shift = pass.team_warps % 4 == 0 ? number * pass.team_warps / 4 : 0;
    us_ = {__shfl_sync(all_lanes, number, 0), pass.team_warps,
           __shfl_sync(all_lanes, (warp + shift) % pass.team_warps, 0)};
  }

  [[nodiscard]] KRONKIT_DEVICE bool loads_while_staging() const {
    return us_.number < early_teams && !data_.is_dependent;
  }

  /// Finds the team's next tile, unless they have run out.
  KRONKIT_DEVICE bool locate(bool first_time, origin& at) const {
    const std::uint32_t turn = first_time ? us_.number : held_turn(us_);
    const index_t bundle = index_t{turn >> pass_.bundle_shift} * gridDim.x + blockIdx.x;
    const index_t number = bundle << pass_.bundle_shift | (turn & ((1U << pass_.bundle_shift) - 1));
    if (number < pass_.tiles.size) {
      at = pass_.tiles.locate(data_.backwards ? pass_.tiles.size - 1 - number : number);
    }
    return number < pass_.tiles.size;
  }

  KRONKIT_DEVICE void start_loading(const origin& at, bool staged) const {
    const tile::team us = afresh();
    std::byte* const input = tile_at(at);
    tile::start_loading(pass_.load, us, at.edges, staged, data_.source + at.source, reinterpret_cast<T*>(input));
    if (preloads()) {
      tile::start_loading(pass_.store, us, at.edges, staged, data_.target + at.target,
                          reinterpret_cast<T*>(input + output_offset()));
    } else if (data_.reads_target) {
      // The store has few loads of old values in flight, so they had better be in L2 by then.
      const auto prefetch = [](const T* global, const T* /*shared*/) { arch::prefetch_line(global); };
      tile::for_each_line(pass_.store, us, at.edges, staged, data_.target + at.target, reinterpret_cast<T*>(input),
                          [&](auto for_items) { for_items(prefetch); });
    }
  }

  KRONKIT_DEVICE void start_staging(index_t batch) const {
    for_each_factor(batch, [](const mode_step& /*step*/, const auto& factor, tile::team us) { factor.start(us); });
  }

  /// Of the team's own factors; or, with the whole block, of those that the teams share.
  KRONKIT_DEVICE void finish_staging(index_t batch) const {
    tile::balance(data_, data_.factors, batch, stagers(), scales());
    arch::cp_async_wait<1>();
    for_each_factor(batch, [&](const mode_step& step, const auto& factor, tile::team us) {
      factor.finish(us, staged_shift(step), scales().lost_entries);
    });
    if (!pass_.own_factors) {
      stagers().sync();
    }
  }

  KRONKIT_DEVICE void stage_tables() const {
    tile::team us = tile::team::whole_block();
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s) {
      us = us.rotated();
      tile::stage_table<T>(pass_.axes, pass_.steps[s], us, tile::shared_at<int>(pass_.steps[s].table_offset));
    }
    KRONKIT_NO_UNROLL
    for (int side = 0; side < 2; ++side) {
      tile::stage_lines(side == 0 ? pass_.load : pass_.store, us);
    }
    issue_first_turns(pass_, afresh());
    us.sync();
  }

  /// Waits for the tile, and lets another team load.
  KRONKIT_DEVICE void receive(const origin& at) const {
    if (us_.thread() == 0) {
      scheduler().current[us_.number] = at;
    }
    arch::cp_async_wait<0>();
    us_.sync();
    serve_turn(us_);
  }

  KRONKIT_DEVICE void apply_factors() const {
    std::byte* const input = tile_at(scheduler().current[us_.number]);
    const bool is_sum = pass_.diagonals.is_sum;
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s) {
      const mode_step& step = pass_.steps[s];
      const bool gives_result = is_sum || s + 1 == pass_.steps.size;
      const bool meets_old = preloads() && (is_sum ? s == 0 : gives_result);
      const scaled<scalar> alpha = alpha_of(step, gives_result);
      const tile::product_operands<T> on{step,
                                         us_,
                                         tile::shared_at<int>(step.table_offset),
                                         with_factors(step.factor_offset),
                                         pass_.axes[step.axis].stride * static_cast<int>(sizeof(T)),
                                         input,
                                         input + (gives_result ? output_offset() : 0),
                                         meets_old || (is_sum && s > 0),
                                         alpha.exponent != 0 || alpha.mantissa != convert<scalar>(1),
                                         alpha.as_multiplier(),
                                         meets_old ? data_.beta : convert<scalar>(1)};
      if (!may_lose_entries || step.factors == 1 || !KRONKIT_RARELY(scales().lost_entries)) {
        tile::mode_product<Narrow>(pass_.atom, on);
      } else if constexpr (may_lose_entries) {
        tile::apply_unstaged(on, pass_.axes, data_.factors + data_.first_dense, shift_of(step));
      }
      us_.sync();
    }
  }

  KRONKIT_DEVICE void store() const {
    const tile::team us = afresh();
    const origin at = scheduler().current[us.number];
    std::byte* const input = tile_at(at);
    finished_tile<T, !Narrow>{pass_,
                              data_,
                              scales(),
                              at,
                              reinterpret_cast<const T*>(input),
                              reinterpret_cast<const T*>(input + output_offset())}
        .store(us);
    draw_turn(pass_, us);
  }

  KRONKIT_DEVICE void leave() const { serve_turn(afresh()); }

 private:
  [[nodiscard]] KRONKIT_DEVICE tile::team stagers() const {
    return pass_.own_factors ? afresh() : tile::team::whole_block();
  }

  template <class Use>
  KRONKIT_DEVICE void for_each_factor(index_t batch, Use use) const {
    tile::team us = stagers();
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s, us = us.rotated()) {
      const mode_step& step = pass_.steps[s];
      tile::with_step_atom<T, Narrow>(pass_.atom, [&](auto atom) {
        const tile::factor_view* const factors = data_.factors + data_.first_dense;
        use(step, tile::step_factor<decltype(atom)>(step, factors, batch, with_factors(step.factor_offset)), us);
      });
    }
  }

  /// The part of a step's shift that goes into its factor.
  [[nodiscard]] KRONKIT_DEVICE int staged_shift(const mode_step& step) const {
    return tile::shifts_results<T> ? tile::headroom_of_merged(data_, scales(), step.first_factor, step.factors)
                                   : shift_of(step);
  }
  [[nodiscard]] KRONKIT_DEVICE int shift_of(const mode_step& step) const {
    return tile::step_shift(data_, scales(), step.first_factor, step.factors);
  }

  /// What a step multiplies its results by, before it rounds them.
  [[nodiscard]] KRONKIT_DEVICE scaled<scalar> alpha_of(const mode_step& step, bool gives_result) const {
    scaled<scalar> alpha{convert<scalar>(1), 0};
    if constexpr (tile::steps_scale<T>) {
      alpha = gives_result && steps_apply_alpha<T>(pass_) ? scales().last : alpha;
      alpha.exponent += shift_of(step) - staged_shift(step);
    }
    return alpha;
  }

  [[nodiscard]] KRONKIT_DEVICE bool preloads() const { return tile::steps_scale<T> && pass_.preloads; }
  /// Without the shuffle the compiler works out what follows from the warp ahead of the steps, and spills it.
  [[nodiscard]] KRONKIT_DEVICE tile::team afresh() const {
    return {us_.number, us_.warps, __shfl_sync(all_lanes, us_.warp, 0)};
  }
  [[nodiscard]] KRONKIT_DEVICE int team_offset() const { return pass_.team_offset + us_.number * pass_.team_bytes; }
  [[nodiscard]] KRONKIT_DEVICE std::byte* with_factors(int offset) const {
    return arch::dynamic_shared() + (pass_.own_factors ? team_offset() : 0) + offset;
  }
  [[nodiscard]] KRONKIT_DEVICE tile::scaling<scalar>& scales() const {
    return *reinterpret_cast<tile::scaling<scalar>*>(with_factors(pass_.scaling_offset));
  }
  /// A contiguous tile starts as far into a cache line as it does in the source. The offset is shuffled whole: added in
  /// parts, it makes nvcc split the steps' stores into words.
  [[nodiscard]] KRONKIT_DEVICE std::byte* tile_at(const origin& at) const {
    const int skew = pass_.load.is_contiguous ? tile::bytes_into_line(data_.source + at.source) : 0;
    return arch::dynamic_shared() + __shfl_sync(all_lanes, team_offset() + skew, 0);
  }
  [[nodiscard]] KRONKIT_DEVICE int output_offset() const {
    return pass_.diagonals.is_sum || preloads() ? pass_.tile_bytes : 0;
  }

  const parameters& pass_;
  const tile::operands<T>& data_;
  tile::team us_{};
};

inline namespace KRONKIT_TARGET {

template <class T, bool Narrow>
__global__ void __launch_bounds__(block_warps(Narrow, sizeof(typename tile::atom_t<T>::accumulator)) * warp_size, 1)
    fused_kernel(const __grid_constant__ parameters pass, const __grid_constant__ tile::operands<T> data) {
  arch::launch_dependents();
  const tile_worker<T, Narrow> us(pass, data);
  KRONKIT_NO_UNROLL
  for (bool first_time = true;; first_time = false) {
    const bool only_stages = first_time && !us.loads_while_staging();
    origin at;
    const bool has_tile = !only_stages && us.locate(first_time, at);
    // Staging hides behind the load. The first time every team helps, even one without a tile.
    const bool stages = pass.own_factors ? has_tile : first_time;
    if (stages) {
      us.start_staging(at.batch);
    }
    arch::cp_async_commit();
    if (has_tile) {
      us.start_loading(at, !first_time);
    }
    arch::cp_async_commit();
    if (first_time) {
      us.stage_tables();
    }
    if (stages) {
      us.finish_staging(at.batch);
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

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  constexpr bool has_narrow = has_narrow_instantiation(tile::tensor_core_kind<T>);
  queue.launch(chosen.is_narrow ? fused_kernel<T, has_narrow> : fused_kernel<T, false>, chosen.shape, chosen.kernel,
               data);
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::fused
