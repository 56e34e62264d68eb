// Applies one factor of middling size to floats or doubles, on the FP64 matrix unit.
//
// The factor fills most of shared memory, so X goes around it. A warp owns 16 whole columns at a time: it loads them
// from global memory straight into fragments, a chunk ahead of the one that it multiplies, and stores its sums straight
// back. After the factor is staged, no warp waits for another. Past the end of a column both operands are zero.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/mma.cuh>
#include <kronkit/detail/kron_matmul/column_access.cuh>
#include <kronkit/detail/kron_matmul/transfer.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstring>
#include <type_traits>

namespace kronkit::detail::factorwise {

template <class T, bool Large, bool Paired>
struct column_policy {
  using element = T;
  using data = operands<T>;
  static constexpr bool paired = Paired;
  static constexpr column_tuning tuning = column_tuning_for(Large);
  static constexpr int least_fragments = tuning.least_fragments;
  static constexpr int fragments = tuning.most_fragments;
  static constexpr int depths = tuning.depths;
  static constexpr int threads = column_warps * warp_size;
};

/// A lane's two entries of a fragment of the factor.
using factor_entries = aligned_vector<double, 2>;

/// Writes the factor in the order in which lanes load it: by depth, then fragment, then lane. All entries are on their
/// way at once, and floats are widened where they land.
template <class T>
KRONKIT_DEVICE void stage_column_factor(const column_pass& pass, factor_entries* staged) {
  const auto lane = static_cast<int>(threadIdx.x % warp_size);
  // Lane (g, t) supplies the entries for sum g % 2 of the lanes whose t is g / 2.
  const int output = lane_square{pass.pairs, lane / 8}.position(lane / 4 % 2);
  const lane_square mine{pass.pairs, lane};
  const auto for_my_entries = [&](auto use) {
    KRONKIT_NO_UNROLL
    for (auto depth = static_cast<int>(threadIdx.x / warp_size); depth < pass.depths; depth += column_warps) {
      KRONKIT_NO_UNROLL
      for (int n = 0; n < pass.fragments; ++n) {
        use(staged[(depth * pass.fragments + n) * warp_size + lane], n * fragment_outputs + output,
            depth * column_depth);
      }
    }
  };
  for_my_entries([&](factor_entries& place, int n, int first) {
    KRONKIT_UNROLL
    for (int i = 0; i < 2; ++i) {
      const int k = first + mine.position(i);
      const bool exists = n < pass.target.length && k < pass.source.length;
      const index_t offset = exists ? n * pass.factor.out_stride + k * pass.factor.in_stride : 0;
      fetch_element(reinterpret_cast<T*>(&place) + i, static_cast<const T*>(pass.factor.data) + offset, exists);
    }
  });
  arch::cp_async_commit();
  arch::cp_async_wait<0>();
  if constexpr (!std::is_same_v<T, double>) {
    for_my_entries([](factor_entries& place, int /*n*/, int /*first*/) {
      aligned_vector<T, 2> landed;
      std::memcpy(&landed, &place, sizeof landed);
      place = {{landed[0], landed[1]}};
    });
  }
}

/// What a warp does to its tiles.
template <class Policy>
class column_warp {
  using T = typename Policy::element;
  template <class Element>
  using cursor = square_cursor<Element, Policy::paired>;
  static constexpr int depths = Policy::depths;

 public:
  KRONKIT_DEVICE column_warp(const column_pass& pass, const operands<T>& data, index_t tile)
      : pass_(pass),
        data_(data),
        mine_{Policy::paired ? pass.pairs : pairing::none, static_cast<int>(threadIdx.x % warp_size)},
        source_(source_of(tile)) {
    load_chunk();
  }

  /// Sums up the tile whose first chunk is on its way, and leaves that of the next one on its way.
  KRONKIT_DEVICE void multiply(const factor_entries* factor, index_t next_tile) {
    KRONKIT_UNROLL
    for (int i = 0; i < Policy::fragments * 4; ++i) {
      sums_[i / 4][i % 4] = 0;
    }
    factor += mine_.lane;
    KRONKIT_NO_UNROLL
    for (int left = pass_.depths; left > 0; left -= depths) {
      double x[depths][4];
      KRONKIT_UNROLL
      for (int i = 0; i < depths * 4; ++i) {
        x[i / 4][i % 4] = mine_.by_columns(loaded_[i / 4]).pairs[i % 2][i / 2 % 2];
      }
      if (left <= depths) {
        source_ = source_of(next_tile);
      }
      load_chunk();
      with_constant<Policy::fragments, Policy::least_fragments>(
          pass_.fragments, [&](auto fragments) { multiply_chunk<decltype(fragments)::value>(x, factor, left); });
      factor += depths * pass_.fragments * warp_size;
    }
  }

