// A later factor, to which each place in a plane is a column. A warp reads a group of columns from shared memory, and
// works out all their outputs: in MMA tiles, or for small factors of floats lane by lane.
//
// A group may reach into the padding of a plane, where nothing matters. Past the end of a column a lane reads its last
// value again, against a zero of the factor.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/mma_tiles.cuh>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace kronkit::detail::kron_matmul::row {

/// Where a lane's columns start.
struct column_start {
  int offset;    ///< In bytes of shared memory.
  int plane;     ///< Among those of the step,
  int position;  ///< and in elements from there.

  template <class T>
  KRONKIT_DEVICE static column_start of(const fast_divisor& plane_units, const row_step& step, std::uint32_t unit,
                                        int columns) {
    const auto position = static_cast<int>(plane_units.take_digit(unit)) * columns;
    return {plane_table(step)[unit] + position * static_cast<int>(sizeof(T)), static_cast<int>(unit), position};
  }
};

/// A lane's results: every fourth vector of `Outputs` outputs, which lie `OutputStep` apart.
template <class T, int Outputs, int OutputStep, int Vectors>
struct lane_results {
  static constexpr bool spans_padding = OutputStep > 1;  // Lanes take single vectors, which end with the plane.

  aligned_vector<T> vectors[Outputs][Vectors];
  column_start start;
  int first_output;

  /// Calls `visit(vector, output, column, exists)` for each. Both numbers count from the lane's first.
  template <class Visit>
  KRONKIT_DEVICE void for_each(int outputs, Visit visit) {
    KRONKIT_UNROLL
    for (int i = 0; i < Outputs; ++i) {
      KRONKIT_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        visit(vectors[i][j], i * OutputStep, j * 4 * aligned_vector<T>::size, i * OutputStep < outputs - first_output);
      }
    }
  }
};

// The two kinds of group have the same members. A step's columns are numbered in units, and a group takes `units` of
// them. The offset of a column adds to `slice(k)`, for its value k.

template <class T, int Size>
class mma_group {
  using factor = mma_factor<T, Size>;
  static constexpr int columns = unit_columns(sizeof(T), is_complex_v<T>, Size);
  static constexpr int tiles = factor::tiles;

  /// A lane loads 8 bytes and stores 16. So two MMA tiles of floats take turns along the columns, and a complex double
  /// counts as two columns, one for each part.
  using part = std::conditional_t<sizeof(T) == 16, double, T>;
  static constexpr int woven = 8 / sizeof(part);
  static constexpr int width = columns * sizeof(T) / sizeof(part) / mma_size;
  static constexpr int bands_at_once = width * factor::bands <= 4 ? factor::bands : 1;

 public:
  using results = lane_results<T, tiles, mma_size, width / woven>;
  static constexpr int entries = factor::entries;
  static constexpr int units = 1;

  /// Lanes that load together get neighbouring values of k, and those that store together outputs two apart.
  KRONKIT_DEVICE static entry_index place(unsigned entry) {
    const auto [n, k] = factor::place(entry);
    return {n - n % mma_size + output_of(n % mma_size), k - k % mma_size + k % mma_size / 2 + k % 2 * 4};
  }

  KRONKIT_DEVICE mma_group(const row_part<T>& mine, const row_step& step)
      : plane_units_(mine.pass.plane_units), step_(step), factor_(step) {}

