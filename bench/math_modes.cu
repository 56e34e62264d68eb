// Prints the time and the error of one big product in each math mode, beside cuBLAS in float and in TF32.
#include <bench/support/harness.cuh>
#include <kronkit/kron_matmul.cuh>

#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

namespace kronkit::bench {
namespace {

constexpr int n = 4096;

/// Relative, in the 2-norm, over the first rows.
double error_of(const float* y, const double* exact, int count) {
  std::vector<float> got(count);
  std::vector<double> wanted(count);
  check_cuda(cudaMemcpy(got.data(), y, count * sizeof(float), cudaMemcpyDeviceToHost), "copying");
  check_cuda(cudaMemcpy(wanted.data(), exact, count * sizeof(double), cudaMemcpyDeviceToHost), "copying");
  double errors = 0;
  double squares = 0;
  for (int i = 0; i < count; ++i) {
    errors += std::pow(got[i] - wanted[i], 2);
    squares += std::pow(wanted[i], 2);
  }
  return std::sqrt(errors / squares);
}

void compare_modes() {
  constexpr int checked = 64 * n;
  trial bench({}, false);
  const float* x = bench.random<float>(index_t{n} * n);
  const float* f = bench.random<float>(index_t{n} * n);
  auto* y = bench.allocate<float>(index_t{n} * n);
  auto* exact = bench.allocate<double>(checked);
  for_each_index(checked, [=] __device__(index_t i) {
    double sum = 0;
    for (index_t k = 0; k < n; ++k) {
      sum += double{x[i / n * n + k]} * f[k * n + i % n];
    }
    exact[i] = sum;
  });
  const auto report = [&](const char* name, const work& call) {
    const double ms = bench.median_ms(call);
    std::printf("| %s | %.2f | %.0f | %.1e |\n", name, ms, 2e-9 * n * n * n / ms, error_of(y, exact, checked));
  };

  std::puts("| Arithmetic | ms | TFLOP/s | Error |\n|---|---|---|---|");
  for (const auto& [name, math] : {std::pair{"`ffma`", math_mode::ffma},
                                   {"`ieee`", math_mode::ieee},
                                   {"`bf16x6`", math_mode::bf16x6},
                                   {"`bf16x3`", math_mode::bf16x3}}) {
    options settings;
    settings.math = math;
    report(name, [&] { matmul(row_major(x, n, n), row_major(f, n, n), row_major(y, n, n), settings); });
  }
  for (const auto& each :
       {std::pair{"cuBLAS, float", CUBLAS_COMPUTE_32F}, {"cuBLAS, TF32", CUBLAS_COMPUTE_32F_FAST_TF32}}) {
    report(each.first, [&] {
      const float one = 1;
      const float zero = 0;
      check_cublas(cublasGemmEx(cublas(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, f, CUDA_R_32F, n, x, CUDA_R_32F, n,
                                &zero, y, CUDA_R_32F, n, each.second, CUBLAS_GEMM_DEFAULT));
    });
  }
}

}  // namespace
}  // namespace kronkit::bench

int main() { kronkit::bench::compare_modes(); }
