// How the teams of a block take turns. Each draws a ticket, which names its next tile and says when it may load it.
#pragma once

#include <kronkit/detail/kron_matmul/tile_copy.cuh>

#include <cstdint>

namespace kronkit::detail::factorwise {

KRONKIT_DEVICE tile_queue& shared_queue() { return *reinterpret_cast<tile_queue*>(arch::dynamic_shared()); }

/// The first tickets go to the teams in order. The whole block must meet at a barrier after this.
KRONKIT_DEVICE void issue_first_tickets(const fused_pass& pass, team us) {
  if (us.thread() == 0) {
    shared_queue().next_ticket[us.number] = us.number;
  }
  if (threadIdx.x == 0) {
    shared_queue().tickets_issued = pass.teams;
    shared_queue().tickets_served = 0;
  }
}

KRONKIT_DEVICE std::uint32_t held_ticket(team us) {
  return __shfl_sync(all_lanes, shared_queue().next_ticket[us.number], 0);
}

/// Once for each ticket: when its tile has arrived, or has turned out not to exist.
KRONKIT_DEVICE void serve_ticket(team us) {
  if (us.thread() == 0) {
    atomicAdd(&shared_queue().tickets_served, 1U);
  }
}

/// Waits for the whole team, and until the ticket is less than `loading_teams` ahead of the count of served ones. A
/// whole warp polls: a loop in one lane would cost the kernel its uniform registers.
KRONKIT_DEVICE void draw_ticket(const fused_pass& pass, team us) {
  if (us.warp == 0) {
    tile_queue& queue = shared_queue();
    const bool leads = team::lane() == 0;
    std::uint32_t ticket = 0;
    if (leads) {
      ticket = queue.next_ticket[us.number] = atomicAdd(&queue.tickets_issued, 1U);
    }
    const auto is_early = [&] { return leads && ticket >= atomicOr(&queue.tickets_served, 0U) + pass.loading_teams; };
    while (pass.loading_teams < pass.teams && __any_sync(all_lanes, static_cast<int>(is_early())) != 0) {
      arch::pause();
    }
  }
  us.sync();
}

}  // namespace kronkit::detail::factorwise
