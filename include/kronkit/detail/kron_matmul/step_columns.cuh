// The two ways in which a warp moves 32 columns of a tile into fragments, and its sums back: element by element, or in
// the 8 x 8 blocks that 16-bit values have instructions for.
//
// Nothing is predicated. Past the end of a column lanes read its last values again, against zeros of the factor; an
// Inf there belongs to every result of that column anyway. Past the last column, or the last output, they compute and
// store the last ones again.
#pragma once

#include <kronkit/detail/arch/ldmatrix.cuh>
#include <kronkit/detail/kron_matmul/tile_store.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace kronkit::detail::factorwise {

/// A step, with the places in shared memory that it works on.
template <class T>
struct step_operands {
  tile_step step;
  team us;
  const int* table;
  const std::byte* factor;
  int stride;  ///< In bytes, like the table.
  std::byte* input;
  std::byte* output;       ///< The input, or the second tile.
  bool adds;               ///< To what the output holds.
  accumulator_t<T> alpha;  ///< These two count only where steps_scale<T>.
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

template <class Unit>
class element_columns {
  using T = typename Unit::element;

 public:
  KRONKIT_DEVICE element_columns(const step_operands<T>& on, int group) : on_(on) {
    const auto starts = aligned_vector<int, 4>::load(on.table + group * warp_columns + team::lane() / 4 * 4);
    KRONKIT_UNROLL
    for (int row = 0; row < 4; ++row) {
      mine_[row] = on.input + my_position(Unit::depth_lanes, on.step.in) * on.stride + starts[row];
    }
  }

  /// Adds one more depth of each column. `factor(n)` loads a fragment of the factor at that depth.
  template <class Sums, class Factor>
  KRONKIT_DEVICE void accumulate(Sums& sums, Factor factor) {
    const auto value = [&](int row, int i) {
      const int offset = start_within(reached_ + Unit::depth_of(0, i), Unit::depth_lanes, on_.step.in) * on_.stride;
      return *reinterpret_cast<const T*>(mine_[row] + offset);
    };
    sums.accumulate(value, factor, on_.step.real);
    reached_ += Unit::depth;
  }

  /// Stores a lane's `Outputs` sums for each column, once all who read that column have passed `sync`.
  template <int Outputs, class Sums, class Sync>
  KRONKIT_DEVICE void store(Sums& sums, int first_output, Sync sync) const {
    const int moved =
        static_cast<int>(on_.output - on_.input) +
        (my_position(output_lanes, on_.step.out) - my_position(Unit::depth_lanes, on_.step.in)) * on_.stride;
    const auto for_each_result = [&](auto visit) {
      KRONKIT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        const int offset = start_within(first_output + output_lanes * i, output_lanes, on_.step.out) * on_.stride;
        KRONKIT_UNROLL
        for (int row = 0; row < 4; ++row) {
          visit(sums.at(row, i / 2, i % 2), *reinterpret_cast<T*>((mine_[row] + moved) + offset));
        }
      }
    };
    if constexpr (steps_scale<T>) {
      for_each_result([&](auto& sum, const T& /*stored*/) { sum *= on_.alpha; });
    }
    if (on_.adds) {
      for_each_result(
          [&](auto& sum, const T& stored) { sum = sum + on_.template earlier<typename Unit::sum>(stored); });
    }
    sync();
    for_each_result([](const auto& sum, T& stored) { stored = convert<T>(sum); });
  }

 private:
  KRONKIT_DEVICE static int my_position(int lanes, int length) { return smaller(team::lane() % lanes, length - 1); }

  const step_operands<T>& on_;
  std::byte* mine_[4];  // The first value that the lane reads of each of its columns.
  int reached_ = 0;
};

/// The same for blocks, whose rows lie `Across` eight columns, or else along one. Each lane names one row of a block.
template <class Unit, bool Across>
class block_columns {
  using T = typename Unit::element;

 public:
  KRONKIT_DEVICE block_columns(const step_operands<T>& on, int group)
      : on_(on),
        starts_{on.table[group * warp_columns + team::lane() % 16] & -vector_bytes,
                on.table[group * warp_columns + team::lane() % 16 + 16] & -vector_bytes},
        reached_(team::lane() / 16 * 8 * on.stride) {}

  /// One load is one fragment, so that it lands in the registers that the multiplication needs.
  template <class Sums, class Factor>
  KRONKIT_DEVICE void accumulate(Sums& sums, Factor factor) {
    typename Unit::data_fragment x[2];
    KRONKIT_UNROLL
    for (int half = 0; half < 2; ++half) {
      std::uint32_t blocks[4];
      arch::ldmatrix<Across>(blocks, on_.input + starts_[half] + my_row(reached_, on_.step.in));
      const std::uint32_t by_column[] = {blocks[0], blocks[2], blocks[1], blocks[3]};
      std::memcpy(static_cast<void*>(&x[half]), by_column, sizeof by_column);
    }
    sums.multiply(x, factor, true);
    reached_ += Unit::depth * on_.stride;
  }

  template <int Outputs, class Sums, class Sync>
  KRONKIT_DEVICE void store(Sums& sums, int first_output, Sync sync) const {
    std::byte* const start = on_.output + (team::lane() < 16 ? starts_[0] : starts_[1]);
    const auto place = [&](int n) { return start + my_row((first_output + 8 * n) * on_.stride, on_.step.out); };
    if (on_.alpha != 1) {
      KRONKIT_UNROLL
      for (int i = 0; i < 4 * Outputs; ++i) {
        sums.at(i % 8 / 2, i / 8, i % 2) *= on_.alpha;
      }
    }
    std::uint32_t blocks[4];
    if (on_.adds) {
      KRONKIT_UNROLL
      for (int n = 0; n < Outputs / 2; ++n) {
        T old[8];
        arch::ldmatrix<Across>(blocks, place(n));
        std::memcpy(static_cast<void*>(old), blocks, sizeof old);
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
        blocks[row] = round_pair(sums.at(row, n, 0), sums.at(row, n, 1));
      }
      arch::stmatrix<Across>(place(n), blocks);
    }
  }

 private:
  /// How far into columns of `length` values the lane's row lies, in the block at `offset` or else in the last.
  [[nodiscard]] KRONKIT_DEVICE int my_row(int offset, int length) const {
    return smaller(offset + (Across ? team::lane() % 8 : 0) * on_.stride, (length - (Across ? 1 : 8)) * on_.stride);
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

  const step_operands<T>& on_;
  int starts_[2];  // In the first and the last 16 columns.
  int reached_;
};

}  // namespace kronkit::detail::factorwise
