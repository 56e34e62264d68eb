// Each way to call the library, and faults that other libraries have had, on results that can be checked by hand.
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

#include <cuda/std/complex>
#include <cuda/std/span>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

using KnownFaults = WithSmallOperands;
using Interface = WithSmallOperands;

TEST_F(KnownFaults, TransposedViewRefused) {
  const auto row = matrix_of(1, 2, {1, 2});
  const auto wide = matrix_of(2, 3, {1, 2, 3, 4, 5, 6});
  const auto unit = matrix_of(4, 4, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  const auto product = matrix_of(3, 4);
  kron_matmul(kronecker(*row, transposed(*wide)), *unit, *product);
  EXPECT_EQ(product.read(), (floats{1, 4, 2, 8, 2, 5, 4, 10, 3, 6, 6, 12}));
}

TEST_F(KnownFaults, EmptyOperand) {
  const auto none = matrix_of(3, 0);
  for (const auto& K : {kronecker(*none, *A), kronecker(*A, *none)}) {
    EXPECT_EQ(K.rows(), 6);
    EXPECT_EQ(K.cols(), 0);
    kron_matmul(*vector_of(6, floats(6, 1)), K, row_major(y.data(), 0));
    EXPECT_TRUE(y.is_untouched());
  }
}

TEST_F(KnownFaults, ThinShape) {
  floats counting;
  floats products;
  for (float i = 1; counting.size() < 100; ++i) {
    counting.push_back(i);
    products.insert(products.end(), {i, 2 * i, 3 * i});
  }
  const auto hundred = vector_of(100, counting);
  const auto three = vector_of(3, {1, 2, 3});
  const auto unit = vector_of(1, {1});
  const auto column = vector_of(300);
  const auto row = vector_of(300);
  kron_matmul(kronecker(*hundred, *three), *unit, *column);
  kron_matmul(*unit, transposed(kronecker(*hundred, *three)), *row);
  EXPECT_EQ(column.read(), products);
  EXPECT_EQ(row.read(), products);
}

TEST_F(KnownFaults, SquareFactorsOnly) {
  const auto wide = matrix_of(2, 3, {1, 2, 3, 4, 5, 6});
  const auto tall = matrix_of(3, 2, {1, 0, 0, 1, 1, 1});
  const auto result = vector_of(6);
  kron_matmul(kronecker(*wide, *tall), *vector_of(6, {1, 2, 3, 4, 5, 6}), *result);
  EXPECT_EQ(result.read(), (floats{22, 28, 50, 49, 64, 113}));
}

TEST_F(KnownFaults, FactorRolesSwapped) {
  kron_matmul(kronecker(*A, *S), *x, *y);
  EXPECT_EQ(y.read(), (floats{10, 7, 22, 15}));
}

TEST_F(KnownFaults, SidesConfused) {
  kron_matmul(*x, kronecker(*A, *S), *y);
  EXPECT_EQ(y.read(), (floats{14, 10, 20, 14}));
}

TEST_F(KnownFaults, AlphaAndBetaOnAVector) {
  const auto U = matrix_of(2, 2, {1, 1, 0, 1});
  const auto ones = vector_of(8, floats(8, 1));
  const auto result = vector_of(8, floats(8, 1));
  kron_matmul(2, kronecker(*U, *U, *U), *ones, 3.0, *result);
  EXPECT_EQ(result.read(), (floats{19, 11, 11, 7, 11, 7, 7, 5}));
}

TEST_F(KnownFaults, BetaZeroReadsTheOutput) {
  kron_matmul(1, kronecker(*A, *S), *vector_of(4, floats(4, 1)), 0, *y);
  EXPECT_EQ(y.read(), (floats{3, 3, 7, 7}));
}

TEST_F(KnownFaults, EmptySumSkipsBeta) {
  const auto K = kronecker(*matrix_of(2, 0), *A);
  const auto result = vector_of(4, floats(4, 1));
  kron_matmul(1, K, *vector_of(0), 10, *result);
  EXPECT_EQ(result.read(), floats(4, 10));
  kron_matmul(K, *vector_of(0), *y);
  EXPECT_EQ(y.read(), floats(4, 0));
}

TEST_F(KnownFaults, BatchOnAShortGridAxis) {
  constexpr index_t batch = 65'537;
  const auto many = batch_of(batch, 4, 1, repeated(x.read(), batch));
  const auto shared = batch_of(batch, 4, 1);
  kron_matmul(kronecker(*A, *S), *many, *shared);
  EXPECT_TRUE(shared.read() == repeated(A_S_x, batch));
  if (!is_slow_device()) {
    const auto own = batch_of(batch, 4, 1);
    kron_matmul(kronecker(*batch_of(batch, 2, 2, repeated(A.read(), batch)), *S), *many, *own);
    EXPECT_TRUE(own.read() == repeated(A_S_x, batch));
  }
}

TEST_F(Interface, MatmulIsTheOneFactorCase) {
  const auto B = matrix_of(2, 3, {1, 0, -1, 2, 1, 0});
  const auto C = matrix_of(2, 3);
  matmul(*A, *B, *C);
  EXPECT_EQ(C.read(), (floats{5, 2, -1, 11, 4, -3}));
  matmul(2, *A, *B, -1, *C);
  EXPECT_EQ(C.read(), (floats{5, 2, -1, 11, 4, -3}));
  EXPECT_EQ(matmul_workspace_bytes(*A, *B, *C), 0U);

  const auto column = vector_of(2);
  matmul(*A, row_major(x.data(), 2), *column);
  EXPECT_EQ(column.read(), (floats{5, 11}));

  const auto pair = batch_of(2, 2, 2);
  matmul(*batch_of(2, 2, 2, {0, 1, 1, 0, 2, 0, 0, 2}), *A, *pair);
  EXPECT_EQ(pair.read(), (floats{3, 4, 1, 2, 2, 4, 6, 8}));
}

TEST_F(Interface, MatmulMayReplaceEitherOperand) {
  matmul(*A, *S, *A);
  EXPECT_EQ(A.read(), (floats{2, 1, 4, 3}));
  matmul(*S, *A, *A);
  EXPECT_EQ(A.read(), (floats{4, 3, 2, 1}));
}

TEST_F(Interface, AlphaZeroReadsNoInput) {
  kron_matmul(0, kronecker(*matrix_of(2, 2), *S), *y, 2, *x);
  EXPECT_EQ(x.read(), (floats{2, 4, 6, 8}));
}

TEST_F(Interface, MatmulOfLargeOddMatrices) {
  const index_t m = scaled(131, 997);
  const index_t k = scaled(139, 1013);
  const index_t n = scaled(37, 1009);
  floats a(m * k);
  floats b(k * n);
  floats c(m * n);
  const auto pattern = [](index_t i, index_t period) { return static_cast<float>(2 * (i % period) - period); };
  for (index_t l = 0; l < k; ++l) {  // Both have rank one, so the product is known and exact.
    for (index_t i = 0; i < m; ++i) {
      a[i * k + l] = pattern(i, 7) * pattern(l, 5);
    }
    for (index_t j = 0; j < n; ++j) {
      b[l * n + j] = pattern(l, 5) * pattern(j, 11);
    }
  }
  float inner = 0;
  for (index_t l = 0; l < k; ++l) {
    inner += pattern(l, 5) * pattern(l, 5);
  }
  for (index_t i = 0; i < m * n; ++i) {
    c[i] = pattern(i / n, 7) * inner * pattern(i % n, 11);
  }
  const auto C = matrix_of(m, n);
  matmul(*matrix_of(m, k, a), *matrix_of(k, n, b), *C);
  EXPECT_TRUE(C.read() == c);
}

TEST_F(Interface, KronApplyOfTwoFactorsIsAXBTransposed) {
  kron_apply(kronecker(*A, *S), row_major(x.data(), 2, 2), row_major(y.data(), 2, 2));
  EXPECT_EQ(y.read(), A_S_x);
}

TEST_F(Interface, KronApplyLeavesGhostCellsAlone) {
  const auto grid = matrix_of(4, 4, {9, 9, 9, 9, 9, 1, 2, 9, 9, 3, 4, 9, 9, 9, 9, 9});
  const auto inside = row_major(grid.data() + 5, 2, 2, ld{4});
  kron_apply(1, kronecker(*A, *S), inside, -1, inside);
  EXPECT_EQ(grid.read(), (floats{9, 9, 9, 9, 9, 9, 5, 9, 9, 19, 11, 9, 9, 9, 9, 9}));
}

TEST_F(Interface, IdentitiesDiagonalsSumsAndNesting) {
  const auto scale = vector_of(2, {2, -1});
  kron_matmul(kronecker(std::vector<factor<float>>{diagonal(*scale), kronecker(identity<float>(1), *S)}), *x, *y);
  EXPECT_EQ(y.read(), (floats{4, 2, -4, -3}));
  kron_matmul(kronecker(identity<float>(4)), *x, *y);
  EXPECT_EQ(y.read(), x.read());
  kron_matmul(kronecker_sum(*A, *S), *x, *y);
  EXPECT_EQ(y.read(), (floats{9, 11, 19, 25}));
  kron_matmul(transposed(kronecker_sum(kronecker_sum(*A), *S)), *x, *y);
  EXPECT_EQ(y.read(), (floats{12, 15, 18, 23}));
}

TEST_F(Interface, TakesAUsersOwnMdspan) {
  namespace cs = cuda::std;
  const cs::mdspan<const float, cs::extents<int, 2, 2>, cs::layout_left> a_transposed(A.data());
  const cs::mdspan<float, cs::extents<std::uint8_t, cs::dynamic_extent, 2>> s(S.data(), 2);
  const cs::mdspan<const float, cs::dextents<std::size_t, 1>> in(x.data(), 4);
  kron_matmul(kronecker(transposed(a_transposed), s), in, cs::mdspan<float, cs::extents<short, 4>>(y.data()));
  EXPECT_EQ(y.read(), A_S_x);
}

TEST_F(Interface, WritesABlockBesideItsInput) {
  const auto both = matrix_of(4, 2, {1, 0, 2, 0, 3, 0, 4, 0});
  kron_matmul(kronecker(*A, *S), row_major(both.data(), 4, 1, ld{2}), row_major(both.data() + 1, 4, 1, ld{2}));
  EXPECT_EQ(both.read(), (floats{1, 10, 2, 7, 3, 22, 4, 15}));
}

TEST_F(Interface, RunsOnTheCallersStream) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  const auto scratch = vector_of<std::byte>(64);
  kron_matmul(kronecker(*A, *S), *x, *y, stream);
  kron_matmul(kronecker(*S, *S), *y, *y, {stream, cuda::std::span<std::byte>(scratch.data(), 64)});
  EXPECT_EQ(y.read(), (floats{15, 22, 7, 10}));
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(Interface, TakesCallsFromManyThreads) {
  const auto results = matrix_of(8, 4);
  std::vector<std::thread> threads(8);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::thread([&, i] { kron_matmul(kronecker(*A, *S), *x, row_major(results.data() + 4 * i, 4)); });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(results.read(), repeated(A_S_x, 8));
}

TEST_F(Interface, AGateNeedsNoWorkspaceAtAnySize) {
  const auto state = row_major(y.data(), index_t{1} << 28);  // Asking for the size touches no memory.
  const auto gate = kronecker(identity<float>(1 << 13), *S, identity<float>(1 << 14));
  EXPECT_EQ(kron_matmul_workspace_bytes(gate, state, state), 0U);
}

TEST_F(Interface, InPlaceAVectorIsTheSameAsOneColumn) {
  kron_matmul(kronecker(*A, *S), *x, row_major(x.data(), 4, 1));
  EXPECT_EQ(x.read(), A_S_x);
}

TEST_F(Interface, ABatchOfOneIsShared) {
  const auto one_A = row_major(A.data(), 1, 2, 2);
  const auto three = batch_of(3, 4, 1);
  kron_matmul(kronecker(one_A, *S), row_major(x.data(), 1, 4, 1), *three);
  EXPECT_EQ(three.read(), repeated(A_S_x, 3));
  const auto grids = batch_of(3, 2, 2);
  kron_apply(kronecker(one_A, *S), row_major(x.data(), 1, 2, 2), *grids);
  EXPECT_EQ(grids.read(), repeated(A_S_x, 3));
  matmul(one_A, row_major(S.data(), 1, 2, 2), *grids);
  EXPECT_EQ(grids.read(), repeated(floats{2, 1, 4, 3}, 3));
  kron_matmul(kronecker(one_A, *S), *x, *y);
  EXPECT_EQ(y.read(), A_S_x);
}

TEST_F(Interface, MatmulRepeatsAVectorWithAStrideOfZero) {
  const auto ones = strided(x.data(), {2}, {0});
  const auto sums = vector_of(2);
  matmul(*A, ones, *sums);
  EXPECT_EQ(sums.read(), (floats{3, 7}));
  matmul(ones, *A, *sums);
  EXPECT_EQ(sums.read(), (floats{4, 6}));
}

template <std::size_t... Index>
auto cube_of_twos(float* data, std::index_sequence<Index...> /*indices*/) {
  return row_major(data, (static_cast<void>(Index), 2)...);
}

TEST_F(Interface, KronApplyTakesRankFifteen) {
  floats values(1 << 15);
  std::iota(values.begin(), values.end(), 0.0F);
  const auto in = vector_of(1 << 15, values);
  const auto out = vector_of(1 << 15);
  const auto cube = [](const literal<float, 1>& v) { return cube_of_twos(v.data(), std::make_index_sequence<15>{}); };
  kron_apply(kronecker(std::vector(15, *S)), cube(in), cube(out));
  EXPECT_TRUE(out.read() == floats(values.rbegin(), values.rend()));

  kron_apply(kronecker(std::vector(14, *S)), cube(in), cube(out));  // The first index is then a batch.
  std::rotate(values.begin(), values.begin() + (1 << 14), values.end());
  EXPECT_TRUE(out.read() == floats(values.rbegin(), values.rend()));
}

TEST_F(Interface, APlanHasALineForEachPassAndRunsNothing) {
  const auto big = row_major(A.data(), 300, 300);  // A plan touches no memory.
  const auto K = kronecker(big, diagonal(*x), big);
  const auto X = row_major(x.data(), 300 * 4 * 300);
  const std::string text = kron_matmul_plan(K, X, row_major(y.data(), X.size()));
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 2) << text;
  for (const char* part : {"): factors 2", "X -> ", "factors 0", " -> Y", "D1", "; tile ", "; grid "}) {
    EXPECT_NE(text.find(part), std::string::npos) << text << "lacks " << part;
  }
  EXPECT_NE(kron_apply_plan(kronecker(*A, *S), *A, row_major(y.data(), 2, 2)).find("X -> Y"), std::string::npos);
  EXPECT_EQ(kron_matmul_plan(kronecker(*A), row_major(x.data(), 2, 0), row_major(y.data(), 2, 0)), "");
  EXPECT_TRUE(y.is_untouched());
}

