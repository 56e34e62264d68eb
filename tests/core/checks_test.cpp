#include <kronkit/detail/core/checks.hpp>
#include <kronkit/detail/core/workspace.hpp>
#include <tests/support/testing.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <set>
#include <vector>

namespace kronkit::test {
namespace {

using matrix = detail::tensor<float, 2>;

class Checks : public testing::Test {
 protected:
  [[nodiscard]] matrix block(index_t offset, index_t rows, index_t cols, index_t row_stride, index_t col_stride) const {
    return {memory.data() + offset, {rows, cols}, {rows == 1 ? 0 : row_stride, cols == 1 ? 0 : col_stride}};
  }

  matrix random_block(rng& random) const {
    return block(random.between(0, 24), random.between(0, 4), random.between(1, 4), random.pick({1, 2, 4, 5, 8, 16}),
                 random.pick({1, 1, 2, 3, 8}));
  }

  static std::multiset<const float*> addresses(const matrix& m) {
    std::multiset<const float*> all;
    for (const index_t place : layout{{m.extent[0], m.extent[1]}, {m.stride[0], m.stride[1]}}.places()) {
      all.insert(m.data + place);
    }
    return all;
  }

  static bool may_overlap(const matrix& a, const matrix& b) { return detail::may_overlap({"a", a}, {"b", b}); }

