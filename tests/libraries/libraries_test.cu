// Shared libraries in one process each run their own kernels. Those built with --use_fast_math flush subnormals.
#include <kronkit/chain.cuh>
#include <kronkit/multiply.cuh>
#include <tests/support/testing.hpp>

#include <vector>

extern "C" {
void square_exact(float* x, int count);
void square_flushing(float* x, int count);
void square_exact_instantiated(float* x, int count);
void square_flushing_instantiated(float* x, int count);
void square_next_release(float* x, int count);
}

namespace kronkit::test {
namespace {

std::vector<float> squared_by(void (*square)(float*, int)) {
  const auto x = output<float>(packed({2}), {3, 0x1p-70F});
  square(x.data(), 2);
  return x.read();
}

const std::vector<float> exact{9, 0x1p-140F};
const std::vector<float> flushed{9, 0};

TEST(SharedLibraries, RunTheKernelsThatTheirCallsCompiled) {
  EXPECT_EQ(squared_by(square_exact), exact);
  EXPECT_EQ(squared_by(square_flushing), flushed);
  EXPECT_EQ(squared_by(square_next_release), flushed);
}

TEST(SharedLibraries, RunTheKernelsThatTheyInstantiated) {
  EXPECT_EQ(squared_by(square_exact_instantiated), exact);
  EXPECT_EQ(squared_by(square_flushing_instantiated), flushed);
}

// This file compiles no kernel.
TEST(SharedLibraries, LendTheirInstantiationsToTheProgram) {
  const auto x = output<float>(packed({2}), {3, -2});
  multiply(x.view<1>(), x.view<1>(), x.view<1>());
  EXPECT_EQ(x.read(), (std::vector<float>{9, 4}));

  const auto ms = output<int>(packed({3, 1, 1}), {2, 3, 5});
  chain_prefix(ms.view<3>(), ms.view<3>(), later_on_right);
  EXPECT_EQ(ms.read(), (std::vector<int>{2, 6, 30}));
}

}  // namespace
}  // namespace kronkit::test
