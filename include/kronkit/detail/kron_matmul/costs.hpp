// The cost model from which plans are made, in clocks of one multiprocessor of an H200. It is fitted to the times of
// single passes over factors of size 2 to 80, which it typically misses by 10%: by 8% in the row kernel, and by a
// quarter in 16-bit types.
#pragma once

#include <kronkit/detail/kron_matmul/tuning.hpp>

#include <cmath>

namespace kronkit::detail::factorwise {

inline constexpr double launch_clocks = 6000;

/// To apply an `out` x `in` factor to one column of a tile. Each slice of its outputs reads the column again.
inline double step_clocks(const machine& card, index_t in, index_t out) {
  if (fits_lanes(card, in, out)) {
    const double words = larger(1, card.element_bytes / 4);
    return (static_cast<double>(in * out) / 128 + static_cast<double>(in + out) * 0.06) * words;
  }
  const double access = card.unit == unit_kind::half ? 0.02
                        : card.is_complex            ? 0.06 + 0.005 * card.element_bytes
                                                     : 0.05;
  const double rate = card.unit == unit_kind::half ? 1024 : card.unit == unit_kind::fp64 ? 128 : 64;
  const auto depth = static_cast<double>(round_up(in, fragment_depth(card.unit)));
  const auto outputs = static_cast<double>(card.has_lone_output(in, out) ? out + 1 : round_up(out, fragment_outputs));
  return depth * outputs * (card.is_complex ? 4 : 1) / rate + (depth * card.slices_for(in, out) + outputs) * access;
}

/// For a team to begin and end a step.
inline constexpr double step_start_clocks = 100;

/// What an element costs more, in all, if it is not copied in vectors.
inline constexpr double single_copy_clocks = 0.1;

inline constexpr double bytes_per_clock = 16;

/// To read or write one element in contiguous runs of `run_bytes`, which start at multiples of `alignment`. Shared
/// sectors are cheap only while neighbouring blocks keep in step, so their figures for 64 bytes are higher than most
/// passes measure: one that falls out of step takes up to twice as long.
inline double transfer_clocks(const machine& card, index_t run_bytes, index_t alignment) {
  // For runs under 32 bytes, then from 32, 64, 128 and 256.
  constexpr double losses[5][5] = {{4.5, 2.2, 1.7, 1.12, 1.02},  // They start a cache line,
                                   {5.0, 2.5, 1.8, 1.3, 1.14},   // or a sector.
                                   {9.0, 4.9, 2.3, 1.45, 1.22},  // They share a sector,
                                   {9.0, 4.9, 2.0, 1.45, 1.22},  // in real doubles,
                                   {9.0, 4.9, 3.8, 2.8, 2.5}};   // or in 16-bit values, which are copied one by one.
  const bool is_double = card.element_bytes == 8 && !card.is_complex;
  const int shares_sector = is_double ? 3 : card.element_bytes == 2 && alignment < vector_bytes ? 4 : 2;
  const int start = alignment >= cache_line_bytes ? 0 : alignment >= sector_bytes ? 1 : shares_sector;
  const int length = smaller(floor_log2(run_bytes / 16), 4);
  return card.element_bytes * losses[start][length] / bytes_per_clock;
}

/// A pass that adds to the old values of Y takes about so much longer, whatever bounds it. The row kernel loses less,
/// but a figure of its own hardly improves the plans.
inline constexpr double old_values_slowdown = 1.5;

/// Work that overlaps takes a little longer than its longer part.
inline double overlapped_clocks(double transfer, double arithmetic) {
  return std::cbrt(transfer * transfer * transfer + arithmetic * arithmetic * arithmetic);
}

/// Teams work on their own tiles, so one computes while others wait for memory. The more, the better the overlap.
inline double lost_overlap(int teams) { return 0.6 / (teams * teams); }

inline double fused_clocks(double transfer, double arithmetic, int teams) {
  return teams == 1 ? transfer + arithmetic
                    : overlapped_clocks(transfer, arithmetic) + lost_overlap(teams) * smaller(transfer, arithmetic);
}

/// For one element in the odd kernel, whose lanes do so many `multiply_adds` for it, padding included, in all `steps`.
inline double odd_clocks(const machine& card, bool is_strip, double multiply_adds, int steps) {
  const double transfer = 2 * card.element_bytes * (is_strip ? 1.4 : 1.02) / bytes_per_clock;
  return overlapped_clocks(transfer, (multiply_adds + 4.5 * steps) * 1.55 / 128);
}

/// For one column in the column kernel.
inline double column_clocks(const machine& card, index_t in, index_t out) {
  const double transfer = static_cast<double>((in + out) * card.element_bytes) / bytes_per_clock;
  const double arithmetic = static_cast<double>(round_up(in, column_depth) * round_up(out, fragment_outputs)) / 128;
  return 1.17 * overlapped_clocks(transfer, arithmetic);
}

/// For one column in the row kernel's build for `size`. A plane counts as 2 `size` columns.
inline double row_column_clocks(const machine& card, int size, int in, bool of_plane) {
  if (!of_plane && row_goes_by_lanes(card.element_bytes, size)) {
    return size * round_up(in, row_lane_depth(size)) / 128.0;
  }
  const double access = (card.is_complex ? 0.085 : 0.024) / (of_plane ? 2 : 1);
  return size * (patch_rows(card.is_complex, size) * (card.is_complex ? 2 : 1) / 128.0 + access);
}

/// What a result costs more because other blocks hold most of its column, and if it does not leave in a vector.
inline double row_result_clocks(const machine& card, int cluster_blocks, bool vectorized) {
  const double remote_bytes = card.element_bytes * (1 - 1.0 / cluster_blocks);
  return vectorized ? 0.034 * remote_bytes : 0.058 * remote_bytes + 0.45;
}

/// For the `blocks` of a multiprocessor to do their parts of a row each, whose warps wait for memory `rounds` times.
/// The larger builds are bound by the matrix unit, and lose least if a block is alone.
inline double row_clocks(const machine& card, int size, double transfer, double arithmetic, int blocks, int rounds) {
  const double exposed = row_goes_by_lanes(card.element_bytes, size) ? 0.55 : size <= 16 ? 0.27 : 0.1;
  return overlapped_clocks(blocks * overlapped_clocks(transfer, arithmetic), 500 + 1200.0 * rounds) +
         exposed * smaller(transfer, arithmetic);
}

/// A cluster lies within a group of about 16 multiprocessors. Those outside the groups take only pairs of blocks.
inline double usable_share(int cluster_blocks, int blocks) {
  return cluster_blocks <= 2 ? 1 : 0.91 * (1 - 16 * blocks % cluster_blocks / (16.0 * blocks));
}

/// The row kernel must promise this much more than another plan, since the estimates of both can be wrong.
inline constexpr double row_caution = 1.08;

}  // namespace kronkit::detail::factorwise
