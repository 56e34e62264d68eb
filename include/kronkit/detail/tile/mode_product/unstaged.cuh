// The mode product for a merged factor whose entries span more than the range of their type. Each keeps its exponent
// apart until it meets the data. That is slow, but ordinary data never comes here.
#pragma once

#include <kronkit/detail/tile/mode_product/staging.cuh>

namespace kronkit::detail::tile {

/// A warp has one column at a time, and a lane one of its outputs.
template <class T>
KRONKIT_DEVICE void apply_unstaged(const product_operands<T>& on, const tile_axes& axes, const factor_view* factors,
                                   int shift) {
  using scalar = accumulator_t<T>;
  const mode_step& step = on.step;
  const unsigned n = smaller(fresh_lane_id(), step.out - 1);
  KRONKIT_NO_UNROLL
  for (int column = on.us.warp; column < step.columns; column += on.us.warps) {
    const int start = column_offset<T>(axes, step, column);
    scalar sum{};
    KRONKIT_NO_UNROLL
    for (unsigned k = 0; k < step.in; ++k) {
      const auto entry = merged_entry<T>(factors + step.first_factor, step.factors, 0, {n, k}, shift);
      sum = sum + entry.as_multiplier()(convert<scalar>(on.read(start + static_cast<int>(k) * on.stride)));
    }
    T& result = *reinterpret_cast<T*>(on.output + start + static_cast<int>(n) * on.stride);
    sum = steps_scale<T> ? on.alpha(sum) : sum;
    sum = on.adds ? sum + on.template earlier<scalar>(result) : sum;
    __syncwarp();
    result = convert<T>(sum);
  }
}

}  // namespace kronkit::detail::tile
