// A ring of stages in shared memory, which one thread fills by bulk copies and all warps of the block read in turn.
#pragma once

#include <kronkit/detail/arch/mbarrier.cuh>
#include <kronkit/detail/tile/copy.cuh>
#include <kronkit/detail/tile/ring_layout.hpp>

#include <cstddef>

namespace kronkit::detail::tile {

KRONKIT_DEVICE void arrive_as_warp(arch::mbarrier& barrier) {
  __syncwarp();
  barrier.arrive(lane_id() == 0);
}

/// A place on the way round a ring. Its filler has one, and each of its readers.
class ring_cursor {
 public:
  KRONKIT_DEVICE explicit ring_cursor(const ring_layout& ring) : ring_(ring) {}

  /// One thread calls this. The block then syncs.
  KRONKIT_DEVICE static void init(const ring_layout& ring, int reading_warps) {
    ring_cursor at(ring);
    for (; at.parity_ == 0; at.advance()) {
      at.filled().init(1);
      at.emptied().init(reading_warps);
    }
    arch::fence_proxy_async();
  }

  /// One thread calls this. It waits until the stage has been read, except the first time round.
  KRONKIT_DEVICE void fill(const void* global) const {
    emptied().wait(1 - parity_);
    filled().arrive_after_bulk_copy(stage(), global, ring_.stage_bytes);
  }

  KRONKIT_DEVICE void acquire() const { filled().wait(parity_); }

  KRONKIT_DEVICE void release() const { arrive_as_warp(emptied()); }

  KRONKIT_DEVICE void advance() {
    const bool wraps = ++stage_ == ring_.stages;
    stage_ = wraps ? 0 : stage_;
    parity_ ^= wraps ? 1 : 0;
  }

  [[nodiscard]] KRONKIT_DEVICE std::byte* stage() const {
    return shared_at<std::byte>(ring_.stages_offset + stage_ * ring_.stage_bytes);
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE arch::mbarrier& filled() const {
    return shared_at<arch::mbarrier>(ring_.barriers_offset)[2 * stage_];
  }
  [[nodiscard]] KRONKIT_DEVICE arch::mbarrier& emptied() const { return (&filled())[1]; }

  const ring_layout& ring_;
  int stage_ = 0;
  int parity_ = 0;
};

}  // namespace kronkit::detail::tile
