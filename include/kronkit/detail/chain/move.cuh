// Moves items between global memory and a tile. A layout is only a set of strides here, so one kernel serves all.
#pragma once

#include <kronkit/detail/arch/shared_memory.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/core/access.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace kronkit::detail::chain {

/// Bytes that move in one instruction.
template <int Bytes>
using piece = std::conditional_t<Bytes % 4 == 0, aligned_vector<std::uint32_t, ceil_div(Bytes, 4)>,
                                 aligned_vector<std::uint8_t, Bytes>>;

/// 2^shift neighbouring lanes that fold one run, and their share of the warp's tile.
struct subwarp {
  int shift;
  int lane;
  std::byte* tile;
  int start;  ///< The offset of the subwarp's first slot.

  [[nodiscard]] KRONKIT_DEVICE int size() const { return 1 << shift; }
};

/// The offsets of the subwarp's slots, in the order of the chain.
struct slot_walk {
  int first;
  int step;

  KRONKIT_DEVICE slot_walk(const pass& job, const subwarp& group, const sequence& from, int count)
      : first(group.start + (from.backward ? larger(count - 1, 0) * job.tile.item_pitch : 0)),
        step(from.backward ? -job.tile.item_pitch : job.tile.item_pitch) {}
};

/// Elements of ElementBytes are known to be aligned to WordBytes.
template <int ElementBytes, int WordBytes, bool MaySwizzle>
class mover {
 public:
  /// Fills the subwarp's first `count` slots. The whole warp calls it, and may then read them.
  KRONKIT_DEVICE static void load(const pass& job, const subwarp& group, const sequence& from, index_t chain,
                                  index_t first, int count) {
    __syncwarp();
    move_items(job, group, from, chain, first, count, [](auto* shared, const auto* global) {
      if constexpr (sizeof(*shared) >= 4) {
        arch::cp_async<sizeof(*shared)>(shared, global);
      } else {
        *shared = *global;
      }
    });
    arch::cp_async_commit();
    arch::cp_async_wait<0>();
    __syncwarp();
  }

  /// Writes the subwarp's first `count` slots to the output. The whole warp calls it.
  KRONKIT_DEVICE static void store(const pass& job, const subwarp& group, index_t chain, index_t first, int count) {
    __syncwarp();
    move_items(job, group, job.output, chain, first, count,
               [](const auto* shared, auto* global) { *global = *shared; });
  }

 private:
  struct rectangle {
    std::byte* global;
    int rows;
    int row_bytes;
  };

  template <class Move>
  KRONKIT_DEVICE static void move_items(const pass& job, const subwarp& group, const sequence& items, index_t chain,
                                        index_t first, int count, Move move) {
    if (count == 0) {
      return;
    }
    const auto move_piece = [&](auto* global, int offset) {
      move(reinterpret_cast<decltype(global)>(group.tile + swizzled(offset, MaySwizzle ? job.tile.swizzle : 0)),
           global);
    };
    const int elements = job.size * job.size;
    const int rows = items.contiguous ? 1 : items.interleaved ? elements : count;
    const int row_elements = items.contiguous ? count * elements : items.interleaved ? count : elements;
    const rectangle area{items.items.at(chain, items.backward ? first + count - 1 : first), rows,
                         row_elements * ElementBytes};
    if (WordBytes == vector_bytes || (items.vectorized && area.row_bytes % vector_bytes == 0 &&
                                      is_aligned(area.global, vector_bytes) && group.start % vector_bytes == 0)) {
      move_rows<vector_bytes>(group, items, area, move_piece);
    } else {
      move_rows<WordBytes>(group, items, area, move_piece);
    }
  }

  /// The subwarp spreads over as much of a row as it can, and then over rows.
  template <int Bytes, class Move>
  KRONKIT_DEVICE static void move_rows(const subwarp& group, const sequence& items, const rectangle& area, Move move) {
    const int pieces = area.row_bytes / Bytes;
    if (items.contiguous) {
      const int stride = Bytes << group.shift;
      move_pieces<Bytes>(group.start + group.lane * Bytes, area.global + group.lane * Bytes, {stride, stride},
                         (pieces - group.lane + group.size() - 1) >> group.shift, move);
      return;
    }
    const int across = smaller(32 - __clz(pieces - 1), group.shift);
    const int down = group.shift - across;
    const int row = group.lane >> across;
    const int rows = (area.rows - row + (1 << down) - 1) >> down;
    const step next{items.row.global << down, items.row.shared << down};
    const int shared = group.start + row * items.row.shared;
    std::byte* const global = area.global + row * items.row.global;
    KRONKIT_NO_UNROLL
    for (int at = (group.lane - (row << across)) * Bytes; at < area.row_bytes; at += Bytes << across) {
      auto line = static_cast<std::uint32_t>(at);
      const std::uint32_t in_line = items.line_bytes.take_digit(line);
      const std::uint32_t element = in_line / ElementBytes;
      const std::uint32_t rest = Bytes >= ElementBytes ? 0 : in_line % ElementBytes;
      move_pieces<Bytes>(shared + (line * items.line.shared + element * items.element.shared + rest),
                         global + (line * items.line.global + element * items.element.global + rest), next, rows, move);
    }
  }

  template <int Bytes, class Move>
  KRONKIT_DEVICE static void move_pieces(int shared, std::byte* global, step next, int count, Move move) {
    const auto move_one = [&] {
      move(reinterpret_cast<piece<Bytes>*>(global), shared);
      shared += next.shared;
      global += next.global;
    };
    KRONKIT_NO_UNROLL
    for (; count >= 4; count -= 4) {
      move_one(), move_one(), move_one(), move_one();
    }
    KRONKIT_NO_UNROLL
    for (; count > 0; --count) {
      move_one();
    }
  }
};

}  // namespace kronkit::detail::chain
