// with_exponent: products far outside the range of their type.
#include <kronkit/chain.cuh>
#include <tests/chain/chains.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

namespace kronkit::test {
namespace {

/// An exact chain in which each matrix is scaled by a power of two, so that two of them already leave the range.
template <class T>
struct wild_chain {
  index_t n;
  std::vector<T> plain;
  std::vector<T> scaled;
  std::vector<index_t> powers_before{0};

  wild_chain(rng& random, index_t count, index_t n) : n(n), plain(exact_chain<T>(random, count, n)) {
    const index_t limit = std::numeric_limits<part_t<T>>::max_exponent - 10;
    for (index_t k = 0; k < count; ++k) {
      const index_t power = random.between(-limit, limit);
      powers_before.push_back(powers_before.back() + power);
      for (index_t i = 0; i < n * n; ++i) {
        scaled.push_back(times_power_of_two(plain[k * n * n + i], power));
      }
    }
  }

  /// Takes the scales of the matrices [begin, end) out of their product, the i-th of `products`.
  void unscale(std::vector<T>& products, index_t i, std::int64_t exponent, index_t begin, index_t end) const {
    long double largest = 0;
    for (index_t at = i * n * n; at < (i + 1) * n * n; ++at) {
      const precise x = to_reference(products[at]);
      largest = std::max({largest, std::fabs(x.re), std::fabs(x.im)});
      products[at] = times_power_of_two(products[at], exponent - (powers_before[end] - powers_before[begin]));
    }
    ASSERT_TRUE(largest >= 0.5 && largest <= 1) << "product " << i << " reaches " << largest;
  }
};

template <class T>
class chain_exponents : public testing::Test {};
TYPED_TEST_SUITE(chain_exponents, floating_types, by_type_name);

TYPED_TEST(chain_exponents, of_segments_and_whole_chains) {
  using T = TypeParam;
  rng random(6);
  for (const index_t n : {1, 2, 4, 6, 18, 32}) {
    const index_t count = long_chain(n) / 2 * 2;
    const chain_order order = random_order(random);
    const wild_chain<T> chain(random, count, n);
    const auto ms = input(packed({count, n, n}), chain.scaled);
    for (const std::vector<index_t>& offsets : {std::vector<index_t>{0, count / 2, count}, {1, 1, 4, count - 2}}) {
      const auto chains = static_cast<index_t>(offsets.size()) - 1;
      const auto cuts = input(packed({chains + 1}), offsets);
      const auto ps = output<T>(random_layout(random, {chains, n, n}));
      const auto es = output<std::int64_t>(random_layout(random, {chains}));
      const auto result = with_exponent(ps.template view<3>(), es.template view<1>());
      if (chains == 2) {
        chain_reduce(row_major(ms.data(), 2, count / 2, n, n), result, order);
      } else {
        chain_reduce(ms.template view<3>(), segments(cuts.template view<1>()), result, order);
      }
      auto products = ps.read();
      const auto exponents = es.read();
      std::vector<precise> expected;
      for (index_t c = 0; c < chains; ++c) {
        chain.unscale(products, c, exponents[c], offsets[c], offsets[c + 1]);
        reference_chain<T>(chain.plain, n, order).exactly().product(offsets[c], offsets[c + 1], expected);
      }
      EXPECT_TRUE(matches(products, expected)) << "size " << n;
    }
  }
}

TYPED_TEST(chain_exponents, of_every_prefix_and_suffix) {
  using T = TypeParam;
  rng random(7);
  for (const index_t n : {3, 5, 9}) {
    const index_t count = long_chain(n) * 2 / 3;
    const chain_order order = random_order(random);
    const wild_chain<T> chain(random, 2 * count, n);
    reference_chain<T> reference(chain.plain, n, order);
    reference.exactly();
    const auto ms = input(packed({2, count, n, n}), chain.scaled);
    for (const bool is_prefix : {true, false}) {
      const auto ps = output<T>(packed({2, count, n, n}));
      const auto es = output<std::int64_t>(packed({2, count}));
      if (is_prefix) {
        chain_prefix(ms.template view<4>(), with_exponent(ps.template view<4>(), es.template view<2>()), order);
      } else {
        chain_suffix(ms.template view<4>(), with_exponent(ps.template view<4>(), row_major(es.data(), 2 * count)),
                     order);
      }
      auto products = ps.read();
      const auto exponents = es.read();
      std::vector<precise> expected;
      for (const index_t first : {index_t{0}, count}) {
        for (index_t k = first; k < first + count; ++k) {
          chain.unscale(products, k, exponents[k], is_prefix ? first : k, is_prefix ? k + 1 : first + count);
        }
        is_prefix ? reference.prefixes(first, first + count, expected)
                  : reference.suffixes(first, first + count, expected);
      }
      EXPECT_TRUE(matches(products, expected)) << "size " << n;
    }
  }
}

// Random Fibonacci numbers, x' = x +- x_before, grow like Viswanath's constant to the power of the step.
TYPED_TEST(chain_exponents, give_a_known_lyapunov_exponent) {
  using T = TypeParam;
  rng random(8);
  const index_t count = scaled(100'000, 1'000'000);
  std::vector<T> values;
  for (index_t k = 0; k < count; ++k) {
    for (const double entry : {0.0, 1.0, random.one_in(2) ? 1.0 : -1.0, 1.0}) {
      values.push_back(make_value<T>(entry));
    }
  }
  const auto ms = input(packed({count, 2, 2}), values);
  const auto p = output<T>(packed({2, 2}));
  const auto e = output<std::int64_t>(packed({1}));
  chain_reduce(matrices<2>(ms.data(), count), with_exponent(p.template view<2>(), e.template view<1>()), later_on_left);
  const auto steps = static_cast<double>(count);
  // The estimate's standard deviation is below 1 / sqrt(steps).
  EXPECT_NEAR(static_cast<double>(e.read()[0]) / steps, std::log2(1.13198824), 3 / std::sqrt(steps));
}

/// The product of diagonal matrices, each given by its first entry and its others.
template <class T>
void expect_diagonal(index_t n, const std::vector<std::array<double, 2>>& factors, std::array<double, 2> mantissa,
                     std::int64_t exponent) {
  const auto written_out = [n](const std::vector<std::array<double, 2>>& diagonals) {
    std::vector<T> values;
    for (const auto& diagonal : diagonals) {
      for (index_t i = 0; i < n * n; ++i) {
        values.push_back(make_value<T>(i % (n + 1) == 0 ? diagonal[i == 0 ? 0 : 1] : 0));
      }
    }
    return values;
  };
  const auto ms = input(packed({static_cast<index_t>(factors.size()), n, n}), written_out(factors));
  const auto p = output<T>(packed({n, n}));
  const auto e = output<std::int64_t>(packed({1}));
  chain_reduce(ms.template view<3>(), with_exponent(p.template view<2>(), e.template view<1>()), later_on_right);
  EXPECT_TRUE(matches(p.read(), to_reference(written_out({mantissa})))) << "size " << n;
  EXPECT_EQ(e.read()[0], exponent) << "size " << n;
}

TYPED_TEST(chain_exponents, take_factors_from_both_ends_of_the_range) {
  using T = TypeParam;
  using limits = std::numeric_limits<part_t<T>>;
  constexpr int top = limits::max_exponent;
  constexpr int bottom = limits::min_exponent - limits::digits;
  const double huge = std::ldexp(0.5, top);
  const double tiny = limits::denorm_min();
  for (const index_t n : {2, 6}) {
    expect_diagonal<T>(n, {}, {1, 1}, 0);
    expect_diagonal<T>(n, {{limits::max(), 0}}, {1 - limits::epsilon() / 2, 0}, top);
    expect_diagonal<T>(n, {{3 * tiny, tiny}}, {0.75, 0.25}, bottom + 2);
    expect_diagonal<T>(n, {{1, tiny * 2}}, {0.5, tiny}, 1);
    expect_diagonal<T>(n, std::vector(700, std::array{huge, -huge}), {0.5, 0.5}, 700 * (top - 1) + 1);
    expect_diagonal<T>(n, std::vector(700, std::array{2 * tiny, 0.0}), {0.5, 0}, 700 * (bottom + 1) + 1);
    expect_diagonal<T>(n, {{huge, tiny}, {0, 1}, {1, huge}}, {0, 0.5}, bottom + top);
    expect_diagonal<T>(n, std::vector(3000, std::array{0.0, 0.0}), {0, 0}, 0);
  }
}

TYPED_TEST(chain_exponents, leave_zero_alone_and_look_past_an_infinity) {
  using T = TypeParam;
  for (const index_t n : {2, 6}) {
    std::vector<T> values(2 * n * n, make_value<T>(0));
    values[n * n] = make_value<T>(std::numeric_limits<double>::infinity());
    values[n * n + 1] = make_value<T>(-48);
    const auto ms = input(packed({2, 1, n, n}), values);
    const auto ps = output<T>(packed({2, n, n}));
    const auto es = output<std::int64_t>(packed({2}));
    chain_reduce(ms.template view<4>(), with_exponent(ps.template view<3>(), es.template view<1>()), later_on_right);
    values[n * n + 1] = make_value<T>(-0.75);
    EXPECT_TRUE(matches(ps.read(), to_reference(values)));
    EXPECT_EQ(es.read(), (std::vector<std::int64_t>{0, 6}));
  }
}

}  // namespace
}  // namespace kronkit::test