  const device_array<float> memory = output<float>(packed({1024}));
};

TEST_F(Checks, NeverMissAnOutputThatOverlapsItself) {
  rng random(1);
  for (int round = 0; round < 5000; ++round) {
    const matrix a = random_block(random);
    const auto of_a = addresses(a);
    if (std::adjacent_find(of_a.begin(), of_a.end()) != of_a.end()) {
      EXPECT_REFUSED(detail::check_output("op", {"a", a}), "overlap itself");
    }
  }
}

TEST_F(Checks, FindExactlyTheViewsThatShareAByte) {
  rng random(3);
  int interleaved = 0;
  for (int round = 0; round < 10'000; ++round) {
    detail::tensor<char, 3> views[2];
    index_t element_bytes[2];
    std::vector<int> owners(4096);
    for (int v = 0; v < 2; ++v) {
      element_bytes[v] = random.pick({3, 4, 4, 4, 8});
      const index_t start = 4 * random.between(0, 24);
      layout where;
      for (int i = 0; i < 3; ++i) {
        where.extents.push_back(views[v].extent[i] = random.between(1, 4));
        where.strides.push_back(views[v].stride[i] = random.pick({0, 1, 2, 6, 9, 40, random.between(1, 50)}));
      }
      views[v].data = reinterpret_cast<char*>(memory.data()) + start;
      for (const index_t place : where.places()) {
        for (index_t byte = 0; byte < element_bytes[v]; ++byte) {
          owners[start + place * element_bytes[v] + byte] |= 1 << v;
        }
      }
    }
    detail::operand a("a", views[0]);
    detail::operand b("b", views[1]);
    a.element_bytes = element_bytes[0];
    b.element_bytes = element_bytes[1];
    const bool shares = std::count(owners.begin(), owners.end(), 3) != 0;
    ASSERT_EQ(detail::may_overlap(a, b), shares) << round;
    const index_t distance = views[1].data - views[0].data;
    interleaved += !shares && distance < a.span_bytes() && -distance < b.span_bytes() ? 1 : 0;
  }
  EXPECT_GT(interleaved, 1000);
}

TEST_F(Checks, AcceptSlicesThatInterleaveAtAnySize) {
  EXPECT_FALSE(may_overlap(block(0, 4, 4, 9, 2), block(1, 4, 4, 9, 2)));
  const auto half = [&](index_t offset) {
    return detail::tensor<float, 3>{memory.data() + offset, {3, 4, 3}, {40, 6, 1}};
  };
  EXPECT_FALSE(detail::may_overlap({"a", half(0)}, {"b", half(3)}));
  EXPECT_TRUE(detail::may_overlap({"a", half(0)}, {"b", half(2)}));

  constexpr index_t n = 1'000'000;
  EXPECT_FALSE(may_overlap(block(0, n, n, 2 * n + 1, 2), block(1, n, n, 2 * n + 1, 2)));
  EXPECT_FALSE(may_overlap(block(0, n, 5, 2 * 11, 1), block(5, n, 6, 3 * 11, 1)));
  EXPECT_FALSE(may_overlap(block(0, 1, n, 0, n + 1), block(1, 1, n - 1, 0, n + 1)));
  EXPECT_TRUE(may_overlap(block(0, 1, n, 0, n + 1), block(7, n, 1, n, 0)));
}

TEST_F(Checks, TakeAnOverlapForGrantedWhereTheSearchIsTooLong) {
  // The two would first meet at n (n + 1), just past the end of the first.
  const auto apart = [&](index_t n) { return !may_overlap(block(0, 1, n, 0, n + 1), block(n, 1, n, 0, n)); };
  EXPECT_TRUE(apart(1000));
  EXPECT_FALSE(apart(1'000'000));
}

TEST_F(Checks, AcceptAllDisjointBlocksOfOneMatrix) {
  rng random(2);
  constexpr index_t n = 8;
  for (int round = 0; round < 5000; ++round) {
    const index_t row_stride = random.pick({1, n, n + 3});
    const index_t col_stride = row_stride == 1 ? n : 1;
    index_t low[2][2];
    index_t high[2][2];
    matrix blocks[2];
    for (int b = 0; b < 2; ++b) {
      for (int i = 0; i < 2; ++i) {
        low[b][i] = random.between(0, n - 1);
        high[b][i] = random.between(low[b][i] + 1, n);
      }
      blocks[b] = block(low[b][0] * row_stride + low[b][1] * col_stride, high[b][0] - low[b][0], high[b][1] - low[b][1],
                        row_stride, col_stride);
    }
    const auto meet = [&](int i) { return low[0][i] < high[1][i] && low[1][i] < high[0][i]; };
    ASSERT_EQ(may_overlap(blocks[0], blocks[1]), meet(0) && meet(1)) << round;
  }
}

TEST_F(Checks, TellInPlaceFromOtherOverlaps) {
  const matrix square = block(0, 3, 3, 3, 1);
  EXPECT_NO_THROW(detail::check_disjoint_or_same("op", {"Y", square}, {"X", square}));
  EXPECT_REFUSED(detail::check_disjoint_or_same("op", {"Y", square}, {"X", square.swapped(0, 1)}),
                 "kronkit::op: the output Y (3 x 3) overlaps X (3 x 3)");
}

TEST_F(Checks, RefuseWhatAKernelCouldNotAddress) {
  matrix shifted = block(0, 2, 2, 2, 1);
  shifted.data = reinterpret_cast<float*>(reinterpret_cast<char*>(shifted.data) + 2);
  EXPECT_REFUSED(detail::check_input("op", {"X", shifted}), "X (2 x 2)", "aligned");
  EXPECT_REFUSED(detail::check_input("op", {"X", block(0, 3, 2, index_t{1} << 61, 1)}), "X (3 x 2)", "overflows");
  EXPECT_REFUSED(detail::check_input("op", {"X", block(0, 2, 2, -2, 1)}), "negative");
  EXPECT_NO_THROW(detail::check_output("op", {"Y", matrix{nullptr, {0, 5}, {0, 0}}}));
}

TEST_F(Checks, AlignALentWorkspaceInsideItsSpan) {
  const std::size_t lent = detail::bytes_to_lend(100);
  auto* const start = reinterpret_cast<std::byte*>(memory.data());
  for (std::byte* data : {start, start + 1, start + 255}) {
    const detail::workspace scratch("op", {nullptr, {data, lent}}, 100);
    EXPECT_TRUE(detail::is_aligned(scratch.at<std::byte>(), detail::workspace_alignment));
    EXPECT_TRUE(scratch.at<std::byte>() >= data && scratch.at<std::byte>(100) <= data + lent);
  }
  EXPECT_REFUSED(detail::workspace("op", {nullptr, {start, lent - 1}}, 100), "workspace has 354 bytes", "needs 355");
}

template <class T, class S>
auto beta_for(const S& s) {
  return detail::to_scalar<detail::canonical_t<T>>("op", "beta", s);
}

TEST(Scalars, MustNotRoundToInfinityOrZero) {
  EXPECT_EQ(beta_for<f32>(0x1.fffffefp127), 0x1.fffffep127F);
  EXPECT_REFUSED(beta_for<f32>(0x1.ffffffp127), "kronkit::op: beta", "range of float");
  EXPECT_EQ(beta_for<f32>(-0x1.1p-150), -0x1p-149F);
  EXPECT_REFUSED(beta_for<f32>(-0x1p-150), "beta");
  EXPECT_REFUSED(beta_for<c64>(-1e39), "-1e+39");
  EXPECT_REFUSED(beta_for<c64>(double2{1, 1e-46}), "1e-46");
  EXPECT_REFUSED(beta_for<c64>(std::complex<double>(1e39, 0)), "1e+39");
  EXPECT_REFUSED(beta_for<bf16>(1e39), "range of float");
  EXPECT_EQ(beta_for<f16>(1e-30), 1e-30F);
  EXPECT_EQ(beta_for<f64>(1e39), 1e39);
  if (std::numeric_limits<long double>::max_exponent > 1024) {
    EXPECT_REFUSED(beta_for<f64>(std::ldexp(1.0L, 1024)), "range of double");
  }
}

TEST(Scalars, MayBeZeroOrNotFiniteOrWrapAround) {
  EXPECT_EQ(beta_for<f32>(0.0), 0);
  EXPECT_TRUE(std::isinf(beta_for<f32>(std::numeric_limits<double>::infinity())));
  EXPECT_TRUE(std::isnan(beta_for<f32>(std::numeric_limits<double>::quiet_NaN())));
  EXPECT_EQ(beta_for<f32>(make_value<f16>(-3)), -3);
  EXPECT_EQ(beta_for<i32>((index_t{1} << 32) + 5), 5U);
}

TEST(Errors, OfCudaKeepTheirCodeAndAreReportedOnce) {
  try {
    detail::check_cuda(cudaSetDevice(detail::arch::max_devices), "choosing a device");
    FAIL();
  } catch (const cuda_error& error) {
    EXPECT_EQ(error.code(), cudaErrorInvalidDevice);
    EXPECT_EQ(std::string(error.what()).rfind("kronkit: choosing a device failed: ", 0), 0U);
  }
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

}  // namespace
}  // namespace kronkit::test
