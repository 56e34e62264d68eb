// The three ways in which a warp multiplies, behind one fragment layout: that of the matrix instructions. A fragment
// has 16 columns of X, `depth` values of the summed index k, and 8 outputs. Lane (g, t) = (lane / 4, lane % 4) holds
// the sums for columns g and g + 8, and outputs 2t and 2t + 1.
//
// To multiply, a lane supplies `lane_depth` values of each of its two columns, at k = depth_of(lane, i), and the
// factor's entries at the same k for `lane_outputs` outputs. Lanes with the same slot_of(lane) need the same entries.
#pragma once

#include <kronkit/detail/arch/mma.cuh>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/kron_matmul/tuning.hpp>

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace kronkit::detail::factorwise {

/// So many lanes share the outputs of a column, and `depth_lanes` share its values.
inline constexpr int output_lanes = 4;

template <class Operand, int Size>
struct alignas(smaller<std::size_t>(Size * sizeof(Operand), vector_bytes)) fragment {
  Operand values[Size];
};

/// Multiply-adds, for integers and for cards without a fast matrix unit.
template <class T>
struct plain_unit {
  static constexpr unit_kind kind = unit_kind::plain;
  using element = T;
  using operand = accumulator_t<T>;
  using sum = accumulator_t<T>;

  static constexpr int depth = fragment_depth(kind);
  static constexpr int lane_depth = depth;
  static constexpr int lane_outputs = 2;
  static constexpr int slot_count = 4;
  static constexpr int depth_lanes = 1;
  using data_fragment = fragment<operand, 2 * lane_depth>;
  using factor_fragment = fragment<operand, lane_outputs * lane_depth>;

  KRONKIT_DEVICE static int slot_of(int lane) { return lane % 4; }
  KRONKIT_DEVICE static int depth_of(int /*slot*/, int i) { return i; }
  KRONKIT_DEVICE static int output_of(int slot, int j) { return 2 * slot + j; }

  KRONKIT_DEVICE static void multiply(sum (&c)[4], const data_fragment& x, const factor_fragment& f, bool /*real*/) {
    KRONKIT_UNROLL
    for (int i = 0; i < lane_depth; ++i) {
      KRONKIT_UNROLL
      for (int j = 0; j < 4; ++j) {
        c[j] = multiply_add(x.values[j / 2 * lane_depth + i], f.values[j % 2 * lane_depth + i], c[j]);
      }
    }
  }
};

/// What the two matrix units have in common: the four lanes of a column take turns along k.
template <class Operand, unit_kind Kind>
struct matrix_unit {
  static constexpr unit_kind kind = Kind;
  using operand = Operand;

  static constexpr int depth = fragment_depth(kind);
  static constexpr int lane_depth = depth / 4;
  static constexpr int lane_outputs = 1;
  static constexpr int slot_count = warp_size;
  static constexpr int depth_lanes = 4;
  using data_fragment = fragment<operand, 2 * lane_depth>;
  using factor_fragment = fragment<operand, lane_depth>;

  KRONKIT_DEVICE static int slot_of(int lane) { return lane; }
  KRONKIT_DEVICE static int depth_of(int slot, int i) { return slot % 4 + 4 * i; }
  KRONKIT_DEVICE static int output_of(int slot, int /*j*/) { return slot / 4; }
};

/// Floats are widened in registers. The conversions have a pipe of their own, and do not slow the matrix unit.
template <class T>
struct fp64_unit : matrix_unit<std::conditional_t<is_complex_v<T>, complex<double>, double>, unit_kind::fp64> {
  using element = T;
  using sum = typename fp64_unit::operand;

  /// A `real` factor has no imaginary part to multiply by.
  KRONKIT_DEVICE static void multiply(sum (&c)[4], const fragment<sum, 2>& x, const fragment<sum, 1>& f,
                                      [[maybe_unused]] bool real) {
    const auto& [x0, x1] = x.values;
    const sum& entry = f.values[0];
    if constexpr (is_complex_v<T>) {
      double re[4] = {c[0].re, c[1].re, c[2].re, c[3].re};
      double im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
      arch::mma_m16n8k4(re, x0.re, x1.re, entry.re);
      arch::mma_m16n8k4(im, x0.im, x1.im, entry.re);
      if (!real) {
        arch::mma_m16n8k4(re, x0.im, x1.im, -entry.im);
        arch::mma_m16n8k4(im, x0.re, x1.re, entry.im);
      }
      KRONKIT_UNROLL
      for (int j = 0; j < 4; ++j) {
        c[j] = {re[j], im[j]};
      }
    } else {
      arch::mma_m16n8k4(c, x0, x1, entry);
    }
  }
};

/// The instruction expects other values of k in a lane, but any order serves that both operands share.
template <class T>
struct half_unit : matrix_unit<T, unit_kind::half> {
  using element = T;
  using sum = float;

  KRONKIT_DEVICE static void multiply(sum (&c)[4], const fragment<T, 8>& x, const fragment<T, 4>& f, bool /*real*/) {
    std::uint32_t columns[4];
    std::uint32_t entries[2];
    std::memcpy(columns, &x, sizeof columns);
    std::memcpy(entries, &f, sizeof entries);
    arch::mma_m16n8k16<T>(c, {columns[0], columns[2], columns[1], columns[3]}, entries);
  }
};

/// The unit for T on a card that has it.
template <class T>
using best_unit = std::conditional_t<is_half_v<T>, half_unit<T>,
                                     std::conditional_t<std::is_integral_v<T>, plain_unit<T>, fp64_unit<T>>>;

template <class Unit>
inline constexpr int most_fragments_of = most_fragments(Unit::kind, sizeof(typename Unit::sum));

/// Calls `use` with the constant n, which lies between Least and Most.
template <int Most, int Least = 1, class Use>
KRONKIT_DEVICE void with_constant(int n, Use use) {
  if constexpr (Most > Least) {
    if (n < Most) {
      with_constant<Most - 1, Least>(n, use);
      return;
    }
  }
  use(std::integral_constant<int, Most>{});
}

/// The sums of a warp: 32 columns by `Fragments` fragments of outputs. A lane has a share in four of the columns, its
/// rows r = 0 to 3, and in two outputs of each fragment. Which columns those are is up to the caller.
template <class Unit, int Fragments>
struct warp_sums {
  static constexpr int rows = 4;
  typename Unit::sum values[2][Fragments][4] = {};

  KRONKIT_DEVICE typename Unit::sum& at(int row, int fragment, int j) {
    return values[row / 2][fragment][row % 2 * 2 + j];
  }

  /// Adds one fragment's depth. `data(row, i)` loads an element of X, and `factor(n)` a fragment of the factor.
  template <class Data, class Factor>
  KRONKIT_DEVICE void accumulate(Data data, Factor factor, bool real) {
    typename Unit::data_fragment x[2];
    KRONKIT_UNROLL
    for (int row = 0; row < rows; ++row) {
      KRONKIT_UNROLL
      for (int i = 0; i < Unit::lane_depth; ++i) {
        x[row / 2].values[row % 2 * Unit::lane_depth + i] = convert<typename Unit::operand>(data(row, i));
      }
    }
    multiply(x, factor, real);
  }

  template <class Factor>
  KRONKIT_DEVICE void multiply(const typename Unit::data_fragment (&x)[2], Factor factor, bool real) {
    KRONKIT_UNROLL
    for (int n = 0; n < Fragments; ++n) {
      const typename Unit::factor_fragment f = factor(n);
      Unit::multiply(values[0][n], x[0], f, real);
      Unit::multiply(values[1][n], x[1], f, real);
    }
  }
};

}  // namespace kronkit::detail::factorwise
