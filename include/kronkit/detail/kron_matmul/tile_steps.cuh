// One factor applied to every column of a tile in shared memory: by single lanes, by one warp for each group of
// columns, or by several.
#pragma once

#include <kronkit/detail/kron_matmul/lone_output.cuh>
#include <kronkit/detail/kron_matmul/step_columns.cuh>

#include <cstddef>
#include <cstring>

namespace kronkit::detail::factorwise {

/// Stores one output of each of a lane's columns, and moves on to the next.
template <class T>
KRONKIT_DEVICE void store_by_lane(const step_operands<T>& on, accumulator_t<T> (&y)[4], std::byte* (&results)[4]) {
  KRONKIT_UNROLL
  for (auto& value : y) {
    value = steps_scale<T> ? on.alpha * value : value;
  }
  if (on.adds) {
    KRONKIT_UNROLL
    for (int row = 0; row < 4; ++row) {
      y[row] = y[row] + on.template earlier<accumulator_t<T>>(*reinterpret_cast<T*>(results[row]));
    }
    __syncwarp();
  }
  KRONKIT_UNROLL
  for (int row = 0; row < 4; ++row) {
    *reinterpret_cast<T*>(results[row]) = convert<T>(y[row]);
    results[row] += on.stride;
  }
}

/// Calls `store(y)` with one output of four columns after another.
template <int In, class T, class Store>
KRONKIT_DEVICE void for_each_output(const step_operands<T>& on, const accumulator_t<T> (&x)[In][4], Store store) {
  using factor_row = fragment<accumulator_t<T>, lane_row_length(sizeof(T))>;
  const auto* const factor = reinterpret_cast<const factor_row*>(on.factor);
  __syncwarp();
  KRONKIT_NO_UNROLL
  for (const factor_row* next = factor; next != factor + on.step.out; ++next) {
    const factor_row row = *next;
    accumulator_t<T> y[4];
    KRONKIT_UNROLL
    for (int i = 0; i < 4 * In; ++i) {
      y[i % 4] = i < 4 ? row.values[0] * x[0][i] : multiply_add(row.values[i / 4], x[i / 4][i % 4], y[i % 4]);
    }
    store(y);
  }
}

/// A lane reads four whole columns, and then works out one output of all four at a time. Lanes past the last column
/// repeat it, which is why a warp waits between reading and writing.
template <int In, bool Narrow, class T>
KRONKIT_DEVICE void apply_by_lanes(const step_operands<T>& on) {
  KRONKIT_NO_UNROLL
  for (int first = on.us.warp * lane_step_columns; first < on.step.columns; first += on.us.warps * lane_step_columns) {
    const auto starts = aligned_vector<int, 4>::load(on.table + first + 4 * team::lane());
    accumulator_t<T> x[In][4];
    if constexpr (has_lane_vectors(Narrow, sizeof(T), In)) {
      if (on.step.vectorized) {
        int at = starts[0] & -vector_bytes;
        KRONKIT_UNROLL
        for (int k = 0; k < In; ++k) {
          const auto values = aligned_vector<T>::load(reinterpret_cast<const T*>(on.input + at + k * on.stride));
          std::memcpy(x[k], &values, sizeof values);
        }
        for_each_output(on, x, [&](const T(&y)[4]) {
          aligned_vector<T>{{y[0], y[1], y[2], y[3]}}.store(reinterpret_cast<T*>(on.output + at));
          at += on.stride;
        });
        continue;
      }
    }
    KRONKIT_UNROLL
    for (int i = 0; i < 4 * In; ++i) {
      x[i / 4][i % 4] = convert<accumulator_t<T>>(on.read(starts[i % 4] + i / 4 * on.stride));
    }
    std::byte* results[4] = {on.output + starts[0], on.output + starts[1], on.output + starts[2],
                             on.output + starts[3]};
    for_each_output(on, x, [&](auto& y) { store_by_lane(on, y, results); });
  }
}

/// A lane's part of the staged factor, one depth after another.
template <class Unit>
class factor_cursor {
  using entries = typename Unit::factor_fragment;

 public:
  KRONKIT_DEVICE factor_cursor(const std::byte* factor, int first_fragment)
      : next_(reinterpret_cast<const entries*>(factor) + first_fragment * Unit::slot_count +
              Unit::slot_of(team::lane())) {}

  /// Returns what loads fragment n of the next depth, of which there are `fragments`.
  KRONKIT_DEVICE auto take_depth(int fragments) {
    const entries* const depth = next_;
    next_ += fragments * Unit::slot_count;
    return [depth](int n) { return depth[n * Unit::slot_count]; };
  }

