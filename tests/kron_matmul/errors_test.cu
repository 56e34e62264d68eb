// Bad arguments are refused by name before anything is written, and the next call works.
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

#include <vector>

namespace kronkit::test {
namespace {

class Refusals : public WithSmallOperands {
 protected:
  void TearDown() override {
    EXPECT_TRUE(y.is_untouched());
    kron_matmul(K, *x, *y);
    EXPECT_EQ(y.read(), A_S_x);
  }

  const factor<float> K = kronecker(*A, *S);
};

TEST_F(Refusals, OfShapesThatDoNotMatch) {
  EXPECT_REFUSED(kron_matmul(K, *vector_of(3), *y), "kronkit::kron_matmul", "X (3)", "4");
  EXPECT_REFUSED(kron_matmul(*vector_of(5), K, *y), "kronkit::kron_matmul", "X (5)", "4");
  EXPECT_REFUSED(kron_matmul(K, *x, row_major(y.data(), 3)), "kron_matmul", "Y (3)", "4");
  EXPECT_REFUSED(kron_matmul(K, *matrix_of(4, 2), row_major(y.data(), 4, 1)), "Y (4 x 1)", "2");
  EXPECT_REFUSED(kron_matmul(*matrix_of(2, 4), K, row_major(y.data(), 1, 4)), "Y (1 x 4)", "2");
  EXPECT_REFUSED(kron_matmul_workspace_bytes(K, *vector_of(3), *y), "kron_matmul", "X (3)");
  EXPECT_REFUSED(matmul(*A, *matrix_of(3, 2), row_major(y.data(), 2, 2)), "kronkit::matmul", "(3 x 2)");
}

TEST_F(Refusals, OfAGridWhoseIndicesDoNotMatchTheFactors) {
  EXPECT_REFUSED(kron_apply(K, row_major(x.data(), 4, 1), row_major(y.data(), 2, 2)), "kron_apply", "X (4 x 1)");
  EXPECT_REFUSED(kron_apply(K, row_major(x.data(), 2, 2), row_major(y.data(), 1, 4)), "kron_apply", "Y (1 x 4)");
  EXPECT_REFUSED(kron_apply(K, *x, *y), "kron_apply", "X (4)");
}

TEST_F(Refusals, OfBatchesThatDoNotMatch) {
  const auto three = batch_of(3, 2, 2);
  const auto two_results = row_major(y.data(), 2, 2, 1);
  EXPECT_REFUSED(kron_matmul(kronecker(*A), *batch_of(3, 2, 1), two_results), "kron_matmul", "(3 x 2 x 1)");
  EXPECT_REFUSED(kron_matmul(kronecker(*three), *batch_of(2, 2, 1), two_results), "factor 0", "batch of 3");
  EXPECT_REFUSED(kron_matmul(kronecker(*A, *three), *x, *y), "factor 1", "batch of 3");
}

TEST_F(Refusals, OfPointersThatTheDeviceCannotUse) {
  float* null = nullptr;
  EXPECT_REFUSED(kron_matmul(K, row_major(null, 4), *y), "X (4)", "null");
  EXPECT_REFUSED(kron_matmul(K, *x, row_major(null, 4)), "Y (4)", "null");
  EXPECT_REFUSED(kron_matmul(kronecker(*A, row_major(null, 2, 2)), *x, *y), "factor 1 (2 x 2)", "null");
  EXPECT_REFUSED(kron_matmul(kronecker(diagonal(row_major(null, 4))), *x, *y), "factor 0", "null");
  if (!detail::arch::current_device().reads_pageable_memory) {
    floats host(4);
    EXPECT_REFUSED(kron_matmul(K, row_major(host.data(), 4), *y), "X (4)", "cannot reach");
    EXPECT_REFUSED(kron_matmul(K, *x, row_major(host.data(), 4)), "Y (4)", "cannot reach");
    EXPECT_REFUSED(kron_matmul(kronecker(row_major(host.data(), 2, 2), *S), *x, *y), "factor 0", "cannot reach");
    EXPECT_REFUSED(kron_matmul(kronecker(*A, row_major(host.data(), 2, 2)), *x, *y), "factor 1", "cannot reach");
  }
}

TEST_F(Refusals, OfAnOutputThatOverlaps) {
  const auto square_y = row_major(y.data(), 2, 2);
  EXPECT_REFUSED(kron_matmul(kronecker(*A), row_major(y.data() + 1, 2), row_major(y.data(), 2)), "Y (2)", "overlaps X");
  EXPECT_REFUSED(kron_matmul(kronecker(*A), transposed(square_y), square_y), "overlaps X (2 x 2)");
  EXPECT_REFUSED(kron_matmul(kronecker(*A, square_y), *x, *y), "overlaps factor 1");
  EXPECT_REFUSED(kron_matmul(kronecker(diagonal(*y)), *x, *y), "overlaps factor 0");
  EXPECT_REFUSED(matmul(square_y, square_y, square_y), "matmul", "C (2 x 2) overlaps");
  EXPECT_REFUSED(kron_matmul(kronecker(*A), *S, strided(y.data(), {2, 2}, {1, 1})), "Y (2 x 2)", "overlap itself");
}

TEST_F(Refusals, OfSizesThatOverflow) {
  const index_t huge = index_t{1} << 62;
  EXPECT_REFUSED(kron_matmul(kronecker(identity<float>(huge)), row_major(x.data(), huge), row_major(y.data(), huge)),
                 "overflows");
}

/// With beta, a product in several passes has nowhere to put its intermediate but the workspace.
class Workspace : public testing::Test {
 protected:
  static constexpr index_t n = 64;
  static constexpr index_t length = n * n * n;

