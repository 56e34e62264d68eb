// The mode product: one factor applied to every column of a tile in shared memory. Single lanes do it, or one warp for
// each group of columns, or several.
#pragma once

#include <kronkit/detail/tile/mode_product/columns.cuh>
#include <kronkit/detail/tile/mode_product/lone_output.cuh>

#include <cstddef>
#include <cstring>

namespace kronkit::detail::tile {

/// Stores one output of each of a lane's columns, and moves on to the next.
template <class T>
KRONKIT_DEVICE void store_simt(const product_operands<T>& on, accumulator_t<T> (&y)[4], std::byte* (&results)[4]) {
  KRONKIT_UNROLL
  for (auto& value : y) {
    value = steps_scale<T> ? on.alpha(value) : value;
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
KRONKIT_DEVICE void for_each_output(const product_operands<T>& on, const accumulator_t<T> (&x)[In][4], Store store) {
  using factor_row = fragment<accumulator_t<T>, simt_row_length(sizeof(T))>;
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
KRONKIT_DEVICE void apply_simt(const product_operands<T>& on) {
  KRONKIT_NO_UNROLL
  for (int first = on.us.warp * simt_warp_m; first < on.step.columns; first += on.us.warps * simt_warp_m) {
    const auto starts = aligned_vector<int, 4>::load(on.table + first + 4 * lane_id());
    accumulator_t<T> x[In][4];
    if constexpr (has_simt_vectors(Narrow, sizeof(T), In)) {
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
      const bool exists = Narrow || i / 4 + 1 < In || on.step.in == In;
      x[i / 4][i % 4] = convert<accumulator_t<T>>(exists ? on.read(starts[i % 4] + i / 4 * on.stride) : T{});
    }
    std::byte* results[4] = {on.output + starts[0], on.output + starts[1], on.output + starts[2],
                             on.output + starts[3]};
    for_each_output(on, x, [&](auto& y) { store_simt(on, y, results); });
  }
}

/// A lane's part of the staged factor, one k tile after another.
template <class Atom>
class factor_cursor {
  using entries = typename Atom::b_fragment;

 public:
  KRONKIT_DEVICE factor_cursor(const std::byte* factor, int first_fragment)
      : next_(reinterpret_cast<const entries*>(factor) + first_fragment * Atom::b_lanes + Atom::b_lane(Atom::lane())) {}

  /// Returns what loads fragment n of the next k tile, of which there are `fragments`.
  KRONKIT_DEVICE auto next_k_tile(int fragments) {
    const entries* const first = next_;
    next_ += fragments * Atom::b_lanes;
    return [first](int n) { return first[n * Atom::b_lanes]; };
  }

 private:
  const entries* next_;
};

/// For a factor of at most Size x Size.
template <class Atom, int Size, class T>
KRONKIT_DEVICE void apply_narrow(const product_operands<T>& on) {
  constexpr int k_tiles = ceil_div(Size, Atom::k);
  constexpr int fragments = ceil_div(Size, mma_n);
  KRONKIT_NO_UNROLL
  for (int group = on.us.warp; group < ceil_div<int>(on.step.columns, warp_m); group += on.us.warps) {
    element_columns<Atom> columns(on, group);
    factor_cursor<Atom> factor(on.factor, 0);
    warp_tile<Atom, fragments> sums;
    KRONKIT_UNROLL_BY((is_complex_v<T> && k_tiles > 2 ? 1 : k_tiles))
    for (int d = 0; d < k_tiles; ++d) {
      columns.accumulate(sums, factor.next_k_tile(fragments));
    }
    columns.template store<Size / 4>(sums, 0, [] { __syncwarp(); });
  }
}

/// A warp's share of the outputs, for one group of columns in each round.
template <class Atom, class Columns, int Fragments, class T>
KRONKIT_DEVICE void apply_slice(const product_operands<T>& on, int my_group, int first_fragment) {
  const mode_step& step = on.step;
  const auto sync_slices = [&] { step.slices > 1 ? on.us.sync() : __syncwarp(); };
  const int groups = ceil_div<int>(step.columns, warp_m);
  const int my_rounds_end = my_group < step.groups_at_once ? groups - my_group : 0;
  KRONKIT_NO_UNROLL
  for (int round = 0; round < groups; round += step.groups_at_once) {
    if (round >= my_rounds_end) {
      sync_slices();
      continue;
    }
    const lone_output<Atom, Fragments> lone(on, round + my_group, first_fragment == 0);
    Columns columns(on, round + my_group);
    factor_cursor<Atom> factor(on.factor, first_fragment);
    warp_tile<Atom, Fragments> sums;
    // A k tile of complex numbers or of FFMA is long enough alone.
    constexpr int unrolled = is_complex_v<T> || Atom::kind == atom_kind::ffma ? 1 : 2;
    int left = step.k_tiles;
    KRONKIT_NO_UNROLL
    for (; left >= unrolled; left -= unrolled) {
      KRONKIT_UNROLL
      for (int d = 0; d < unrolled; ++d) {
        columns.accumulate(sums, factor.next_k_tile(step.fragments));
      }
    }
    if (unrolled == 2 && left > 0) {
      columns.accumulate(sums, factor.next_k_tile(step.fragments));
    }
    columns.template store<2 * Fragments>(sums, first_fragment * mma_n, sync_slices);
    lone.store();
  }
}

/// Each group of 32 columns goes to `slices` warps, which share out the fragments of its outputs.
template <class Atom, class Columns, int MostFragments, class T>
KRONKIT_DEVICE void apply_in_slices(const product_operands<T>& on) {
  const mode_step& step = on.step;
  const auto group = static_cast<int>(on.us.warp * step.slice_reciprocal >> 8U);
  const int slice = on.us.warp - group * step.slices;
  const int first = slice * step.fragments_each + larger(slice - step.shorter_slices, 0);
  with_constant<MostFragments>(step.fragments_each + (slice < step.shorter_slices ? 0 : 1), [&](auto fragments) {
    apply_slice<Atom, Columns, decltype(fragments)::value>(on, group, first);
  });
}

template <bool Narrow, class Atom, class T>
KRONKIT_DEVICE void apply_in_fragments(Atom /*atom*/, const product_operands<T>& on) {
  constexpr int fragments =
      Narrow ? narrow_size / mma_n : most_fragments(Atom::kind, sizeof(typename Atom::accumulator));
  if constexpr (Atom::kind == atom_kind::hmma) {
    if (on.step.kind == step_kind::ldmatrix_along) {
      apply_in_slices<Atom, ldmatrix_columns<Atom, false>, fragments>(on);
      return;
    }
    if (on.step.kind == step_kind::ldmatrix_across) {
      apply_in_slices<Atom, ldmatrix_columns<Atom, true>, fragments>(on);
      return;
    }
  }
  if constexpr (Narrow) {
    with_constant<narrow_size / narrow_unit>(
        ceil_div(larger<int>(on.step.in, on.step.out), narrow_unit),
        [&](auto units) { apply_narrow<Atom, narrow_unit* decltype(units)::value>(on); });
  } else {
    apply_in_slices<Atom, element_columns<Atom>, fragments>(on);
  }
}

/// The narrow instantiation is for the tensor cores alone.
template <class T, bool Narrow, class Use>
KRONKIT_DEVICE void with_step_atom([[maybe_unused]] atom_kind atom, Use use) {
  if constexpr (Narrow) {
    use(atom_t<T>{});
  } else {
    with_atom<T>(atom, use);
  }
}

template <bool Narrow, class T>
KRONKIT_DEVICE void mode_product(atom_kind atom, const product_operands<T>& on) {
  if (on.step.kind == step_kind::simt) {
    constexpr int unit = Narrow ? 1 : 2;  // The wide instantiation pads odd sizes, to save compile time.
    with_constant<ceil_div(max_simt_size(sizeof(T)), unit)>(
        ceil_div<int>(on.step.in, unit), [&](auto units) { apply_simt<unit* decltype(units)::value, Narrow>(on); });
  } else {
    with_step_atom<T, Narrow>(atom, [&](auto chosen) KRONKIT_INLINED { apply_in_fragments<Narrow>(chosen, on); });
  }
}

}  // namespace kronkit::detail::tile
