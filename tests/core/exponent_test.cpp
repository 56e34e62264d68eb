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

}  // namespace
}  // namespace kronkit::test
