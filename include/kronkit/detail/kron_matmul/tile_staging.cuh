// What the fused kernel keeps in shared memory for each step: a table of its columns, and its factor.
#pragma once

#include <kronkit/detail/kron_matmul/factor_entries.cuh>
#include <kronkit/detail/kron_matmul/tile_copy.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstddef>

namespace kronkit::detail::factorwise {

/// Writes the byte offset of each column into the step's table, the four of a lane side by side.
template <class T>
KRONKIT_DEVICE void stage_table(const fused_pass& pass, const tile_step& step, team us, int* table) {
  const auto insert_bit = [](unsigned bits, unsigned at, unsigned bit) {
    return (bits >> at << 1U | bit) << at | (bits & ((1U << at) - 1));
  };
  const int in_group = step.kind == step_kind::lanes ? lane_step_columns - 1 : warp_columns - 1;
  for (int entry = us.thread(); entry <= ((step.columns - 1) | in_group); entry += us.threads()) {
    const auto place = static_cast<unsigned>(entry & in_group);
    const unsigned in_warp =
        insert_bit(insert_bit(place / 4, step.row_bits[0], place % 2), step.row_bits[1], place / 2 % 2);
    std::uint32_t column = smaller(entry - place + in_warp, step.columns - 1U);
    int offset = 0;
    KRONKIT_NO_UNROLL
    for (int n = 0, i = step.first_column_axis; n < pass.axes.size; ++n, i = i + 1 == pass.axes.size ? 0 : i + 1) {
      const tile_axis& a = pass.axes[i];
      if (i != step.axis) {
        offset += static_cast<int>(((step.applied >> i & 1) != 0 ? a.out : a.in).take_digit(column)) * a.stride;
      }
    }
    table[entry] = offset * static_cast<int>(sizeof(T));
  }
}

/// Writes a step's factor, the product of its leaves, in the order in which lanes load it.
template <class Unit>
class factor_stager {
  using T = typename Unit::element;
  using wide = accumulator_t<typename Unit::operand>;
  static constexpr int per_slot = Unit::lane_depth * Unit::lane_outputs;
  static constexpr int per_fragment = Unit::slots * per_slot;
  static constexpr int per_row = lane_row_length(sizeof(T));

 public:
  KRONKIT_DEVICE factor_stager(const fused_pass& pass, const tile_step& step, index_t batch, std::byte* staged)
      : whole_{&pass.leaves[step.first_leaf], step.leaves, step.in, batch},
        step_(step),
        staged_(staged),
        entries_(step.kind == step_kind::lanes ? step.out * per_row : step.depths * step.fragments * per_fragment) {}

  KRONKIT_DEVICE void run(team us) const {
    whole_.stage(
        entries_, us.thread(), us.threads(), [&](unsigned entry) { return place(entry); },
        [&](int entry, wide value) { write(entry, value); });
  }

 private:
  /// Where elements are read one by one, a lane's two outputs are t and t + 4: its stores then meet the same banks as
  /// its loads. Blocks come in the instruction's own order.
  [[nodiscard]] KRONKIT_DEVICE output_and_depth place(unsigned entry) const {
    if (step_.kind == step_kind::lanes) {
      return {smaller(entry / per_row, step_.out - 1U), entry % per_row};
    }
    const bool in_blocks = Unit::kind == unit_kind::half && step_.kind != step_kind::fragments;
    const unsigned depth = entry / per_fragment * step_.fragment_reciprocal >> 15U;
    const unsigned fragment = entry / per_fragment - depth * step_.fragments;
    const auto slot = static_cast<int>(entry % per_fragment / per_slot);
    const auto i = static_cast<int>(entry % Unit::lane_depth);
    const int output = Unit::output_of(slot, entry % per_slot / Unit::lane_depth);
    return {smaller(fragment * fragment_outputs + (in_blocks ? output : output / 2 + output % 2 * 4), step_.out - 1U),
            depth * Unit::depth + (in_blocks ? slot % 4 * 2 + i % 2 + i / 2 * 8 : Unit::depth_of(slot, i))};
  }

  KRONKIT_DEVICE void write(int entry, wide value) const {
    if (step_.kind == step_kind::lanes) {
      reinterpret_cast<accumulator_t<T>*>(staged_)[entry] = convert<accumulator_t<T>>(value);
    } else {
      reinterpret_cast<typename Unit::operand*>(staged_)[entry] = convert<typename Unit::operand>(value);
    }
  }

  merged_factor<T, wide> whole_;
  const tile_step& step_;
  std::byte* staged_;
  int entries_;
};

}  // namespace kronkit::detail::factorwise
