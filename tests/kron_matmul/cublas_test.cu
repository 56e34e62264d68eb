// Passes that go to a lent cuBLAS handle, and what becomes of the handle.
#include <kronkit/cublas.cuh>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/products.hpp>

#include <cublas_v2.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace kronkit::test {
namespace {

using detail::check_cublas;

/// Its settings are all those that would break the contract.
cublasHandle_t careless_handle() {
  static cublasHandle_t handle = [] {
    cublasHandle_t made = nullptr;
    cudaStream_t other = nullptr;
    detail::check_cuda(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking), "creating a stream");
    check_cublas(cublasCreate(&made));
    check_cublas(cublasSetStream(made, other));
    check_cublas(cublasSetMathMode(made, CUBLAS_TF32_TENSOR_OP_MATH));
    check_cublas(cublasSetAtomicsMode(made, CUBLAS_ATOMICS_ALLOWED));
    check_cublas(cublasSetPointerMode(made, CUBLAS_POINTER_MODE_DEVICE));
    return made;
  }();
  return handle;
}

auto settings_of(cublasHandle_t handle) {
  std::tuple<cudaStream_t, cublasMath_t, cublasAtomicsMode_t, cublasPointerMode_t> found;
  check_cublas(cublasGetStream(handle, &std::get<0>(found)));
  check_cublas(cublasGetMathMode(handle, &std::get<1>(found)));
  check_cublas(cublasGetAtomicsMode(handle, &std::get<2>(found)));
  check_cublas(cublasGetPointerMode(handle, &std::get<3>(found)));
  return found;
}

class WithCublas : public Products {
 protected:
  void check(product_case job) override {
    job.blas = use_cublas(careless_handle());
    job.steer = {"cublas"};
    const auto before = settings_of(careless_handle());
    const outcome found = run_case(GetParam(), job, random);
    EXPECT_TRUE(found.is_right);
    EXPECT_EQ(settings_of(careless_handle()), before);
    passes += found.passes_of("cublas");
  }

  int passes = 0;
};

// Layouts that it cannot take, and integers, stay with the library's own kernels.
TEST_P(WithCublas, OfAnyForm) {
  check_drawn(4 * cases, [&] {
    product_case job = draw_shape(typical, random.one_in(2), 3);
    job.sum = job.in() == job.out() && random.one_in(4) &&
              std::all_of(job.factors.begin(), job.factors.end(), [](auto& f) { return f.in == f.out; });
    if (random.one_in(3)) {
      draw_batch(job, 2);
    }
    return job;
  });
  EXPECT_EQ(passes > 0, !is_integer());
}

INSTANTIATE_TEST_SUITE_P(, WithCublas, testing::ValuesIn(built_types()), name_of_type);

class Cublas : public testing::Test {
 protected:
  void SetUp() override {
    lent.blas = use_cublas(careless_handle());
    detail::kron_matmul::current_steering = {"cublas"};
  }
  void TearDown() override { detail::kron_matmul::current_steering = {}; }

  [[nodiscard]] std::vector<float> product(const std::vector<float>& a, const std::vector<float>& b, index_t n,
                                           index_t k) const {
    const auto A = input(packed({n, k}), a);
    const auto B = input(packed({k, n}), b);
    const auto C = output<float>(packed({n, n}));
    const auto K = kronecker(A.view<2>());
    EXPECT_EQ(kron_matmul_plan(K, B.view<2>(), C.view<2>(), lent).find("cublas"), 0U);
    kron_matmul(K, B.view<2>(), C.view<2>(), lent);
    return C.read();
  }

  options lent;
};

TEST_F(Cublas, KeepsTheBitsThatTf32WouldDrop) {
  constexpr index_t n = 256;
  const std::vector<float> fine(n * n, 1 + 0x1p-13F);
  EXPECT_EQ(product(fine, std::vector<float>(n * n, 1), n, n), std::vector<float>(n * n, n * fine[0]));
}

TEST_F(Cublas, GivesTheSameBitsOfALongSumEachTime) {
  constexpr index_t n = 16;
  constexpr index_t k = 50'000;
  rng random(1);
  const auto a = random_values<float>(random, n * k);
  const auto b = random_values<float>(random, n * k);
  const std::vector<float> first = product(a, b, n, k);
  for (int run = 0; run < 5; ++run) {
    EXPECT_EQ(product(a, b, n, k), first);
  }
}

TEST_F(Cublas, RefusesANullHandle) { EXPECT_THROW(use_cublas(nullptr), std::invalid_argument); }

}  // namespace
}  // namespace kronkit::test
