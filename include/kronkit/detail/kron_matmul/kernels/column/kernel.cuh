// Applies one factor of middling size to floats or doubles, on the FP64 tensor cores.
//
// The factor fills most of shared memory, so X goes around it. A warp owns 16 whole columns at a time: it loads them
// from global memory straight into fragments, a chunk ahead of the one that it multiplies, and stores its sums straight
// back. After the factor is staged, no warp waits for another. Past the end of a column both operands are zero.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/column/access.cuh>
#include <kronkit/detail/tile/epilogue.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <type_traits>

namespace kronkit::detail::kron_matmul::column {

/// A lane's two entries of a fragment of the factor.
using factor_entries = tile::dmma_k8::pair;

template <class T>
KRONKIT_DEVICE tile::scaling<T>& shared_scaling() {
  return *tile::shared_at<tile::scaling<T>>(0);
}

/// In the order in which lanes load it: by k tile, then fragment, then lane.
template <class T>
KRONKIT_DEVICE void stage_factor(const parameters& pass, const tile::operands<T>& data) {
  const tile::team us = tile::team::whole_block();
  const tile::factor_stager<T, double> stager{data.factors + data.first_dense,
                                              1,
                                              static_cast<unsigned>(pass.source.length),
                                              0,
                                              tile::shared_at<double>(tile::scaling_bytes),
                                              pass.k_tiles * pass.fragments * 2 * warp_size};
  // A thread's entries are all of one lane (g, t), which supplies those for sum g % 2 of the lanes whose t is g / 2.
  const int lane = us.thread() / 2 % warp_size;
  const int n = lane_quad{pass.pairs, lane / 8}.position(lane / 4 % 2);
  const int k = lane_quad{pass.pairs, lane}.position(us.thread() % 2);
  stager.start(us, [&](unsigned entry) {
    unsigned k_tile = entry / (2 * warp_size);
    const unsigned fragment = tile::take_small_digit(k_tile, pass.fragments);
    return tile::entry_index{smaller(fragment * tile::mma_n + n, pass.target.length - 1U), k_tile * tile_k + k};
  });
  arch::cp_async_commit();
  tile::balance(data, data.factors, 0, us, shared_scaling<T>());
  arch::cp_async_wait<0>();
  stager.finish_lone(us, tile::step_shift(data, shared_scaling<T>(), 0, 1));
}

/// What a warp does to its tiles.
template <class T>
class column_warp {
  static constexpr int chunk_tiles = k_tiles_in_chunk(sizeof(T));

 public:
  KRONKIT_DEVICE column_warp(const parameters& pass, const tile::operands<T>& data, index_t tile)
      : pass_(pass),
        data_(data),
        mine_{pass.pairs, static_cast<int>(threadIdx.x % warp_size)},
        source_(source_of(tile)) {
    load_chunk();
  }

  /// Sums up the tile whose first chunk is on its way, and leaves that of the next one on its way.
  KRONKIT_DEVICE void multiply(const factor_entries* factor, index_t next_tile) {
    KRONKIT_UNROLL
    for (int i = 0; i < most_fragments * 4; ++i) {
      sums_[i / 4][i % 4] = 0;
    }
    factor += mine_.lane;
    KRONKIT_NO_UNROLL
    for (int left = pass_.k_tiles; left > 0; left -= chunk_tiles) {
      double x[chunk_tiles][4];
      KRONKIT_UNROLL
      for (int i = 0; i < chunk_tiles * 4; ++i) {
        x[i / 4][i % 4] = mine_.by_columns(loaded_[i / 4]).pairs[i % 2][i / 2 % 2];
      }
      if (left <= chunk_tiles) {
        source_ = source_of(next_tile);
      }
      load_chunk();
      multiply_chunk<0, least_fragments>(x, factor, left);
      tile::with_constant<most_fragments, least_fragments>(
          pass_.fragments, [&](auto end) { multiply_chunk<least_fragments, decltype(end)::value>(x, factor, left); });
      factor += chunk_tiles * pass_.fragments * warp_size;
    }
  }

