// The tile scheduler of a block. Each team draws a turn, which names its next tile and says when it may load it.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/parameters.hpp>
#include <kronkit/detail/tile/copy.cuh>

#include <cstdint>

namespace kronkit::detail::kron_matmul::fused {

KRONKIT_DEVICE scheduler_state& scheduler() { return *tile::shared_at<scheduler_state>(0); }

/// The first turns go to the teams in order. The whole block must meet at a barrier after this.
KRONKIT_DEVICE void issue_first_turns(const parameters& pass, tile::team us) {
  if (us.thread() == 0) {
    scheduler().next_turn[us.number] = us.number;
  }
  if (threadIdx.x == 0) {
    scheduler().issued = pass.teams;
    scheduler().served = 0;
  }
}

KRONKIT_DEVICE std::uint32_t held_turn(tile::team us) {
  return __shfl_sync(all_lanes, scheduler().next_turn[us.number], 0);
}

/// Once for each turn: when its tile has arrived, or has turned out not to exist.
KRONKIT_DEVICE void serve_turn(tile::team us) {
  if (us.thread() == 0) {
    atomicAdd(&scheduler().served, 1U);
  }
}

/// Waits for the whole team, and until the turn is less than `loading_teams` ahead of the count of served ones. A
/// whole warp polls: a loop in one lane would cost the kernel its uniform registers.
KRONKIT_DEVICE void draw_turn(const parameters& pass, tile::team us) {
  if (us.warp == 0) {
    scheduler_state& state = scheduler();
    const bool leads = tile::lane_id() == 0;
    std::uint32_t turn = 0;
    if (leads) {
      turn = state.next_turn[us.number] = atomicAdd(&state.issued, 1U);
    }
    const auto is_early = [&] { return leads && turn >= atomicOr(&state.served, 0U) + pass.loading_teams; };
    while (pass.loading_teams < pass.teams && __any_sync(all_lanes, static_cast<int>(is_early())) != 0) {
      arch::pause();
    }
  }
  us.sync();
}

}  // namespace kronkit::detail::kron_matmul::fused
