// What a test can ask of the emulator.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kronkit::emulator {

/// The cards that can be played, in the order of their device ordinals.
inline constexpr int architectures[] = {75, 80, 90, 120};

/// Fills fresh memory: a NaN in every floating type, and -1 in every integer type.
inline constexpr unsigned char poison = 0xff;

/// Makes that card the current device, here and in threads that have not chosen one.
void play(int architecture);
int played_architecture();

/// Restarts the sequence that orders blocks, warps and lanes.
void seed(std::uint32_t value);

/// Lets `successes` more allocations succeed, and fails the one after them.
void fail_allocation(int successes = 0);

/// What a partition of the card, or an old driver, takes away. Devices are queried once, so set the last two first.
struct limits {
  int cluster_blocks = 8;
  bool loads_kernels = true;
  int driver_version = 13000;
  bool has_memory_pools = true;
};
limits& current_limits();

std::size_t launch_count();
std::size_t live_allocations();

}  // namespace kronkit::emulator
