// What the host tells the row kernel, and the sizes that both go by.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cstddef>

namespace kronkit::detail::kron_matmul::row {

/// The kernel has an instantiation for each multiple of the side of an MMA tile, up to where a plane fills a warp's
/// registers.
inline constexpr int mma_size = 8;

constexpr int max_size(bool is_complex) { return is_complex ? 16 : 32; }

/// Floats go without one for 24, whose rows fit a tile of the fused kernel.
constexpr int instantiated_size(int element_bytes, int widest) {
  return element_bytes == 4 && widest > 16 ? 32 : round_up(widest, mma_size);
}

inline constexpr int max_steps = 6;
inline constexpr int plane_steps = 2;  // The first, which are taken together.

/// A multiprocessor's 16 warps form one, two or four blocks: while one waits at a barrier, the others work. The
/// smallest size leaves registers for a fifth block.
inline constexpr int multiprocessor_warps = 16;
inline constexpr int least_block_warps = 4;

KRONKIT_HOST_DEVICE constexpr int resident_warps(int size) { return size == mma_size ? 20 : multiprocessor_warps; }

/// After so many rows a cluster makes way for another, which keeps the card's accesses close together.
inline constexpr int max_cluster_rows = 64;

/// The rows of a staged factor: real ones in sixteens, or both parts of complex ones.
KRONKIT_HOST_DEVICE constexpr int staged_rows(bool is_complex, int size) {
  return is_complex ? 2 * size : round_up(size, 2 * mma_size);
}

/// A factor that takes up to 16 registers stays in them, which spares a quarter of the traffic in shared memory.
KRONKIT_HOST_DEVICE constexpr bool holds_factor(bool is_complex, int size) {
  return staged_rows(is_complex, size) * size <= 8 * warp_size;
}

/// The planes that a warp has in flight. More would spill.
inline constexpr int max_planes_at_once = 8;

KRONKIT_HOST_DEVICE constexpr int planes_at_once(bool is_complex, int size) {
  return larger(1, max_planes_at_once * mma_size * mma_size / (size * size) / (is_complex ? 2 : 1));
}

/// After the planes, small factors of floats are SIMT, since converting would take longer than multiplying.
KRONKIT_HOST_DEVICE constexpr bool is_simt(int element_bytes, int size) { return element_bytes == 4 && size <= 16; }

/// The values of k that such a lane has in flight.
KRONKIT_HOST_DEVICE constexpr int simt_k(int size) { return size == mma_size ? 8 : 4; }

/// A lane takes a 16-byte vector of columns. On DMMA, a warp takes as many as give each lane 32 registers of sums.
KRONKIT_HOST_DEVICE constexpr int unit_columns(int element_bytes, bool is_complex, int size) {
  return is_simt(element_bytes, size) ? 4 : (is_complex ? 256 : 512) / (size == 24 ? 32 : size);
}

/// It lies at the start of shared memory, which leaves the registers to the sums.
struct alignas(vector_bytes) header {
  std::byte* slices[max_size(false)];    ///< Where each lies in the cluster.
  const void* source[max_cluster_rows];  ///< Of the block's slices.
  void* target[max_cluster_rows];        ///< Of the whole row.
};

/// One factor. Offsets and the stride are bytes of shared memory.
struct row_step {
  int factor_offset;
  int table_offset;  ///< The table lists the planes at which its columns start,
  int planes;        ///< of which a slice has so many.
  int stride;
  int in;
  int out;
};

struct parameters {
  tile::grid rows;
  fixed_list<row_step, max_steps> steps;  ///< Fastest first.
  row_step last;                          ///< Once more, at a place that the compiler knows.
  fast_divisor slices;                    ///< That each block has room for,
  int slices_offset;                      ///< from here on.
  fast_divisor plane_units;               ///< The columns of a plane are numbered in so many units.
  int units_each;                         ///< A block's share of the last step.
  int plane_in;                           ///< These four are elements of global memory.
  int plane_out;
  int slice_in;
  int slice_out;
  int line_pairs;          ///< In shared memory, each line of a plane is padded to so many whole pairs.
  fast_divisor odd_lines;  ///< Gives the padding before a place in a plane.
  unsigned cluster_blocks;
  unsigned parts;  ///< Of all rows: one for each block of a cluster.
  bool loads_pairs;
  bool stores_vectors;
};

}  // namespace kronkit::detail::kron_matmul::row
