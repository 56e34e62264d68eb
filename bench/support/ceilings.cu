#include <bench/support/ceilings.hpp>
#include <bench/support/harness.cuh>

#include <algorithm>
#include <cstdio>
#include <map>

namespace kronkit::bench {
namespace {

constexpr int threads = 256;
constexpr int vectors_per_thread = 4;

__global__ void empty_kernel() {}

__global__ void read_kernel(const uint4* data, unsigned* sink) {
  const uint4* mine = data + index_t{blockIdx.x} * threads * vectors_per_thread + threadIdx.x;
  unsigned any = 0;
  for (index_t i = 0; i < vectors_per_thread; ++i) {
    const uint4 vector = mine[i * threads];
    any |= vector.x | vector.y | vector.z | vector.w;
  }
  if (any == 1) {  // Never true of this data, which the compiler cannot know.
    *sink = any;
  }
}

__global__ void write_kernel(uint4* data) {
  const unsigned i = blockIdx.x * threads + threadIdx.x;
  data[i] = {i, ~i, i, ~i};
}

double measure_bandwidth() {
  constexpr index_t bytes = index_t{1} << 31;
  constexpr index_t vectors = bytes / sizeof(uint4);
  trial bench({}, false);
  auto* data = reinterpret_cast<uint4*>(bench.random<float>(bytes / sizeof(float)));
  auto* sink = bench.allocate<unsigned>(1);
  const double read =
      bench.median_ms([&] { read_kernel<<<vectors / threads / vectors_per_thread, threads>>>(data, sink); });
  const double copy = bench.median_ms(
      [&] { check_cuda(cudaMemcpyAsync(data + vectors / 2, data, bytes / 2, cudaMemcpyDeviceToDevice), "copying"); });
  const double write = bench.median_ms([&] { write_kernel<<<vectors / threads, threads>>>(data); });
  std::printf("ceiling: read %.0f, copy %.0f, write %.0f GB/s\n", bytes / read / 1e6, bytes / copy / 1e6,
              bytes / write / 1e6);
  return bytes / std::min({read, copy, write});
}

template <class T>
double measure_gemm_rate(trial& bench) {
  constexpr index_t n = 8192;
  const T* a = bench.random<T>(n * n);
  const T* b = bench.random<T>(n * n);
  T* c = bench.allocate<T>(n * n);
  const detail::accumulator_t<T> one = 1;
  const detail::accumulator_t<T> zero = 0;
  const double ms = bench.median_ms([&] {
    check_cublas(cublasGemmEx_64(cublas(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, cublas_type<T>, n, b,
                                 cublas_type<T>, n, &zero, c, cublas_type<T>, n, cublas_compute_type<T>,
                                 CUBLAS_GEMM_DEFAULT));
  });
  const double rate = 2.0 * n * n * n / ms;
  std::printf("ceiling: %s GEMM %.1f TFLOP/s\n", test::type_name<T>(), rate / 1e9);
  return rate;
}

}  // namespace

cublasHandle_t cublas() {
  static cublasHandle_t handle = [] {
    cublasHandle_t created = nullptr;
    check_cublas(cublasCreate(&created));
    return created;
  }();
  return handle;
}

double bytes_per_ms() {
  static const double rate = measure_bandwidth();
  return rate;
}

double flops_per_ms(precision type) {
  static std::map<precision, double> rates;
  double& rate = rates[type];
  if (rate == 0) {
    trial bench({}, false);
    rate = with_precision(type, [&](auto zero) { return measure_gemm_rate<decltype(zero)>(bench); });
  }
  return rate;
}

double empty_launch_ms() {
  const trial bench({}, true);
  return bench.median_ms([] { empty_kernel<<<1, 1>>>(); });
}

}  // namespace kronkit::bench
