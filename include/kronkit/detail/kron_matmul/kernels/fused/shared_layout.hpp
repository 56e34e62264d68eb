// How a tile, a factor and a table of columns lie in shared memory.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/parameters.hpp>

namespace kronkit::detail::kron_matmul::fused {

struct tiled_axis : axis {
  index_t chunk;         ///< How much of it one tile spans.
  bool is_simt = false;  ///< Whether single lanes apply its factor, or else fragments.
};
using tiled_axes = fixed_list<tiled_axis, max_modes>;

inline bool is_in_tile(const tiled_axis& a) { return a.factor != nullptr || a.chunk > 1; }

/// Calls `visit(axis, stride)` for the axes of the tile in shared memory, and returns its size with padding.
///
/// Lanes would meet in one bank along a stride that is a large power of two. Such a stride is padded if fragments run
/// along it, or if it is the first to hold the columns of a factor that acts within a row of banks. Padding keeps
/// vectors aligned.
template <class Visit>
index_t lay_out_tile(const target& card, const tiled_axes& axes, Visit visit) {
  const int pad = card.element_bytes == 16 ? 2 : larger(4, card.vector_width());
  bool holds_columns = false;
  bool has_padding = false;
  index_t elements = 1;
  for (const tiled_axis& a : axes) {
    if (is_in_tile(a)) {
      const bool by_fragments = a.factor != nullptr && !a.is_simt;
      const bool spans_banks = elements * card.element_bytes >= bank_row_bytes;
      const bool conflicts = spans_banks && elements % (2 * pad) == 0;
      const index_t stride = elements + (conflicts && (by_fragments || (holds_columns && !has_padding)) ? pad : 0);
      has_padding = has_padding || (stride % 8 != 0 && stride > 1 && (spans_banks || !a.is_simt));
      holds_columns = holds_columns || (by_fragments ? stride == 1 : a.is_simt && a.chunk > 2 && !spans_banks);
      visit(a, stride);
      elements = stride * a.chunk;
    }
  }
  return elements;
}

/// Tiles start at a row of banks, and have room to start as far behind it as their source lies in a cache line.
inline int tile_bytes(const target& card, index_t elements) {
  return static_cast<int>(round_up((elements - 1) * card.element_bytes + cache_line_bytes, bank_row_bytes));
}

/// The fragments in which a factor is staged. The narrow instantiation treats each as square.
/// A factor that could be SIMT gets room for its plain rows too, and for the longer table.
struct staged_shape {
  int k_tiles;
  int fragments;
  int bytes;

  staged_shape(const target& card, const tiled_axis& a, bool narrow)
      : k_tiles(
            static_cast<int>(ceil_div(narrow ? round_up(a.chunk, tile::narrow_unit) : a.in, tile::mma_k(card.atom)))),
        fragments(
            static_cast<int>(ceil_div(narrow ? a.chunk : tile::outputs_in_fragments(card, a.in, a.out), tile::mma_n))),
        bytes(k_tiles * tile::mma_k(card.atom) * fragments * tile::mma_n * card.operand_bytes()) {
    bytes += tile::has_lone_output(card, a.in, a.out) ? k_tiles * tile::mma_k(card.atom) * card.element_bytes : 0;
    if (tile::fits_simt(card, a.in, a.out)) {
      const int row_bytes = tile::simt_row_length(card.element_bytes) * larger(card.element_bytes, 4);
      bytes = larger(bytes, round_up(static_cast<int>(a.out) * row_bytes, vector_bytes));
    }
  }
};

inline int table_bytes(const target& card, const tiled_axis& a, index_t columns) {
  const int group = tile::fits_simt(card, a.in, a.out) ? tile::simt_warp_m : tile::warp_m;
  return static_cast<int>(round_up(columns, group) * sizeof(int));
}

/// A sum gathers its terms beside X. A 16-bit result must meet the old values before it is rounded, so in the tile.
/// It asks the call, not the pass, so that a pass fits if the planner's trial of it did.
inline bool needs_second_tile(const request& step, const target& card) {
  return step.is_sum || (card.element_bytes == 2 && (step.job.reads_y || step.job.is_sum));
}

}  // namespace kronkit::detail::kron_matmul::fused
