// with_exponent where rows grow at different rates, and a factor selects the slow ones. A loop gets these right, and
// partial products with one exponent each would lose them.
#include <kronkit/chain.cuh>
#include <tests/chain/chains.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

namespace kronkit::test {
namespace {

struct scaled_product {
  std::vector<precise> mantissa;
  std::int64_t exponent = 0;
};

/// The prefixes of matrices [begin, end), later on the right, by a loop that rescales at each step.
template <class T>
std::vector<scaled_product> loop_over(const std::vector<T>& values, index_t n, index_t begin, index_t end) {
  std::vector<scaled_product> prefixes;
  const reference_chain<T> chain(values, n, later_on_right);
  scaled_product so_far;
  for (index_t k = begin; k < end; ++k) {
    so_far.mantissa = k == begin ? chain.matrix(k) : chain.times(so_far.mantissa, chain.matrix(k));
    double largest = 0;
    for (const precise& x : so_far.mantissa) {
      largest = std::max(largest, x.magnitude);
    }
    const int exponent = std::ilogb(largest);
    for (precise& x : so_far.mantissa) {
      x = x * to_reference(std::ldexp(1.0, -exponent));
    }
    so_far.exponent += exponent;
    prefixes.push_back(so_far);
  }
  return prefixes;
}

template <class T>
testing::AssertionResult agree(const std::vector<T>& found, const std::vector<std::int64_t>& exponents,
                               const std::vector<scaled_product>& expected, index_t steps) {
  std::vector<precise> wanted;
  for (std::size_t k = 0; k < expected.size(); ++k) {
    const std::int64_t apart = expected[k].exponent - exponents[k];
    if (std::abs(apart) > 2) {
      return testing::AssertionFailure() << "exponent " << k << " is " << exponents[k] << ", not about "
                                         << expected[k].exponent;
    }
    for (const precise& x : expected[k].mantissa) {
      wanted.push_back(x * to_reference(std::ldexp(1.0, static_cast<int>(apart))));
    }
  }
  error_bound bound = rounding_bound<T>(steps);
  bound.absolute =
      std::numeric_limits<part_t<T>>::min();  // The output has one exponent, so its slowest rows underflow.
  return matches(found, wanted, bound);
}

/// Shuffled triangular matrices, in which a state feeds only those that grow more slowly. Their signs or phases cancel
/// in no sum. The matrices at `starts` select the slower states, and so do a few others.
template <class T>
std::vector<T> uneven_chain(rng& random, index_t count, index_t n, const std::vector<index_t>& starts) {
  std::vector<index_t> place(n);
  std::vector<index_t> rate(n);
  std::vector<index_t> quarter_turns(n);
  std::iota(place.begin(), place.end(), 0);
  for (index_t i = 0; i < n; ++i) {
    std::swap(place[i], place[random.between(i, n - 1)]);
    rate[i] = i == 0 ? 0 : random.between(-30, -12);
    quarter_turns[i] = is_complex<T> ? random.between(0, 3) : 2 * random.between(0, 1);
  }
  std::sort(rate.rbegin(), rate.rend());
  std::vector<T> values(count * n * n, make_value<T>(0));
  for (index_t k = 0; k < count; ++k) {
    const bool selects = std::count(starts.begin(), starts.end(), k) != 0 || random.one_in(count / 2);
    const index_t first = selects ? random.between(n > 1 ? 1 : 0, n - 1) : 0;
    const index_t jitter = random.between(-20, 20);
    for (index_t j = first; j < n; ++j) {
      for (index_t i = 0; i <= j; ++i) {
        const double size = std::ldexp(1.5 + random.uniform() / 2, static_cast<int>(rate[j] + jitter));
        const index_t turns = (4 + quarter_turns[i] - quarter_turns[j]) % 4;
        const double part = turns < 2 ? size : -size;
        values[(k * n + place[i]) * n + place[j]] = turns % 2 == 0 ? make_value<T>(part) : make_value<T>(0, part);
      }
    }
  }
  return values;
}

/// Reverses the order of the items that `values` holds.
template <class T>
std::vector<T> reversed(const std::vector<T>& values, index_t item_size) {
  std::vector<T> result;
  for (auto end = values.end(); end != values.begin(); end -= item_size) {
    result.insert(result.end(), end - item_size, end);
  }
  return result;
}

template <class T>
class chain_growth : public testing::Test {};
TYPED_TEST_SUITE(chain_growth, floating_types, by_type_name);

TYPED_TEST(chain_growth, keeps_the_slow_row_that_the_first_factor_selects) {
  using T = TypeParam;
  const index_t count = sizeof(part_t<T>) == 4 ? 50 : 2000;
  std::vector<T> values{make_value<T>(0), make_value<T>(0.5), make_value<T>(0), make_value<T>(1)};
  for (index_t k = 0; k < count; ++k) {
    values.insert(values.end(), {make_value<T>(0.5), make_value<T>(0x1p-8), make_value<T>(0), make_value<T>(0x1p-7)});
  }
  const auto ms = input(packed({count + 1, 2, 2}), values);
  const auto p = output<T>(packed({2, 2}));
  const auto e = output<std::int64_t>(packed({1}));
  chain_reduce(ms.template view<3>(), with_exponent(p.template view<2>(), e.template view<1>()), later_on_right);
  EXPECT_TRUE(matches(p.read(), to_reference(std::vector{0.0, 0.25, 0.0, 0.5})));
  EXPECT_EQ(e.read()[0], 1 - 7 * count);
}

// Transposing all matrices, or reversing the chain, turns one order into the other. So one loop checks every call.
TYPED_TEST(chain_growth, loses_nothing_that_a_loop_keeps) {
  using T = TypeParam;
  rng random(14);
  for (const index_t n : {1, 2, 3, 4, 6, 9, 17}) {
    const index_t count = long_chain(std::max<index_t>(n, 2)) / (n < 9 ? 2 : 1);
    const std::vector<index_t> offsets{0, 3, count / 7, count};
    const std::vector<T> values = uneven_chain<T>(random, count, n, offsets);
    const std::vector<scaled_product> prefixes = loop_over(values, n, 0, count);
    std::vector<scaled_product> pieces(3);
    for (int c = 0; c < 3; ++c) {
      pieces[c] = loop_over(values, n, offsets[c], offsets[c + 1]).back();
    }
    const auto forward = input(random_chain_layout(random, {count, n, n}), values);
    const auto backward = input(random_chain_layout(random, {count, n, n}), reversed(values, n * n));
    const auto cuts = input(packed({4}), offsets);

    for (const bool flips : {false, true}) {
      options settings;
      settings.math = random.one_in(2) ? math_mode::ffma : math_mode::ieee;
      const chain_order order = flips ? later_on_left : later_on_right;
      const auto oriented = [&](const device_array<T>& a) {
        return flips ? transposed(a.template view<3>()) : a.template view<3>();
      };
      const auto check = [&](const std::vector<scaled_product>& expected, bool is_reversed, auto call) {
        const auto results = static_cast<index_t>(expected.size());
        const auto ps = output<T>(random_chain_layout(random, {results, n, n}));
        const auto es = output<std::int64_t>(random_layout(random, {results}));
        call(with_exponent(oriented(ps), es.template view<1>()));
        return is_reversed ? agree(reversed(ps.read(), n * n), reversed(es.read(), 1), expected, count * n)
                           : agree(ps.read(), es.read(), expected, count * n);
      };
      SCOPED_TRACE(testing::Message() << "size " << n << (flips ? ", later on the left" : ""));
      const auto ms = oriented(forward);
      EXPECT_TRUE(check({prefixes.back()}, false, [&](const auto& p) { chain_reduce(ms, p, order, settings); }));
      EXPECT_TRUE(check(pieces, false, [&](const auto& ps) {
        chain_reduce(ms, segments(cuts.template view<1>()), ps, order, settings);
      }));
      EXPECT_TRUE(check(prefixes, false, [&](const auto& ps) { chain_prefix(ms, ps, order, settings); }));
      EXPECT_TRUE(check(prefixes, true, [&](const auto& ps) {
        chain_suffix(oriented(backward), ps, flips ? later_on_right : later_on_left, settings);
      }));
    }
  }
}

}  // namespace
}  // namespace kronkit::test
