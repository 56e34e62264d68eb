#include <kronkit/detail/core/integer.hpp>
#include <tests/support/random.hpp>

#include <gtest/gtest.h>

#include <cstdint>

namespace kronkit::test {
namespace {

constexpr index_t largest = INT32_MAX;

/// A wrong multiplier shows first beside a multiple of the divisor, and at the top of the range.
void expect_exact_division(index_t d, rng& random) {
  const detail::fast_divisor divisor(d);
  const index_t top = largest / d * d;
  for (const index_t n : {index_t{0}, d - 1, d, top - 1, top, largest, random.between(0, largest)}) {
    auto rest = static_cast<std::uint32_t>(n);
    ASSERT_EQ(divisor.take_digit(rest), n % d) << n << " / " << d;
    ASSERT_EQ(rest, n / d) << n << " / " << d;
  }
}

TEST(FastDivisor, IsExactBelow2To31) {
  rng random(1);
  for (index_t d = 1; d <= 5000; ++d) {
    expect_exact_division(d, random);
    expect_exact_division(random.between(1, largest >> random.between(0, 20)), random);
  }
  for (index_t power = 2; power < largest; power *= 2) {
    expect_exact_division(power - 1, random);
    expect_exact_division(power, random);
    expect_exact_division(power + 1, random);
  }
  expect_exact_division(largest, random);
}

TEST(FastDivisor, DividesByOneUntilItIsSet) { EXPECT_EQ(detail::fast_divisor().quotient(largest), largest); }

TEST(SaturatingProduct, IsExactUntilItOverflows) {
  EXPECT_EQ(detail::saturating_product(INT64_MAX, 0), 0);
  EXPECT_EQ(detail::saturating_product(0, INT64_MAX), 0);
  EXPECT_EQ(detail::saturating_product(3'037'000'499, 3'037'000'499), 9'223'372'030'926'249'001);
  EXPECT_EQ(detail::saturating_product(3'037'000'500, 3'037'000'500), INT64_MAX);
  EXPECT_EQ(detail::saturating_product(index_t{1} << 62, 2), INT64_MAX);
}

TEST(Logarithm, GoesDown) {
  static_assert(detail::floor_log2(-1) == 0 && detail::floor_log2(0) == 0 && detail::floor_log2(INT64_MAX) == 62);
  for (int log = 1; log < 63; ++log) {
    EXPECT_EQ(detail::floor_log2(index_t{1} << log), log);
    EXPECT_EQ(detail::floor_log2((index_t{1} << log) - 1), log - 1);
  }
}

TEST(Rounding, GoesUp) {
  EXPECT_EQ(detail::ceil_div(0, 4), 0);
  EXPECT_EQ(detail::ceil_div(8, 4), 2);
  EXPECT_EQ(detail::round_up(9, 4), 12);
}

}  // namespace
}  // namespace kronkit::test
