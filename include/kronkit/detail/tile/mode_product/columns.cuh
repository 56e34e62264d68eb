// The two ways in which a warp moves 32 columns of a tile into fragments, and its sums back: element by element, or
// with ldmatrix and stmatrix.
//
// Nothing is predicated. Past the end of a column lanes read its last values again, against zeros of the factor; an
// Inf there belongs to every result of that column anyway. Past the last column, or the last output, they compute and
// store the last ones again.
#pragma once

#include <kronkit/detail/arch/ldmatrix.cuh>
#include <kronkit/detail/core/exponent.hpp>
#include <kronkit/detail/tile/mode_product/step.hpp>
#include <kronkit/detail/tile/team.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace kronkit::detail::tile {

/// 16-bit results take alpha and beta before they are rounded into the tile: once, and within range if the result is.
template <class T>
inline constexpr bool steps_scale = is_half_v<T>;

/// A step, with the places in shared memory that it works on.
template <class T>
struct product_operands {
  mode_step step;
  team us;
  const int* table;
  const std::byte* factor;
  int stride;  ///< In bytes, like the table.
  std::byte* input;
  std::byte* output;  ///< The input, or the second tile.
  bool adds;          ///< To what the output holds.
  bool scales;        ///< These three count only where steps_scale<T>.
  multiplier<accumulator_t<T>> alpha;
  accumulator_t<T> beta;

  [[nodiscard]] KRONKIT_DEVICE T read(int offset) const { return *reinterpret_cast<const T*>(input + offset); }

  /// The result so far, to which this step adds.
  template <class Sum>
  [[nodiscard]] KRONKIT_DEVICE Sum earlier(T stored) const {
    if constexpr (steps_scale<T>) {
      return beta * convert<Sum>(stored);
    } else {
      return convert<Sum>(stored);
    }
  }
};

/// Where `lanes` lanes side by side start on a column of `length`: at `first`, or earlier if they would pass its end.
KRONKIT_DEVICE int start_within(int first, int lanes, int length) { return smaller(first, larger(length - lanes, 0)); }

template <class Atom>
class element_columns {
  using T = typename Atom::element;

 public:
  KRONKIT_DEVICE element_columns(const product_operands<T>& on, int group) : on_(on) {
    const auto starts = aligned_vector<int, 4>::load(on.table + group * warp_m + Atom::lane() / 4 * 4);
    KRONKIT_UNROLL
    for (int row = 0; row < 4; ++row) {
      mine_[row] = on.input + my_position(Atom::k_lanes, on.step.in) * on.stride + starts[row];
    }
  }

  /// Adds the atom's next k values of each column. `factor(n)` loads the factor's fragment n for them.
  template <class Sums, class Factor>
  KRONKIT_DEVICE void accumulate(Sums& sums, Factor factor) {
    const auto value = [&](int row, int i) {
      const int offset = start_within(reached_ + Atom::k_of(0, i), Atom::k_lanes, on_.step.in) * on_.stride;
      return *reinterpret_cast<const T*>(mine_[row] + offset);
    };
    sums.accumulate(value, factor, on_.step.real);
    reached_ += Atom::k;
  }

  /// Stores a lane's `Outputs` sums for each column, once all who read that column have passed `sync`.
  template <int Outputs, class Sums, class Sync>
  KRONKIT_DEVICE void store(Sums& sums, int first_output, Sync sync) const {
    const int moved = static_cast<int>(on_.output - on_.input) +
                      (my_position(n_lanes, on_.step.out) - my_position(Atom::k_lanes, on_.step.in)) * on_.stride;
    const auto for_each_result = [&](auto visit) {
      KRONKIT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        const int offset = start_within(first_output + n_lanes * i, n_lanes, on_.step.out) * on_.stride;
        KRONKIT_UNROLL
        for (int row = 0; row < 4; ++row) {
          visit(sums.at(row, i / 2, i % 2), *reinterpret_cast<T*>((mine_[row] + moved) + offset));
        }
      }
    };
    if constexpr (steps_scale<T>) {
      if (on_.scales) {
        for_each_result([&](auto& sum, const T& /*stored*/) { sum = on_.alpha(sum); });
      }
    }
    if (on_.adds) {
      for_each_result(
          [&](auto& sum, const T& stored) { sum = sum + on_.template earlier<typename Atom::accumulator>(stored); });
    }
    sync();
    for_each_result([](const auto& sum, T& stored) { stored = convert<T>(sum); });
  }

 private:
  KRONKIT_DEVICE static int my_position(int lanes, int length) { return smaller(Atom::lane() % lanes, length - 1); }

  const product_operands<T>& on_;
  std::byte* mine_[4];  // The first value that the lane reads of each of its columns.
  int reached_ = 0;
};

