// What the modes bf16x6 and bf16x3 promise, against doubles and against plain float multiply-adds.
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/arch/wgmma.cuh>
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

__global__ void ask_for_wgmma(float* answer) { *answer = KRONKIT_HAS_WGMMA ? 1 : 0; }

bool build_has_wgmma() {
  const auto answer = vector_of(1);
  detail::arch::launch(ask_for_wgmma, {1, 1}, nullptr, answer.data());
  return answer.read()[0] == 1 && detail::arch::current_device().architecture == 90;
}

options with(math_mode math) {
  options settings;
  settings.math = math;
  return settings;
}

TEST(MathModes, RunAsIeeeWithoutWgmmaAndThePlanSaysSo) {
  constexpr index_t n = 4096;
  const auto F = vector_of(8);  // A plan reads nothing.
  const auto K = kronecker(row_major(F.data(), n, n));
  const auto X = row_major(F.data(), n, n);
  for (const auto& [math, name] : {std::pair{math_mode::bf16x6, "(bf16x6)"}, {math_mode::bf16x3, "(bf16x3)"}}) {
    const std::string plan = kron_matmul_plan(1, K, X, 0, row_major(F.data() + 4, n, n), with(math));
    if (build_has_wgmma()) {
      EXPECT_NE(plan.find(name), std::string::npos) << plan;
    } else {
      EXPECT_EQ(plan, kron_matmul_plan(1, K, X, 0, row_major(F.data() + 4, n, n)));
    }
  }
}

class SplitFloats : public testing::Test {
 protected:
  void SetUp() override {
    if (!build_has_wgmma()) {
      GTEST_SKIP() << "it needs wgmma";
    }
    detail::kron_matmul::current_steering = {"warpgroup"};
  }
  void TearDown() override { detail::kron_matmul::current_steering = {}; }

  /// X F, where X has `depth` columns and F as many rows.
  static floats product(math_mode math, const floats& x, const floats& f, index_t depth) {
    const auto X = matrix_of(static_cast<index_t>(x.size()) / depth, depth, x);
    const auto F = matrix_of(depth, static_cast<index_t>(f.size()) / depth, f);
    const auto Y = matrix_of((*X).extent(0), (*F).extent(1));
    EXPECT_EQ(kron_matmul_plan(*X, kronecker(*F), *Y, with(math)).find("warpgroup"), 0U);
    kron_matmul(*X, kronecker(*F), *Y, with(math));
    return Y.read();
  }

  template <class Sum>
  static std::vector<Sum> multiply_adds(const floats& x, const floats& f, index_t depth) {
    const index_t n = static_cast<index_t>(f.size()) / depth;
    std::vector<Sum> y(x.size() / depth * n);
    for (index_t i = 0; i < static_cast<index_t>(y.size()); ++i) {
      for (index_t k = 0; k < depth; ++k) {
        y[i] = std::fma(Sum{x[i / n * depth + k]}, Sum{f[k * n + i % n]}, y[i]);
      }
    }
    return y;
  }

  template <class Exact>
  static double relative_error(const floats& got, const std::vector<Exact>& exact) {
    double errors = 0;
    double squares = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      errors += std::pow(double{got[i]} - exact[i], 2);
      squares += std::pow(double{exact[i]}, 2);
    }
    return std::sqrt(errors / squares);
  }

  static floats drawn(index_t count, const std::function<double()>& draw) {
    floats values(count);
    for (float& value : values) {
      value = static_cast<float>(draw());
    }
    return values;
  }

  floats permutation(index_t n, std::vector<index_t>& source) {
    source.resize(n);
    std::iota(source.begin(), source.end(), 0);
    floats entries(n * n);
    for (index_t i = 0; i < n; ++i) {
      std::swap(source[i], source[random.between(i, n - 1)]);
      entries[source[i] * n + i] = 1;
    }
    return entries;
  }

  static constexpr double bias = 0x1p-23;  // Of one factor, from truncation.

  rng random{1};
  const index_t rows = scaled(16, 128);
};