TEST_F(Interface, FfmaModeKeepsFloatsFromTheFp64Units) {
  options settings;
  settings.math = math_mode::ffma;
  for (const int n : {8, 24, 128, 300}) {
    const auto F = row_major(A.data(), n, n);
    const auto X = row_major(x.data(), 1000, n * n * n);
    const std::string text = kron_matmul_plan(X, kronecker(F, F, F), X, settings);
    EXPECT_NE(text.find("(ffma)"), std::string::npos) << text;
    EXPECT_EQ(text.find("dmma"), std::string::npos) << text;
  }
}

// More shapes than the cache holds, from several threads, with a shape that differs only in its addresses.
TEST_F(Interface, CachedPlansFollowTheirOperandsOnThreeThreads) {
  constexpr index_t shapes = 300;
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([t] {
      const auto F = matrix_of(2, 2, {0, 1, static_cast<float>(t), 0});
      const auto X = vector_of(2 * shapes + 1, repeated(floats{1}, 2 * shapes + 1));
      for (index_t rows = 1; rows <= shapes; ++rows) {
        const auto Y = matrix_of(rows, 2);
        kron_matmul(row_major(X.data() + t % 2, rows, 2), kronecker(*F), *Y);
        ASSERT_EQ(Y.read(), repeated(floats{static_cast<float>(t), 1}, rows));
      }
    });
  }
  for (std::thread& each : threads) {
    each.join();
  }
}

