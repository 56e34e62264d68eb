#include <kronkit/detail/core/exponent.hpp>
#include <tests/support/testing.hpp>

#include <cmath>
#include <limits>

namespace kronkit::test {
namespace {

using detail::scaled;

TEST(ScaledProducts, HaveTheBitsOfPlainProductsAtAnyScale) {
  rng random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto a = random_value<float>(random, 2);
    const auto b = random_value<float>(random, 2);
    const auto x = random_value<float>(random, 2);
    const auto down = static_cast<int>(random.between(-100, 100));
    const scaled<float> product = scaled<float>::of(std::ldexp(a, down)) * std::ldexp(b, down);
    EXPECT_EQ(product.as_multiplier()(std::ldexp(x, -down)), std::ldexp(a * b * x, down));
  }
}

TEST(ScaledProducts, SaturateOnlyWhereTheResultDoes) {
  const auto cube = [](double x) { return (scaled<double>::of(x) * x * x).as_multiplier(); };
  EXPECT_EQ(cube(0x1p1000)(0), 0);
  EXPECT_EQ(cube(0x1p1000)(0x1p-1000), std::numeric_limits<double>::infinity());
  EXPECT_EQ(cube(0x1p-1000)(0x1p1000), 0);
  EXPECT_EQ(cube(0x1p-690)(0x1p1020), 0x1p-1050);
  EXPECT_EQ(cube(0)(5), 0);
  EXPECT_TRUE(std::isnan(cube(std::numeric_limits<double>::quiet_NaN())(1)));
}

TEST(ScaledProducts, KeepAZeroAfterAnyFactors) {
  scaled<float> product = scaled<float>::of(1);
  for (int i = 0; i < 9; ++i) {
    product = product * 0x1p100F;
  }
  EXPECT_EQ((product * 0).as_multiplier()(8), 0);
  EXPECT_EQ((product * 0).value(), 0);
}

TEST(Exponents, AreExactForSubnormalsAndAbsentForZeroAndInfinity) {
  constexpr float inf = std::numeric_limits<float>::infinity();
  for (int exponent = -1074; exponent < 1024; ++exponent) {
    const double x = std::ldexp(-1.0, exponent);
    ASSERT_EQ(detail::exact_exponent_of(x), exponent);
    ASSERT_EQ(detail::times_power_of_two(x, -exponent), -1);
  }
  EXPECT_EQ(detail::exact_exponent_of(detail::complex<float>{inf, 0x3p-149F}), -148);
  EXPECT_EQ(detail::exact_exponent_of(detail::complex<float>{0, -inf}), detail::no_exponent);
}

}  // namespace
}  // namespace kronkit::test
