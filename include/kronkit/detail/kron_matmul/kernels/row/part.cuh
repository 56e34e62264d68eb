// Which part of which rows a block of the row kernel has. Clusters take the rows in turns.
#pragma once

#include <kronkit/detail/arch/cache_hints.cuh>
#include <kronkit/detail/arch/cluster.cuh>
#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/kron_matmul/kernels/row/parameters.hpp>
#include <kronkit/detail/tile/copy.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::kron_matmul::row {

KRONKIT_DEVICE int block_warps() { return static_cast<int>(blockDim.x / warp_size); }

KRONKIT_DEVICE header& shared_header() { return *tile::shared_at<header>(0); }

template <class T>
KRONKIT_DEVICE tile::scaling<T>& shared_scaling() {
  return *tile::shared_at<tile::scaling<T>>(sizeof(header));
}

KRONKIT_DEVICE int* plane_table(const row_step& step) { return tile::shared_at<int>(step.table_offset); }

template <class T>
struct row_part {
  const parameters& pass;
  const tile::operands<T>& data;

  [[nodiscard]] KRONKIT_DEVICE bool has_row(int turn) const { return number(turn) < pass.parts; }

  /// Each thread finds one, and notes it in the header.
  KRONKIT_DEVICE void find_rows() const {
    if (const auto turn = static_cast<int>(threadIdx.x); turn < max_cluster_rows && has_row(turn)) {
      const unsigned part = data.backwards ? pass.parts - 1 - number(turn) : number(turn);
      const tile::origin at = pass.rows.locate(static_cast<int>(part / pass.cluster_blocks));
      shared_header().source[turn] = data.source + at.source + first_slice() * pass.slice_in;
      shared_header().target[turn] = data.target + at.target;
    }
  }

  [[nodiscard]] KRONKIT_DEVICE int first_slice() const {
    return arch::cluster_rank() * static_cast<int>(pass.slices.divisor);
  }
  [[nodiscard]] KRONKIT_DEVICE int slices_in() const { return slices_of(pass.last.in); }
  [[nodiscard]] KRONKIT_DEVICE int slices_out() const { return slices_of(pass.last.out); }

  KRONKIT_DEVICE static const T* source(int turn) {
    return arch::as_global(static_cast<const T*>(shared_header().source[turn]));
  }
  KRONKIT_DEVICE static T* row_target(int turn) {
    return arch::as_global(static_cast<T*>(shared_header().target[turn]));
  }
  [[nodiscard]] KRONKIT_DEVICE T* target(int turn) const { return row_target(turn) + first_slice() * pass.slice_out; }

  KRONKIT_DEVICE void prefetch_source(int turn) const {
    if (threadIdx.x == 0 && has_row(turn)) {
      prefetch(source(turn), slices_in() * pass.slice_in);
    }
  }

  KRONKIT_DEVICE void prefetch_old_values(int turn) const {
    if (threadIdx.x == 0 && data.reads_target) {
      prefetch(target(turn), slices_out() * pass.slice_out);
    }
  }

 private:
  KRONKIT_DEVICE static unsigned number(int turn) { return blockIdx.x + turn * gridDim.x; }

  [[nodiscard]] KRONKIT_DEVICE int slices_of(int all) const {
    return larger(0, smaller(all - first_slice(), static_cast<int>(pass.slices.divisor)));
  }

  /// Asks L2 for the whole vectors among the elements.
  KRONKIT_DEVICE static void prefetch(const T* from, int elements) {
    const auto skipped = static_cast<int>(-reinterpret_cast<std::uintptr_t>(from) % vector_bytes);
    if (const int bytes = (elements * static_cast<int>(sizeof(T)) - skipped) & -vector_bytes; bytes > 0) {
      arch::prefetch_range(reinterpret_cast<const std::byte*>(from) + skipped, bytes);
    }
  }
};

}  // namespace kronkit::detail::kron_matmul::row
