// Runs one cluster at a time, with a fiber per thread. A thread runs until it has to wait, a warp until all of its
// lanes do, and a block until all of its warps do: taking turns more fairly would hide missing barriers. Their order is
// seeded.
#include "scheduler.hpp"

#include "fiber.hpp"

#include <emulator/control.hpp>
#include <emulator/threads.hpp>

#include <sanitizer/common_interface_defs.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

namespace kronkit::emulator {
namespace {

struct pending_copy {
  void* shared;
  const void* global;  ///< Null for a copy of zeros.
  std::size_t bytes;
  std::size_t group;
};

struct thread_state {
  fiber context;
  uint3 index{};
  std::vector<pending_copy> copies;
  std::size_t committed_groups = 0;
  int cluster_phase = -1;  ///< In which it has arrived at the cluster's barrier, until it has waited.
};

/// The masks have a bit per lane. A live lane is runnable, at a rendezvous, or at a barrier.
struct warp_state {
  unsigned live = 0;
  unsigned runnable = 0;
  unsigned at_rendezvous = 0;
  unsigned awaited[warpSize] = {};
  warp_instruction instructions[warpSize] = {};
  void* records[warpSize] = {};
};

struct block_state {
  uint3 index{};
  thread_state threads[max_block_threads];
  warp_state warps[max_block_threads / warpSize];
  unsigned created_threads = 0;
  unsigned live_threads = 0;
  std::byte* shared_memory = nullptr;  ///< Of the exact size, and freed at exit, for AddressSanitizer to see.
  std::vector<unsigned> warps_to_run;
  votes arrived{};
  votes last_barrier{};
  std::vector<unsigned> at_named_barrier[16];
  std::vector<unsigned> at_cluster_barrier;
};

constexpr const char* shared_barrier_0 = "__syncthreads is barrier 0, which other threads wait at by name";

std::mutex grid_mutex;
std::minstd_rand order(environment_or("KRONKIT_EMULATOR_SEED", 1));
fiber host;
block_state cluster[max_cluster_blocks];
unsigned cluster_blocks = 1;
unsigned cluster_arrivals = 0;
int cluster_phase = 0;

const std::function<void()>* kernel = nullptr;
bool copies_are_asynchronous = false;

block_state* block = cluster;
unsigned running = 0;
bool lanes_descend = false;

unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

int first_lane(unsigned mask) { return __builtin_ctz(mask); }

void release_block() {
  block->last_barrier = block->arrived;
  block->arrived = {};
  block->warps_to_run.clear();
  for (unsigned w = 0; w * warpSize < block_threads(); ++w) {
    block->warps[w].runnable = block->warps[w].live;
    block->warps_to_run.push_back(w);
  }
  std::shuffle(block->warps_to_run.begin(), block->warps_to_run.end(), order);
  lanes_descend = order() % 2 == 0;
}

/// Makes threads that wait at a barrier runnable again.
void release(block_state& owner, std::vector<unsigned>& waiting) {
  const auto others = static_cast<std::ptrdiff_t>(owner.warps_to_run.size());
  for (const unsigned thread : waiting) {
    unsigned& runnable = owner.warps[thread / warpSize].runnable;
    if (runnable == 0) {
      owner.warps_to_run.push_back(thread / warpSize);
    }
    runnable |= 1U << thread % warpSize;
  }
  std::shuffle(owner.warps_to_run.begin() + others, owner.warps_to_run.end(), order);
  waiting.clear();
}

/// Completes the rendezvous at which `lane` waits, if all of its partners are there.
void try_rendezvous(warp_state& warp, int lane) {
  const unsigned members = warp.awaited[lane] & warp.live;
  if ((warp.at_rendezvous & members) != members) {
    return;
  }
  void* records[warpSize] = {};
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    const int other = first_lane(rest);
    if (warp.awaited[other] != warp.awaited[lane] || warp.instructions[other] != warp.instructions[lane]) {
      return;
    }
    records[other] = warp.records[other];
  }
  if (warp.instructions[lane] != nullptr) {
    warp.instructions[lane](records);
  }
  warp.at_rendezvous &= ~members;
  warp.runnable |= members;
}

/// Switches to a runnable thread, which may be the calling one, or to the host once the block has finished or
/// waits for others.
void run_next(fiber& from) {
  while (!block->warps_to_run.empty() && block->warps[block->warps_to_run.back()].runnable == 0) {
    block->warps_to_run.pop_back();
  }
  if (block->warps_to_run.empty()) {
    if (block->live_threads == 0 || !block->at_cluster_barrier.empty()) {
      from.switch_to(host);
      return;
    }
    if (static_cast<unsigned>(block->arrived.yes + block->arrived.no) != block->live_threads) {
      fault("deadlock: threads wait at different barriers or warp instructions");
    }
    release_block();
    while (block->warps[block->warps_to_run.back()].runnable == 0) {
      block->warps_to_run.pop_back();
    }
  }
  const unsigned runnable = block->warps[block->warps_to_run.back()].runnable;
  running =
      block->warps_to_run.back() * warpSize + (lanes_descend ? 31 - __builtin_clz(runnable) : first_lane(runnable));
  threadIdx = block->threads[running].index;
  if (&block->threads[running].context != &from) {
    from.switch_to(block->threads[running].context);
  }
}

/// A fiber serves the same thread of every block of every launch.
[[noreturn]] void thread_main() {
  thread_state& self = block->threads[running];
  warp_state& warp = block->warps[running / warpSize];
  const unsigned me = 1U << lane();
  self.context.arrive();
  for (;;) {
    (*kernel)();
    self.copies.clear();
    --block->live_threads;
    warp.live &= ~me;
    warp.runnable &= ~me;
    for (unsigned rest = warp.at_rendezvous; rest != 0; rest &= (rest - 1) & warp.at_rendezvous) {
      try_rendezvous(warp, first_lane(rest));
    }
    run_next(self.context);
  }
}

uint3 coordinates(std::uint64_t number, dim3 shape) {
  return {static_cast<unsigned>(number % shape.x), static_cast<unsigned>(number / shape.x % shape.y),
          static_cast<unsigned>(number / shape.x / shape.y)};
}

void start_block(std::uint64_t number, std::size_t shared_bytes) {
  const unsigned count = block_threads();
  for (; block->created_threads < count; ++block->created_threads) {
    block->threads[block->created_threads].context.create(thread_main, block->created_threads);
  }
  for (unsigned first = 0; first < count; first += warpSize) {
    block->warps[first / warpSize].live = count - first >= warpSize ? ~0U : (1U << (count - first)) - 1;
  }
  for (unsigned t = 0; t < count; ++t) {
    block->threads[t].index = coordinates(t, blockDim);
  }
  block->index = coordinates(number, gridDim);
  block->live_threads = count;
  block->shared_memory = new std::byte[shared_bytes];
  std::memset(block->shared_memory, poison, shared_bytes);
  release_block();
}

void run_cluster(std::uint64_t first_block, std::size_t shared_bytes) {
  std::vector<block_state*> live;
  for (unsigned rank = 0; rank < cluster_blocks; ++rank) {
    live.push_back(block = &cluster[rank]);
    start_block(first_block + rank, shared_bytes);
  }
  while (!live.empty()) {
    std::shuffle(live.begin(), live.end(), order);
    const auto next = std::find_if(live.begin(), live.end(), [](auto* b) { return !b->warps_to_run.empty(); });
    if (next == live.end()) {
      fault("deadlock: blocks wait for their cluster");
    }
    block = *next;
    blockIdx = block->index;
    run_next(host);
    if (block->live_threads == 0) {
      delete[] block->shared_memory;
      live.erase(next);
    }
  }
}

void finish(const pending_copy& copy) {
  if (copy.global == nullptr) {
    std::memset(copy.shared, 0, copy.bytes);
  } else {
    std::memcpy(copy.shared, copy.global, copy.bytes);
  }
}

struct shuffle_record {
  const void* mine;
  void* result;
  std::size_t bytes;
  int source_lane;
};

void shuffle_instruction(void* const* records) {
  for (int lane = 0; lane < warpSize; ++lane) {
    if (const auto* to = static_cast<const shuffle_record*>(records[lane])) {
      const auto* from = static_cast<const shuffle_record*>(records[to->source_lane]);
      if (from == nullptr) {
        std::memset(to->result, poison, to->bytes);
      } else if (to->bytes == 4) {  // The usual sizes are spelled out to spare a call that the sanitizer intercepts.
        std::memcpy(to->result, from->mine, 4);
      } else if (to->bytes == 8) {
        std::memcpy(to->result, from->mine, 8);
      } else {
        std::memcpy(to->result, from->mine, to->bytes);
      }
    }
  }
}

void ballot_instruction(void* const* records) {
  unsigned all = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    all |= records[lane] == nullptr ? 0 : *static_cast<unsigned*>(records[lane]) << lane;
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    if (records[lane] != nullptr) {
      *static_cast<unsigned*>(records[lane]) = all;
    }
  }
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  const std::lock_guard<std::mutex> lock(grid_mutex);
  kernel = &thread;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  copies_are_asynchronous = played_architecture() >= 80;
  cluster_blocks = blocks_per_cluster(config).value_or(1);

