// The exponents of a partial product, one for each row. Row i is what a loop would make of the unit vector i, so each
// row keeps all that the loop could still need, whichever rows the earlier factors turn out to select. With one
// exponent for all, the rows that grow slowest would underflow. Scaling by powers of two rounds nothing.
#pragma once

#include <kronkit/detail/core/config.hpp>
#include <kronkit/detail/core/exponent.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::chain {

/// Of the Rows rows that a lane holds a part of. Either Lanes is 1 and the lane holds a whole matrix, or so many
/// neighbouring lanes share each row, and the whole warp makes each call.
template <int Rows, int Lanes>
struct row_exponents {
  /// Stands for minus infinity, in a row with no finite entry but zeros. No chain is long enough to come near it.
  static constexpr std::int64_t vanished = -(std::int64_t{1} << 60);

  std::int64_t at[Rows];

  /// The exponents that would bring the largest part of each row into [1/2, 1), if it is a normal number.
  struct survey {
    int found[Rows];
    bool is_usual;  ///< Whether every row is finite, is not about to overflow, and reaches what was asked of it.
  };

  template <class T, int Width>
  [[nodiscard]] KRONKIT_DEVICE survey look_at(const T (&rows)[Rows][Width], real_t<T> least) const {
    using format = float_format<real_t<T>>;
    survey result;
    std::uint32_t lowest = UINT32_MAX;
    std::uint32_t highest = 0;
    KRONKIT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      // A warp's padding is rows of zeros, which must not send every step the slow way.
      std::uint32_t largest = Lanes > 1 && has_vanished(at[i]) ? magnitude_of(real_t<T>{0.5}) : 0;
      KRONKIT_UNROLL
      for (const T& entry : rows[i]) {
        largest = larger(largest, magnitude_of(entry));
      }
      largest = largest_among<1, Lanes>(largest);
      lowest = smaller(lowest, largest);
      highest = larger(highest, largest);
      result.found[i] = format::exponent_in(largest) + 1;
    }
    result.is_usual = holds_everywhere(lowest >= magnitude_of(least) &&
                                       highest < magnitude_of(format::power_of_two(format::max_exponent)));
    return result;
  }

  /// Normalises usual rows, which hold 2^lift times what they stand for.
  template <class T, int Width>
  KRONKIT_DEVICE void divide_out(T (&rows)[Rows][Width], const survey& seen, int lift = 0) {
    KRONKIT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      at[i] += seen.found[i] - lift;
      KRONKIT_UNROLL
      for (T& entry : rows[i]) {
        entry = float_format<real_t<T>>::power_of_two(-seen.found[i]) * entry;
      }
    }
  }

  /// Brings the largest finite part of each row into [1/2, 1).
  template <class T, int Width>
  KRONKIT_DEVICE void normalise(T (&rows)[Rows][Width]) {
    using format = float_format<real_t<T>>;
    const survey seen = look_at(rows, format::power_of_two(-format::max_exponent));
    if (KRONKIT_RARELY(!seen.is_usual)) {
      const std::int64_t no_weights[Width] = {};
      weigh_exactly(rows, no_weights);
    } else {
      divide_out(rows, seen);
    }
  }

  /// Multiplies column j of normalised rows by 2^weights[j], ready for a product with the normalised rows that have
  /// those exponents. `typical` is one of the weights, and the same in all lanes that share a row.
  template <class T, int Width>
  KRONKIT_DEVICE void weigh(T (&rows)[Rows][Width], const std::int64_t (&weights)[Width], std::int64_t typical) {
    using format = float_format<real_t<T>>;
    // Weights this close together scale only upward, so that nothing underflows, and leave room for the sums.
    constexpr int reach = format::max_exponent / 2 - 4;
    const std::int64_t base = typical - reach;
    bool are_close = !has_vanished(typical);
    KRONKIT_UNROLL
    for (const std::int64_t weight : weights) {
      are_close &= static_cast<std::uint64_t>(weight - base) <= 2 * reach;
    }
    if (KRONKIT_RARELY(!holds_everywhere(are_close))) {
      weigh_exactly(rows, weights);
      return;
    }
    KRONKIT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      at[i] += base;
      KRONKIT_UNROLL
      for (int j = 0; j < Width; ++j) {
        rows[i][j] = format::power_of_two(static_cast<int>(weights[j] - base)) * rows[i][j];
      }
    }
  }

  /// Sets the scale that brings each row to one exponent for the whole matrix, and returns that; 0 for zeros.
  template <class Real>
  KRONKIT_DEVICE std::int64_t unify(Real (&scales)[Rows]) const {
    std::int64_t top = at[0];
    KRONKIT_UNROLL
    for (int i = 1; i < Rows; ++i) {
      top = larger(top, at[i]);
    }
    top = largest_among<Lanes, Lanes == 1 ? 1 : warp_size>(top);
    KRONKIT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      scales[i] = times_power_of_two(Real{1}, has_vanished(top) ? 0 : at[i] - top);
    }
    return has_vanished(top) ? 0 : top;
  }

 private:
  KRONKIT_DEVICE static bool has_vanished(std::int64_t exponent) { return exponent < vanished / 2; }

  KRONKIT_DEVICE static bool holds_everywhere(bool holds) {
    return Lanes == 1 ? holds : __all_sync(all_lanes, holds ? 1 : 0) != 0;
  }

  /// Among the lanes whose numbers differ only in the bits from First up to, but without, End.
  template <int First, int End, class Integer>
  KRONKIT_DEVICE static Integer largest_among(Integer x) {
    KRONKIT_UNROLL
    for (int bit = First; bit < End; bit *= 2) {
      x = larger(x, __shfl_xor_sync(all_lanes, x, bit));
    }
    return x;
  }

  /// Weighs and normalises at once, entry by entry. It takes any weights, and any numbers: it looks past Inf and NaN,
  /// so that the finite entries beside them stay in range. The rows take turns in the first place, which keeps them in
  /// registers without unrolling this long body.
  template <class T, int Width>
  KRONKIT_DEVICE void weigh_exactly(T (&rows)[Rows][Width], const std::int64_t (&weights)[Width]) {
    KRONKIT_NO_UNROLL
    for (int turn = 0; turn < Rows; ++turn) {
      std::int64_t top = vanished;
      KRONKIT_UNROLL
      for (int j = 0; j < Width; ++j) {
        const int own = exact_exponent_of(rows[0][j]);
        top = own == no_exponent ? top : larger(top, weights[j] + own + 1);
      }
      top = largest_among<1, Lanes>(top);
      KRONKIT_UNROLL
      for (int j = 0; j < Width; ++j) {
        rows[0][j] = times_power_of_two(rows[0][j], weights[j] - top);
      }
      at[0] = has_vanished(top) ? vanished : at[0] + top;
      rotate(rows);
      rotate(at);
    }
  }

  template <class Row>
  KRONKIT_DEVICE static void rotate(Row (&rows)[Rows]) {
    Row rotated[Rows];
    KRONKIT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      std::memcpy(&rotated[i], &rows[(i + 1) % Rows], sizeof(Row));
    }
    std::memcpy(rows, rotated, sizeof rotated);
  }
};

}  // namespace kronkit::detail::chain
