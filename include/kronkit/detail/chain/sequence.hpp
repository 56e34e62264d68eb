// How a grid of matrices travels between global memory and a tile: as rows, which are whole items, or for interleaved
// storage one element of every item. A lane finds its place within a row once, and from there only adds strides.
#pragma once

#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/tile.hpp>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cstdint>
#include <cstdlib>

namespace kronkit::detail::chain {

/// The bytes from one to the next, at both ends of a copy.
struct step {
  index_t global = 0;
  int shared = 0;

  [[nodiscard]] bool is(int bytes) const { return global == bytes && shared == bytes; }
  [[nodiscard]] bool keeps_alignment() const { return global % vector_bytes == 0 && shared % vector_bytes == 0; }
};

/// Which item of a grid.
struct position {
  index_t chain;
  index_t item;

  [[nodiscard]] KRONKIT_HOST_DEVICE position operator+(int items) const { return {chain, item + items}; }
};

struct sequence {
  item_grid items;
  item_grid exponents;
  step row;
  step line;
  step element;
  fast_divisor line_bytes;
  bool interleaved = false;
  bool transposed = false;  ///< Lines are columns.
  bool backward = false;    ///< A tile keeps the order of memory, so its last item comes first.
  bool contiguous = false;  ///< At both ends, so that a tile is one row.
  bool vectorized = false;  ///< Rows divide into aligned 16-byte vectors, if the first does.

  [[nodiscard]] KRONKIT_HOST_DEVICE bool has_exponents() const { return exponents.data != nullptr; }
  [[nodiscard]] KRONKIT_HOST_DEVICE std::int64_t* exponents_at(position where) const {
    return reinterpret_cast<std::int64_t*>(exponents.at(where.chain, where.item));
  }
};

inline sequence make_sequence(const matrix_grid& grid, const item_grid& exponents, item_shape item,
                              const tile_layout& tile) {
  const bool is_matrix = item.size > 1;
  const step next_item{std::abs(grid.items.item_stride), tile.item_pitch};
  sequence result{grid.items,
                  exponents,
                  next_item,
                  {is_matrix ? grid.line_stride() : item.element_bytes, tile.line_pitch},
                  {is_matrix ? grid.element_stride() : item.element_bytes, tile.element_pitch},
                  fast_divisor(item.line_bytes())};
  result.transposed = grid.row_stride < grid.column_stride;
  result.backward = grid.backward;
  result.interleaved = is_interleaved(grid, item);
  if (result.interleaved) {
    result.row = result.element;
    result.element = next_item;
    result.line = {};
    result.line_bytes = fast_divisor(tile.bytes);  // A row is one line.
  }

  const bool dense_lines = result.element.is(item.element_bytes);
  const bool dense_rows = dense_lines && (result.interleaved || result.line.is(item.line_bytes()));
  const bool lines_vectorize = dense_lines ? item.line_bytes() % vector_bytes == 0
                                           : item.element_bytes % vector_bytes == 0 && result.element.keeps_alignment();
  result.contiguous = dense_rows && !result.interleaved && result.row.is(item.bytes());
  result.vectorized = result.contiguous || (result.row.keeps_alignment() &&
                                            (dense_rows || (lines_vectorize && result.line.keeps_alignment())));
  return result;
}

}  // namespace kronkit::detail::chain
