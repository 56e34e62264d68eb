// How stand-ins for device code talk to the scheduler.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;
inline constexpr int warpSize = 32;

namespace kronkit::emulator {

/// Checks the card's limits, then runs `thread` once for each thread of the grid.
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const std::function<void()>& thread);

/// Reports a fault of the running thread and aborts.
[[noreturn]] void fault(const char* reason);

struct votes {
  int yes;
  int no;
};

/// Waits for all of the block's threads that have not returned.
votes block_barrier(bool vote);

/// Waits until `count` threads have come to barrier `id`.
void named_barrier(int id, int count);

/// Lets the other warps of the block run as far as they can.
void pause();

int cluster_rank();
void cluster_arrive();
void cluster_wait();
std::byte* map_shared_rank(std::byte* shared, int rank);

/// Carries out one instruction for a whole warp. `records[lane]` is null for a lane that takes no part.
using warp_instruction = void (*)(void* const* records);

/// Waits for the lanes in `mask`. The last to arrive runs `instruction` on the records of all.
void warp_rendezvous(unsigned mask, warp_instruction instruction, void* record);

int lane();
void shuffle(unsigned mask, const void* mine, void* result, std::size_t bytes, int source_lane);
unsigned ballot(unsigned mask, bool vote);

std::byte* dynamic_shared();
void start_copy(void* shared, const void* global, std::size_t bytes, bool valid);
void cp_async_commit();
void cp_async_wait(std::size_t pending_groups);

}  // namespace kronkit::emulator
