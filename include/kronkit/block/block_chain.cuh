#pragma once

#include <kronkit/block/small_matrix.cuh>
#include <kronkit/block/warp_chain.cuh>
#include <kronkit/chain_options.hpp>
#include <kronkit/detail/chain/lanes.cuh>

#include <cuda_runtime.h>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// Products of one matrix from each thread of a block of exactly `Threads` threads, in thread order. All threads make
/// each call together, with the same order and count. Each warp multiplies its own matrices. The first warp then
/// multiplies the warps' products, with a lane for each row.
template <class T, int N, int Threads>
class block_chain {
  static_assert(Threads >= 1 && Threads <= 1024, "kronkit: a block has 1 to 1024 threads.");
  static constexpr int warp_size = detail::warp_size;
  static constexpr int warps = detail::ceil_div(Threads, warp_size);
  using number = detail::canonical_t<T>;
  using plain = detail::chain::thread_matrix<number, N>;

 public:
  using matrix = small_matrix<T, N>;

  /// One matrix for each warp, in shared memory. One call may follow another on it with no barrier between them; any
  /// other use of that memory after a call needs one.
  class temp_storage {
    friend block_chain;
    alignas(16) plain products_[warps];
  };

  KRONKIT_DEVICE explicit block_chain(temp_storage& scratch) : scratch_(scratch) {}

  /// In thread 0, the product of the matrices of the first `count` threads; the identity if there are none.
  [[nodiscard]] KRONKIT_DEVICE matrix reduce(const matrix& mine, chain_order order, index_t count = Threads) const {
    if (count <= 0) {
      return matrix::identity();
    }
    const auto threads = static_cast<int>(detail::smaller(count, index_t{Threads}));
    const matrix in_warp = own_warp(threads).reduce(mine, detail::chain::ordered_product{order});
    if constexpr (warps > 1) {
      share(in_warp, lane() == 0);
      if (warp() == 0) {
        const int last = (threads - 1) / warp_size;
        multiply_warps<false>(last, order);
        return read(last);
      }
    }
    return in_warp;
  }

  /// In each thread, the product of the matrices up to and including its own.
  [[nodiscard]] KRONKIT_DEVICE matrix prefix(const matrix& mine, chain_order order) const {
    const detail::chain::ordered_product times{order};
    const matrix in_warp = own_warp(Threads).prefix(mine, times);
    if constexpr (warps > 1) {
      share(in_warp, lane() == warp_size - 1);
      if constexpr (warps > 2) {
        // The last warp's product comes before nothing.
        if (warp() == 0) {
          multiply_warps<true>(warps - 2, order);
        }
        __syncthreads();
      }
      if (warp() > 0) {
        return times(read(warp() - 1), in_warp);
      }
    }
    return in_warp;
  }

 private:
  KRONKIT_DEVICE static int lane() { return detail::chain::thread_in_block() % warp_size; }
  KRONKIT_DEVICE static int warp() { return detail::chain::thread_in_block() / warp_size; }

  /// The lanes of this warp among the block's first `threads`.
  KRONKIT_DEVICE static detail::chain::factor_lanes own_warp(int threads) {
    constexpr unsigned last_mask = detail::all_lanes >> (warps * warp_size - Threads);
    const bool is_full = threads == warps * warp_size;
    return {lane(), is_full ? warp_size : detail::smaller(threads - warp() * warp_size, int{warp_size}),
            detail::smaller(Threads, int{warp_size}), warp_size, warp() == warps - 1 ? last_mask : detail::all_lanes};
  }

  /// Publishes one product for each warp. The first barrier waits for the readers of an earlier call.
  KRONKIT_DEVICE void share(const matrix& product, bool is_holder) const {
    __syncthreads();
    if (is_holder) {
      scratch_.products_[warp()] = detail::chain::recast<plain>(product);
    }
    __syncthreads();
  }

  [[nodiscard]] KRONKIT_DEVICE matrix read(int slot) const {
    return detail::chain::recast<matrix>(scratch_.products_[slot]);
  }

  /// Turns the product of the warp `last`, or with EveryPrefix of each up to it, into that of all the warps so far.
  /// A row of the result needs only that row of the first factor; with later ones on the left, likewise a column.
  template <bool EveryPrefix>
  KRONKIT_DEVICE void multiply_warps(int last, chain_order order) const {
    const auto entry = [&](int slot, int i, int j) -> number& {
      auto& entries = scratch_.products_[slot].at;
      return order == chain_order::later_on_right ? entries[i][j] : entries[j][i];
    };
    const int row = detail::smaller(lane(), N - 1);
    number line[N];
    const auto write = [&](int slot) {
      __syncwarp();
      KRONKIT_UNROLL
      for (int j = 0; j < N; ++j) {
        if (lane() < N) {
          entry(slot, row, j) = line[j];
        }
      }
    };
    KRONKIT_UNROLL
    for (int j = 0; j < N; ++j) {
      line[j] = entry(0, row, j);
    }
    for (int slot = 1; slot <= last; ++slot) {
      detail::chain::multiply_row(line, line, [&](int k, int j) { return entry(slot, k, j); });
      if (EveryPrefix || slot == last) {
        write(slot);
      }
    }
    __syncwarp();
  }

  temp_storage& scratch_;
};

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