  const std::uint64_t clusters = std::uint64_t{gridDim.x} * gridDim.y * gridDim.z / cluster_blocks;
  const std::uint64_t step = order() % 2 == 0 ? 1 : clusters - 1;
  std::uint64_t number = order() % clusters;
  for (std::uint64_t done = 0; done < clusters; ++done, number = (number + step) % clusters) {
    run_cluster(number * cluster_blocks, config.dynamicSmemBytes);
  }
}

void seed(std::uint32_t value) {
  const std::lock_guard<std::mutex> lock(grid_mutex);
  order.seed(value);
}

void fault(const char* reason) {
  static_cast<void>(std::fprintf(stderr, "emulator: %s (block %u, thread %u)\n", reason, blockIdx.x, running));
  __sanitizer_print_stack_trace();
  std::abort();
}

int lane() { return static_cast<int>(running % warpSize); }

votes block_barrier(bool vote) {
  if (!block->at_named_barrier[0].empty()) {
    fault(shared_barrier_0);
  }
  ++(vote ? block->arrived.yes : block->arrived.no);
  block->warps[running / warpSize].runnable &= ~(1U << lane());
  run_next(block->threads[running].context);
  return block->last_barrier;
}

void named_barrier(int id, int count) {
  if (id < 0 || id >= static_cast<int>(std::size(block->at_named_barrier)) || count % warpSize != 0) {
    fault("a named barrier needs an id from 0 to 15 and whole warps");
  }
  if (id == 0 && block->arrived.yes + block->arrived.no > 0) {
    fault(shared_barrier_0);
  }
  std::vector<unsigned>& waiting = block->at_named_barrier[id];
  waiting.push_back(running);
  block->warps[running / warpSize].runnable &= ~(1U << lane());
  if (static_cast<int>(waiting.size()) == count) {
    release(*block, waiting);
  }
  run_next(block->threads[running].context);
}

