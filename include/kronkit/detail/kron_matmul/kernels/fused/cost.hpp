// Counts the work of a fused pass.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/parameters.hpp>

#include <cmath>
#include <string_view>

namespace kronkit::detail::kron_matmul::fused {

inline constexpr std::string_view kernel_name = "fused";

/// For a team to begin and end a step.
inline constexpr double step_start_clocks = 100;

/// Teams work on their own tiles, so one computes while others wait for memory. The more, the better the overlap.
inline double lost_overlap(double teams) { return 0.6 / (teams * teams); }

/// A tile's contiguous runs in one buffer, which start at multiples of `alignment`.
struct transfer {
  index_t run_bytes;
  index_t alignment;

  /// How many times longer they take than a plain copy. Shared sectors are cheap only while neighbouring blocks keep in
  /// step, so their figures for 64 bytes are higher than most passes measure: one that falls out of step takes up to
  /// twice as long.
  [[nodiscard]] double slowdown(const target& card) const {
    // For runs under 32 bytes, then from 32, 64, 128 and 256.
    constexpr double losses[5][5] = {{4.5, 2.2, 1.7, 1.12, 1.02},  // They start a cache line,
                                     {5.0, 2.5, 1.8, 1.3, 1.14},   // or a sector.
                                     {9.0, 4.9, 2.3, 1.45, 1.22},  // They share a sector,
                                     {9.0, 4.9, 2.0, 1.45, 1.22},  // in real doubles,
                                     {9.0, 4.9, 3.8, 2.8, 2.5}};   // or in 16-bit values, which are copied one by one.
    const bool is_double = card.element_bytes == 8 && !card.is_complex;
    const int shares_sector = is_double ? 3 : card.element_bytes == 2 && alignment < vector_bytes ? 4 : 2;
    const int start = alignment >= cache_line_bytes ? 0 : alignment >= sector_bytes ? 1 : shares_sector;
    return losses[start][smaller(floor_log2(run_bytes / 16), 4)];
  }
};

struct tile_traffic {
  transfer source;
  transfer target;
  double elements;  ///< Of one tile, with each factor's larger extent.
  double tiles;
  double factor_entries;
  double table_digits;  ///< The columns of all steps, times the axes that each is located along.
  bool own_factors;
};

inline work count_work(const request& step, const target& card, const tile_traffic& traffic,
                       tile::column_cost each_element, int teams) {
  constexpr double single_copy_clocks = 0.1;  // For an element that is not copied in a vector, in and out.
  constexpr double staging_clocks = 0.5;      // For an entry of a factor.
  constexpr double own_tile_clocks = 400;     // To find and balance a tile that has its own factors.
  const double tiles_each = std::ceil(traffic.tiles / card.multiprocessors);
  const double elements = larger(traffic.tiles / card.multiprocessors, 1.0) * traffic.elements;
  const double stagings = traffic.own_factors ? tiles_each : 1;
  const double written = step.elements_out() * (step.reads_target() ? 2 : 1);
  const double factors = traffic.own_factors ? traffic.tiles * traffic.factor_entries : 0;
  const double moved =
      step.elements_in() * traffic.source.slowdown(card) + written * traffic.target.slowdown(card) + factors;
  const double moving =
      moved / smaller<double>(traffic.tiles, card.multiprocessors) * card.element_bytes / card.rates->dram_bytes;
  const bool vectorized = (traffic.source.alignment | traffic.target.alignment) % vector_bytes == 0;
  const auto runs_each = [&](const transfer& side) { return card.element_bytes / static_cast<double>(side.run_bytes); };
  const double scattering = 2 * (runs_each(traffic.source) + runs_each(traffic.target));

  work cost;
  cost.start = card.rates->launch_clocks;
  cost.latency = card.rates->memory_latency * (1 + step.dense.size) * std::ceil(stagings / smaller(teams, max_teams)) +
                 0.2 * traffic.table_digits + (traffic.own_factors ? 0 : 0.5 * traffic.factor_entries);
  card.add_transfer(cost, moving, (step.elements_in() + step.elements_out() + factors) * card.element_bytes);
  cost.math = elements * each_element.math * card.slowdown_against_hopper();
  cost.access = elements * (each_element.access + (vectorized ? 0 : single_copy_clocks) + scattering) +
                stagings * (traffic.factor_entries * staging_clocks + (traffic.own_factors ? own_tile_clocks : 0));
  cost.exposed = lost_overlap(teams) * (teams == 1 ? 1.4 : 1) * smaller(cost.dram + cost.l2, cost.math + cost.access);
  // The warps that share out the outputs of a wide factor wait for each other in every round.
  bool is_wide = false;
  for (const mode* m : step.dense) {
    is_wide = is_wide || (m->out > 80 && card.atom == atom_kind::dmma);
  }
  cost.exposed += is_wide ? 0.6 * cost.math / teams : 0;
  cost.beta = step.reads_target() ? 0.3 * (cost.math + cost.access) : 0;
  cost.access *= card.element_bytes == 8 && !card.is_complex ? 1.6 : 1;
  return cost;
}

}  // namespace kronkit::detail::kron_matmul::fused
