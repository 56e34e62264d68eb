// How the column kernel moves fragments between registers and global memory.
//
// A fragment, of X or of the sums, spans 16 columns and 8 positions along them. A lane has two of each, so a quad of
// four values. Which they are is free, as long as the factor is staged to match. So where memory has aligned pairs of
// neighbours, along a column or across two, the quad is made of two such pairs.
#pragma once

#include <kronkit/detail/arch/cache_hints.cuh>
#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/kron_matmul/kernels/column/config.hpp>

#include <type_traits>

namespace kronkit::detail::kron_matmul::column {

template <class T>
struct quad {
  aligned_vector<T, 2> pairs[2];
};

/// The columns and positions of a lane's quad.
struct lane_quad {
  pairing pairs;
  int lane;

  [[nodiscard]] KRONKIT_DEVICE bool across() const { return pairs == pairing::across_columns; }

  [[nodiscard]] KRONKIT_DEVICE int position(int i) const {
    return pairs == pairing::along_columns ? lane % 4 * 2 + i : lane % 4 + 4 * i;
  }

  /// What holds for the quad's column i, given that each lane l passes what holds for the fragment's column l.
  template <class Value>
  [[nodiscard]] KRONKIT_DEVICE Value of_column(int i, Value value) const {
    return __shfl_sync(all_lanes, value, across() ? lane / 4 * 2 + i : lane / 4 + 8 * i);
  }

  /// Turns the pairs of memory into one pair for each column, or back.
  template <class T>
  [[nodiscard]] KRONKIT_DEVICE quad<T> by_columns(const quad<T>& values) const {
    const auto [a, b] = values.pairs[0].values;
    const auto [c, d] = values.pairs[1].values;
    return {{{{a, across() ? c : b}}, {{across() ? b : c, d}}}};
  }
};

/// Walks along a lane's columns, a quad at a time. Unless `paired`, the values of a pair are 4 positions apart.
template <class Element>
class quad_cursor {
  using T = std::remove_const_t<Element>;
  using pair = aligned_vector<T, 2>;

 public:
  /// Lane l passes where column l starts, or -1 if there is none.
  KRONKIT_DEVICE quad_cursor(const lane_quad& mine, Element* buffer, index_t start, const column_side& side) {
    KRONKIT_UNROLL
    for (int j = 0; j < 2; ++j) {
      const index_t column = mine.of_column(mine.across() ? 0 : j, start);
      const int position = mine.position(mine.across() ? j : 0);
      pairs_[j] = buffer + (column < 0 ? 0 : column + position * side.stride);
      left_[j] = column < 0 ? 0 : side.length - position;
    }
  }

  /// What lies outside the columns is zero.
  KRONKIT_DEVICE quad<T> load_next(const column_side& side, bool paired) {
    quad<T> values;
    KRONKIT_UNROLL
    for (int j = 0; j < 2; ++j) {
      if (paired) {
        values.pairs[j] = left_[j] > 0 ? pair::load(pairs_[j]) : pair{};
      } else {
        values.pairs[j] = {{arch::load_with_line(pairs_[j], left_[j] > 0),
                            arch::load_with_line(pairs_[j] + 4 * side.stride, left_[j] > 4)}};
      }
      advance(j, side);
    }
    return values;
  }

  KRONKIT_DEVICE void store_next(const column_side& side, bool paired, const quad<T>& values) {
    KRONKIT_UNROLL
    for (int j = 0; j < 2; ++j) {
      arch::store_vector(pairs_[j], values.pairs[j], paired && left_[j] > 0);
      if (!paired && left_[j] > 0) {
        *pairs_[j] = values.pairs[j][0];
      }
      if (!paired && left_[j] > 4) {
        pairs_[j][4 * side.stride] = values.pairs[j][1];
      }
      advance(j, side);
    }
  }

 private:
  KRONKIT_DEVICE void advance(int j, const column_side& side) {
    pairs_[j] += tile_k * side.stride;
    left_[j] -= tile_k;
  }

  Element* pairs_[2];
  int left_[2];
};

}  // namespace kronkit::detail::kron_matmul::column
