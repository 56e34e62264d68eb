// Applies small float factors of odd size with plain multiply-adds. Fragments would pad them by up to two thirds.
//
// A block holds one tile at a time: a contiguous row, or a strip of rows that lie side by side. In each step all of the
// tile is in registers, a few columns in each lane. They run along the slowest index, and are put back with that index
// as the fastest, so after the last step the order is restored. Both accesses then have offsets that the compiler
// knows, and at an odd size no two lanes meet in a bank. Lanes past the last column work on leftovers, behind the tile.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/kron_matmul/transfer.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::factorwise {

template <class T, bool Large>
struct odd_policy {
  using element = T;
  static constexpr int least_size = odd_tuning_for(Large).least_size;
  static constexpr int most_size = odd_tuning_for(Large).most_size;
  static constexpr int threads = odd_tuning_for(Large).warps * warp_size;
  static constexpr int blocks = odd_tuning_for(Large).blocks;
};

/// What a block does to a tile.
template <class T>
class odd_tile {
 public:
  KRONKIT_DEVICE odd_tile(const odd_pass& pass, const operands<T>& data, int number) : pass_(pass), data_(data) {
    const origin at = pass.tiles.locate(pass.backwards ? static_cast<int>(pass.tiles.size) - 1 - number : number);
    source_ = data.source + at.source;
    target_ = data.target + at.target;
    is_in_strip_ = at.edges % 2 == 0 || lane() < pass.last_width;
  }

  KRONKIT_DEVICE void start_loading() const {
    const auto copy_element = [](const T* global, T* shared) { fetch_element(shared, global); };
    if (pass_.width == 1) {
      for_stretch(
          pass_.planes, thread(), threads(), source_, held_like(source_),
          [](const T* global, T* shared) { arch::cp_async<vector_bytes>(shared, global); }, copy_element);
    } else {
      for_strip(source_, pass_.source_pitch, copy_element);
    }
    arch::cp_async_commit();
  }

  /// Starts and ends with the tile in shared memory, and other threads' part of it not yet visible.
  template <int Size>
  KRONKIT_DEVICE void apply_factor(const odd_step& step, bool is_last) const {
    constexpr int columns = odd_lane_columns(Size);
    const int first = (thread() - lane()) * columns;
    T x[Size][columns];
    __syncthreads();
    const T* values = held_like(source_) + first + lane();
    KRONKIT_UNROLL
    for (int k = 0; k < Size; ++k, values += step.columns) {
      KRONKIT_UNROLL
      for (int c = 0; c < columns; ++c) {
        x[k][c] = values[c * warp_size];
      }
    }
    __syncthreads();

    using factor_row = fragment<T, odd_row_length(Size)>;
    const auto* const factor =
        reinterpret_cast<const factor_row*>(arch::dynamic_shared() + step.factor_offset * sizeof(T));
    T* results = held_like(is_last ? target_ : source_) + first * Size + lane() * (pass_.width == 1 ? Size : 1);
    KRONKIT_NO_UNROLL
    for (const factor_row* next = factor; next != factor + Size; ++next, results += pass_.width) {
      const factor_row row = *next;
      T y[columns];
      KRONKIT_UNROLL
      for (int i = 0; i < Size * columns; ++i) {
        const int k = i / columns;
        T& sum = y[i % columns];
        sum = k == 0 ? row.values[0] * x[0][i] : multiply_add(row.values[k], x[k][i % columns], sum);
      }
      KRONKIT_UNROLL
      for (int c = 0; c < columns; ++c) {
        results[c * warp_size * Size] = y[c];
      }
    }
  }

  KRONKIT_DEVICE void store() const {
    const auto store_element = [&](T* global, const T* shared) { *global = data_.alpha * *shared; };
    const auto store_vector = [&](T* global, const T* shared) {
      auto values = aligned_vector<T>::load(shared);
      KRONKIT_UNROLL
      for (T& value : values.values) {
        value *= data_.alpha;
      }
      arch::store_vector(global, values);
    };
    if (pass_.width == 1) {
      for_stretch(pass_.planes, thread(), threads(), target_, held_like(target_), store_vector, store_element);
    } else {
      for_strip(target_, pass_.target_pitch, store_element);
    }
  }

 private:
  KRONKIT_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  KRONKIT_DEVICE static int threads() { return static_cast<int>(blockDim.x); }
  KRONKIT_DEVICE static int lane() { return static_cast<int>(threadIdx.x % warp_size); }

  /// Where the tile starts in shared memory: a row as far into a cache line as at `global`.
  [[nodiscard]] KRONKIT_DEVICE T* held_like(const T* global) const {
    const int skew = pass_.width == 1 ? bytes_into_line(global) : 0;
    return reinterpret_cast<T*>(arch::dynamic_shared() + pass_.tile_offset * sizeof(T) + skew);
  }

  /// A warp copies one plane of the strip at a time.
  template <class Global, class Copy>
  KRONKIT_DEVICE void for_strip(Global* start, unsigned pitch, Copy copy) const {
    const unsigned warp = threadIdx.x / warp_size;
    const int planes =
        is_in_strip_ ? static_cast<int>(pass_.warps.quotient(pass_.planes + pass_.warps.divisor - 1 - warp)) : 0;
    Global* global = start + (std::size_t{warp} * pitch + lane());
    T* shared = held_like(start) + thread();
    KRONKIT_UNROLL_BY(4)
    for (int i = 0; i < planes; ++i, global += std::size_t{pass_.warps.divisor} * pitch, shared += threads()) {
      copy(global, shared);
    }
  }

  const odd_pass& pass_;
  const operands<T>& data_;
  const T* source_;
  T* target_;
  bool is_in_strip_;
};

/// Starts the copies of the factors, whose rows are padded to vectors.
template <class T>
KRONKIT_DEVICE void start_staging(const odd_pass& pass) {
  auto* const staged = reinterpret_cast<T*>(arch::dynamic_shared());
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    const odd_step& step = pass.steps[s];
    KRONKIT_NO_UNROLL
    for (std::uint32_t entry = threadIdx.x; entry < step.size.divisor * step.size.divisor; entry += blockDim.x) {
      std::uint32_t n = entry;
      const std::uint32_t k = step.size.take_digit(n);
      fetch_element(staged + (step.factor_offset + n * odd_row_length(static_cast<int>(step.size.divisor)) + k),
                    static_cast<const T*>(step.data) + (n * step.out_stride + k * step.in_stride));
    }
  }
}

inline namespace KRONKIT_TARGET {

template <class Policy>
__global__ void __launch_bounds__(Policy::threads, Policy::blocks)
    odd_kernel(const __grid_constant__ odd_pass pass, const __grid_constant__ operands<typename Policy::element> data) {
  using T = typename Policy::element;
  arch::launch_dependents();
  start_staging<T>(pass);
  KRONKIT_NO_UNROLL
  for (unsigned number = blockIdx.x; number < pass.tiles.size; number += gridDim.x) {
    const odd_tile<T> tile(pass, data, static_cast<int>(number));
    tile.start_loading();
    arch::cp_async_wait<0>();
    KRONKIT_NO_UNROLL
    for (int s = pass.steps.size - 1; s >= 0; --s) {
      with_constant<Policy::most_size / 2, Policy::least_size / 2>(
          static_cast<int>(pass.steps[s].size.divisor / 2),
          [&](auto half) { tile.template apply_factor<2 * decltype(half)::value + 1>(pass.steps[s], s == 0); });
    }
    __syncthreads();
    tile.store();
    __syncthreads();
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