TEST_F(SplitFloats, HaveTheErrorOfTheirMode) {
  const std::pair<const char*, std::function<double()>> kinds[] = {
      {"signed", [&] { return random.uniform(); }},
      {"positive", [&] { return 1 + random.uniform(); }},
      {"widely scaled", [&] { return std::ldexp(random.uniform(), static_cast<int>(random.between(-20, 20))); }}};
  for (const auto& [kind, draw] : kinds) {
    for (const index_t depth : {index_t{64}, index_t{500}, scaled(1024, 8192)}) {
      const floats x = drawn(rows * depth, draw);
      const floats f = drawn(depth * 32, draw);
      const std::vector<double> exact = multiply_adds<double>(x, f, depth);
      const double of_floats = relative_error(multiply_adds<float>(x, f, depth), exact);
      EXPECT_LE(relative_error(product(math_mode::bf16x6, x, f, depth), exact), std::max(of_floats, bias))
          << kind << ' ' << depth;
      EXPECT_LE(relative_error(product(math_mode::bf16x3, x, f, depth), exact), 1e-5) << kind << ' ' << depth;
    }
  }
}

TEST_F(SplitFloats, MultiplySmallIntegersExactly) {
  constexpr index_t depth = 200;
  const floats x = drawn(rows * depth, [&] { return random.between(-1000, 1000); });
  const floats f = drawn(depth * 40, [&] { return random.between(-80, 80); });
  EXPECT_EQ(product(math_mode::bf16x6, x, f, depth), multiply_adds<float>(x, f, depth));
}

TEST_F(SplitFloats, PermuteExactlyUpToTheLargestFloat) {
  constexpr index_t n = 70;
  floats x = drawn(rows * n, [&] { return std::ldexp(random.uniform(), static_cast<int>(random.between(-80, 127))); });
  x[3] = std::numeric_limits<float>::max();
  x[n + 4] = std::numeric_limits<float>::lowest();
  std::vector<index_t> source;
  const floats p = permutation(n, source);
  const floats y = product(math_mode::bf16x6, x, p, n);
  const floats rough = product(math_mode::bf16x3, x, p, n);
  for (index_t i = 0; i < rows * n; ++i) {
    ASSERT_EQ(y[i], x[i / n * n + source[i % n]]) << i;
  }
  EXPECT_EQ(product(math_mode::bf16x6, p, floats(x.begin(), x.begin() + n * 2), n),
            multiply_adds<float>(p, floats(x.begin(), x.begin() + n * 2), n));
  EXPECT_TRUE(std::all_of(rough.begin(), rough.end(), [](float value) { return std::isfinite(value); }));
}

TEST_F(SplitFloats, DriftLittleOverManyRotations) {
  constexpr index_t n = 64;
  const floats v = drawn(n, [&] { return random.uniform(); });
  const double length = std::inner_product(v.begin(), v.end(), v.begin(), 0.0);
  floats q(n * n);  // A reflection, with its columns shifted round.
  for (index_t i = 0; i < n * n; ++i) {
    const index_t column = (i + 1) % n;
    q[i] = static_cast<float>((i / n == column ? 1 : 0) - 2.0 * v[i / n] * v[column] / length);
  }
  floats x = drawn(n, [&] { return random.uniform(); });
  std::vector<double> exact(x.begin(), x.end());
  const index_t steps = scaled(50, 1000);
  for (index_t step = 0; step < steps; ++step) {
    x = product(math_mode::bf16x6, x, q, n);
    const std::vector<double> before = std::exchange(exact, std::vector<double>(n));
    for (index_t i = 0; i < n * n; ++i) {
      exact[i % n] += before[i / n] * q[i];
    }
  }
  EXPECT_LE(relative_error(x, exact), bias * static_cast<double>(steps));
}

}  // namespace
}  // namespace kronkit::test
