// Where items lie in a warp's tile of shared memory.
#pragma once

#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/tuning.hpp>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cstdlib>
#include <numeric>

namespace kronkit::detail::chain {

/// A tile mirrors the input, so that copies are straight: its items follow one another, line by line, or they are
/// interleaved. A line is a row or a column, whichever is nearer to contiguous in global memory. Pitches count bytes.
struct tile_layout {
  int slot_count = 0;
  int item_pitch = 0;
  int line_pitch = 0;
  int element_pitch = 0;
  int bytes = 0;
  int swizzle = 0;         ///< The bits of an offset that are flipped, by those of its row of banks.
  int items_per_lane = 0;  ///< 0 where a whole warp holds each matrix.
  int resident_warps = 0;
};

/// Items of an even number of 16-byte vectors would meet in the same banks when each lane reads its own. Padding would
/// make the copies fetch sectors twice, so an item's vectors change places among themselves instead.
constexpr int swizzle_for(int item_bytes) { return (std::gcd(item_bytes, bank_row_bytes) - 1) & -vector_bytes; }

KRONKIT_HOST_DEVICE constexpr int swizzled(int offset, int swizzle) { return offset ^ ((offset >> 3) & swizzle); }

/// Whether the chain index runs faster than both indices of a matrix, and those two act as one.
inline bool is_interleaved(const matrix_grid& grid, item_shape item) {
  return item.size > 1 && grid.items.item_stride != 0 && std::abs(grid.items.item_stride) < grid.element_stride() &&
         grid.line_stride() == saturating_product(item.size, grid.element_stride());
}

constexpr tile_layout packed_tile(item_shape item, int slot_count) {
  return {slot_count, item.bytes(), item.line_bytes(), item.element_bytes,
          round_up(slot_count * item.bytes(), vector_bytes)};
}

constexpr tile_layout interleaved_tile(item_shape item, int slot_count, int padding) {
  const int pitch = slot_count * item.element_bytes + padding;
  return {slot_count, item.element_bytes, item.size * pitch, pitch, item.size * item.size * pitch};
}

constexpr tile_layout lane_tile(item_shape item, bool interleaved, bool has_exponents) {
  const lane_tuning tuning = tune_lanes(item.bytes(), has_exponents);
  const int share = tuning.items_per_lane;
  tile_layout tile = interleaved ? interleaved_tile(item, warp_size * share, 0) : packed_tile(item, warp_size * share);
  tile.swizzle = interleaved ? 0 : swizzle_for(item.bytes());
  tile.items_per_lane = share;
  tile.resident_warps = tuning.resident_warps;
  return tile;
}

/// For a warp that multiplies without tensor cores. Its lines are an odd number of elements apart.
constexpr int spare_bytes(item_shape item) { return round_up((item.size | 1) * item.line_bytes(), vector_bytes); }

constexpr tile_layout warp_tile(item_shape item, bool interleaved) {
  const int warps = warp_fold_warps(padded_size(item), item.parts);
  const int room = tile_bytes_per_multiprocessor / warps - (item.is_integer ? spare_bytes(item) : 0);
  tile_layout tile;
  if (interleaved) {
    // Whole cache lines where there is room, and an odd number of 16-byte vectors apart against bank conflicts.
    const int vectors = 1 << floor_log2(room / (item.size * item.size) / vector_bytes - 1);
    tile = interleaved_tile(item, vectors * vector_bytes / item.element_bytes, vectors > 1 ? vector_bytes : 0);
  } else {
    // Four items fill whole 16-byte vectors. Lines are not padded: a crooked copy costs more than their bank conflicts.
    const int fitting = larger(room / item.bytes(), 1);
    tile = packed_tile(item, fitting < 4 ? fitting : fitting / 4 * 4);
  }
  tile.resident_warps = warps;
  return tile;
}

inline tile_layout make_tile(const call& request) {
  const bool interleaved = is_interleaved(request.input, request.item);
  // A user's item is a matrix of size 1, however many bytes it has.
  return request.item.size == 1 || fits_a_lane(request.item)
             ? lane_tile(request.item, interleaved, request.has_exponents)
             : warp_tile(request.item, interleaved);
}

}  // namespace kronkit::detail::chain