  KRONKIT_DEVICE void store(index_t tile) const {
    origin at;
    const bool exists = locate(tile, at);
    cursor<T> target(mine_, data_.target, exists ? at.target : -1, pass_.target);
    const bool is_plain = !pass_.finish.scales && !pass_.finish.reads_target && pass_.finish.diagonals.size == 0;
    Policy::paired&& is_plain ? store_plain(target) : store_finished(at, target);
  }

 private:
  /// Any other arithmetic holds up the matrix unit. Only the paired builds spend compile time on sparing it.
  KRONKIT_DEVICE void store_plain(cursor<T> target) const {
    KRONKIT_UNROLL
    for (int n = 0; n < Policy::fragments; ++n) {
      const auto sum = [&](int i) { return static_cast<T>(sums_[n][i]); };
      target.store_next(pass_.target, mine_.by_columns(square<T>{{{{sum(0), sum(1)}}, {{sum(2), sum(3)}}}}));
    }
  }

  KRONKIT_DEVICE void store_finished(const origin& at, cursor<T> target) const {
    T weight[1];
    find_weights<T>(pass_.finish, at.batch, at.diagonal, false, weight);
    const T weights[2] = {mine_.of_column(0, weight[0] * data_.alpha), mine_.of_column(1, weight[0] * data_.alpha)};
    constexpr int together = 2;  // A load cannot pass the store before it.
    KRONKIT_UNROLL
    for (int first = 0; first < Policy::fragments; first += together) {
      square<T> old[together] = {};
      if (pass_.finish.reads_target) {
        cursor<T> ahead = target;
        KRONKIT_UNROLL
        for (square<T>& each : old) {
          each = ahead.load_next(pass_.target);
        }
      }
      KRONKIT_UNROLL
      for (int n = 0; n < together; ++n) {
        square<T> y = mine_.by_columns(old[n]);
        KRONKIT_UNROLL
        for (int i = 0; i < 4; ++i) {
          T& value = y.pairs[i / 2][i % 2];
          value = multiply_add(data_.beta, value, weights[i / 2] * static_cast<T>(sums_[first + n][i]));
        }
        target.store_next(pass_.target, mine_.by_columns(y));
      }
    }
  }

  /// Lane l finds column l of the tile, if there is one.
  KRONKIT_DEVICE bool locate(index_t tile, origin& at) const {
    const index_t column = (pass_.backwards ? pass_.tiles - 1 - tile : tile) * column_tile + mine_.lane;
    const bool exists = tile < pass_.tiles && column < pass_.columns.size;
    at = pass_.columns.locate(exists ? column : 0);
    return exists;
  }

  [[nodiscard]] KRONKIT_DEVICE cursor<const T> source_of(index_t tile) const {
    origin at;
    const bool exists = locate(tile, at);
    return {mine_, data_.source, exists ? at.source : -1, pass_.source};
  }

  KRONKIT_DEVICE void load_chunk() {
    KRONKIT_UNROLL
    for (square<T>& each : loaded_) {
      each = source_.load_next(pass_.source);
    }
  }

  template <int Fragments>
  KRONKIT_DEVICE void multiply_chunk(const double (&x)[depths][4], const factor_entries* factor, int depths_left) {
    KRONKIT_UNROLL
    for (int d = 0; d < depths; ++d) {
      if (d > 0 && d == depths_left) {
        return;
      }
      KRONKIT_UNROLL
      for (int n = 0; n < Fragments; ++n) {
        const factor_entries entries = factor[(d * Fragments + n) * warp_size];
        arch::mma_m16n8k8(sums_[n], x[d], entries.values);
      }
    }
  }

  const column_pass& pass_;
  const operands<T>& data_;
  lane_square mine_;
  cursor<const T> source_;
  square<T> loaded_[depths];
  double sums_[Policy::fragments][4];
};

inline namespace KRONKIT_TARGET {

template <class Policy>
__global__ void __launch_bounds__(Policy::threads, 1)
    column_kernel(const __grid_constant__ column_pass pass, const __grid_constant__ typename Policy::data data) {
  auto* const factor = reinterpret_cast<factor_entries*>(arch::dynamic_shared());
  const index_t all_warps = index_t{gridDim.x} * column_warps;
  index_t tile = index_t{blockIdx.x} * column_warps + __shfl_sync(all_lanes, threadIdx.x / warp_size, 0);
  arch::launch_dependents();
  stage_column_factor<typename Policy::element>(pass, factor);
  arch::wait_for_prerequisites();
  column_warp<Policy> us(pass, data, tile);
  __syncthreads();
  KRONKIT_NO_UNROLL
  for (; tile < pass.tiles; tile += all_warps) {
    us.multiply(factor, tile + all_warps);
    us.store(tile);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