#ifdef KRONKIT_EMULATOR
template <class Call>
std::size_t launches_of(Call call) {
  const std::size_t before = emulator::launch_count();
  call();
  return emulator::launch_count() - before;
}

TEST_F(Interface, IdentitiesCostNoPass) {
  const auto state = vector_of(1 << 16, floats(1 << 16, 1));
  const auto gate = kronecker(identity<float>(128), *S, identity<float>(256));
  EXPECT_EQ(launches_of([&] { kron_matmul(gate, *state, *state); }), 1U);
}

TEST_F(Interface, ElementsWithTheirOwnFactorsTakeOneLaunch) {
  for (const index_t n : {2, 5, 8}) {
    const auto F = batch_of(3, n, n, floats(3 * n * n, 1));
    const auto elements = batch_of(3, n * n * n, 1, floats(3 * n * n * n, 1));
    EXPECT_EQ(launches_of([&] { kron_matmul(kronecker(*F, *F, *F), *elements, *elements); }), 1U) << n;
  }
}
#endif

template <class T>
class ComplexSpellings : public testing::Test {
 protected:
  static auto number(double re, double im) { return vector_of<T>(1, {make_value<T>(re, im)}); }
  static bool holds(const device_array<T>& z, double re, double im) {
    const precise got = to_reference(z.read().at(0));
    return got.re == re && got.im == im;
  }
};
using complex_spellings = types<float2, std::complex<float>, cuda::std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(ComplexSpellings, complex_spellings, by_type_name);

TYPED_TEST(ComplexSpellings, InPlaceStoredTooEarly) {
  const auto z = this->number(1, 2);
  kron_matmul(kronecker(*this->number(3, 4)), *z, *z);
  EXPECT_TRUE(this->holds(z, -5, 10));
}

TYPED_TEST(ComplexSpellings, ThreeMultiplyFormula) {
  const auto z = this->number(1, 0x1p-30);
  kron_matmul(kronecker(*this->number(1, 0)), *z, *z);
  EXPECT_TRUE(this->holds(z, 1, 0x1p-30));
}

TYPED_TEST(ComplexSpellings, TakeAdjointsAnyScalarAndRealFactors) {
  const auto z = this->number(1, 2);
  kron_matmul(std::complex<double>(0, 1), adjoint(kronecker(*this->number(3, 4))), *z, 2, *z);
  EXPECT_TRUE(this->holds(z, 0, 15));
  kron_matmul(kronecker(*vector_of<part_t<TypeParam>>(1, {-2})), *z, *z);
  EXPECT_TRUE(this->holds(z, 0, -30));
}

}  // namespace
}  // namespace kronkit::test
