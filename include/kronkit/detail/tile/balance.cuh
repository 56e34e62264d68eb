// Keeps the intermediate results of a product in range, however its scale is divided among alpha and the factors, and
// in whatever order and merges those are applied.
//
// The level of an intermediate is the sum of the gains so far. Where a level would stray, its step is multiplied by a
// power of two, which a later step or the epilogue takes out again. Each kernel of a product works out the same shifts
// for itself, so no memory has to pass them on.
#pragma once

#include <kronkit/detail/tile/gain.cuh>

#include <type_traits>

namespace kronkit::detail::tile {

/// A __half factor has no range to spare, while its float sums have. So a step's shift goes to its results.
template <class T>
inline constexpr bool shifts_results = std::is_same_v<T, __half>;

/// In other types it goes into the factor, which must stay in range, with room for entries well below its largest.
template <class T>
struct step_limits {
  static constexpr int top = float_format<real_t<accumulator_t<T>>>::bias;
  static constexpr int fall = top / 2 * binade;
  static constexpr int rise = (top - 2) * binade;
};

/// Every shift moves the scale of a factor, or of alpha, that falls: whose gain is negative. A fall that a sample has
/// made up would take good data out of range, so one that is deeper than this is checked against the whole factor.
template <class T>
inline constexpr int trusted_fall = std::is_same_v<T, __half> ? 2 * binade : step_limits<T>::fall / 2;

/// A quick test that ordinary data passes: no level can stray further than the smaller of all rises and all falls.
template <class T>
KRONKIT_DEVICE bool needs_no_shifts(int alpha_gain, const int* gains, int count) {
  const int gain = lane_id() < count ? gains[lane_id()] : lane_id() == count ? alpha_gain : 0;
  const int rises = warp_sum(larger(gain, 0));
  const int falls = warp_sum(larger(-gain, 0));
  if constexpr (std::is_same_v<T, __half>) {
    return count < warp_size && falls < binade / 2;
  } else {
    return count < warp_size && smaller(rises, falls) <= balance_slack<T> * binade &&
           larger(rises, falls) <= step_limits<T>::fall;
  }
}

/// Walks through the factors of a product, and gives the level that the result of each step should have.
template <class T>
struct level_walk {
  int total;            ///< The level of the result.
  int falls_ahead;      ///< Of the factors to come, and of alpha.
  int all_weights = 0;  ///< See factor_view.
  int weights = 0;      ///< Of the factors so far.
  int natural = 0;      ///< The level without shifts.
  int level = 0;

  KRONKIT_DEVICE void expect(int gain, int weight) {
    total += gain;
    falls_ahead += larger(-gain, 0);
    all_weights += weight;
  }

  KRONKIT_DEVICE void apply(int gain, int weight) {
    natural += gain;
    falls_ahead -= larger(-gain, 0);
    weights += weight;
  }

  /// Returns the shift of a step that ends here, in binades.
  KRONKIT_DEVICE int end_step() {
    if constexpr (std::is_same_v<T, __half>) {
      // Its 30 binades leave no slack, so the total is shared out by weight. But only some values may grow, so a level
      // is never raised above that of X, nor lowered by more than the data will fall anyway.
      const float share = __fdividef(static_cast<float>(weights), static_cast<float>(all_weights));
      const auto even = static_cast<int>(share * static_cast<float>(total));
      level = larger(smaller(larger(natural, smaller(even, 0)), even), natural - falls_ahead);
    } else {
      const int between = smaller(larger(natural, smaller(total, 0)), larger(total, 0));
      const int slack = balance_slack<T> * binade;
      const int wanted = natural < between - slack || natural > between + slack ? between : natural;
      level = smaller(larger(wanted, level - step_limits<T>::fall), level + step_limits<T>::rise);
    }
    return (level - natural + binade / 2) >> 8;
  }
};

template <class T>
KRONKIT_DEVICE void find_shifts(const factor_view* factors, int count, int alpha_gain, const int* gains, int* shifts) {
  level_walk<T> walk{alpha_gain, larger(-alpha_gain, 0)};
  KRONKIT_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    walk.expect(gains[i], factors[i].weight);
  }
  KRONKIT_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    walk.apply(gains[i], factors[i].weight);
    if (factors[i].ends_step) {
      shifts[i + 1] = walk.end_step();
    }
  }
  __syncwarp();
}

/// Gives the epilogue its multiplier, with the power of two that the steps have left over.
template <class T>
KRONKIT_DEVICE void set_alpha(const operands_base<T>& data, int left_over, scaling<accumulator_t<T>>& result) {
  using scalar = accumulator_t<T>;
  const scalar alpha = data.end < data.factor_count ? convert<scalar>(1) : data.alpha;
  result.last = scaled<scalar>::of(alpha, left_over);
  result.last_multiplier = result.last.as_multiplier();
  result.is_one = left_over == 0 && alpha == convert<scalar>(1);
}

