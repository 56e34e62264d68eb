// Results that are in range come out right, however far their parts are from it. Each case runs on every kernel that
// accepts it.
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

namespace kronkit::test {
namespace {

class Range : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override { detail::kron_matmul::current_steering = {GetParam()}; }
  void TearDown() override { detail::kron_matmul::current_steering = {}; }
};

template <class T>
std::vector<T> filled(index_t count, double value) {
  return std::vector<T>(count, detail::convert<T>(value));
}

/// c I, stored; or its first rows or columns.
template <class T>
literal<T, 2> stored_identity(double c, index_t rows, index_t cols) {
  std::vector<T> entries = filled<T>(rows * cols, 0);
  for (index_t i = 0; i < std::min(rows, cols); ++i) {
    entries[i * cols + i] = detail::convert<T>(c);
  }
  return matrix_of<T>(rows, cols, entries);
}

/// alpha K times `vectors` vectors whose elements are all x.
template <class T>
std::vector<double> product(double alpha, const factor<T>& K, double x, index_t vectors = 1) {
  const auto X = matrix_of<T>(vectors, K.cols(), filled<T>(vectors * K.cols(), x));
  const auto Y = matrix_of<T>(vectors, K.rows());
  kron_matmul(alpha, K, transposed(*X), 0, transposed(*Y));
  std::vector<double> result;
  for (const T& value : Y.read()) {
    result.push_back(detail::convert<double>(value));
  }
  return result;
}

testing::AssertionResult are_all(const std::vector<double>& values, double wanted, double tolerance = 0) {
  for (const double value : values) {
    if (!(std::abs(value - wanted) <= tolerance * wanted)) {
      return testing::AssertionFailure() << value << " is not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Range, OfDiagonalsWhoseProductLeavesIt) {
  const auto tiny = vector_of(100, floats(100, 1e-25F));
  const auto huge = vector_of(100, floats(100, 1e20F));
  EXPECT_TRUE(are_all(product(1, kronecker(diagonal(*tiny), diagonal(*tiny)), 1e30), 1e-20, 3e-7));
  EXPECT_TRUE(are_all(product(1, kronecker(diagonal(*huge), diagonal(*huge)), 0), 0));
  for (const index_t n : {8, 128, 200}) {
    const auto same = stored_identity<float>(1, n, n);
    EXPECT_TRUE(are_all(product(1e-25, kronecker(diagonal(*tiny), *same), 1e30), 1e-20, 3e-7)) << n;
  }
}

TEST_P(Range, OfASumWhoseAlphaWouldLeaveItAlone) {
  const auto huge = vector_of(4, floats(4, 0x1p100F));
  const auto x = vector_of(16, floats(16, 0x1p-100F));
  const auto y = vector_of(16);
  kron_matmul(0x1p-100, kronecker_sum(diagonal(*huge), diagonal(*huge)), *x, 0, *y);
  EXPECT_EQ(y.read(), floats(16, 0x1p-99F));
}

template <class T>
void expect_merged_factors_right(double small, double x) {
  if constexpr (is_built<T>()) {
    for (const index_t n : {2, 3, 4}) {
      const auto tiny = stored_identity<T>(small, n, n);
      const auto same = stored_identity<T>(1, n, n);
      const index_t vectors = scaled(300, 3000);
      EXPECT_TRUE(are_all(product(1, kronecker(*tiny, *tiny, *same, *same), x, vectors), x * small * small)) << n;
      EXPECT_TRUE(are_all(product(1, kronecker(*same, *same, *tiny, *tiny), x, vectors), x * small * small)) << n;
      const auto huge = stored_identity<T>(1 / small, n, n);
      EXPECT_TRUE(are_all(product(1, kronecker(*huge, *huge, *same, *same), x * small * small, vectors), x)) << n;
    }
  }
}

TEST_P(Range, OfMergedFactorsWhoseProductLeavesIt) {
  expect_merged_factors_right<float>(0x1p-80, 0x1p100);
  expect_merged_factors_right<double>(0x1p-600, 0x1p900);
  expect_merged_factors_right<bf16>(0x1p-80, 0x1p100);
  expect_merged_factors_right<f16>(0x1p-13, 0x1p14);
}

/// One of the two orders overflows, for x = c, and the other underflows, for x = 1 / c.
template <class T>
void expect_opposite_factors_right(double c, double tolerance) {
  if constexpr (is_built<T>()) {
    for (const auto& [rows, cols] : {std::pair{8, 8}, {3, 40}, {100, 100}, {200, 200}}) {
      const auto up = stored_identity<T>(c, rows, cols);
      const auto down = stored_identity<T>(1 / c, 8, 8);
      for (const index_t vectors : {index_t{1}, scaled(9, 100)}) {
        for (const double x : {c, 1 / c}) {
          EXPECT_TRUE(are_all(product(1, kronecker(*up, *down), x, vectors), x, tolerance)) << cols << ' ' << x;
          EXPECT_TRUE(are_all(product(1, kronecker(*down, *up), x, vectors), x, tolerance)) << cols << ' ' << x;
        }
      }
      EXPECT_TRUE(are_all(product(1 / c, kronecker(*up), c), c, tolerance)) << cols;
    }
  }
}

TEST_P(Range, OfFactorsThatMakeUpForEachOtherInEitherOrder) {
  expect_opposite_factors_right<float>(0x1p100, 0);
  expect_opposite_factors_right<double>(0x1p1000, 0);
  expect_opposite_factors_right<bf16>(0x1p100, 0);
  expect_opposite_factors_right<f16>(0x1p13, 0);
  expect_opposite_factors_right<f16>(300, 0x1p-9);
}

TEST_P(Range, OfAFactorWithHugeAndTinyEntries) {
  const auto A = matrix_of(2, 2, {0x1p100F, 0, 0, 1});
  const auto same = stored_identity<float>(1, 2, 2);
  EXPECT_EQ(product(1, kronecker(*A, *same), 0x1p-100), (std::vector<double>{1, 1, 0x1p-100, 0x1p-100}));
  EXPECT_EQ(product(1, kronecker(*same, *A), 0x1p-100), (std::vector<double>{1, 0x1p-100, 1, 0x1p-100}));
}

/// Each factor is diag(1, ..., 1, c), stored. The last result is x c^2, though c^2 is out of range.
template <class T>
void expect_spread_entries_right(double c, double x) {
  if constexpr (is_built<T>()) {
    for (const index_t n : {2, 3, 4}) {
      std::vector<T> entries = stored_identity<T>(1, n, n).read();
      entries.back() = detail::convert<T>(c);
      const auto A = matrix_of<T>(n, n, entries);
      const auto same = stored_identity<T>(1, 7, 7);
      for (const auto& K : {kronecker(*A, *A, *same, *same), kronecker(*same, *same, *A, *A)}) {
        const std::vector<double> y = product(1, K, x, scaled(5, 3000));
        EXPECT_EQ(y.front(), x) << n;
        EXPECT_EQ(y.back(), x * c * c) << n;
      }
    }
  }
}

TEST_P(Range, OfMergedFactorsWhoseEntriesSpanMoreThanIt) {
  expect_spread_entries_right<float>(0x1p-80, 0x1p100);
  expect_spread_entries_right<double>(0x1p-600, 0x1p900);
  expect_spread_entries_right<bf16>(0x1p-80, 0x1p100);
  expect_spread_entries_right<f16>(0x1p-13, 0x1p14);
}

/// The factor has `eps` on its diagonal, and ones beside that in its lower half, which no sample reaches.
template <class T>
void expect_unsampled_entries_right(double eps, double x, double tolerance) {
  if constexpr (is_built<T>()) {
    for (const index_t n : {40, 128, 200}) {
      std::vector<T> entries = stored_identity<T>(eps, n, n).read();
      for (index_t i = n / 2; i < n; ++i) {
        entries[i * n + i - 2] = detail::convert<T>(1);
      }
      const auto A = matrix_of<T>(n, n, entries);
      const auto same = stored_identity<T>(1, 16, 16);
      for (const auto& K : {kronecker(*A, *same), kronecker(*same, *A)}) {
        const std::vector<double> y = product(1, K, x, 3);
        EXPECT_TRUE(are_all({y.front()}, x * eps, tolerance)) << n;
        EXPECT_TRUE(are_all({y.back()}, x, tolerance)) << n;
      }
    }
  }
}

TEST_P(Range, OfAFactorWhoseLargeEntriesAreOutOfSight) {
  expect_unsampled_entries_right<float>(0x1p-120, 0x1p110, 0);
  expect_unsampled_entries_right<double>(0x1p-1000, 0x1p900, 0);
  expect_unsampled_entries_right<f16>(0x1p-13, 0x1p13, 0);
}

template <class Half>
void expect_small_values_kept() {
  if constexpr (is_built<Half>()) {
    constexpr double x = 0x1.004p-14;  // It has no bit to lose.
    std::vector<Half> entries = stored_identity<Half>(1, 8, 8).read();
    entries.front() = detail::convert<Half>(0x1p14);
    const auto A = matrix_of<Half>(8, 8, entries);
    const auto same = stored_identity<Half>(1, 128, 128);
    for (const auto& K : {kronecker(*A, *same), kronecker(*same, *A)}) {
      const std::vector<double> y = product(1, K, x);
      EXPECT_EQ(y.front(), x * 0x1p14);
      EXPECT_EQ(y.back(), x);
    }
  }
}

TEST_P(Range, OfSmallHalvesBesideOneHugeEntry) { expect_small_values_kept<f16>(); }

TEST_P(Range, OfABatchOfDiagonalsThatMakesUpForAFactor) {
  const auto up = stored_identity<float>(0x1p100, 8, 8);
  const auto down = matrix_of(2, 8, floats(16, 0x1p-100F));
  const auto x = batch_of(2, 64, 1, floats(128, 0x1p100F));
  kron_matmul(kronecker(*up, diagonal(*down)), *x, *x);
  EXPECT_EQ(x.read(), floats(128, 0x1p100F));
}

TEST_P(Range, OfABatchOfFactorsOnColumnMajorGrids) {
  constexpr index_t n = 200;
  const auto up = batch_of(2, n, n, repeated(stored_identity<float>(0x1p100, n, n).read(), 2));
  const auto down = stored_identity<float>(0x1p-100, n, n);
  const auto x = vector_of(2 * n * n, floats(2 * n * n, 0x1p100F));
  const auto y = vector_of(2 * n * n);
  kron_apply(kronecker(*up, *down), col_major(x.data(), 2, n, n), col_major(y.data(), 2, n, n));
  EXPECT_EQ(y.read(), x.read());
}

template <class Half>
void expect_hadamard_right() {
  if constexpr (is_built<Half>()) {
    const auto hadamard = [](float c) {
      const auto entry = [](float value) { return detail::convert<Half>(value); };
      return matrix_of<Half>(2, 2, {entry(c), entry(c), entry(c), entry(-c)});
    };
    const auto H = hadamard(1);
    for (const int count : {12, 18}) {
      const double scale = std::ldexp(1, -count / 2);
      const auto scaled_H = hadamard(static_cast<float>(scale));
      std::vector<double> wanted(index_t{1} << count);
      wanted[0] = 32 / scale;
      for (const int place : {-1, 0, count / 2, count - 1}) {
        std::vector<factor<Half>> factors(count, *H);
        if (place >= 0) {
          factors[place] = *scaled_H;
        }
        EXPECT_TRUE(product(place < 0 ? scale : 1, kronecker(factors), 32) == wanted) << count << ' ' << place;
      }
    }
  }
}

TEST_P(Range, OfAHalfHadamardTransformWhereverItsScaleStands) { expect_hadamard_right<f16>(); }

template <class Half>
void expect_own_scales_right() {
  if constexpr (is_built<Half>()) {
    constexpr index_t n = 48;
    const auto batch_with = [&](double first, double second) {
      std::vector<Half> entries = stored_identity<Half>(first, n, n).read();
      const std::vector<Half> more = stored_identity<Half>(second, n, n).read();
      entries.insert(entries.end(), more.begin(), more.end());
      return batch_of<Half>(2, n, n, entries);
    };
    const auto A = batch_with(512, 1.0 / 512);
    const auto B = stored_identity<Half>(1, n, n);
    const auto C = batch_with(1.0 / 512, 512);
    const auto x = batch_of<Half>(2, n * n * n, 1, filled<Half>(2 * n * n * n, 1024));
    kron_matmul(kronecker(*A, *B, *C), *x, *x);
    EXPECT_TRUE(same_bits(x.read(), filled<Half>(2 * n * n * n, 1024)));
  }
}

TEST_P(Range, OfHalfFactorsWhoseScalesDifferThroughABatch) { expect_own_scales_right<f16>(); }

INSTANTIATE_TEST_SUITE_P(, Range, testing::Values("any", "small", "fused", "row", "column", "gemm", "direct"),
                         [](const auto& kernel) { return std::string(kernel.param); });

}  // namespace
}  // namespace kronkit::test
