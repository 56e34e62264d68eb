// The constants of the streaming kernels. Memory bounds them on every card, so none depends on the architecture.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/config.hpp>
#include <kronkit/detail/core/leaf.hpp>

namespace kronkit::detail::streaming {

inline constexpr int block_threads = 256;

/// Offsets within one launch, and thread numbers that are rounded up twice, stay below fast_divisor's 2^31.
inline constexpr index_t max_launch_offset = index_t{1} << 29;

/// The most factors that may change during a thread's sweep. Each holds registers.
inline constexpr int max_moving = 4;

/// Room for all 64 factors makes a kernel's parameters three times as large, which a small call notices.
inline constexpr int few_factors = 8;

/// The loads of so many steps are in flight together. Twice as many cost more occupancy than they gain.
inline constexpr int steps_in_flight = 4;

/// The instructions that a thread can spend on its set-up for each 16 bytes that it moves, at full bandwidth.
inline constexpr index_t spare_instructions = 60;

/// Lines that run side by side share a block two at a time, and so the second reads from L1.
inline constexpr int side_by_side_threads = block_threads / 2;

/// Aligning to cache lines rather than sectors is not worth a longer period than this, which scatters the accesses.
inline constexpr index_t max_aligned_period_bytes = 512 * 1024;

/// A burst of prefetches is issued by this many blocks, which keeps their copy engines from being the limit,
inline constexpr int fetching_blocks = 64;
/// and this many blocks before the first reader, which covers the latency of memory.
inline constexpr int lead_blocks = 128;
/// A burst should be a megabyte or two, so it serves more blocks when they read little. Both are powers of two.
inline constexpr int short_round_blocks = 256;
inline constexpr int long_round_blocks = 1024;

/// What planning needs to know of the card.
struct card {
  index_t multiprocessors = 1;
  index_t l2_bytes = 0;
};

/// What one instantiation of the sweep kernel can do.
template <class T, int Moving, bool Masked, bool Watched>
struct sweep_policy {
  using element = T;
  static constexpr int width = aligned_vector<T>::size;
  static constexpr int moving = Moving;
  static constexpr bool masked = Masked;  ///< Whether it takes gaps, and fewer moving factors than `moving`.
  /// Whether it takes three operands or more, whose order could matter to the range. That costs registers.
  static constexpr bool watched = Watched;
  static constexpr int capacity = Moving == max_moving ? max_factors : few_factors;
  static constexpr int unroll = Moving > 2 || width > 4 ? steps_in_flight / 2 : steps_in_flight;
};

}  // namespace kronkit::detail::streaming
