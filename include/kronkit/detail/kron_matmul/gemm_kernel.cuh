// Applies one factor that is too big to stay in shared memory: a GEMM, whose columns are all the other indices of X.
//
// A block owns the sums for some columns and some outputs, and each warp a part of them. Panels of X and of the factor
// pass through a ring of stages, a cache line of the summed index at a time, each laid out as it lies in global memory.
// Past the end of that index both panels hold zeros, so no Inf meets a padding zero. Rows past an edge repeat the
// first.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/kron_matmul/gemm_panel.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstddef>

namespace kronkit::detail::factorwise {

template <class Unit>
struct gemm_policy {
  using unit = Unit;
  using element = typename Unit::element;
  using scalar = accumulator_t<element>;
  using data = operands<element>;

  static constexpr gemm_tuning tuning = gemm_tuning_for(Unit::kind, sizeof(element), sizeof(typename Unit::sum));
  static constexpr int threads = tuning.threads();
  static constexpr int columns = tuning.columns();
  static constexpr int outputs = tuning.outputs();
  static constexpr int column_warps = tuning.column_warps;
  static constexpr int fragments = tuning.fragments;
  static constexpr int depth = tuning.depth;
  static constexpr int stages = tuning.stages;

  using data_panel = panel<element, columns, depth>;
  using factor_panel = panel<element, outputs, depth>;

  struct storage {
    data_panel x[stages];
    factor_panel factor[stages];
    scalar column_weights[columns];
    index_t column_sources[columns];
    index_t column_targets[columns];
    index_t output_sources[outputs];
  };
};

/// Finds where a block's columns and outputs lie in global memory. Returns its first output.
template <class Policy>
KRONKIT_DEVICE index_t locate_block(const gemm_pass& pass, const typename Policy::data& data, index_t number,
                                    typename Policy::storage& shared) {
  static_assert(Policy::columns <= Policy::threads && Policy::outputs <= Policy::threads);
  const index_t first_output = pass.output_blocks.take_digit(number) * Policy::outputs;
  const index_t first_column = pass.column_blocks.take_digit(number) * Policy::columns;
  const index_t batch = number;
  const auto i = static_cast<int>(threadIdx.x);
  if (i < Policy::columns) {
    const bool exists = first_column + i < pass.columns.size;
    const origin at = pass.columns.locate(first_column + (exists ? i : 0));
    typename Policy::scalar weight[1];
    find_weights<typename Policy::element>(pass.finish, batch, at.diagonal, false, weight);
    shared.column_weights[i] = weight[0] * data.alpha;
    shared.column_sources[i] = at.source + batch * pass.source_batch_stride;
    shared.column_targets[i] = exists ? at.target + batch * pass.target_batch_stride : -1;
  }
  if (i < Policy::outputs) {
    const index_t output = first_output + (first_output + i < pass.out ? i : 0);
    shared.output_sources[i] = output * pass.factor.out_stride + batch * pass.factor.batch_stride;
  }
  return first_output;
}

/// The work of one block, once it is located.
template <class Policy>
class gemm_block {
  using Unit = typename Policy::unit;
  using T = typename Policy::element;
  using scalar = typename Policy::scalar;
  static constexpr int depth = Policy::depth;
  static constexpr int ahead = Policy::stages - 1;

 public:
  KRONKIT_DEVICE gemm_block(const gemm_pass& pass, const typename Policy::data& data, typename Policy::storage& shared,
                            index_t first_output)
      : pass_(pass),
        data_(data),
        shared_(shared),
        x_loader_(pass.data_panel, data.source, false, shared.column_sources),
        factor_loader_(pass.factor_panel, pass.factor.data, pass.factor.real, shared.output_sources),
        first_output_(first_output),
        has_outputs_(__any_sync(all_lanes, first_output + warp_output() < pass.out ? 1 : 0) != 0) {}

  /// The first rounds only fill the ring. Each later one refills the stage that the round before it has used.
  KRONKIT_DEVICE void multiply() {
    const bool x_by_depth = pass_.data_panel.depth_is_fastest;
    const bool factor_by_depth = pass_.factor_panel.depth_is_fastest;
    KRONKIT_NO_UNROLL
    for (index_t next_k = 0; next_k < pass_.in + ahead * depth; next_k += depth) {
      if (next_k == ahead * depth && pass_.quick_rounds > 0) {
        with_constant<4>(1 + (x_by_depth ? 1 : 0) + (factor_by_depth ? 2 : 0), [&](auto layouts) {
          constexpr int number = decltype(layouts)::value - 1;
          run_quick_rounds<number % 2 == 1, number / 2 == 1>();
        });
        next_k += index_t{pass_.quick_rounds} * depth;
      }
      const bool filled = next_k >= ahead * depth;
      if (filled) {
        wait_for_stage();
      }
      if (next_k < pass_.in) {
        const auto left = static_cast<int>(smaller<index_t>(pass_.in - next_k, depth));
        x_loader_.start_loading(shared_.x[refilled_], next_k, left);
        factor_loader_.start_loading(shared_.factor[refilled_], next_k, left);
      }
      arch::cp_async_commit();
      if (filled) {
        KRONKIT_NO_UNROLL
        for (int k = 0; k < depth; k += depth / 2) {
          accumulate_half(k, x_by_depth, factor_by_depth);
        }
      }
      refilled_ = used();
    }
  }