  template <class Slice>
  [[nodiscard]] KRONKIT_DEVICE results compute(int first, int /*end*/, Slice slice) const {
    const int lane = tile::fresh_lane_id();
    results y;
    y.start = column_start::of<T>(plane_units_, step_, first, columns);
    lane_pair<part> x[tiles][width];
    KRONKIT_UNROLL
    for (int i = 0; i < 2 * tiles; ++i) {
      const std::byte* const line = slice(smaller(4 * i + lane % 4, step_.in - 1)) + (y.start.offset + lane / 4 * 8);
      KRONKIT_UNROLL
      for (int j = 0; j < width; j += woven) {
        const auto loaded = reinterpret_cast<const fragment<part, woven>*>(line)[j / woven * mma_size];
        KRONKIT_UNROLL
        for (int w = 0; w < woven; ++w) {
          x[i / 2][j + w].values[i % 2] = loaded.values[w];
        }
      }
    }
    __syncwarp();
    const auto keep = [&](int i, int j, auto sums) {
      KRONKIT_UNROLL
      for (int e = 0; e < aligned_vector<T>::size / woven; ++e) {
        y.vectors[i][j / woven][e * woven + j % woven] = convert<T>(sums.values[e]);
      }
    };
    factor_.template multiply<width, bands_at_once>([&](int d, int j) { return x[d][j]; }, keep);
    y.start.offset += lane % 4 * vector_bytes;
    y.start.position += lane % 4 * aligned_vector<T>::size;
    y.first_output = static_cast<int>(output_of(lane / 4));
    return y;
  }

 private:
  KRONKIT_DEVICE static unsigned output_of(unsigned g) { return g / 4 * 4 + g % 2 * 2 + g / 2 % 2; }

  const fast_divisor& plane_units_;
  const row_step& step_;
  factor factor_;
};

/// A lane has a vector of columns, and the sums of all their outputs.
template <class T, int Size>
class simt_group {
  static constexpr int width = aligned_vector<T>::size;
  static constexpr int in_flight = simt_k(Size);

 public:
  using results = lane_results<T, Size, 1, 1>;
  static constexpr int entries = Size * Size;
  static constexpr int units = warp_size;

  KRONKIT_DEVICE static entry_index place(unsigned entry) { return {entry % Size, entry / Size}; }

  KRONKIT_DEVICE simt_group(const row_part<T>& mine, const row_step& step) : mine_(mine), step_(step) {}

  template <class Slice>
  [[nodiscard]] KRONKIT_DEVICE results compute(int first, int end, Slice slice) const {
    const int lane = tile::fresh_lane_id();
    const int unit = first + lane;
    results y{{}, column_start::of<T>(mine_.pass.plane_units, step_, smaller(unit, end - 1), width), 0};
    const auto load = [&](int k) {
      return aligned_vector<T>::load(reinterpret_cast<const T*>(slice(k) + y.start.offset));
    };
    multiply(y, load);
    __syncwarp();
    y.first_output = unit < end ? 0 : Size;  // A lane past the last column has no outputs.
    return y;
  }

 private:
  template <class Load>
  KRONKIT_DEVICE void multiply(results& y, Load load) const {
    const T* factor = reinterpret_cast<const T*>(arch::dynamic_shared() + step_.factor_offset);
    int done = 0;
    KRONKIT_NO_UNROLL
    do {
      aligned_vector<T> x[in_flight];
      KRONKIT_UNROLL
      for (int k = 0; k < in_flight; ++k) {
        x[k] = load(smaller(done + k, step_.in - 1));
      }
      KRONKIT_UNROLL
      for (int i = 0; i < in_flight * Size; i += width) {
        const auto some = aligned_vector<T>::load(factor + i);
        KRONKIT_UNROLL
        for (int j = 0; j < width * width; ++j) {
          T& sum = y.vectors[i % Size + j / width][0][j % width];
          sum = multiply_add(some[j / width], x[i / Size][j % width], sum);
        }
      }
      factor += in_flight * Size;
      done += in_flight;
    } while (in_flight < Size && done < step_.in);
  }

  const row_part<T>& mine_;
  const row_step& step_;
};

template <class T, int Size>
using column_group = std::conditional_t<is_simt(sizeof(T), Size), simt_group<T, Size>, mma_group<T, Size>>;

/// Calls `use` with a lane's results, for each of its warp's groups among the units [begin, end).
template <class Group, class T, class Slice, class Use>
KRONKIT_DEVICE void for_each_group(const row_part<T>& mine, const row_step& step, int begin, int end, Slice slice,
                                   Use use) {
  const Group group(mine, step);
  KRONKIT_NO_UNROLL
  for (int first = begin + tile::warp_id() * Group::units; first < end; first += block_warps() * Group::units) {
    auto y = group.compute(first, end, slice);
    use(y);
  }
}

}  // namespace kronkit::detail::kron_matmul::row
