// How a tile, a factor and a table of columns lie in shared memory.
#pragma once

#include <kronkit/detail/kron_matmul/modes.hpp>

namespace kronkit::detail::factorwise {

inline bool is_in_tile(const axis& a) { return a.factor != nullptr || a.chunk > 1; }

/// Calls `visit(axis, stride)` for the axes of the tile in shared memory, and returns its size with padding.
///
/// Lanes would meet in one bank along a stride that is a large power of two. Such a stride is padded if fragments run
/// along it, or if it is the first to hold the columns of a factor that acts within a row of banks. Padding keeps
/// vectors aligned.
template <class Visit>
index_t lay_out_tile(const machine& card, const axis_list& axes, Visit visit) {
  const int pad = card.element_bytes == 16 ? 2 : larger(4, card.vector_width());
  bool holds_columns = false;
  bool has_padding = false;
  index_t elements = 1;
  for (const axis& a : axes) {
    if (is_in_tile(a)) {
      const bool by_fragments = a.factor != nullptr && !a.by_lanes;
      const bool spans_banks = elements * card.element_bytes >= bank_row_bytes;
      const bool conflicts = spans_banks && elements % (2 * pad) == 0;
      const index_t stride = elements + (conflicts && (by_fragments || (holds_columns && !has_padding)) ? pad : 0);
      has_padding = has_padding || (stride % 8 != 0 && stride > 1 && (spans_banks || !a.by_lanes));
      holds_columns = holds_columns || (by_fragments ? stride == 1 : a.by_lanes && a.chunk > 2 && !spans_banks);
      visit(a, stride);
      elements = stride * a.chunk;
    }
  }
  return elements;
}

/// Tiles start at a row of banks, and have room to start as far behind it as their source lies in a cache line.
inline int tile_bytes(const machine& card, index_t elements) {
  return static_cast<int>(round_up((elements - 1) * card.element_bytes + cache_line_bytes, bank_row_bytes));
}

/// The fragments in which a factor is staged. The narrow build treats each as square.
/// A factor that lanes could apply gets room for their plain rows too, and for their longer table.
struct staged_shape {
  int depths;
  int fragments;
  int bytes;

  staged_shape(const machine& card, const axis& a, bool narrow)
      : depths(static_cast<int>(ceil_div(narrow ? a.chunk : a.in, fragment_depth(card.unit)))),
        fragments(
            static_cast<int>(ceil_div(narrow ? a.chunk : card.outputs_in_fragments(a.in, a.out), fragment_outputs))),
        bytes(depths * fragment_depth(card.unit) * fragments * fragment_outputs * card.factor_bytes) {
    bytes += card.has_lone_output(a.in, a.out) ? depths * fragment_depth(card.unit) * card.element_bytes : 0;
    if (fits_lanes(card, a.in, a.out)) {
      const int row_bytes = lane_row_length(card.element_bytes) * larger(card.element_bytes, 4);
      bytes = larger(bytes, round_up(static_cast<int>(a.out) * row_bytes, vector_bytes));
    }
  }
};

inline int table_bytes(const machine& card, const axis& a, index_t columns) {
  const int group = fits_lanes(card, a.in, a.out) ? lane_step_columns : warp_columns;
  return static_cast<int>(round_up(columns, group) * sizeof(int));
}

/// A sum gathers its terms beside X. A 16-bit result must meet the old values before it is rounded, so in the tile.
inline bool needs_second_tile(const problem& job, const machine& card, bool is_sum) {
  return is_sum || (card.element_bytes == 2 && (job.reads_y || job.is_sum));
}

}  // namespace kronkit::detail::factorwise
