// What the host tells the fused kernel, and the sizes that both go by.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>
#include <kronkit/detail/tile/mode_product/step.hpp>

#include <cstdint>

namespace kronkit::detail::kron_matmul::fused {

using tile::copy_axis;
using tile::copy_map;
using tile::mode_step;
using tile::origin;
using tile::step_kind;

/// Each takes a named barrier.
inline constexpr int max_teams = 16;

/// So many teams load their first tile while the factors are staged. More would hold up the factors' own loads.
inline constexpr int early_teams = 2;

/// Cards that multiply by FFMA have so much of it for each byte that small factors wait for memory anyway.
constexpr bool has_narrow_instantiation(atom_kind atom) { return atom != atom_kind::ffma; }

/// 24 warps have 80 registers a thread, and 16 warps have 128.
constexpr int block_warps(bool narrow, int accumulator_bytes) { return narrow && accumulator_bytes <= 8 ? 24 : 16; }

/// Hands a block's tiles to whichever of its teams is free. It lies at the start of shared memory.
struct alignas(vector_bytes) scheduler_state {
  std::uint32_t issued;
  std::uint32_t served;
  std::uint32_t next_turn[max_teams];
  origin current[max_teams];  ///< Kept here, to leave the registers to the sums.
};

/// Offsets are bytes of shared memory.
struct parameters {
  int teams;
  int team_warps;
  int loading_teams;  ///< At one time.
  int team_offset;    ///< Before it lie the tables and the shared factors.
  int team_bytes;
  int tile_bytes;
  int scaling_offset;  ///< It lies with the factors.
  int bundle_shift;    ///< A block takes 2^bundle_shift neighbouring tiles in a row.
  atom_kind atom;
  bool preloads;     ///< The old values of the target start out in a second tile, to which the steps add.
  bool own_factors;  ///< Each team then keeps its factors behind its tiles.
  tile::fused_diagonals diagonals;
  fixed_list<mode_step, max_pass_leaves> steps;
  tile::tile_axes axes;
  tile::grid tiles;
  copy_map load;
  copy_map store;
};

}  // namespace kronkit::detail::kron_matmul::fused