  void call(const options& settings) const { kron_matmul(1, K, *x, 1, *y, settings); }
  void expect_y(float value) const { EXPECT_TRUE(y.read() == floats(length, value)); }

  const literal<float, 2> ones = matrix_of(n, n, floats(n* n, 1));
  const factor<float> K = kronecker(*ones, *ones, *ones);
  const literal<float, 1> x = vector_of(length, floats(length, 1));
  const literal<float, 1> y = vector_of(length, floats(length, 1));
  const std::size_t bytes = kron_matmul_workspace_bytes(1, K, *x, 1, *y);
};

TEST_F(Workspace, ThatCannotServeIsRefused) {
  ASSERT_GT(bytes, 0U);
  const auto scratch = vector_of<double>(static_cast<index_t>(bytes / sizeof(double) + 1));
  const std::string needed = std::to_string(bytes);
  EXPECT_REFUSED(call({nullptr, {scratch.data(), bytes - 1}}), "kron_matmul", "workspace", needed.c_str());
  EXPECT_REFUSED(call({nullptr, {x.data(), bytes}}), "workspace overlaps");
  EXPECT_REFUSED(call({nullptr, {y.data(), bytes}}), "workspace overlaps");
  EXPECT_REFUSED(call({nullptr, {ones.data(), bytes}}), "workspace overlaps");
  EXPECT_TRUE(scratch.is_untouched());
  expect_y(1);
}

TEST_F(Workspace, GrowsNoFasterThanTheVectors) {
  const auto needed = [&](index_t vectors) {
    const auto many = row_major(y.data(), vectors, length);
    return kron_matmul_workspace_bytes(1, many, K, 1, many);
  };
  EXPECT_LE(needed(1000), 10 * needed(100));
}

#ifdef KRONKIT_EMULATOR
TEST_F(Workspace, ThatCannotBeAllocatedThrowsAndLeaksNothing) {
  const std::size_t allocations = emulator::live_allocations();
  emulator::fail_allocation();
  EXPECT_TRUE(throws<cuda_error>([&] { call({}); }, {"workspace", "memory"}));
  expect_y(1);
  call({});
  expect_y(length + 1);
  EXPECT_EQ(emulator::live_allocations(), allocations);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

/// What a partition of a card may lack.
class Limits : public Workspace {
 protected:
  void TearDown() override {
    emulator::current_limits() = {};
    detail::kron_matmul::current_steering = {};
  }
};

TEST_F(Limits, AKernelThatDoesNotLoadLeavesYAlone) {
  emulator::current_limits().loads_kernels = false;
  const auto shorter = kronecker(*ones, *ones, row_major(ones.data(), n, n - 1));
  EXPECT_TRUE(throws<cuda_error>([&] { kron_matmul(shorter, row_major(x.data(), shorter.cols()), *y); }, {"loading"}));
  expect_y(1);
}

TEST_F(Limits, SmallClustersAreRespected) {
  detail::kron_matmul::current_steering = {"row"};
  const auto F = row_major(ones.data(), 16, 16);
  const auto rows = [](const literal<float, 1>& v) { return row_major(v.data(), 4, length / 4); };
  for (const int blocks : {1, 2, 8}) {
    emulator::current_limits().cluster_blocks = blocks;
    kron_matmul(rows(x), kronecker(F, F, F, F), rows(y));
    expect_y(65536);
  }
}
#endif

}  // namespace
}  // namespace kronkit::test
