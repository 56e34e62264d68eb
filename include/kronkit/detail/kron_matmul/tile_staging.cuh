// What the fused kernel keeps in shared memory for each step: a table of its columns, and its factor.
#pragma once

#include <kronkit/detail/kron_matmul/factor_entries.cuh>
#include <kronkit/detail/kron_matmul/step_columns.cuh>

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

/// Writes a step's factor, the product of its leaves, in the order in which lanes load it: first in fragments, and then
/// the rows that are for plain multiply-adds.
template <class Unit>
class factor_stager {
  using T = typename Unit::element;
  using operand = typename Unit::operand;
  using wide = accumulator_t<operand>;
  static constexpr int per_slot = Unit::lane_depth * Unit::lane_outputs;
  static constexpr int per_fragment = Unit::slot_count * per_slot;
  static constexpr int per_row = lane_row_length(sizeof(T));

 public:
  KRONKIT_DEVICE factor_stager(const fused_pass& pass, const tile_step& step, index_t batch, std::byte* staged)
      : whole_{&pass.leaves[step.first_leaf], step.leaves, step.in, batch},
        step_(step),
        staged_(reinterpret_cast<operand*>(staged)),
        in_fragments_(step.kind == step_kind::lanes ? 0 : step.depths * step.fragments * per_fragment) {}

  KRONKIT_DEVICE void run(team us) const {
    const int in_rows = step_.kind == step_kind::lanes ? step_.out * per_row
                        : step_.has_lone_output        ? step_.depths * Unit::depth
                                                       : 0;
    whole_.stage(
        in_fragments_ + in_rows, us.thread(), us.threads(),
        [&](int entry) {
          return entry < in_fragments_ ? place_in_fragments(entry) : place_in_rows(entry - in_fragments_);
        },
        [&](int entry, wide value) { write(entry, value); });
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE output_and_depth place(int n, int k) const {
    return {static_cast<unsigned>(smaller(n, step_.out - 1)), static_cast<unsigned>(k)};
  }

  /// What a lane reads at `position` among those that would start at `first`. A value that they read again counts as
  /// past the end.
  [[nodiscard]] KRONKIT_DEVICE int depth_read(int first, int position) const {
    const int k = start_within(first, Unit::depth_lanes, step_.in) + position;
    return k >= first ? k : step_.in;
  }

  /// Where elements are read one by one, a lane's two outputs are t and t + 4: its stores then meet the same banks as
  /// its loads. Blocks come in the instruction's own order.
  [[nodiscard]] KRONKIT_DEVICE output_and_depth place_in_fragments(unsigned entry) const {
    const auto depth = static_cast<int>(entry / per_fragment * step_.fragment_reciprocal >> 15U);
    const int first_output = (static_cast<int>(entry / per_fragment) - depth * step_.fragments) * fragment_outputs;
    const auto slot = static_cast<int>(entry % per_fragment / per_slot);
    const auto i = static_cast<int>(entry % Unit::lane_depth);
    const int output = Unit::output_of(slot, entry % per_slot / Unit::lane_depth);
    if (Unit::kind == unit_kind::half && step_.kind != step_kind::fragments) {
      return place(first_output + output, depth * Unit::depth + slot % 4 * 2 + i % 2 + i / 2 * 8);
    }
    return place(start_within(first_output + output % 2 * output_lanes, output_lanes, step_.out) + output / 2,
                 depth_read(depth * Unit::depth + Unit::depth_of(0, i), Unit::depth_of(slot, 0)));
  }

  [[nodiscard]] KRONKIT_DEVICE output_and_depth place_in_rows(int entry) const {
    return step_.kind == step_kind::lanes ? place(entry / per_row, entry % per_row)
                                          : place(step_.out - 1, depth_read(entry & -Unit::depth, entry % Unit::depth));
  }

  KRONKIT_DEVICE void write(int entry, wide value) const {
    if (entry < in_fragments_) {
      staged_[entry] = convert<operand>(value);
    } else {
      auto* const rows = reinterpret_cast<accumulator_t<T>*>(staged_ + in_fragments_);
      rows[entry - in_fragments_] = convert<accumulator_t<T>>(value);
    }
  }

  merged_factor<T, wide> whole_;
  const tile_step& step_;
  operand* staged_;
  int in_fragments_;
};

}  // namespace kronkit::detail::factorwise