template <class T>
KRONKIT_OUTLINED void rebalance(const operands_base<T>& data, const factor_view* factors, index_t batch, team us,
                                int alpha_gain, scaling<accumulator_t<T>>& result) {
  KRONKIT_NO_UNROLL
  for (int i = 0; i < data.factor_count; ++i) {
    if (result.gains[i] < -trusted_fall<T>) {
      complete_gain<T>(factors[i], batch, us, result.gains[i]);
    }
  }
  us.sync();
  if (us.warp == 0) {
    find_shifts<T>(factors, data.factor_count, alpha_gain, result.gains, result.shifts);
    const int passed_on = data.end < data.factor_count ? result.shifts[data.end] : 0;
    set_alpha(data, passed_on - result.shifts[data.first_diagonal], result);
  }
  us.sync();
}

/// The whole team calls this, and may then read `result`. All lanes of a warp do the same: a branch for one of them
/// would cost the kernel its uniform registers.
template <class T>
KRONKIT_DEVICE void balance(const operands_base<T>& data, const factor_view* factors, index_t batch, team us,
                            scaling<accumulator_t<T>>& result) {
  if (us.warp == us.warps - 1) {
    set_alpha(data, 0, result);
    result.shifts[0] = 0;
    result.lost_entries = false;
  }
  if constexpr (std::is_integral_v<T>) {
    us.sync();
  } else {
    KRONKIT_NO_UNROLL
    for (int i = us.warp; i < (data.balances ? data.factor_count : 0); i += us.warps) {
      result.gains[i] = sample_gain<T>(factors[i], batch);
      result.shifts[i + 1] = 0;
    }
    const int alpha_gain = unbiased<accumulator_t<T>>(biased_log2(data.alpha));
    us.sync();
    if (data.balances && !needs_no_shifts<T>(alpha_gain, result.gains, data.factor_count)) {
      rebalance(data, factors, batch, us, alpha_gain, result);
    }
  }
}

/// For a kernel that would not notice a call.
template <class T>
KRONKIT_OUTLINED void balance_block(const operands_base<T>& data, const factor_view* factors, index_t batch,
                                    scaling<accumulator_t<T>>& result) {
  balance(data, factors, batch, team::whole_block(), result);
}

/// A shortcut for a kernel that stages all factors of its product. The whole block calls this, each thread with the
/// biased_log2 of its largest entry, and a warp stages only one factor. If this returns true, no factor is far enough
/// from 1 to need `balance`, and `result` has the epilogue's part.
template <class T>
KRONKIT_DEVICE bool is_balanced_as_staged(const operands_base<T>& data, int log, scaling<accumulator_t<T>>& result) {
  bool is_far = false;
  if (warp_id() == 0) {
    set_alpha(data, 0, result);
  }
  if constexpr (!std::is_integral_v<T>) {
    constexpr int most_falls = std::is_same_v<T, __half> ? 0 : step_limits<T>::fall;
    const int gain = unbiased<accumulator_t<T>>(warp_max(log));
    const int alpha_gain = unbiased<accumulator_t<T>>(biased_log2(data.alpha));
    const int shares = data.factor_count + 1;
    is_far = data.balances && (larger(gain, alpha_gain) * shares > balance_slack<T> * binade ||
                               smaller(gain, alpha_gain) * shares < -most_falls);
  }
  return __syncthreads_or(is_far ? 1 : 0) == 0;
}

/// The power of two for the step that applies `count` of the kernel's dense factors, from its `first` on.
template <class T>
KRONKIT_DEVICE int step_shift(const operands_base<T>& data, const scaling<accumulator_t<T>>& scales, int first,
                              int count) {
  const int* const shifts = scales.shifts + data.first_dense + first;
  return data.balances ? shifts[count] - shifts[0] : 0;
}

/// For a kernel that applies one factor: the power of two that goes into that,
template <class T>
KRONKIT_DEVICE int lone_factor_shift(const operands_base<T>& data, const scaling<accumulator_t<T>>& scales) {
  return shifts_results<T> ? 0 : step_shift(data, scales, 0, 1);
}

/// and what its sums are multiplied by.
template <class T>
KRONKIT_DEVICE scaled<accumulator_t<T>> lone_factor_alpha(const operands_base<T>& data,
                                                          const scaling<accumulator_t<T>>& scales) {
  return {scales.last.mantissa, scales.last.exponent + (shifts_results<T> ? step_shift(data, scales, 0, 1) : 0)};
}

/// A merged __half factor is staged times this power of two, which takes it to the top of the range.
template <class T>
KRONKIT_DEVICE int headroom_of_merged(const operands_base<T>& data, const scaling<accumulator_t<T>>& scales, int first,
                                      int count) {
  int gain = 0;
  KRONKIT_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    gain += scales.gains[data.first_dense + first + i];
  }
  return count > 1 ? (15 * binade - gain) >> 8 : 0;
}

}  // namespace kronkit::detail::tile
