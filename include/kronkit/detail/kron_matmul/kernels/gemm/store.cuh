// The GEMM kernel's sums on their way out: from shared memory to the target, or through scratch memory if K is split.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/parameters.hpp>
#include <kronkit/detail/tile/epilogue.cuh>

#include <cstdint>

namespace kronkit::detail::kron_matmul::gemm {

/// The offset of a result is the sum of those of its two rows.
KRONKIT_DEVICE index_t* row_targets(const parameters& pass) { return tile::shared_at<index_t>(pass.targets_offset); }

template <class T>
KRONKIT_DEVICE multiplier<accumulator_t<T>>* column_weights(const parameters& pass) {
  return tile::shared_at<multiplier<accumulator_t<T>>>(pass.weights_offset);
}

template <class T>
KRONKIT_DEVICE T load_old(const parameters& pass, const T* at) {
  return is_complex_v<T> && pass.has_aligned_target ? *at : load_element(at);
}

template <class T>
KRONKIT_DEVICE void store_result(const parameters& pass, T* at, T value) {
  if (is_complex_v<T> && pass.has_aligned_target) {
    *at = value;
  } else {
    store_element(at, value);
  }
}

/// A thread has one place along the fast side, and steps along the other. `is_weighted` is false if all weights are 1.
template <class T>
KRONKIT_DEVICE void store_tile(const parameters& pass, const tile::operands<T>& data, int fast_rows, int slow_rows,
                               bool conjugate, bool is_weighted) {
  using scalar = accumulator_t<T>;
  constexpr int together = 8;  // The load of an old value cannot pass the store before it.
  std::uint32_t line = threadIdx.x;
  const auto fast = static_cast<int>(pass.stores.line.take_digit(line));
  const int step = pass.stores.lines;
  if (fast >= fast_rows || static_cast<int>(line) >= step) {
    return;
  }
  const panel& slow_panel = pass.panels[1 - pass.fast_side];
  const index_t* const offsets = row_targets(pass) + slow_panel.first_row;
  const index_t mine = row_targets(pass)[pass.panels[pass.fast_side].first_row + fast];
  const scalar* const sums = tile::shared_at<scalar>(pass.stages_offset) + fast;
  const int k_warp_pitch = slow_panel.rows * pass.sums_pitch;
  const bool is_split = pass.splits.base > 1;
  const auto result = [&](int slow) {
    scalar sum = sums[slow * pass.sums_pitch];
    KRONKIT_NO_UNROLL
    for (int w = 1; w < pass.k_warps; ++w) {
      sum = sum + sums[slow * pass.sums_pitch + w * k_warp_pitch];
    }
    sum = conjugate_if(conjugate, sum);
    return is_weighted ? column_weights<T>(pass)[pass.fast_side == pass.x_side ? fast : slow](sum) : sum;
  };

  if (!is_split && !data.reads_target && pass.k_warps == 1 && !is_weighted && !(is_complex_v<T> && conjugate)) {
    T* const target = data.target + mine;
    KRONKIT_UNROLL_BY(4)
    for (auto slow = static_cast<int>(line); slow < slow_rows; slow += step) {
      store_result(pass, target + offsets[slow], convert<T>(sums[slow * pass.sums_pitch]));
    }
    return;
  }
  if (is_split || !data.reads_target) {
    KRONKIT_NO_UNROLL
    for (auto slow = static_cast<int>(line); slow < slow_rows; slow += step) {
      const scalar value = result(slow);
      if (is_split) {
        static_cast<scalar*>(data.scratch)[mine + offsets[slow]] = value;
      } else {
        store_result(pass, data.target + mine + offsets[slow], convert<T>(value));
      }
    }
    return;
  }
  KRONKIT_NO_UNROLL
  for (auto first = static_cast<int>(line); first < slow_rows; first += together * step) {
    T old[together];
    KRONKIT_UNROLL
    for (int i = 0; i < together; ++i) {
      old[i] = first + i * step < slow_rows ? load_old(pass, data.target + mine + offsets[first + i * step]) : T{};
    }
    KRONKIT_UNROLL
    for (int i = 0; i < together; ++i) {
      if (const int slow = first + i * step; slow < slow_rows) {
        store_result(pass, data.target + mine + offsets[slow], tile::plus_beta(data, result(slow), old[i]));
      }
    }
  }
}

inline namespace KRONKIT_TARGET {

/// Adds up the splits, always in the same order.
template <class T>
__global__ void __launch_bounds__(reduction_threads)
    add_splits_kernel(const __grid_constant__ parameters pass, const __grid_constant__ reduction job,
                      const __grid_constant__ tile::operands_base<T> data) {
  using scalar = accumulator_t<T>;
  arch::launch_dependents();
  const auto results = static_cast<int>(job.results.divisor);
  const auto sharers = static_cast<int>(job.results.quotient(reduction_threads));
  std::uint32_t first_split = threadIdx.x;
  const index_t result = index_t{blockIdx.x} * results + job.results.take_digit(first_split);
  const bool exists = result < job.count;
  index_t batch = exists ? result : 0;
  const index_t fast = job.fast.take_digit(batch);
  const index_t slow = job.slow.take_digit(batch);
  const bool x_is_fast = pass.fast_side == pass.x_side;
  T* const at = data.target + pass.columns.locate(x_is_fast ? fast : slow).target +
                (x_is_fast ? slow : fast) * pass.target_out_stride + batch * pass.target_batch_stride;
  arch::wait_for_prerequisites();

  const bool stores = exists && first_split == 0;
  const T old = stores && data.reads_target ? load_element(at) : T{};
  scalar sum{};
  KRONKIT_UNROLL_BY(4)
  for (index_t split = first_split; split < (exists ? pass.splits.base : 0); split += sharers) {
    sum = sum + static_cast<const scalar*>(data.scratch)[split * job.count + result];
  }
  auto* const shares = tile::shared_at<scalar>(0) + threadIdx.x;
  *shares = sum;
  __syncthreads();
  if (stores) {
    for (int i = 1; i < sharers; ++i) {
      sum = sum + shares[i * results];
    }
    store_element(at, tile::plus_beta(data, sum, old));
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::gemm
