// A matrix spread over a warp as DMMA accumulator fragments. It is taken as real: a complex entry is two
// neighbouring columns. Of each 8 x 8 block, lane 4 g + t holds row g in the columns 2t and 2t + 1.
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/detail/tile/atoms/dmma.cuh>

#include <cuda_runtime.h>

#include <cstddef>
#include <cstring>

namespace kronkit::detail::chain {

/// A matrix in shared memory. Steps count bytes.
struct shared_matrix {
  std::byte* data;
  int rows;
  int columns;
  int row_step;
  int column_step;

  template <class T>
  [[nodiscard]] KRONKIT_DEVICE T* at(int row, int column) const {
    return reinterpret_cast<T*>(data + (row * row_step + column * column_step));
  }

  /// What lies below and to the right of an entry. With a lane's first entry here, its others are constants away.
  [[nodiscard]] KRONKIT_DEVICE shared_matrix from(int row, int column) const {
    return {at<std::byte>(row, column), rows - row, columns - column, row_step, column_step};
  }
};

/// Holds a matrix of T whose padded_size is Padded, as Numbers.
template <class T, int Padded, class Number>
class warp_matrix {
  using real = real_t<T>;
  static constexpr int parts = is_complex_v<T> ? 2 : 1;
  static constexpr int column_blocks = Padded * parts / 8;

 public:
  static constexpr int lanes_per_row = 4;
  static constexpr int row_blocks = ceil_div(Padded, 8);
  static constexpr int width = 2 * column_blocks;

  /// values[i][j] is a part of the entry in row_of(i) and column_of(j).
  Number values[row_blocks][width];

  KRONKIT_DEVICE static int row_of(int i) { return first_row() + 8 * i; }
  KRONKIT_DEVICE static int column_of(int j) { return first_column() + column_offset(j / 2, j % 2); }

  /// How load and store take a matrix.
  KRONKIT_DEVICE static shared_matrix own_part(const shared_matrix& m) { return m.from(first_row(), first_column()); }

  /// How multiply_by_dmma takes a matrix.
  KRONKIT_DEVICE static shared_matrix operand_part(const shared_matrix& m) {
    return m.from(first_column(), first_row() / parts);
  }

  KRONKIT_DEVICE void set_identity() {
    for_each([](Number& x, int row, int column, int part) {
      x = first_row() + row == first_column() + column && part == 0 ? 1 : 0;
    });
  }

  KRONKIT_DEVICE void load(const shared_matrix& own) {
    for_each([&](Number& x, int row, int column, int part) { x = read(own, row, column, part); });
  }

  /// Stores `adjusted(values[i][j], i)`.
  template <class Adjusted>
  KRONKIT_DEVICE void store(const shared_matrix& own, bool conjugate, Adjusted adjusted) {
    for_each([&](const Number& held, int row, int column, int part) {
      const Number x = adjusted(held, row / 8);
      if (holds(own, row, column)) {
        own.at<real>(row, column)[part] = static_cast<real>(part == 1 && conjugate ? -x : x);
      }
    });
  }

  KRONKIT_DEVICE void store(const shared_matrix& own, bool conjugate) {
    store(own, conjugate, [](Number x, int) { return x; });
  }

