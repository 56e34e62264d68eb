// How threads walk over a simplified product. Plain C++.
//
// Output elements are numbered in the order of their addresses, so an element's number is a mixed-radix number with a
// digit per axis. The lowest digits span a *line*, which is evenly spaced in memory, and the top one of these is the
// *swept* axis. A thread takes a 16-byte vector in a line, then the vectors one *period* after another. A period is a
// whole number of steps along the swept axis and of vectors, so all other digits and the alignment stay as they were.
// The factors that follow the swept axis are *moving*; the others are multiplied once per thread.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/streaming/product.hpp>
#include <kronkit/detail/streaming/tuning.hpp>

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace kronkit::detail::streaming {

/// Lengths are in elements.
struct sweep {
  int axis = 0;
  index_t line_length = 0;
  index_t alignment = 0;
  index_t stride = 0;  ///< How far a step goes along the axis.
  index_t period = 0;
  index_t steps = 0;   ///< Of each thread.
  index_t relays = 0;  ///< How many threads follow one another to take all of a line's steps.
};

inline bool is_moving(const product& job, int swept, int factor) {
  const axis& along = job.axes[swept];
  return job.factors[factor].data != nullptr && (along.stride[factor] != 0 || along.gap_factor == factor);
}

/// If not, each thread takes one vector, and all factors count as fixed.
inline bool can_step(const product& job, int swept) {
  int moving = 0;
  for (int f = 0; f < job.factor_count(); ++f) {
    moving += is_moving(job, swept, f) ? 1 : 0;
  }
  return moving <= max_moving;
}

/// Roughly the instructions that a thread spends before its first step.
inline index_t set_up_cost(const product& job) { return 120 + (30 + 8 * job.vector_width()) * job.axis_count(); }

/// Just enough to hide the set-up behind the memory traffic, since longer sweeps scatter the accesses that are in
/// flight. A small job takes fewer, to have two blocks for each multiprocessor.
inline index_t wanted_steps(const product& job, const card& device) {
  const index_t written = job.output_bytes();
  const index_t read = job.input_bytes();
  const auto hiding = larger<index_t>(ceil_div(set_up_cost(job) * written, spare_instructions * (written + read)),
                                      8 * read < written ? 2 * steps_in_flight : 0);
  const index_t filling = written / vector_bytes / (2 * block_threads * device.multiprocessors);
  return round_up(std::clamp<index_t>(filling, 1, hiding), steps_in_flight);
}

inline sweep sweep_along(const product& job, int swept, index_t alignment_bytes, index_t steps) {
  const index_t extent = job.axes[swept].extent;
  index_t below = 1;
  for (int i = 0; i < swept; ++i) {
    below *= job.axes[i].extent;
  }
  sweep made{swept, below * extent, alignment_bytes / job.element_bytes};

  // A period is as long as a block if the line allows it, and never shorter than a cache line.
  const index_t least = larger(smaller(ceil_div(block_threads * job.vector_width(), below), extent / steps),
                               ceil_div(cache_line_bytes / job.element_bytes, below));
  const index_t aligned = round_up(least, made.alignment / std::gcd(below, made.alignment));
  made.stride = can_step(job, swept) ? smaller(aligned, extent) : extent;
  made.period = round_up(made.stride * below, made.alignment);

  const index_t line_steps = ceil_div(extent, made.stride);
  made.relays = ceil_div(line_steps, steps);
  made.steps = ceil_div(line_steps, made.relays);
  return made;
}

/// Roughly the instructions per 16-byte vector. What burdens the memory instead counts as some more.
inline index_t cost_of(const product& job, const sweep& candidate) {
  const index_t set_up = set_up_cost(job) / candidate.steps;
  const index_t line_ends = 4 * set_up_cost(job) * candidate.alignment / candidate.line_length;
  const index_t many_lines = candidate.axis + 1 < job.axis_count() ? 6 : 0;

  // Two warps that share a cache line cost a little, and two that share a sector a lot.
  const index_t alignment_bytes = candidate.alignment * job.element_bytes;
  const bool is_scattered = candidate.stride > 1 && candidate.period * job.element_bytes > max_aligned_period_bytes;
  const index_t stores = alignment_bytes < sector_bytes       ? 30
                         : alignment_bytes < cache_line_bytes ? 5
                         : is_scattered                       ? 10
                                                              : 0;

  index_t loads = 0;
  for (int f = 0; f < job.factor_count(); ++f) {
    if (is_moving(job, candidate.axis, f)) {
      loads += job.axes[0].stride[f] == 0 ? 8 : 16;  // Neighbouring lanes share an entry, or each needs its own.
    }
  }
  return set_up + line_ends + many_lines + stores + loads;
}

/// The cheapest sweep. Of equals the outermost wins.
inline sweep choose_sweep(const product& job, const card& device) {
  const index_t steps = wanted_steps(job, device);
  sweep best;
  index_t least_cost = INT64_MAX;
  for (int i = 0; i < job.axis_count(); ++i) {
    if (i > 0 && job.axes[i].output_stride != job.axes[i - 1].output_stride * job.axes[i - 1].extent) {
      break;
    }
    for (const index_t alignment_bytes : {index_t{vector_bytes}, sector_bytes, cache_line_bytes}) {
      const sweep candidate = sweep_along(job, i, alignment_bytes, steps);
      if (const index_t cost = cost_of(job, candidate); cost <= least_cost) {
        best = candidate;
        least_cost = cost;
      }
    }
  }
  return best;
}

}  // namespace kronkit::detail::streaming