void pause() {
  std::vector<unsigned>& warps = block->warps_to_run;
  std::rotate(warps.begin(), warps.end() - 1, warps.end());
  lanes_descend = order() % 2 == 0;  // What it waits for may be up to the first lane of its own warp.
  run_next(block->threads[running].context);
}

int cluster_rank() { return static_cast<int>(block - cluster); }

void cluster_arrive() {
  if (std::exchange(block->threads[running].cluster_phase, cluster_phase) >= 0) {
    fault("a thread arrives in its cluster again before it has waited");
  }
  if (++cluster_arrivals == cluster_blocks * block_threads()) {
    cluster_arrivals = 0;
    ++cluster_phase;
    for (unsigned rank = 0; rank < cluster_blocks; ++rank) {
      release(cluster[rank], cluster[rank].at_cluster_barrier);
    }
  }
}

void cluster_wait() {
  const int phase = std::exchange(block->threads[running].cluster_phase, -1);
  if (phase < 0) {
    fault("a thread waits for its cluster without having arrived");
  }
  if (phase == cluster_phase) {
    block->at_cluster_barrier.push_back(running);
    block->warps[running / warpSize].runnable &= ~(1U << lane());
    run_next(block->threads[running].context);
  }
}

std::byte* map_shared_rank(std::byte* shared, int rank) {
  if (static_cast<unsigned>(rank) >= cluster_blocks) {
    fault("the cluster has no block of that rank");
  }
  return cluster[rank].shared_memory + (shared - dynamic_shared());
}

void warp_rendezvous(unsigned mask, warp_instruction instruction, void* record) {
  warp_state& warp = block->warps[running / warpSize];
  const unsigned me = 1U << lane();
  if ((mask & me) == 0) {
    fault("a lane is missing from its own mask");
  }
  warp.awaited[lane()] = mask;
  warp.instructions[lane()] = instruction;
  warp.records[lane()] = record;
  warp.at_rendezvous |= me;
  warp.runnable &= ~me;
  try_rendezvous(warp, lane());
  run_next(block->threads[running].context);
}

void shuffle(unsigned mask, const void* mine, void* result, std::size_t bytes, int source_lane) {
  shuffle_record record{mine, result, bytes, source_lane};
  warp_rendezvous(mask, shuffle_instruction, &record);
}

unsigned ballot(unsigned mask, bool vote) {
  unsigned record = vote ? 1 : 0;
  warp_rendezvous(mask, ballot_instruction, &record);
  return record;
}

std::byte* dynamic_shared() { return block->shared_memory; }

void start_copy(void* shared, const void* global, std::size_t bytes, bool valid) {
  thread_state& self = block->threads[running];
  const pending_copy copy{shared, valid ? global : nullptr, bytes, self.committed_groups};
  if ((reinterpret_cast<std::uintptr_t>(shared) | reinterpret_cast<std::uintptr_t>(copy.global)) % bytes != 0) {
    fault("misaligned asynchronous copy");
  }
  if (copies_are_asynchronous) {
    std::memset(shared, poison, bytes);  // The old contents may be gone from now on.
    self.copies.push_back(copy);
  } else {
    finish(copy);
  }
}

void cp_async_commit() { ++block->threads[running].committed_groups; }

void cp_async_wait(std::size_t pending_groups) {
  thread_state& self = block->threads[running];
  auto copy = self.copies.begin();
  for (; copy != self.copies.end() && copy->group + pending_groups < self.committed_groups; ++copy) {
    finish(*copy);
  }
  self.copies.erase(self.copies.begin(), copy);
}

}  // namespace kronkit::emulator
