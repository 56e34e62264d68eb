// The one kernel of all chain operations. A subwarp, which may be the whole warp, takes a job and folds its items in
// order, a tile at a time. Warps share nothing. A warp's subwarps step together, so one that is done folds empty tiles.
#pragma once

#include <kronkit/detail/arch/shared_memory.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/tuning.hpp>

#include <cuda_runtime.h>

#include <cstdint>

namespace kronkit::detail::chain {

struct interval {
  index_t begin = 0;
  index_t end = 0;
};

/// What a subwarp is to fold. It is empty for a subwarp past the last job.
struct assignment {
  index_t chain = 0;
  index_t run = 0;
  interval items;
};

KRONKIT_DEVICE index_t clamped_offset(const pass& job, index_t i) {
  const std::byte* at = job.offsets.data + i * job.offsets.stride;
  const std::uint64_t bits =
      job.offsets.is_wide ? *reinterpret_cast<const std::uint64_t*>(at) : *reinterpret_cast<const std::uint32_t*>(at);
  const bool is_negative = job.offsets.is_signed && bits >> (job.offsets.is_wide ? 63U : 31U) != 0;
  return is_negative ? 0 : static_cast<index_t>(smaller(bits, static_cast<std::uint64_t>(job.length)));
}

KRONKIT_DEVICE assignment assign(const pass& job, index_t number) {
  if (number >= job.jobs) {
    return {};
  }
  if (job.kind == task::reduce_segments) {
    return {number, 0, {clamped_offset(job, number), clamped_offset(job, number + 1)}};
  }
  const index_t chain = job.runs == 1 ? number : number / job.runs;
  const index_t run = number - chain * job.runs;
  return {chain, run, {run * job.run, smaller((run + 1) * job.run, job.length)}};
}

/// Covers an interval with the fewest nodes of the tree: up the levels while its start is not aligned to the next, then
/// down. Takes the nodes of `level` off the front of `rest`, and returns them.
KRONKIT_DEVICE interval take_nodes(const pass& job, int level, bool ascending, interval& rest) {
  const int shift = job.node_shift[level];
  index_t stop = rest.end >> shift << shift;
  if (ascending) {
    const int next = job.node_shift[level + 1];
    stop = smaller(stop, (rest.begin + (index_t{1} << next) - 1) >> next << next);
  }
  const index_t begin = rest.begin;
  rest.begin = larger(begin, stop);
  return {begin >> shift, rest.begin >> shift};
}

template <class Fold>
KRONKIT_DEVICE void fold_job(const pass& job, const typename Fold::parameters& parameters, const subwarp& group,
                             index_t number) {
  const assignment mine = assign(job, number);
  const bool is_scan = job.kind == task::scan;
  Fold fold(job, parameters, group);

  // The steps lead up the levels and down again. A scan covers the runs before its own, which start at 0 and so need
  // no way up; what spans no node needs only the last step.
  interval rest = is_scan ? interval{0, mine.run} : mine.items;
  const bool spans_a_node = __any_sync(all_lanes, (rest.end - rest.begin) >> job.node_shift[1] > 0) != 0;
  KRONKIT_NO_UNROLL
  for (int step = !spans_a_node ? job.top : is_scan ? 0 : -job.top; step <= job.top; ++step) {
    const int level = job.top - (step < 0 ? -step : step);
    const bool replace = is_scan && level == 0;
    const sequence& from = job.levels[level];
    interval nodes = replace ? mine.items : take_nodes(job, level, step < 0, rest);
    while (Fold::takes_whole_warp ? nodes.begin < nodes.end : __any_sync(all_lanes, nodes.begin < nodes.end) != 0) {
      const auto count = static_cast<int>(smaller<index_t>(nodes.end - nodes.begin, job.subwarp_slots));
      Fold::items::load(job, group, from, mine.chain, nodes.begin, count);
      fold.absorb(from, {mine.chain, nodes.begin}, count, replace);
      if (replace) {
        Fold::items::store(job, group, mine.chain, nodes.begin, count);
      }
      nodes.begin += count;
    }
  }

  if (!is_scan) {
    __syncwarp();
    if (Fold::takes_whole_warp || number < job.jobs) {
      fold.finish({mine.chain, mine.run});
    }
    Fold::items::store(job, group, mine.chain, mine.run, number < job.jobs ? 1 : 0);
  }
}

inline namespace KRONKIT_TARGET {

template <class Fold>
__global__ void __launch_bounds__(max_warps_per_block* warp_size, Fold::resident_warps / max_warps_per_block)
    fold_kernel(const __grid_constant__ pass job, const __grid_constant__ typename Fold::parameters parameters) {
  const int shift = Fold::takes_whole_warp ? 5 : job.subwarp_shift;
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  // The shuffle tells the compiler that the warp's number, and all that follows from it, is the same in every lane.
  const auto warp = static_cast<int>(__shfl_sync(all_lanes, threadIdx.x / warp_size, 0));
  const int subwarp_in_warp = lane >> shift;
  const subwarp group{shift, lane - (subwarp_in_warp << shift), arch::dynamic_shared() + warp * job.warp_bytes,
                      subwarp_in_warp * job.subwarp_slots * job.tile.item_pitch};

  const index_t subwarps_per_block = blockDim.x >> shift;
  for (index_t first = blockIdx.x * subwarps_per_block + (warp * warp_size >> shift); first < job.jobs;
       first += gridDim.x * subwarps_per_block) {
    fold_job<Fold>(job, parameters, group, first + subwarp_in_warp);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::chain
