// Numbers the tiles, rows or columns of a strided tensor, and finds each in a source and a target.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cstdint>

namespace kronkit::detail::tile {

inline constexpr int max_grid_axes = 16;

/// One digit of a mixed-radix number of any size. Numbers below 2^31 take the fast way.
struct radix {
  index_t base;
  std::uint32_t multiplier;
  std::uint32_t shift;

  static radix of(index_t base) {
    const fast_divisor fast(base <= INT32_MAX ? base : 1);
    return {base, base <= INT32_MAX ? fast.multiplier : 0, fast.shift};
  }

  template <class Number>
  KRONKIT_HOST_DEVICE Number take_digit(Number& n) const {
    fast_divisor fast;
    fast.multiplier = multiplier;
    fast.shift = shift;
    const auto rest = static_cast<Number>(n <= INT32_MAX ? fast.quotient(static_cast<std::uint32_t>(n)) : n / base);
    const auto digit = static_cast<Number>(n - rest * base);
    n = rest;
    return digit;
  }
};

/// Where a tile, or a column, starts.
struct origin {
  index_t source = 0;
  index_t target = 0;
  index_t diagonal = 0;  ///< In the joint index of the fused diagonals.
  index_t batch = 0;
  std::uint32_t edges = 0;  ///< Bit i is set at the last position along grid axis i.
};

struct grid_axis {
  radix positions;
  index_t source_stride;
  index_t target_stride;
  index_t diagonal_stride;
};

struct grid {
  index_t size = 1;
  int batch_axis = -1;
  fixed_list<grid_axis, max_grid_axes> axes;

  void add(index_t positions, index_t source_stride, index_t target_stride, index_t diagonal_stride) {
    axes.push_back({radix::of(positions), source_stride, target_stride, diagonal_stride});
    size *= positions;
  }

  template <class Number>
  [[nodiscard]] KRONKIT_HOST_DEVICE origin locate(Number number) const {
    origin at;
    KRONKIT_NO_UNROLL
    for (int i = 0; i < axes.size; ++i) {
      const index_t position = axes[i].positions.take_digit(number);
      at.source += position * axes[i].source_stride;
      at.target += position * axes[i].target_stride;
      at.diagonal += position * axes[i].diagonal_stride;
      at.batch = i == batch_axis ? position : at.batch;
      at.edges |= position == axes[i].positions.base - 1 ? 1U << i : 0;
    }
    return at;
  }
};

}  // namespace kronkit::detail::tile