  KRONKIT_DEVICE void store() {
    constexpr int count = 2 * Policy::fragments;
    const index_t first = first_output_ + warp_output() + lane() % 4 * 2;
    const auto outputs_left = static_cast<int>(smaller<index_t>(pass_.out - first, Policy::outputs));
    const auto output = [](int i) { return i / 2 * fragment_outputs + i % 2; };
    KRONKIT_UNROLL
    for (int row = 0; row < 4; ++row) {
      const index_t start = shared_.column_targets[lane_column() + 8 * row];
      if (start < 0) {
        continue;
      }
      const scalar weight = shared_.column_weights[lane_column() + 8 * row];
      const index_t offset = start + first * pass_.out_stride;
      // All loads of a row come before its stores, which they could not pass.
      T old[count] = {};
      KRONKIT_UNROLL
      for (int i = 0; i < count; ++i) {
        if (pass_.finish.reads_target && output(i) < outputs_left) {
          old[i] = load_element(data_.target + offset + output(i) * pass_.out_stride);
        }
      }
      KRONKIT_UNROLL
      for (int i = 0; i < count; ++i) {
        const scalar sum = conjugate_if(pass_.finish.conjugate, convert<scalar>(sums_.at(row, i / 2, i % 2)));
        if (output(i) < outputs_left) {
          store_element(data_.target + offset + output(i) * pass_.out_stride,
                        convert<T>(multiply_add(data_.beta, convert<scalar>(old[i]), weight * sum)));
        }
      }
    }
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE int used() const { return refilled_ == ahead ? 0 : refilled_ + 1; }

  KRONKIT_DEVICE static void wait_for_stage() {
    arch::cp_async_wait<ahead - 1>();
    __syncthreads();
  }

  /// The bulk of the rounds, where both sources come in whole vectors. All warps leave the barrier together, so the
  /// matrix unit idles for whatever they do before they multiply. Here every address is a constant from the first.
  template <bool XByDepth, bool FactorByDepth>
  KRONKIT_DEVICE void run_quick_rounds() {
    auto x = x_loader_.template quickly<XByDepth>(ahead * depth);
    auto factor = factor_loader_.template quickly<FactorByDepth>(ahead * depth);
    KRONKIT_NO_UNROLL
    for (int round = 0; round < pass_.quick_rounds; ++round) {
      wait_for_stage();
      accumulate_half(0, XByDepth, FactorByDepth);
      x.start_loading(shared_.x[refilled_]);
      factor.start_loading(shared_.factor[refilled_]);
      arch::cp_async_commit();
      accumulate_half(depth / 2, XByDepth, FactorByDepth);
      refilled_ = used();
    }
  }

  KRONKIT_DEVICE void accumulate_half(int first_k, bool x_by_depth, bool factor_by_depth) {
    const auto& x = shared_.x[used()];
    const auto& f = shared_.factor[used()];
    const int slot = Unit::slot_of(lane());
    const int my_k = first_k + Unit::depth_of(slot, 0);
    const T* const my_x = x.values + x.offset(x_by_depth, lane_column(), my_k);
    const T* const my_f = f.values + f.offset(factor_by_depth, warp_output() + Unit::output_of(slot, 0), my_k);
    if (!has_outputs_) {
      return;
    }
    KRONKIT_UNROLL_BY(Unit::kind == unit_kind::plain ? 1 : 4)
    for (int k = 0; k < depth / 2; k += Unit::depth) {
      const auto data = [&](int row, int i) { return my_x[x.offset(x_by_depth, 8 * row, k + Unit::depth_of(0, i))]; };
      const auto factor = [&](int n) {
        typename Unit::factor_fragment entries;
        KRONKIT_UNROLL
        for (int i = 0; i < Unit::lane_outputs * Unit::lane_depth; ++i) {
          const T entry = my_f[f.offset(factor_by_depth, n * fragment_outputs + i / Unit::lane_depth,
                                        k + Unit::depth_of(0, i % Unit::lane_depth))];
          entries.values[i] = convert<typename Unit::operand>(conjugate_if(pass_.factor.conjugate, entry));
        }
        return entries;
      };
      sums_.accumulate(data, factor, pass_.factor.real);
    }
  }

  KRONKIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % warp_size); }
  KRONKIT_DEVICE static int warp() { return static_cast<int>(threadIdx.x / warp_size); }
  KRONKIT_DEVICE static int lane_column() { return warp() % Policy::column_warps * warp_columns + lane() / 4; }
  KRONKIT_DEVICE static int warp_output() {
    return warp() / Policy::column_warps * Policy::fragments * fragment_outputs;
  }

  const gemm_pass& pass_;
  const typename Policy::data& data_;
  typename Policy::storage& shared_;
  panel_loader<T, Policy::columns, depth, Policy::threads> x_loader_;
  panel_loader<T, Policy::outputs, depth, Policy::threads> factor_loader_;
  index_t first_output_;
  bool has_outputs_;
  int refilled_ = 0;
  warp_sums<Unit, Policy::fragments> sums_;
};

inline namespace KRONKIT_TARGET {

template <class Policy>
__global__ void __launch_bounds__(Policy::threads, gemm_blocks_per_multiprocessor)
    gemm_kernel(const __grid_constant__ gemm_pass pass, const __grid_constant__ typename Policy::data data) {
  auto& shared = *reinterpret_cast<typename Policy::storage*>(arch::dynamic_shared());
  arch::launch_dependents();
  const index_t first_output = locate_block<Policy>(pass, data, blockIdx.x, shared);
  arch::wait_for_prerequisites();
  __syncthreads();
  gemm_block<Policy> block(pass, data, shared, first_output);
  block.multiply();
  block.store();
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
