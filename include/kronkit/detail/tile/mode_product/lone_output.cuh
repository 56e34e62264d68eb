// The last output of a float factor whose others fill two or more whole fragments: 17, 25, 33 and so on. A fragment of
// its own would be seven eighths padding, so each lane works it out for one column, with multiply-adds.
#pragma once

#include <kronkit/detail/tile/mode_product/columns.cuh>

#include <cstddef>
#include <type_traits>

namespace kronkit::detail::tile {

/// For a warp with so many `Fragments`. A factor that has such an output gives each warp at least two.
template <class Atom, int Fragments>
class lone_output {
  using T = typename Atom::element;
  static constexpr bool is_built = std::is_same_v<Atom, dmma<float>> && Fragments > 1;

 public:
  /// Reads the group's columns, if the step has such an output and `is_mine`.
  KRONKIT_DEVICE lone_output(const product_operands<T>& on, int group, bool is_mine)
      : exists_(is_built && on.step.has_lone_output && is_mine) {
    if constexpr (is_built) {
      if (exists_) {
        const int start = on.table[group * warp_m + lane_id()];
        place_ = reinterpret_cast<T*>(on.output + start + (on.step.out - 1) * on.stride);
        value_ = sum(on, start) + (on.adds ? *place_ : 0);
      }
    }
  }

  /// Once all who read those columns have done so.
  KRONKIT_DEVICE void store() const {
    if (exists_) {
      *place_ = value_;
    }
  }

 private:
  /// Its row of the factor lies behind the fragments, and is cut into the same steps along k.
  KRONKIT_DEVICE static T sum(const product_operands<T>& on, int start) {
    const std::size_t fragment_bytes = Atom::b_lanes * sizeof(typename Atom::b_fragment);
    const auto* const row =
        reinterpret_cast<const fragment<T, Atom::k>*>(on.factor + on.step.k_tiles * on.step.fragments * fragment_bytes);
    T sums[2] = {};
    KRONKIT_UNROLL_BY(2)
    for (int d = 0; d < on.step.k_tiles; ++d) {
      const auto entries = row[d];
      const int first = start + start_within(d * Atom::k, Atom::k, on.step.in) * on.stride;
      KRONKIT_UNROLL
      for (int i = 0; i < Atom::k; ++i) {
        sums[i % 2] = multiply_add(entries.values[i], on.read(first + i * on.stride), sums[i % 2]);
      }
    }
    return sums[0] + sums[1];
  }

  bool exists_;
  T* place_ = nullptr;
  T value_{};
};

}  // namespace kronkit::detail::tile