 private:
  const entries* next_;
};

/// For a factor of at most Size x Size.
template <class Unit, int Size, class T>
KRONKIT_DEVICE void apply_narrow(const step_operands<T>& on) {
  constexpr int depths = ceil_div(Size, Unit::depth);
  constexpr int fragments = ceil_div(Size, fragment_outputs);
  KRONKIT_NO_UNROLL
  for (int group = on.us.warp; group < ceil_div<int>(on.step.columns, warp_columns); group += on.us.warps) {
    element_columns<Unit> columns(on, group);
    factor_cursor<Unit> factor(on.factor, 0);
    warp_sums<Unit, fragments> sums;
    KRONKIT_UNROLL_BY((is_complex_v<T> && depths > 2 ? 1 : depths))
    for (int d = 0; d < depths; ++d) {
      columns.accumulate(sums, factor.take_depth(fragments));
    }
    columns.template store<Size / 4>(sums, 0, [] { __syncwarp(); });
  }
}

/// A warp's share of the outputs, for one group of columns in each round.
template <class Unit, class Columns, int Fragments, class T>
KRONKIT_DEVICE void apply_slice(const step_operands<T>& on, int my_group, int first_fragment) {
  const tile_step& step = on.step;
  const auto sync_slices = [&] { step.slices > 1 ? on.us.sync() : __syncwarp(); };
  const int groups = ceil_div<int>(step.columns, warp_columns);
  const int my_rounds_end = my_group < step.groups_at_once ? groups - my_group : 0;
  KRONKIT_NO_UNROLL
  for (int round = 0; round < groups; round += step.groups_at_once) {
    if (round >= my_rounds_end) {
      sync_slices();
      continue;
    }
    const lone_output<Unit, Fragments> lone(on, round + my_group, first_fragment == 0);
    Columns columns(on, round + my_group);
    factor_cursor<Unit> factor(on.factor, first_fragment);
    warp_sums<Unit, Fragments> sums;
    // A depth of complex numbers or of plain multiply-adds is long enough alone.
    constexpr int unrolled = is_complex_v<T> || Unit::kind == unit_kind::plain ? 1 : 2;
    int left = step.depths;
    KRONKIT_NO_UNROLL
    for (; left >= unrolled; left -= unrolled) {
      KRONKIT_UNROLL
      for (int d = 0; d < unrolled; ++d) {
        columns.accumulate(sums, factor.take_depth(step.fragments));
      }
    }
    if (unrolled == 2 && left > 0) {
      columns.accumulate(sums, factor.take_depth(step.fragments));
    }
    columns.template store<2 * Fragments>(sums, first_fragment * fragment_outputs, sync_slices);
    lone.store();
  }
}

/// Each group of 32 columns goes to `slices` warps, which share out the fragments of its outputs.
template <class Unit, class Columns, int MostFragments, class T>
KRONKIT_DEVICE void apply_in_slices(const step_operands<T>& on) {
  const tile_step& step = on.step;
  const auto group = static_cast<int>(on.us.warp * step.slice_reciprocal >> 8U);
  const int slice = on.us.warp - group * step.slices;
  const int first = slice * step.fragments_each + larger(slice - step.shorter_slices, 0);
  with_constant<MostFragments>(step.fragments_each + (slice < step.shorter_slices ? 0 : 1), [&](auto fragments) {
    apply_slice<Unit, Columns, decltype(fragments)::value>(on, group, first);
  });
}

template <class Unit, bool Narrow, class T>
KRONKIT_DEVICE void apply_step(const step_operands<T>& on) {
  constexpr int fragments = Narrow ? narrow_size / fragment_outputs : most_fragments_of<Unit>;
  if constexpr (Unit::kind == unit_kind::half) {
    if (on.step.kind == step_kind::blocks_along) {
      apply_in_slices<Unit, block_columns<Unit, false>, fragments>(on);
      return;
    }
    if (on.step.kind == step_kind::blocks_across) {
      apply_in_slices<Unit, block_columns<Unit, true>, fragments>(on);
      return;
    }
  }
  if (on.step.kind == step_kind::lanes) {
    with_constant<max_lane_size(sizeof(T))>(on.step.in,
                                            [&](auto in) { apply_by_lanes<decltype(in)::value, Narrow>(on); });
  } else if constexpr (Narrow) {
    with_constant<narrow_size / 4>(ceil_div(larger<int>(on.step.in, on.step.out), 4),
                                   [&](auto quarters) { apply_narrow<Unit, 4 * decltype(quarters)::value>(on); });
  } else {
    apply_in_slices<Unit, element_columns<Unit>, fragments>(on);
  }
}

}  // namespace kronkit::detail::factorwise
