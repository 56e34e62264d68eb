#include <kronkit/diag.cuh>
#include <tests/streaming/common.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace kronkit::test {
namespace {

template <class T>
class Diag : public testing::Test {};
TYPED_TEST_SUITE(Diag, all_types, by_type_name);

/// Where entry i of diagonal k lies in a row-major matrix.
index_t place_of(index_t i, index_t k, index_t cols) { return k < 0 ? (i - k) * cols + i : i * cols + i + k; }

TYPED_TEST(Diag, RandomEmbeddings) {
  using T = TypeParam;
  for (index_t seed = 0; seed < scaled(60, 120) && !this->HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    rng random(seed);
    const index_t room = seed % 20 == 0 ? scaled(40'000, 600'000) : 4000;
    const index_t m = random.pick({0, 1, 2, 5, 8, random.between(1, 60), seed % 20 == 0 ? scaled(199, 701) : 3});
    const index_t k = random.pick({0, 0, 1, -1, random.between(-9, 9)});
    const index_t n = m + std::abs(k);
    const index_t batch = random.between(1, 1 + room / (n * n + 1));
    const random_input<T> v(random, {batch, m});
    const auto d = output<T>(random_layout(random, {batch, n, n}));
    diag_embed(conjugated(v.stored.template view<2>()), d.template view<3>(), offset{k});

    std::vector<reference_t<T>> expected(batch * n * n);
    for (index_t i = 0; i < batch * m; ++i) {
      expected[i / m * n * n + place_of(i % m, k, n)] = conjugate(v.exact[i]);
    }
    EXPECT_TRUE(matches(d.read(), expected)) << d.where().describe();
  }
}

TYPED_TEST(Diag, RandomExtractions) {
  using T = TypeParam;
  for (index_t seed = 0; seed < scaled(40, 120) && !this->HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    rng random(seed);
    const index_t rows = random.between(0, 30);
    const index_t cols = random.one_in(2) ? rows : random.between(0, 30);
    const index_t k = random.pick({0, 1, -1, random.between(-32, 32)});
    const index_t batch = random.between(1, 1 + 3000 / (rows * cols + 1));
    const random_input<T> d(random, {batch, rows, cols});
    std::vector<reference_t<T>> expected;
    for (index_t i = 0; i < batch * rows * cols; ++i) {
      if (i % cols - i / cols % rows == k) {
        expected.push_back(d.exact[i]);
      }
    }
    const auto v = output<T>(random_layout(random, {batch, static_cast<index_t>(expected.size()) / batch}));
    diag_extract(d.stored.template view<3>(), v.template view<2>(), offset{k});
    EXPECT_TRUE(matches(v.read(), expected)) << d.stored.where().describe();
  }
}

TEST(DiagOfIntegers, EachColumnBecomesAMatrixAndComesBack) {
  using T = i32;
  std::vector<T> ramp(20);
  std::iota(ramp.begin(), ramp.end(), 0);
  std::vector<T> expected(100);
  for (const T i : ramp) {
    expected[i / 5 * 25 + i % 5 * 6] = i;
  }
  const auto a = input(packed({20}), ramp);
  const auto d = output<T>(packed({4, 5, 5}));
  const auto back = output<T>(packed({20}));
  diag_embed(transposed(col_major(a.data(), 5, 4)), d.view<3>());
  diag_extract(d.view<3>(), transposed(col_major(back.data(), 5, 4)), cudaStream_t{});
  EXPECT_EQ(d.read(), expected);
  EXPECT_EQ(back.read(), ramp);
  EXPECT_EQ(diag_embed_workspace_bytes(a.view<1>()) + diag_extract_workspace_bytes(d.view<3>()), 0U);
}

TEST(DiagOfIntegers, SharesAnInputWithoutABatchIndex) {
  using T = i32;
  const auto v = input<T>(packed({2}), {7, -8});
  const auto d = output<T>(packed({2, 2, 2}));
  const auto back = output<T>(packed({2, 2}));
  diag_embed(v.view<1>(), d.view<3>());
  diag_extract(row_major(d.data(), 2, 2), back.view<2>());
  EXPECT_EQ(d.read(), (std::vector<T>{7, 0, 0, -8, 7, 0, 0, -8}));
  EXPECT_EQ(back.read(), (std::vector<T>{7, -8, 7, -8}));
}

TEST(DiagOfIntegers, SharesABatchOfOne) {
  using T = i32;
  const auto v = input<T>(packed({1, 2}), {7, -8});
  const auto d = output<T>(packed({2, 2, 2}));
  const auto back = output<T>(packed({2, 2}));
  diag_embed(v.view<2>(), d.view<3>());
  diag_extract(row_major(d.data(), 1, 2, 2), back.view<2>());
  EXPECT_EQ(d.read(), (std::vector<T>{7, 0, 0, -8, 7, 0, 0, -8}));
  EXPECT_EQ(back.read(), (std::vector<T>{7, -8, 7, -8}));
}

TEST(DiagOfIntegers, EndsAtTheCorners) {
  using T = i32;
  const auto d = input<T>(packed({2, 3}), {1, 2, 3, 4, 5, 6});
  const auto v = output<T>(packed({2}));
  diag_extract(d.view<2>(), row_major(v.data(), 1), offset{2});
  diag_extract(d.view<2>(), row_major(v.data() + 1, 1), offset{-1});
  for (const int k : {3, -2}) {
    diag_extract(d.view<2>(), row_major(v.data(), 0), offset{k});
    EXPECT_REFUSED(diag_extract(d.view<2>(), row_major(v.data(), 1), offset{k}), "0 elements");
  }
  EXPECT_EQ(v.read(), (std::vector<T>{3, 4}));
}

// With this pitch V looks packed along the rows of D, but its last padding is not allocated.
TEST(DiagOfIntegers, FetchesNothingPastPaddedVectors) {
  using T = i32;
  constexpr index_t batch = 8000;
  std::vector<T> ramp(batch * 8);
  std::iota(ramp.begin(), ramp.end(), 1);
  const auto v = input({{batch, 8}, {16, 1}}, ramp);
  const huge_array<T> d(batch * 256);
  diag_embed(v.view<2>(), row_major(d.data(), batch, 16, 16), offset{8});
  std::vector<T> expected(batch * 256);
  for (index_t i = 0; i < batch * 8; ++i) {
    expected[i / 8 * 256 + place_of(i % 8, 8, 16)] = ramp[i];
  }
  EXPECT_TRUE(same_bits(d.read(0, batch * 256), expected));
}

TEST(DiagOfIntegers, RefusesBadArgumentsAndWritesNothing) {
  using T = i32;
  const auto v = input(packed({9}), std::vector<T>(9));
  const auto d = output<T>(packed({32}));
  const auto V = row_major(v.data(), 3);
  const auto D = row_major(d.data(), 3, 3);
  EXPECT_REFUSED(diag_embed(V, D, offset{1}), "diag_embed", "V (3)", "D (3 x 3)", "diagonal 1");
  EXPECT_REFUSED(diag_embed(V, row_major(d.data(), 3, 4)), "D (3 x 4)", "square");
  EXPECT_REFUSED(diag_embed(V, D, offset{INT64_MIN}), "diagonal -9223372036854775808");
  EXPECT_REFUSED(diag_embed(row_major(v.data(), 2), D, offset{UINT64_MAX}), "diagonal 9223372036854775807");
  EXPECT_REFUSED(diag_embed(row_major(v.data(), 2, 3), row_major(d.data(), 3, 3, 3)), "V (2 x 3)", "batch");
  EXPECT_REFUSED(diag_embed(row_major(d.data() + 8, 3), D), "overlaps V");
  EXPECT_REFUSED(diag_extract(row_major(v.data(), 3, 3), row_major(d.data(), 3), offset{-1}), "diag_extract", "V (3)",
                 "2 elements");
  EXPECT_REFUSED(diag_extract(row_major(v.data(), 2, 2, 2), row_major(d.data(), 2)), "D (2 x 2 x 2)", "batch");
  EXPECT_REFUSED(diag_extract(D, row_major(d.data(), 3)), "overlaps D");
  EXPECT_TRUE(d.is_untouched());
}

TEST(DiagOfIntegers, IndicesDoNotWrap) {
  KRONKIT_NEEDS_GPU(18);
  using T = i32;
  constexpr index_t n = 65'539;
  std::vector<T> ramp(n - 1);
  std::iota(ramp.begin(), ramp.end(), 1);
  const auto v = input(packed({n - 1}), ramp);
  const auto back = output<T>(packed({n - 1}));
  const huge_array<T> d(n * n);
  ASSERT_EQ(cudaMemset(d.data(), 0xff, n * n * sizeof(T)), cudaSuccess);
  diag_embed(v.view<1>(), row_major(d.data(), n, n), offset{-1});
  diag_extract(row_major(d.data(), n, n), back.view<1>(), offset{-1});
  EXPECT_EQ(back.read(), ramp);
  std::vector<T> last_row(n);
  last_row[n - 2] = ramp.back();
  EXPECT_EQ(d.read((n - 1) * n, n), last_row);
}

template <class T>
class DiagOfSpecialValues : public testing::Test {};
using real_and_complex = types<f32, c64>;
TYPED_TEST_SUITE(DiagOfSpecialValues, real_and_complex, by_type_name);

TYPED_TEST(DiagOfSpecialValues, InfStaysOnTheDiagonal) {
  using T = TypeParam;
  const auto v =
      input<T>(packed({3}), {make_value<T>(infinity, 1), make_value<T>(-2, -0.0), make_value<T>(not_a_number)});
  const auto d = output<T>(packed({3, 3}));
  diag_embed(v.template view<1>(), d.template view<2>());
  const std::vector<T> got = d.read();
  EXPECT_TRUE(std::isnan(to_reference(got[8]).re));
  EXPECT_TRUE(same_bits(got, {make_value<T>(infinity, 1), {}, {}, {}, make_value<T>(-2, -0.0), {}, {}, {}, got[8]}));
}

}  // namespace
}  // namespace kronkit::test
