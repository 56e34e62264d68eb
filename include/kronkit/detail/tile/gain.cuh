// A factor's gain: log2 of how much it can make the data grow. Its largest entry serves, except for __half, where a
// row's sum matters too. Every kernel must find the same gain, so neither way to it depends on the size of a block.
#pragma once

#include <kronkit/detail/tile/factor.cuh>

#include <cmath>
#include <type_traits>

namespace kronkit::detail::tile {

/// Gains count 256ths of a binade.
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
/// that may be merged. For any other, the gain may come out too low.
template <class T>
KRONKIT_DEVICE int sample_gain(const factor_view& factor, index_t batch) {
  constexpr bool sums_rows = std::is_same_v<T, __half>;
  const auto sample = [&](unsigned n, unsigned k) {
    return convert<accumulator_t<T>>(
        load_entry<T>(factor, factor.has_one_gain ? 0 : batch, smaller(n, factor.out - 1U), k));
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

/// Raises a sampled `gain` to that of the whole factor, with a warp for each row. The team syncs before it reads that.
template <class T>
KRONKIT_DEVICE void complete_gain(const factor_view& factor, index_t batch, team us, int& gain) {
  int log = 0;
  KRONKIT_NO_UNROLL
  for (int n = us.warp; n < factor.out; n += us.warps) {
    [[maybe_unused]] float sum = 0;
    KRONKIT_NO_UNROLL
    for (int k = lane_id(); k < factor.in; k += warp_size) {
      const auto entry = convert<accumulator_t<T>>(load_entry<T>(factor, factor.has_one_gain ? 0 : batch, n, k));
      if constexpr (std::is_same_v<T, __half>) {
        sum += fabsf(entry);
      } else {
        log = larger(log, biased_log2(entry));
      }
    }
    if constexpr (std::is_same_v<T, __half>) {
      log = larger(log, biased_log2(warp_sum(sum)));
    }
  }
  us.sync();  // All have read the sampled gain.
  atomicMax(&gain, log - float_format<real_t<accumulator_t<T>>>::bias * binade);
}

}  // namespace kronkit::detail::tile
