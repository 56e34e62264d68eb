// Tracks a beam line of many thin elements. Each thread computes one element's 6x6 transfer map, each block multiplies
// its own, and chain_reduce multiplies the blocks' products. The maps themselves never reach memory.
#include <kronkit/block/block_chain.cuh>
#include <kronkit/chain.cuh>

#include <cmath>
#include <cstdio>
#include <exception>

namespace kk = kronkit;

namespace {

constexpr int threads = 128;
using transfer_map = kk::small_matrix<double, 6>;
using maps_view = decltype(kk::matrices<6>(static_cast<double*>(nullptr), 0));

/// A thin quadrupole and a drift, acting on (x, x', y, y', z, dp/p). Focusing and defocusing ones take turns.
__host__ __device__ transfer_map element(kk::index_t k) {
  const double length = 0.5;
  const double strength = (k % 2 == 0 ? 0.8 : -0.8) + 1e-3 * sin(static_cast<double>(k));
  transfer_map kick = transfer_map::identity();
  kick(1, 0) = -strength;
  kick(3, 2) = strength;
  transfer_map drift = transfer_map::identity();
  drift(0, 1) = drift(2, 3) = length;
  drift(4, 5) = 1e-4 * length;
  return drift * kick;
}

__global__ void multiply_within_blocks(kk::index_t count, maps_view block_products) {
  using chain = kk::block_chain<double, 6, threads>;
  __shared__ chain::temp_storage scratch;
  const kk::index_t first = kk::index_t{blockIdx.x} * threads;
  // A particle meets later elements later, so their maps stand on the left. In the last block, fewer threads count.
  const transfer_map product = chain(scratch).reduce(element(first + threadIdx.x), kk::later_on_left, count - first);
  if (threadIdx.x == 0) {
    product.store(block_products, blockIdx.x);
  }
}

void check(cudaError_t code) {
  if (code != cudaSuccess) {
    throw kk::cuda_error(code, "a CUDA call");
  }
}

}  // namespace

int main() try {
  const kk::index_t count = 5000;
  const unsigned blocks = (count + threads - 1) / threads;
  double* memory = nullptr;
  check(cudaMalloc(&memory, (blocks + 1) * sizeof(transfer_map)));
  const auto total = kk::row_major(memory, 6, 6);
  const auto block_products = kk::matrices<6>(memory + 36, blocks);

  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3(blocks);
  launch.blockDim = dim3(threads);
  check(cudaLaunchKernelEx(&launch, multiply_within_blocks, count, block_products));
  kk::chain_reduce(block_products, total, kk::later_on_left);

  transfer_map line{};
  check(cudaMemcpy(&line, total.data_handle(), sizeof line, cudaMemcpyDeviceToHost));
  check(cudaFree(memory));

  transfer_map expected = transfer_map::identity();
  for (kk::index_t k = 0; k < count; ++k) {
    expected = element(k) * expected;
  }
  bool agrees = true;
  for (int i = 0; i < 6; ++i) {
    for (int j = 0; j < 6; ++j) {
      std::printf("%10.5f%c", line(i, j), j == 5 ? '\n' : ' ');
      agrees = agrees && std::fabs(line(i, j) - expected(i, j)) < 1e-9;
    }
  }
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
