// The arithmetic of small_matrix, on the host and in a kernel.
#include <kronkit/block/small_matrix.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <tests/chain/chains.hpp>

#include <cuda/std/complex>

#include <cmath>
#include <cstdint>
#include <vector>

namespace kronkit::test {
namespace {

using complex = cuda::std::complex<double>;

template <class T, int Rows, int Cols>
std::vector<T> listed(const small_matrix<T, Rows, Cols>& m) {
  std::vector<T> all(index_t{Rows} * Cols);
  m.store(row_major(all.data(), Rows, Cols));
  return all;
}

TEST(small_matrix, multiplies_adds_and_transposes_rectangles) {
  const small_matrix<int, 2, 3> a{{{1, 2, 3}, {4, 5, 6}}};
  const small_vector<int, 3> v{{{1}, {0}, {-2}}};
  EXPECT_EQ(listed(a * v), (std::vector{-5, -8}));
  EXPECT_EQ((a * v)(1), -8);
  EXPECT_EQ(v.transposed()(2), -2);
  EXPECT_EQ(listed(a.transposed()), (std::vector{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(listed(a * a.transposed()), (std::vector{14, 32, 32, 77}));
  EXPECT_EQ(listed(3 * a - a * 2 + -decltype(a)::identity()), (std::vector{0, 2, 3, 4, 4, 6}));
  const small_matrix<std::int32_t, 1> largest{{{INT32_MAX}}};
  EXPECT_EQ((largest + largest)(0), -2);
}

TEST(small_matrix, conjugates_only_in_the_adjoint) {
  const small_matrix<complex, 1, 2> a{{{complex(1, 2), complex(3, -4)}}};
  EXPECT_TRUE(listed(a.transposed()) == listed(a));
  EXPECT_TRUE(listed(a.adjoint()) == (std::vector{complex(1, -2), complex(3, 4)}));
  EXPECT_TRUE((a * a.adjoint())(0) == complex(30, 0));
  EXPECT_TRUE(listed(complex(0, 1) * a * 0.5) == (std::vector{complex(-1, 0.5), complex(2, 1.5)}));
}

TEST(small_matrix, solve_pivots_and_keeps_the_range) {
  const small_matrix<float, 2> tiny_first{{{1e-20F, 1}, {1, 1}}};
  EXPECT_EQ(listed(tiny_first.solve(small_vector<float, 2>{{{1}, {2}}})), (std::vector{1.0F, 1.0F}));
  for (const double scale : {0x1p-1000, 0x1p1000}) {
    const small_matrix<complex, 1> a{{{complex(scale, scale)}}};
    EXPECT_TRUE(a.solve(a * complex(0, 2))(0) == complex(0, 2));
  }
  const small_matrix<double, 2> singular{{{1, 2}, {2, 4}}};
  EXPECT_FALSE(std::isfinite(singular.solve(small_vector<double, 2>{{{1}, {1}}})(1)));
}

constexpr int n = 5;
constexpr int sides = 3;

template <class As, class Bs>
__global__ void solve_each(As as, Bs bs) {
  small_matrix<complex, n> a;
  small_matrix<complex, n, sides> b;
  a.load(as, threadIdx.x).solve(b.load(bs, threadIdx.x)).store(bs, threadIdx.x);
}

TEST(small_matrix, solve_leaves_a_small_residual_in_a_kernel) {
  constexpr index_t count = 64;
  rng random(1);
  const auto draw = [&](index_t entries) {
    std::vector<complex> values(entries);
    for (complex& value : values) {
      value = {random.uniform(), random.uniform()};
    }
    return values;
  };
  std::vector<complex> a = draw(count * n * n);
  for (index_t row = 0; row < count * n; ++row) {
    a[row * n + row % n] = 0;  // No pivot lies where it is needed.
  }
  const std::vector<complex> b = draw(count * n * sides);
  const auto as = input(packed({count * n * n}), a);
  const auto xs = output(packed({count * n * sides}), b);
  auto left = row_major(as.data(), count, n, n);
  auto right = row_major(xs.data(), count, n, sides);
  detail::arch::launch(solve_each<decltype(left), decltype(right)>, {1, count}, nullptr, left, right);
  const std::vector<complex> x = xs.read();
  for (index_t i = 0; i < count * n * sides; ++i) {
    complex residual = b[i];
    double size = 0;
    for (index_t k = 0; k < n; ++k) {
      const complex unknown = x[(i / sides / n * n + k) * sides + i % sides];
      residual -= a[i / sides * n + k] * unknown;
      size += abs(unknown);
    }
    ASSERT_LE(abs(residual), 4 * n * 0x1p-53 * size) << i;
  }
}

}  // namespace
}  // namespace kronkit::test
