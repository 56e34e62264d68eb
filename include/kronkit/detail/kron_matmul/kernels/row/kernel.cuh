// Applies three to six small factors to contiguous rows in one trip through memory.
//
// A cluster of blocks owns one row at a time, which spans the indices of the pass's factors. Each block holds some
// slices of it, along the slowest index. It applies the two fastest factors while it loads them, and the middle ones
// in place. For the last factor it reads its share of the columns from all blocks, and stores their results.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/row/config.hpp>
#include <kronkit/detail/kron_matmul/kernels/row/planes.cuh>
#include <kronkit/detail/kron_matmul/kernels/row/staging.cuh>
#include <kronkit/detail/kron_matmul/kernels/row/stores.cuh>

namespace kronkit::detail::kron_matmul::row {

/// Other blocks may still be reading the row before this one, so each warp waits for them before its first store.
template <int Size, class T>
KRONKIT_DEVICE void load_planes(const row_part<T>& mine, int turn) {
  const int count = mine.slices_in() * mine.pass.steps[1].planes;
  plane_batch<T, Size> batch(mine.pass, count);
  const int start = tile::warp_id() * batch.planes;
  KRONKIT_NO_UNROLL
  for (int first = start; first < count; first += block_warps() * batch.planes) {
    batch.load_and_apply_fast_factor(mine.source(turn), first);
    if (first == start) {
      arch::cluster_wait();
    }
    batch.apply_slow_factor_and_store(first);
  }
  if (start >= count) {
    arch::cluster_wait();
  }
}

template <int Size, class T>
KRONKIT_DEVICE void apply_middle_factor(const row_part<T>& mine, const row_step& step) {
  const auto slice = [&](int k) { return arch::dynamic_shared() + k * step.stride; };
  const auto units = static_cast<int>(mine.slices_in() * step.planes * mine.pass.plane_units.divisor);
  for_each_group<column_group<T, Size>>(mine, step, 0, units, slice, [&](auto& y) { put_back<T>(y, step, slice); });
}

template <int Size, class T>
KRONKIT_DEVICE void apply_last_factor(const row_part<T>& mine, int turn) {
  const parameters& pass = mine.pass;
  const auto slice = [](int k) { return shared_header().slices[k]; };
  const int begin = arch::cluster_rank() * pass.units_each;
  const int end = smaller(begin + pass.units_each, static_cast<int>(pass.last.planes * pass.plane_units.divisor));
  for_each_group<column_group<T, Size>>(mine, pass.last, begin, end, slice, [&](auto& y) {
    pass.stores_vectors ? store_vectors(mine, turn, y) : put_back<T>(y, pass.last, slice);
  });
}

inline namespace KRONKIT_TARGET {

template <class T, int Size>
__global__ void __launch_bounds__(resident_warps(Size) * warp_size, 1)
    row_kernel(const __grid_constant__ parameters pass, const __grid_constant__ tile::operands<T> data) {
  using arch::release;
  const row_part<T> mine{pass, data};
  arch::launch_dependents();
  mine.find_rows();
  mine.prefetch_source(0);
  stage_steps<T, Size>(pass, data);
  arch::wait_for_prerequisites();
  __syncthreads();
  arch::cluster_arrive<release::nothing>();

  KRONKIT_NO_UNROLL
  for (int turn = 0; mine.has_row(turn); ++turn) {
    load_planes<Size>(mine, turn);
    mine.prefetch_old_values(turn);
    KRONKIT_NO_UNROLL
    for (int s = plane_steps; s + 1 < pass.steps.size; ++s) {
      __syncthreads();
      apply_middle_factor<Size>(mine, pass.steps[s]);
    }
    arch::cluster_arrive<release::own_shared_memory>();
    mine.prefetch_source(turn + 1);  // Any sooner, and the rows would crowd each other out of L2.
    arch::cluster_wait();
    apply_last_factor<Size>(mine, turn);
    if (!pass.stores_vectors) {
      arch::cluster_arrive<release::everything>();
      arch::cluster_wait();
      store_slices(mine, turn);
    }
    arch::cluster_arrive<release::nothing>();  // What it has read has gone into its stores, so the reads are over.
  }
  arch::cluster_wait();  // A block's shared memory ends with it.
}

template <class T, int Size = max_size(is_complex_v<T>)>
auto kernel_of_size(int size) {
  if constexpr (Size > mma_size) {
    if (size < Size) {
      return kernel_of_size<T, Size - mma_size>(size);
    }
  }
  return row_kernel<T, instantiated_size(sizeof(T), Size)>;
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  if constexpr (tile::tensor_core_kind<T> == atom_kind::dmma) {
    const auto kernel = kernel_of_size<T>(chosen.size);
    const index_t rows = chosen.kernel.rows.size;
    const int resident = larger(1, queue.resident_clusters(kernel, chosen.shape));
    arch::launch_shape shape = chosen.shape;
    shape.blocks = smaller(rows, ceil_div(rows, resident * max_cluster_rows) * resident) * shape.cluster_blocks;
    queue.launch(kernel, shape, chosen.kernel, data);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::row
