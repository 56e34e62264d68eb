// A panel of the GEMM kernel: some rows of X, or of the factor, by one stage's depth of the summed index.
#pragma once

#include <kronkit/detail/kron_matmul/transfer.cuh>

#include <cstdint>

namespace kronkit::detail::factorwise {

/// It lies in shared memory as it does in global memory. Either pitch spreads the loads of a fragment over all banks.
template <class T, int Rows, int Depth>
struct panel {
  static constexpr int depth_pitch = Depth + larger(4, aligned_vector<T>::size);
  static constexpr int row_pitch = Rows + 2 * aligned_vector<T>::size;
  alignas(vector_bytes) T values[larger(Rows * depth_pitch, Depth* row_pitch)];

  KRONKIT_DEVICE static constexpr int offset(bool depth_is_fastest, int row, int k) {
    return depth_is_fastest ? row * depth_pitch + k : row + k * row_pitch;
  }
};

/// One thread's share in filling the panels of a block. Past the end of the summed index they hold zeros.
template <class T, int Rows, int Depth, int Threads>
class panel_loader {
  using panel_type = panel<T, Rows, Depth>;
  static constexpr int width = aligned_vector<T>::size;
  static constexpr int vectors = Rows * Depth / (Threads * width);
  static_assert(Threads % Rows == 0 && Threads % Depth == 0 && vectors * Threads * width == Rows * Depth);

 public:
  /// `data` holds real numbers if `real` is set, even where T is complex.
  KRONKIT_DEVICE panel_loader(const panel_source& from, const void* data, bool real, const index_t* row_starts)
      : from_(from), data_(static_cast<const T*>(data)), real_(real), row_starts_(row_starts) {}

  /// For any source, and `depth_left` values from `first_k` on.
  KRONKIT_DEVICE void start_loading(panel_type& to, index_t first_k, int depth_left) const {
    if (from_.vectorized) {
      for_each<width>(to, first_k, depth_left, [&](T* shared, index_t offset, bool valid) {
        arch::cp_async<vector_bytes>(shared, data_ + offset, valid);
      });
      return;
    }
    for_each<1>(to, first_k, depth_left,
                [&](T* shared, index_t offset, bool valid) { fetch_entry(shared, data_, offset, real_, valid); });
  }

  /// Loads one whole stage after another, from a source whose vectors have 32-bit numbers.
  template <bool DepthIsFastest>
  struct quick_loader {
    const aligned_vector<T>* global;
    index_t stage_stride;
    int shared;
    std::uint32_t numbers[vectors];

    KRONKIT_DEVICE void start_loading(panel_type& to) {
      constexpr int step =
          DepthIsFastest ? panel_type::offset(true, Rows / vectors, 0) : panel_type::offset(false, 0, Depth / vectors);
      KRONKIT_UNROLL
      for (int i = 0; i < vectors; ++i) {
        arch::cp_async<vector_bytes>(to.values + shared + i * step, global + numbers[i]);
      }
      global += stage_stride;
    }
  };

  template <bool DepthIsFastest>
  [[nodiscard]] KRONKIT_DEVICE quick_loader<DepthIsFastest> quickly(int first_k) const {
    const position first = place<width>(DepthIsFastest, 0);
    quick_loader<DepthIsFastest> loader{reinterpret_cast<const aligned_vector<T>*>(data_),
                                        from_.depth_stride * (Depth / width),
                                        panel_type::offset(DepthIsFastest, first.row, first.k),
                                        {}};
    KRONKIT_UNROLL
    for (int i = 0; i < vectors; ++i) {
      const auto [row, k] = place<width>(DepthIsFastest, i);
      loader.numbers[i] = static_cast<std::uint32_t>((row_starts_[row] + (first_k + k) * from_.depth_stride) / width);
    }
    return loader;
  }

 private:
  struct position {
    int row;
    int k;
  };

  /// Of this thread's item `i`, where an item is `Width` elements.
  template <int Width>
  KRONKIT_DEVICE static position place(bool depth_is_fastest, int i) {
    const auto element = static_cast<unsigned>((threadIdx.x + i * Threads) * Width);
    return {static_cast<int>(depth_is_fastest ? element / Depth : element % Rows),
            static_cast<int>(depth_is_fastest ? element % Depth : element / Rows)};
  }

  template <int Width, class Fetch>
  KRONKIT_DEVICE void for_each(panel_type& to, index_t first_k, int depth_left, Fetch fetch) const {
    KRONKIT_UNROLL_BY(2)
    for (int i = 0; i < Rows * Depth / (Threads * Width); ++i) {
      const auto [row, k] = place<Width>(from_.depth_is_fastest, i);
      fetch(to.values + panel_type::offset(from_.depth_is_fastest, row, k),
            row_starts_[row] + (first_k + k) * from_.depth_stride, k < depth_left);
    }
  }

  const panel_source& from_;
  const T* data_;
  bool real_;
  const index_t* row_starts_;
};

}  // namespace kronkit::detail::factorwise
