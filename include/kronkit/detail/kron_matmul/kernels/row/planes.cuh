// The start of the row kernel's work on a row. A plane spans its two fastest indices. A warp loads whole planes from
// global memory into MMA tiles, applies both factors in registers, and leaves the result in shared memory.
//
// Past the last line of a plane a lane reads that line again, against zeros of the factor; an Inf there belongs to
// every result of the plane anyway. The same goes for the last plane.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/mma_tiles.cuh>

namespace kronkit::detail::kron_matmul::row {

/// Works on a block's `count` planes, a few at a time.
template <class T, int Size>
class plane_batch {
  using factor = mma_factor<T, Size>;
  static constexpr int tiles = factor::tiles;

  /// The MMA tiles of lines that are loaded together. The largest plane of doubles and its sums would not fit.
  static constexpr int width = tiles == 4 && sizeof(T) == 8 ? 2 : tiles;

 public:
  static constexpr int planes = planes_at_once(is_complex_v<T>, Size);

  KRONKIT_DEVICE plane_batch(const parameters& pass, int count)
      : pass_(pass),
        fast_(pass.steps[0]),
        slow_(pass.steps[1]),
        fast_factor_(fast_),
        slow_factor_(slow_),
        last_(count - 1) {}

  KRONKIT_DEVICE void load_and_apply_fast_factor(const T* source, int first) {
    KRONKIT_UNROLL
    for (int from = 0; from < tiles; from += width) {
      lane_pair<T> x[planes][width][tiles];
      pass_.loads_pairs ? load<true>(source, first, from, x) : load<false>(source, first, from, x);
      KRONKIT_UNROLL
      for (int u = 0; u < planes; ++u) {
        fast_factor_.template multiply<width>([&](int d, int j) { return x[u][j][d]; },
                                              [&](int i, int j, auto pair) { half_done_[u][from + j][i] = pair; });
      }
    }
  }

  KRONKIT_DEVICE void apply_slow_factor_and_store(int first) const {
    const int lane = tile::fresh_lane_id();
    const auto offsets = *reinterpret_cast<const fragment<int, planes>*>(plane_table(slow_) + first);
    KRONKIT_UNROLL
    for (int u = 0; u < planes; ++u) {
      const auto store = [&](int i, int j, auto pair) {
        const int line = i * mma_size + lane / 4;
        if (const int position = j * mma_size / 2 + lane % 4;
            first + u <= last_ && line < slow_.out && position < pass_.line_pairs) {
          reinterpret_cast<lane_pair<T>*>(
              arch::dynamic_shared() + offsets.values[u])[line * pass_.line_pairs + position] = convert_pair<T>(pair);
        }
      };
      slow_factor_.template multiply<tiles, 1>([&](int d, int j) { return half_done_[u][d][j]; }, store);
    }
  }

 private:
  template <bool InPairs>
  KRONKIT_DEVICE void load(const T* source, int first, int from, lane_pair<T> (&x)[planes][width][tiles]) const {
    const int lane = tile::fresh_lane_id();
    const int left = fast_.in - lane % 4 * 2;
    KRONKIT_UNROLL
    for (int i = 0; i < planes * width; ++i) {
      const int line = smaller((from + i % width) * mma_size + lane / 4, slow_.in - 1);
      const int plane = smaller(first + i / width, last_);
      const T* const start = source + static_cast<unsigned>(plane * pass_.plane_in + (line * fast_.in + lane % 4 * 2));
      KRONKIT_UNROLL
      for (int k = 0; k < Size; k += mma_size) {
        lane_pair<T>& pair = x[i / width][i % width][k / mma_size];
        if constexpr (InPairs) {
          pair = k < left ? *reinterpret_cast<const lane_pair<T>*>(start + k) : lane_pair<T>{};
        } else {
          pair = {{k < left ? load_element(start + k) : T{}, k + 1 < left ? load_element(start + k + 1) : T{}}};
        }
      }
    }
  }

  const parameters& pass_;
  const row_step& fast_;
  const row_step& slow_;
  factor fast_factor_;
  factor slow_factor_;
  int last_;
  lane_pair<typename factor::wide> half_done_[planes][tiles][tiles];
};

}  // namespace kronkit::detail::kron_matmul::row
