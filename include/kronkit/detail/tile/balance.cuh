// Keeps the intermediate results of a product in range, however its scale is divided among alpha and the factors, and
// in whatever order and merges those are applied.
//
// A factor's gain is log2 of how much it can make the data grow, and the level of an intermediate is the sum of the
// gains so far. Where a level would stray, its step is multiplied by a power of two, which a later step or the epilogue
// takes out again. Each kernel of a product works out the same shifts for itself, so no memory has to pass them on.
#pragma once

#include <kronkit/detail/tile/factor.cuh>

#include <cmath>
#include <type_traits>

namespace kronkit::detail::tile {

/// Gains and levels count 256ths of a binade.
inline constexpr int binade = 256;

/// About log2 |x|, plus a bias that makes it positive; or 0 for zero, Inf and NaN.
template <class T>
KRONKIT_DEVICE int biased_log2(T x) {
  if constexpr (is_complex_v<T>) {
    return larger(biased_log2(x.re), biased_log2(x.im));
  } else {
    using format = float_format<T>;
    const auto log = static_cast<int>(format::magnitude(x) >> (format::exponent_shift - 7));
    return log < (2 * format::bias + 1) * binade ? log : 0;
  }
}

template <class Scalar>
KRONKIT_DEVICE int unbiased(int log) {
  return log == 0 ? 0 : log - float_format<real_t<Scalar>>::bias * binade;
}

/// A warp reads a factor's diagonal and its first entries, and goes on while all are zero. So it sees all of a factor
/// that may be merged, and enough of any other: a gain that is too low only moves a level less far than it could.
/// The largest entry serves, except for __half, where a row's sum matters too.
template <class T>
KRONKIT_DEVICE int sample_gain(const factor_view& factor, index_t batch) {
  constexpr bool sums_rows = std::is_same_v<T, __half>;
  const auto sample = [&](unsigned n, unsigned k) {
    return convert<accumulator_t<T>>(load_entry<T>(factor, batch, smaller(n, factor.out - 1U), k));
  };
  const auto lane = static_cast<unsigned>(fresh_lane_id());
  const unsigned most_samples = smaller(unsigned{factor.out} * factor.in, 8U * max_merged_entries);
  int log = biased_log2(sample(lane * factor.out / warp_size, lane * factor.in / warp_size));
  [[maybe_unused]] float sum = 0;
  unsigned done = 0;
  KRONKIT_NO_UNROLL
  do {
    KRONKIT_UNROLL
    for (unsigned i = 0; i < max_merged_entries; i += warp_size) {
      unsigned n = done + i + lane;
      const unsigned k = take_small_digit(n, factor.in);
      const accumulator_t<T> entry = sample(n, k);
      log = larger(log, biased_log2(entry));
      if constexpr (sums_rows) {
        sum += fabsf(entry);
      }
    }
    log = warp_max(log);
    done += max_merged_entries;
  } while (done < most_samples && (log == 0 || (sums_rows && done < factor.in)));
  if constexpr (sums_rows) {
    log = larger(log, biased_log2(__fdividef(warp_sum(sum) * static_cast<float>(factor.in), static_cast<float>(done))));
  }
  return unbiased<accumulator_t<T>>(log);
}

/// The level that an intermediate should have, where `natural` is its own, `total` that of the result, and `even` the
/// share of the total that the factors so far would have if it were divided by their sizes.
template <class T>
KRONKIT_DEVICE int wanted_level(int natural, int total, int even) {
  if constexpr (std::is_same_v<T, __half>) {
    // Its 30 binades leave no slack. It is never raised above X, since a later factor may make only some values grow.
    return smaller(larger(natural, smaller(even, 0)), even);
  } else {
    const int between = smaller(larger(natural, smaller(total, 0)), larger(total, 0));
    const int slack = balance_slack<T> * binade;
    return natural < between - slack || natural > between + slack ? between : natural;
  }
}

/// A step's factor must itself stay in range, with room for entries well below its largest.
template <class T>
struct step_limits {
  static constexpr int top = float_format<real_t<accumulator_t<T>>>::bias;
  static constexpr int fall = (std::is_same_v<T, __half> ? 3 : top / 2) * binade;
  static constexpr int rise = (std::is_same_v<T, __half> ? 13 : top - 2) * binade;
};

/// A quick test that ordinary data passes: no level can stray further than the smaller of all rises and all falls.
template <class T>
KRONKIT_DEVICE bool needs_no_shifts(int alpha_gain, const int* gains, int count) {
  const int gain = lane_id() < count ? gains[lane_id()] : lane_id() == count ? alpha_gain : 0;
  const int rises = warp_sum(larger(gain, 0));
  const int falls = warp_sum(larger(-gain, 0));
  return !std::is_same_v<T, __half> && count < warp_size && smaller(rises, falls) <= balance_slack<T> * binade &&
         larger(rises, falls) <= step_limits<T>::fall;
}

template <class T, int Capacity>
KRONKIT_DEVICE void find_shifts(const operands<T, Capacity>& data, int alpha_gain, const int* gains, int* shifts) {
  int total = alpha_gain;
  int all_weights = 0;
  KRONKIT_NO_UNROLL
  for (int i = 0; i < data.factor_count; ++i) {
    total += gains[i];
    all_weights += data.factors[i].weight;
  }
  const float per_weight = __fdividef(static_cast<float>(total), static_cast<float>(all_weights));
  int natural = 0;
  int level = 0;
  int weights = 0;
  KRONKIT_NO_UNROLL
  for (int i = 0; i < data.factor_count; ++i) {
    natural += gains[i];
    weights += data.factors[i].weight;
    if (data.factors[i].ends_step) {
      const int wanted = wanted_level<T>(natural, total, static_cast<int>(per_weight * static_cast<float>(weights)));
      level = smaller(larger(wanted, level - step_limits<T>::fall), level + step_limits<T>::rise);
      shifts[i + 1] = (level - natural + binade / 2) >> 8;
    }
  }
  __syncwarp();
}

/// The whole team calls this, and may then read `result`. All lanes of a warp do the same: a branch for one of them
/// would cost the kernel its uniform registers.
template <class T, int Capacity>
KRONKIT_DEVICE void balance(const operands<T, Capacity>& data, index_t batch, team us,
                            scaling<accumulator_t<T>>& result) {
  using scalar = accumulator_t<T>;
  const auto set_alpha = [&](int left_over) {
    const scalar alpha = data.end < data.factor_count ? convert<scalar>(1) : data.alpha;
    result.last = scaled<scalar>::of(alpha, left_over);
    result.last_multiplier = result.last.as_multiplier();
    result.is_one = left_over == 0 && alpha == convert<scalar>(1);
  };
  if (us.warp == us.warps - 1) {
    set_alpha(0);
    result.shifts[0] = 0;
    result.lost_entries = false;
  }
  if constexpr (std::is_integral_v<T>) {
    us.sync();
  } else {
    KRONKIT_NO_UNROLL
    for (int i = us.warp; i < (data.balances ? data.factor_count : 0); i += us.warps) {
      const int gain = data.factors[i].is_sampled ? sample_gain<T>(data.factors[i], batch) : 0;
      result.gains[i] = gain;
      result.shifts[i + 1] = 0;
    }
    const int alpha_gain = unbiased<scalar>(biased_log2(data.alpha));
    us.sync();
    if (!data.balances || needs_no_shifts<T>(alpha_gain, result.gains, data.factor_count)) {
      return;
    }
    if (us.warp == 0) {
      find_shifts(data, alpha_gain, result.gains, result.shifts);
      set_alpha((data.end < data.factor_count ? result.shifts[data.end] : 0) - result.shifts[data.first_diagonal]);
    }
    us.sync();
  }
}

/// The power of two for the step that applies `count` of the kernel's dense factors, from its `first` on.
template <class T>
KRONKIT_DEVICE int step_shift(const operands_base<T>& data, const scaling<accumulator_t<T>>& scales, int first,
                              int count) {
  const int* const shifts = scales.shifts + data.first_dense + first;
  return data.balances ? shifts[count] - shifts[0] : 0;
}

/// A __half factor has no range to spare, while its float sums have. So a step's shift goes to its results, and a
/// merged factor is staged times this power of two, which takes it to the top of the range.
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
