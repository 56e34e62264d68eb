#include <kronkit/multiply.cuh>
#include <tests/streaming/common.hpp>

#include <algorithm>
#include <complex>
#include <vector>

namespace kronkit::test {
namespace {

/// The element of a rank-4 operand that element `index` of the result reads.
index_t broadcast_index(index_t index, const shape& result, const shape& operand) {
  index_t place = 0;
  index_t stride = 1;
  for (int i = 3; i >= 0; --i) {
    place += index % result[i] % operand[i] * stride;
    index /= result[i];
    stride *= operand[i];
  }
  return place;
}

shape random_shape(rng& random, index_t room) {
  shape extents(4);
  for (index_t& extent : extents) {
    extent = std::min(room, random.pick({1, 1, 2, 3, 4, 7, 16, random.between(1, 300), random.between(1, room)}));
    room /= extent;
  }
  std::swap(extents[0], extents[random.between(0, 3)]);
  return extents;
}

shape random_broadcast(rng& random, shape extents) {
  const bool whole = random.one_in(2);
  for (index_t& extent : extents) {
    extent = whole || random.one_in(2) ? extent : 1;
  }
  return extents;
}

/// z = alpha conj(x) y, where y has elements Y.
template <class T, class Y>
void check_random_case(rng& random, index_t room) {
  const shape extents = random_shape(random, room);
  const bool in_place = random.one_in(3);
  const bool is_scaled = random.one_in(2);
  const T alpha = is_scaled ? random_value<T>(random) : make_value<T>(1);
  const shape x_extents = in_place ? extents : random_broadcast(random, extents);
  const std::vector<T> values = random_values<T>(random, element_count(x_extents));
  const auto x = input(random_layout(random, x_extents), values);
  const random_input<Y> y(random, random_broadcast(random, extents));
  const auto z = output(random_layout(random, extents), in_place ? values : std::vector<T>{});

  const auto X = conjugated((in_place ? z : x).template view<4>());
  if (is_scaled) {
    multiply(alpha, X, y.stored.template view<4>(), z.template view<4>());
  } else {
    multiply(y.stored.template view<4>(), X, z.template view<4>());
  }

  std::vector<reference_t<T>> expected(element_count(extents));
  for (index_t i = 0; i < element_count(extents); ++i) {
    expected[i] = to_reference(alpha) * conjugate(to_reference(values[broadcast_index(i, extents, x_extents)])) *
                  y.exact[broadcast_index(i, extents, y.stored.where().extents)];
  }
  EXPECT_TRUE(matches(z.read(), expected, rounding_bound<T>(2))) << z.where().describe();
}

template <class T>
class Multiply : public testing::Test {};
TYPED_TEST_SUITE(Multiply, all_types, by_type_name);

TYPED_TEST(Multiply, RandomBroadcasts) {
  for (index_t seed = 0; seed < scaled(60, 120) && !this->HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    rng random(seed);
    const index_t room = seed % 20 == 0 ? scaled(40'000, 600'000) : 4000;
    if (seed % 3 == 0) {
      check_random_case<TypeParam, part_t<TypeParam>>(random, room);
    } else {
      check_random_case<TypeParam, TypeParam>(random, room);
    }
  }
}

TYPED_TEST(Multiply, EveryOffsetAndRaggedLength) {
  using T = TypeParam;
  rng random(1);
  for (index_t offset = 0; offset < 9; ++offset) {
    for (const index_t n : {index_t{0}, offset + 1, 4100 + offset}) {
      const random_input<T> x(random_values<T>(random, n), {{n}, {1}, offset});
      const random_input<T> y(random_values<T>(random, n), {{n}, {1}, offset / 2 * 2});
      const auto z = output<T>({{n}, {1}, offset});
      multiply(x.stored.template view<1>(), y.stored.template view<1>(), z.template view<1>());
      std::vector<reference_t<T>> expected(n);
      for (index_t i = 0; i < n; ++i) {
        expected[i] = x.exact[i] * y.exact[i];
      }
      EXPECT_TRUE(matches(z.read(), expected, rounding_bound<T>(1))) << z.where().describe();
    }
  }
}

template <class T>
class MultiplyRange : public testing::Test {};
TYPED_TEST_SUITE(MultiplyRange, wide_range_types, by_type_name);

// Only some rows are extreme, so that a thread meets one after it has begun to write, and in place.
TYPED_TEST(MultiplyRange, IsThatOfTheResult) {
  using T = TypeParam;
  constexpr index_t rows = 150;
  constexpr index_t cols = 301;
  rng random(2);
  for (const index_t sign : {-1, 1}) {
    const index_t power = sign * (sizeof(part_t<T>) == 8 ? 840 : 84);
    for (const index_t y_cols : {index_t{1}, cols}) {
      const T alpha = random_value<T>(random);
      std::vector<T> x = random_values<T>(random, rows * cols);
      std::vector<T> y = random_values<T>(random, rows * y_cols);
      std::vector<precise> expected(rows * cols);
      for (index_t i = 0; i < rows * cols; ++i) {
        expected[i] = to_reference(alpha) * to_reference(x[i]) * to_reference(y[i / cols * y_cols + i % y_cols]);
      }
      for (index_t row = 0; row < rows; ++row) {
        const index_t x_power = random.pick({0, 0, 0, 0, power * 2 / 3, -power / 3});
        const auto scale_row = [row](std::vector<T>& values, index_t length, index_t by) {
          std::for_each_n(values.begin() + row * length, length, [by](T& v) { v = times_power_of_two(v, by); });
        };
        scale_row(x, cols, x_power);
        scale_row(y, y_cols, -x_power - power / 2);
      }
      const auto second = input(packed({rows, y_cols}), y);
      for (const bool swaps : {false, true}) {
        const auto z = output(packed({rows, cols}), x);
        const auto X = z.template view<2>();
        const auto Y = second.template view<2>();
        multiply(times_power_of_two(alpha, power), swaps ? Y : X, swaps ? X : Y, X);
        EXPECT_TRUE(matches(times_power_of_two(z.read(), -power / 2), expected, rounding_bound<T>(2)));
      }
    }
  }
}

TEST(MultiplyCase, LetsAlphaRescueAProductThatWouldOverflow) {
  const auto x = input(packed({100}), std::vector<f32>(100, 0x1p100F));
  const auto z = output<f32>(packed({100}));
  multiply(0x1p-100, x.view<1>(), x.view<1>(), z.view<1>());
  EXPECT_EQ(z.read(), x.read());
}

TEST(MultiplyCase, InPlaceStoresAfterItReads) {
  using T = std::complex<float>;
  constexpr index_t n = 5001;
  const auto y = input<T>(packed({1}), {{3, 4}});
  const auto over_x = [&](auto call) {
    const auto x = output(packed({n}), std::vector<T>(n, {1, 2}));
    call(x.view<1>());
    return x.read();
  };
  EXPECT_EQ(over_x([&](auto x) { multiply(x, y.view<1>(), x); }), std::vector<T>(n, {-5, 10}));
  EXPECT_EQ(over_x([&](auto x) { multiply(x, x, x, cudaStream_t{}); }), std::vector<T>(n, {-3, 4}));
  EXPECT_EQ(over_x([&](auto x) { multiply(x, conjugated(x), x); }), std::vector<T>(n, {5, 0}));
}

TEST(MultiplyCase, WritesBetweenTheElementsOfItsInput) {
  const auto a = output<f32>(packed({9}), {1, 0, 2, 0, 9, 3, 0, 4, 0});
  const auto even = strided(a.data(), {2, 2}, {5, 2});
  multiply(even, even, strided(a.data() + 1, {2, 2}, {5, 2}));
  EXPECT_EQ(a.read(), (std::vector<f32>{1, 1, 2, 4, 9, 3, 9, 4, 16}));
}

TEST(MultiplyCase, WorksInPlaceUnderAnotherRank) {
  const auto a = output<f32>(packed({2}), {2, 3});
  multiply(a.view<1>(), row_major(a.data(), 1, 1, 2), row_major(a.data(), 1, 2));
  EXPECT_EQ(a.read(), (std::vector<f32>{4, 9}));
}

TEST(MultiplyCase, UsesFourMultiplies) {
  using T = std::complex<float>;
  const auto x = input<T>(packed({1}), {{1, 0x1p-30F}});
  const auto y = input<T>(packed({1}), {{1, 0}});
  const auto z = output<T>(packed({1}));
  multiply(x.view<1>(), y.view<1>(), z.view<1>());
  EXPECT_EQ(z.read(), (std::vector<T>{{1, 0x1p-30F}}));
}

TEST(MultiplyCase, AppliesADiagonalFromEitherSideAtAnyAlignment) {
  using T = std::complex<float>;
  const auto a = input<T>({{2, 2}, {2, 1}, 1}, {{1, 1}, {2, 0}, {3, 0}, {0, 4}});
  const auto v = input<float>(packed({2}), {10, 100});
  const auto z = output<T>({{2, 2}, {2, 1}, 3});
  multiply(row_major(v.data(), 2, 1), a.view<2>(), z.view<2>());
  EXPECT_EQ(z.read(), (std::vector<T>{{10, 10}, {20, 0}, {300, 0}, {0, 400}}));
  multiply(2, a.view<2>(), row_major(v.data(), 2), z.view<2>());
  EXPECT_EQ(z.read(), (std::vector<T>{{20, 20}, {400, 0}, {60, 0}, {0, 800}}));
  const cuda::std::mdspan<float, cuda::std::extents<int>> scalar(v.data());
  multiply(scalar, scalar, z.view<2>());
  EXPECT_EQ(z.read(), std::vector<T>(4, {100, 0}));
  EXPECT_EQ(multiply_workspace_bytes(scalar, scalar, z.view<2>()), 0U);
}

TEST(MultiplyCase, RefusesBadArgumentsAndWritesNothing) {
  using T = std::complex<float>;
  const auto x = input(packed({6}), std::vector<T>(6));
  const auto z = output<T>(packed({9}));
  const auto X = row_major(x.data(), 2, 3);
  const auto Z = row_major(z.data(), 2, 3);
  EXPECT_REFUSED(multiply(X, row_major(x.data(), 2), Z), "multiply", "y (2)", "z (2 x 3)");
  EXPECT_REFUSED(multiply(X, X, row_major(z.data(), 3)), "x (2 x 3)", "z (3)");
  EXPECT_REFUSED(multiply(X, X, row_major(z.data(), 0, 3)), "x (2 x 3)", "z (0 x 3)");
  EXPECT_REFUSED(multiply(X, row_major(z.data(), 3), Z), "overlaps y (3)");
  EXPECT_REFUSED(multiply(row_major(z.data() + 1, 2, 3), X, Z), "overlaps x");
  EXPECT_REFUSED(multiply(col_major(z.data(), 2, 3), X, Z), "overlaps x");
  EXPECT_REFUSED(multiply(row_major(reinterpret_cast<float*>(z.data()), 2, 3), X, Z), "overlaps x");
  EXPECT_REFUSED(multiply(X, row_major(static_cast<T*>(nullptr), 3), Z), "y (3)", "null");
  EXPECT_REFUSED(multiply(1e39, X, X, Z), "multiply", "alpha", "1e+39");
  EXPECT_REFUSED(multiply(1e-46, X, X, Z), "multiply", "alpha", "1e-46");
  EXPECT_TRUE(z.is_untouched());
}

TEST(MultiplyCase, InputOffsetDoesNotWrap) {
  KRONKIT_NEEDS_GPU(35);
  using T = std::complex<float>;
  constexpr index_t rows = 262'145;
  constexpr index_t cols = 16'384;
  const auto fill = input<T>(packed({2}), {{1, 2}, {1, 0}});
  const auto y = input(packed({cols}), std::vector<T>(cols, {3, 4}));
  const huge_array<T> x(rows * cols);
  const auto X = row_major(x.data(), rows, cols);
  multiply(row_major(fill.data(), 1), row_major(fill.data() + 1, 1), X);
  multiply(X, y.view<1>(), X);
  for (index_t row = 0; row < rows; row += 1024) {
    EXPECT_EQ(x.read(row * cols, cols), std::vector<T>(cols, {-5, 10})) << row;
  }
}

}  // namespace
}  // namespace kronkit::test
