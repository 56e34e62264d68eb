// What a mode product needs in shared memory: a table of its columns, and its factor.
#pragma once

#include <kronkit/detail/tile/factor.cuh>
#include <kronkit/detail/tile/mode_product/columns.cuh>

#include <cstddef>

namespace kronkit::detail::tile {

/// In bytes.
template <class T>
KRONKIT_DEVICE int column_offset(const tile_axes& axes, const mode_step& step, std::uint32_t column) {
  int offset = 0;
  KRONKIT_NO_UNROLL
  for (int n = 0, i = step.first_column_axis; n < axes.size; ++n, i = i + 1 == axes.size ? 0 : i + 1) {
    const tile_axis& a = axes[i];
    if (i != step.axis) {
      offset += static_cast<int>(((step.applied >> i & 1) != 0 ? a.out : a.in).take_digit(column)) * a.stride;
    }
  }
  return offset * static_cast<int>(sizeof(T));
}

/// Writes the offset of each column into the step's table, the four of a lane side by side.
template <class T>
KRONKIT_DEVICE void stage_table(const tile_axes& axes, const mode_step& step, team us, int* table) {
  const auto insert_bit = [](unsigned bits, unsigned at, unsigned bit) {
    return (bits >> at << 1U | bit) << at | (bits & ((1U << at) - 1));
  };
  const int in_group = step.kind == step_kind::simt ? simt_warp_m - 1 : warp_m - 1;
  for (int entry = us.thread(); entry <= ((step.columns - 1) | in_group); entry += us.threads()) {
    const auto place = static_cast<unsigned>(entry & in_group);
    const unsigned in_warp =
        insert_bit(insert_bit(place / 4, step.row_bits[0], place % 2), step.row_bits[1], place / 2 % 2);
    table[entry] = column_offset<T>(axes, step, smaller(entry - place + in_warp, step.columns - 1U));
  }
}

/// A step's factor in the order in which lanes load it: first in fragments, and then the rows that are for
/// multiply-adds.
template <class Atom>
class step_factor {
  using T = typename Atom::element;
  static constexpr int per_lane = Atom::lane_k * Atom::lane_n;
  static constexpr int per_fragment = Atom::b_lanes * per_lane;
  static constexpr int per_row = simt_row_length(sizeof(T));

 public:
  KRONKIT_DEVICE step_factor(const mode_step& step, const factor_view* factors, index_t batch, std::byte* staged)
      : step_(step), factors_(factors + step.first_factor), batch_(batch), staged_(staged) {}

  KRONKIT_DEVICE void start(team us) const {
    for_both_parts([&](const auto& stager, auto place) { stager.start(us, place); });
  }

  KRONKIT_DEVICE void finish(team us, int shift, bool& lost) const {
    for_both_parts([&](const auto& stager, auto place) { stager.finish(us, place, shift, lost); });
  }

 private:
  template <class Use>
  KRONKIT_DEVICE void for_both_parts(Use use) const {
    const bool is_simt = step_.kind == step_kind::simt;
    const int in_fragments = is_simt ? 0 : step_.k_tiles * step_.fragments * per_fragment;
    const int in_rows = is_simt ? step_.out * per_row : step_.has_lone_output ? step_.k_tiles * Atom::k : 0;
    auto* const fragments = reinterpret_cast<typename Atom::operand*>(staged_);
    use(stager(fragments, in_fragments), [&](int entry) { return place_in_fragments(entry); });
    use(stager(reinterpret_cast<accumulator_t<T>*>(fragments + in_fragments), in_rows),
        [&](int entry) { return place_in_rows(entry); });
  }

  template <class Staged>
  KRONKIT_DEVICE factor_stager<T, Staged> stager(Staged* to, int entries) const {
    return {factors_, step_.factors, step_.in, batch_, to, entries};
  }

  [[nodiscard]] KRONKIT_DEVICE entry_index place(int n, int k) const {
    return {static_cast<unsigned>(smaller(n, step_.out - 1)), static_cast<unsigned>(k)};
  }

  /// What a lane reads at `position` among those that would start at `first`. A value that they read again counts as
  /// past the end.
  [[nodiscard]] KRONKIT_DEVICE int k_read(int first, int position) const {
    const int k = start_within(first, Atom::k_lanes, step_.in) + position;
    return k >= first ? k : step_.in;
  }

  /// Where elements are read one by one, a lane's two outputs are t and t + 4: its stores then meet the same banks as
  /// its loads. With ldmatrix they come in the instruction's own order.
  [[nodiscard]] KRONKIT_DEVICE entry_index place_in_fragments(unsigned entry) const {
    const auto k_tile = static_cast<int>(entry / per_fragment * step_.fragment_reciprocal >> 15U);
    const int first_n = (static_cast<int>(entry / per_fragment) - k_tile * step_.fragments) * mma_n;
    const auto lane = static_cast<int>(entry % per_fragment / per_lane);
    const auto i = static_cast<int>(entry % Atom::lane_k);
    const int n = Atom::n_of(lane, entry % per_lane / Atom::lane_k);
    if (Atom::kind == atom_kind::hmma && step_.kind != step_kind::fragments) {
      return place(first_n + n, k_tile * Atom::k + lane % 4 * 2 + i % 2 + i / 2 * 8);
    }
    return place(start_within(first_n + n % 2 * n_lanes, n_lanes, step_.out) + n / 2,
                 k_read(k_tile * Atom::k + Atom::k_of(0, i), Atom::k_of(lane, 0)));
  }

  [[nodiscard]] KRONKIT_DEVICE entry_index place_in_rows(int entry) const {
    return step_.kind == step_kind::simt ? place(entry / per_row, entry % per_row)
                                         : place(step_.out - 1, k_read(entry & -Atom::k, entry % Atom::k));
  }

  const mode_step& step_;
  const factor_view* factors_;
  index_t batch_;
  std::byte* staged_;
};

}  // namespace kronkit::detail::tile