  /// The accumulators are the next left operand as they lie.
  /// The padding is zeros. Where it meets an Inf it becomes NaN, but only in rows that are padding, and in rows that
  /// are already lost for good, so it never reaches a finite result.
  KRONKIT_DEVICE void multiply_by_dmma(const shared_matrix& operand) {
    // An instruction takes a band of two row blocks. Bands share each right operand, as far as registers go.
    constexpr int bands = row_blocks * column_blocks <= 18 ? ceil_div(row_blocks, 2) : 1;
    KRONKIT_UNROLL
    for (int top = 0; top < row_blocks; top += 2 * bands) {
      if (top > 0) {
        __syncwarp();  // Or the compiler keeps the right operands for this band, and spills them.
      }
      double sums[bands][column_blocks][4] = {};
      KRONKIT_UNROLL
      for (int block = 0; block < column_blocks * column_blocks; ++block) {
        const int k = block / column_blocks;
        const int j = block % column_blocks;
        const tile::dmma_k8::pair b{{right_operand(operand, k, j, 0), right_operand(operand, k, j, 1)}};
        KRONKIT_UNROLL
        for (int band = 0; band < bands; ++band) {
          const int i = top + 2 * band;
          tile::dmma_k8::multiply(sums[band][j], {{value(i, k, 0), value(i, k, 1)}},
                                  {{value(i + 1, k, 0), value(i + 1, k, 1)}}, b);
        }
      }
      KRONKIT_UNROLL
      for (int i = 0; i < smaller(2 * bands, int{row_blocks}); ++i) {
        KRONKIT_UNROLL
        for (int j = 0; j < 2 * column_blocks; ++j) {
          values[top + i][j] = sums[i / 2][j / 2][2 * (i % 2) + j % 2];
        }
      }
    }
  }

  /// Becomes the product of two whole matrices, by SIMT multiply-adds. The padding repeats the last row and column.
  KRONKIT_DEVICE void set_product(const shared_matrix& left, const shared_matrix& right) {
    constexpr int columns = column_blocks * 2 / parts;
    const int last = right.rows - 1;
    T sums[row_blocks][columns] = {};
    KRONKIT_NO_UNROLL
    for (int k = 0; k <= last; ++k) {
      T a[row_blocks];
      KRONKIT_UNROLL
      for (int i = 0; i < row_blocks; ++i) {
        a[i] = *left.at<T>(smaller(row_of(i), last), k);
      }
      KRONKIT_UNROLL
      for (int j = 0; j < columns; ++j) {
        const T b = *right.at<T>(k, smaller(first_column() + column_offset(j * parts / 2, j % 2), last));
        KRONKIT_UNROLL
        for (int i = 0; i < row_blocks; ++i) {
          sums[i][j] = multiply_add(a[i], b, sums[i][j]);
        }
      }
    }
    static_assert(sizeof(sums) == sizeof(values));
    std::memcpy(values, sums, sizeof(values));
  }

 private:
  KRONKIT_DEVICE static int first_row() { return static_cast<int>(threadIdx.x % warp_size / 4); }
  KRONKIT_DEVICE static int first_column() { return static_cast<int>(threadIdx.x % 4) * (2 / parts); }
  KRONKIT_DEVICE static int column_offset(int block, int half) { return (8 * block + half) / parts; }

  /// Only the last blocks have padding, and the others' tests vanish when compiling.
  KRONKIT_DEVICE static bool holds(const shared_matrix& part, int row, int column) {
    constexpr int unpadded = (Padded - 1) / 8 * 8;
    return (row < unpadded || row < part.rows) && (column < unpadded || column < part.columns);
  }

  KRONKIT_DEVICE static real read(const shared_matrix& m, int row, int column, int part) {
    const real* entry = m.at<real>(row, column) + part;
    return holds(m, row, column) ? *entry : real{};
  }

  /// Row 2t + half, column g, of block (k, j) of the real form of a matrix, in which x + iy is [[x, y], [-y, x]].
  KRONKIT_DEVICE static double right_operand(const shared_matrix& operand, int k, int j, int half) {
    const int part = (first_row() + half) % parts;
    const real x = read(operand, column_offset(k, half), column_offset(j, 0), part);
    return half == 1 && part == 1 ? -x : x;
  }

  [[nodiscard]] KRONKIT_DEVICE Number value(int i, int j, int half) const {
    return i < row_blocks ? values[i][2 * j + half] : 0;
  }

  /// Calls visit(number, row, column, part) for all that this lane holds, counting from its first entry.
  template <class Visit>
  KRONKIT_DEVICE void for_each(Visit visit) {
    KRONKIT_UNROLL
    for (int i = 0; i < row_blocks; ++i) {
      KRONKIT_UNROLL
      for (int j = 0; j < 2 * column_blocks; ++j) {
        visit(values[i][j], 8 * i, column_offset(j / 2, j % 2), j % parts);
      }
    }
  }
};

}  // namespace kronkit::detail::chain
