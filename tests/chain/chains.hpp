// Chains to test with, and their products one factor at a time.
#pragma once

#include <kronkit/chain_options.hpp>
#include <tests/support/testing.hpp>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace kronkit::test {

/// Matrices that do not commute, and whose products are exact in any grouping and never die out.
/// Integers: a permutation plus even noise, which is invertible modulo 2^64. The rest: B^-1 P B for a permutation P
/// with entries of 1, i, -1 or -i, where B is the upper triangle of ones, so that every product has that form too.
template <class T>
std::vector<T> exact_chain(rng& random, index_t count, index_t n) {
  std::vector<T> values;
  std::vector<index_t> target(n);
  std::vector<index_t> quarter_turns(n);
  for (index_t k = 0; k < count; ++k) {
    std::iota(target.begin(), target.end(), 0);
    for (index_t i = 0; i < n; ++i) {
      std::swap(target[i], target[random.between(i, n - 1)]);
      quarter_turns[i] = is_complex<T> ? random.between(0, 3) : 2 * random.between(0, 1);
    }
    for (index_t i = 0; i < n; ++i) {
      for (index_t j = 0; j < n; ++j) {
        if constexpr (std::is_integral_v<T>) {
          values.push_back(static_cast<T>(2 * random.bits() + (j == target[i] ? 1 : 0)));
        } else {
          const auto pb = [&](index_t row, index_t turns) {
            return row < n && j >= target[row] && quarter_turns[row] == turns;
          };
          const auto part = [&](index_t turns) {
            return pb(i, turns) - pb(i, turns + 2) - pb(i + 1, turns) + pb(i + 1, turns + 2);
          };
          values.push_back(make_value<T>(part(0), part(1)));
        }
      }
    }
  }
  return values;
}

template <class T>
class reference_chain {
 public:
  using numbers = std::vector<reference_t<T>>;

  reference_chain(const std::vector<T>& values, index_t n, chain_order order)
      : values_(to_reference(values)), n_(n), order_(order) {}

  /// Allows no rounding error, where the products of absolute values would allow any.
  reference_chain& exactly() {
    if constexpr (!std::is_integral_v<T>) {
      std::for_each(values_.begin(), values_.end(), [](precise& x) { x.magnitude = 0; });
    }
    return *this;
  }

  void conjugate_all() {
    std::transform(values_.begin(), values_.end(), values_.begin(), [](const auto& x) { return conjugate(x); });
  }

  /// Each of these appends its results for the matrices [begin, end).
  void product(index_t begin, index_t end, numbers& results) const {
    numbers so_far = begin < end ? matrix(begin) : identity();
    for (index_t k = begin + 1; k < end; ++k) {
      so_far = times(so_far, matrix(k));
    }
    results.insert(results.end(), so_far.begin(), so_far.end());
  }

  void prefixes(index_t begin, index_t end, numbers& results) const {
    numbers so_far;
    for (index_t k = begin; k < end; ++k) {
      so_far = k == begin ? matrix(k) : times(so_far, matrix(k));
      results.insert(results.end(), so_far.begin(), so_far.end());
    }
  }

  void suffixes(index_t begin, index_t end, numbers& results) const {
    results.resize(results.size() + (end - begin) * n_ * n_);
    numbers so_far;
    for (index_t k = end - 1; k >= begin; --k) {
      so_far = k == end - 1 ? matrix(k) : times(matrix(k), so_far);
      std::copy(so_far.begin(), so_far.end(), results.end() - (end - k) * n_ * n_);
    }
  }

  [[nodiscard]] numbers matrix(index_t k) const {
    return {values_.begin() + k * n_ * n_, values_.begin() + (k + 1) * n_ * n_};
  }

  [[nodiscard]] numbers times(const numbers& earlier, const numbers& later) const {
    const auto* a = (order_ == later_on_right ? earlier : later).data();
    const auto* b = (order_ == later_on_right ? later : earlier).data();
    numbers result(n_ * n_);
    for (index_t at = 0; at < n_ * n_; ++at) {
      reference_t<T> sum{};
      for (index_t k = 0; k < n_; ++k) {
        sum = sum + a[at - at % n_ + k] * b[k * n_ + at % n_];
      }
      result[at] = sum;
    }
    return result;
  }

 private:
  [[nodiscard]] numbers identity() const {
    numbers result(n_ * n_);
    for (index_t i = 0; i < n_; ++i) {
      result[i * n_ + i] = to_reference(make_value<T>(1));
    }
    return result;
  }

  numbers values_;
  index_t n_;
  chain_order order_;
};

inline chain_order random_order(rng& random) { return random.one_in(2) ? later_on_right : later_on_left; }

/// Any layout of (..., count, n, n), and often the interleaved one.
inline layout random_chain_layout(rng& random, const shape& extents) {
  if (extents.size() < 3 || !random.one_in(5)) {
    return random_layout(random, extents);
  }
  layout result = packed(extents);
  const auto last = result.strides.rbegin();
  last[0] = std::max<index_t>(extents.rbegin()[2], 1);
  last[1] = last[0] * std::max<index_t>(extents.back(), 1);
  last[2] = 1;
  return result;
}

/// The sizes on both sides of each change of kernel.
inline constexpr index_t matrix_sizes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 25, 32};

/// A number of matrices that takes several launches, and whose reference is still quick.
inline index_t long_chain(index_t n) { return scaled(40000, 300000) / n / n; }

}  // namespace kronkit::test