  KRONKIT_DEVICE void store(index_t tile) const {
    tile::origin at;
    const bool exists = locate(tile, at);
    quad_cursor<T> target(mine_, data_.target, exists ? at.target : -1, pass_.target);
    if (tile::is_plain(data_, shared_scaling<T>()) && !pass_.diagonals.any()) {
      is_paired() ? store_plain(target, true) : store_plain(target, false);
    } else {
      store_through_epilogue(at, target);
    }
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE bool is_paired() const { return pass_.pairs != pairing::none; }

  /// Any other arithmetic holds up the tensor cores.
  KRONKIT_DEVICE void store_plain(quad_cursor<T> target, bool paired) const {
    KRONKIT_UNROLL
    for (int n = 0; n < most_fragments; ++n) {
      if (n >= least_fragments && n % 4 == 0 && n >= pass_.fragments) {
        return;
      }
      const auto sum = [&](int i) { return static_cast<T>(sums_[n][i]); };
      target.store_next(pass_.target, paired, mine_.by_columns(quad<T>{{{{sum(0), sum(1)}}, {{sum(2), sum(3)}}}}));
    }
  }

  /// It is a loop to save compile time.
  KRONKIT_DEVICE void store_through_epilogue(const tile::origin& at, quad_cursor<T> target) const {
    const multiplier<T> weight = tile::column_weight(pass_.diagonals, data_, shared_scaling<T>().last, at);
    const multiplier<T> weights[2] = {{mine_.of_column(0, weight.excess), mine_.of_column(0, weight.rest)},
                                      {mine_.of_column(1, weight.excess), mine_.of_column(1, weight.rest)}};
    constexpr int together = 2;  // A load cannot pass the store before it.
    KRONKIT_NO_UNROLL
    for (int trip = 0; trip * together < pass_.fragments; ++trip) {
      T sums[together * 4];
      tile::with_constant<most_fragments / together - 1, 0>(trip, [&](auto known) {
        KRONKIT_UNROLL
        for (int i = 0; i < together * 4; ++i) {
          sums[i] = static_cast<T>(sums_[decltype(known)::value * together + i / 4][i % 4]);
        }
      });
      quad<T> old[together] = {};
      if (data_.reads_target) {
        quad_cursor<T> ahead = target;
        KRONKIT_UNROLL
        for (quad<T>& each : old) {
          each = ahead.load_next(pass_.target, is_paired());
        }
      }
      KRONKIT_UNROLL
      for (int n = 0; n < together; ++n) {
        quad<T> y = mine_.by_columns(old[n]);
        KRONKIT_UNROLL
        for (int i = 0; i < 4; ++i) {
          T& value = y.pairs[i / 2][i % 2];
          value = tile::epilogue(data_, weights[i / 2], sums[4 * n + i], value);
        }
        target.store_next(pass_.target, is_paired(), mine_.by_columns(y));
      }
    }
  }

  /// Lane l finds column l of the tile, if there is one.
  KRONKIT_DEVICE bool locate(index_t tile, tile::origin& at) const {
    const index_t column = (data_.backwards ? pass_.tiles - 1 - tile : tile) * tile_m + mine_.lane;
    const bool exists = tile < pass_.tiles && column < pass_.columns.size;
    at = pass_.columns.locate(exists ? column : 0);
    return exists;
  }

  [[nodiscard]] KRONKIT_DEVICE quad_cursor<const T> source_of(index_t tile) const {
    tile::origin at;
    const bool exists = locate(tile, at);
    return {mine_, data_.source, exists ? at.source : -1, pass_.source};
  }

  KRONKIT_DEVICE void load_chunk() {
    const auto load = [&](bool paired) {
      KRONKIT_UNROLL
      for (quad<T>& each : loaded_) {
        each = source_.load_next(pass_.source, paired);
      }
    };
    is_paired() ? load(true) : load(false);
  }

  template <int Begin, int End>
  KRONKIT_DEVICE void multiply_chunk(const double (&x)[chunk_tiles][4], const factor_entries* factor,
                                     int k_tiles_left) {
    KRONKIT_UNROLL
    for (int d = 0; d < chunk_tiles; ++d) {
      if (d > 0 && d == k_tiles_left) {
        return;
      }
      KRONKIT_UNROLL
      for (int n = Begin; n < End; ++n) {
        tile::dmma_k8::multiply(sums_[n], {{x[d][0], x[d][2]}}, {{x[d][1], x[d][3]}},
                                factor[(d * (Begin == 0 ? pass_.fragments : End) + n) * warp_size]);
      }
    }
  }

  const parameters& pass_;
  const tile::operands<T>& data_;
  lane_quad mine_;
  quad_cursor<const T> source_;
  quad<T> loaded_[chunk_tiles];
  double sums_[most_fragments][4];
};

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(block_warps* warp_size, 1)
    column_kernel(const __grid_constant__ parameters pass, const __grid_constant__ tile::operands<T> data) {
  const auto* const factor = tile::shared_at<factor_entries>(tile::scaling_bytes);
  const index_t all_warps = index_t{gridDim.x} * block_warps;
  index_t tile = index_t{blockIdx.x} * block_warps + tile::warp_id();
  arch::launch_dependents();
  stage_factor(pass, data);
  arch::wait_for_prerequisites();
  column_warp<T> us(pass, data, tile);
  __syncthreads();
  KRONKIT_NO_UNROLL
  for (; tile < pass.tiles; tile += all_warps) {
    us.multiply(factor, tile + all_warps);
    us.store(tile);
  }
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  if constexpr (std::is_floating_point_v<T>) {
    queue.launch(column_kernel<T>, chosen.shape, chosen.kernel, data);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::column