/// The same in 8 x 8 matrices, whose rows lie `Across` eight columns, or else along one. Each lane names one row.
template <class Atom, bool Across>
class ldmatrix_columns {
  using T = typename Atom::element;

 public:
  KRONKIT_DEVICE ldmatrix_columns(const product_operands<T>& on, int group)
      : on_(on),
        starts_{on.table[group * warp_m + lane_id() % 16] & -vector_bytes,
                on.table[group * warp_m + lane_id() % 16 + 16] & -vector_bytes},
        reached_(lane_id() / 16 * 8 * on.stride) {}

  /// One load is one fragment, so that it lands in the registers that the multiplication needs.
  template <class Sums, class Factor>
  KRONKIT_DEVICE void accumulate(Sums& sums, Factor factor) {
    typename Atom::a_fragment x[2];
    KRONKIT_UNROLL
    for (int half = 0; half < 2; ++half) {
      std::uint32_t matrices[4];
      arch::ldmatrix<Across>(matrices, on_.input + starts_[half] + my_row(reached_, on_.step.in));
      x[half] = Atom::from_matrices(matrices);
    }
    sums.multiply(x, factor, true);
    reached_ += Atom::k * on_.stride;
  }

  template <int Outputs, class Sums, class Sync>
  KRONKIT_DEVICE void store(Sums& sums, int first_output, Sync sync) const {
    std::byte* const start = on_.output + (lane_id() < 16 ? starts_[0] : starts_[1]);
    const auto place = [&](int n) { return start + my_row((first_output + 8 * n) * on_.stride, on_.step.out); };
    if (on_.scales) {
      KRONKIT_UNROLL
      for (int i = 0; i < 4 * Outputs; ++i) {
        float& sum = sums.at(i % 8 / 2, i / 8, i % 2);
        sum = on_.alpha(sum);
      }
    }
    std::uint32_t matrices[4];
    if (on_.adds) {
      KRONKIT_UNROLL
      for (int n = 0; n < Outputs / 2; ++n) {
        T old[8];
        arch::ldmatrix<Across>(matrices, place(n));
        std::memcpy(static_cast<void*>(old), matrices, sizeof old);
        KRONKIT_UNROLL
        for (int i = 0; i < 8; ++i) {
          sums.at(i / 2, n, i % 2) += on_.template earlier<float>(old[i]);
        }
      }
    }
    sync();
    KRONKIT_UNROLL
    for (int n = 0; n < Outputs / 2; ++n) {
      KRONKIT_UNROLL
      for (int row = 0; row < 4; ++row) {
        matrices[row] = round_pair(sums.at(row, n, 0), sums.at(row, n, 1));
      }
      arch::stmatrix<Across>(place(n), matrices);
    }
  }

 private:
  /// How far into columns of `length` values the lane's row lies, in the matrix at `offset` or else in the last.
  [[nodiscard]] KRONKIT_DEVICE int my_row(int offset, int length) const {
    return smaller(offset + (Across ? lane_id() % 8 : 0) * on_.stride, (length - (Across ? 1 : 8)) * on_.stride);
  }

  KRONKIT_DEVICE static std::uint32_t round_pair(float low, float high) {
    std::uint32_t word = 0;
    if constexpr (std::is_same_v<T, __half>) {
      const __half2_raw pair = __floats2half2_rn(low, high);
      std::memcpy(&word, &pair, sizeof word);
    } else {
      const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
      std::memcpy(&word, &pair, sizeof word);
    }
    return word;
  }

  const product_operands<T>& on_;
  int starts_[2];  // In the first and the last 16 columns.
  int reached_;
};

}  // namespace kronkit::detail::tile
