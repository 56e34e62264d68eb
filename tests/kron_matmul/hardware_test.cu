// What only a GPU can show. The first test must make this program's first call of the library.
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

#include <cuda.h>

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

using detail::check_cuda;

class Hardware : public WithSmallOperands {
 protected:
  void SetUp() override { check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"); }
  void TearDown() override {
    detail::kron_matmul::current_steering = {};
    static_cast<void>(cudaStreamDestroy(stream));
  }

  cudaStream_t stream = nullptr;
};

/// Never copied to the host.
std::shared_ptr<float> huge_array(index_t count) {
  float* data = nullptr;
  check_cuda(cudaMalloc(&data, count * sizeof(float)), "allocating a huge array");
  return {data, cudaFree};
}

/// Small integers that do not repeat at any power of two, so that a wrapped index finds another value.
__device__ float pattern(index_t i) { return static_cast<float>(i % 1021); }

__global__ void fill_with_pattern(float* data, index_t count) {
  for (index_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += index_t{gridDim.x} * blockDim.x) {
    data[i] = pattern(i);
  }
}

/// Exchange matrices of sizes that are powers of two flip the bits of an index that `flipped` has.
__global__ void flag_mismatch(const float* data, index_t count, index_t flipped, int* flag) {
  for (index_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += index_t{gridDim.x} * blockDim.x) {
    if (data[i] != pattern(i ^ flipped)) {
      *flag = 1;
    }
  }
}

literal<float, 2> exchange_matrix(index_t n) {
  floats entries(n * n);
  for (index_t i = 0; i < n; ++i) {
    entries[i * n + n - 1 - i] = 1;
  }
  return matrix_of(n, n, entries);
}

TEST_F(Hardware, TheFirstCallsCanBeCapturedAndReplayed) {
  constexpr index_t n = 64;
  const auto F = matrix_of(n, n, floats(n * n, 1));
  const auto grid = vector_of(n * n * n, floats(n * n * n, 1));
  const auto total = vector_of(n * n * n, floats(n * n * n, 0));
  const auto G = matrix_of(16, 16, floats(256, 1));
  const auto rows = matrix_of(4, 65536, floats(n * n * n, 1));
  const auto sums = matrix_of(4, 65536);

  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  kron_matmul(kronecker(*A, *S), *x, *y, stream);
  kron_matmul(1, kronecker(*F, *F, *F), *grid, 1, *total, stream);  // This one sets up the workspace pool.
  detail::kron_matmul::current_steering = {"row"};
  kron_matmul(*rows, kronecker(*G, *G, *G, *G), *sums, stream);  // This one asks how many clusters fit.
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_TRUE(y.is_untouched());

  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);
  const floats ones(4, 1);
  ASSERT_EQ(cudaMemcpyAsync(x.data(), ones.data(), 4 * sizeof(float), cudaMemcpyHostToDevice, stream), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
  EXPECT_EQ(y.read(), (floats{3, 3, 7, 7}));
  EXPECT_TRUE(total.read() == floats(n * n * n, 2 * n * n * n));
  EXPECT_TRUE(sums.read() == floats(n * n * n, 65536));
  EXPECT_EQ(cudaGraphExecDestroy(replay), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

TEST_F(Hardware, IndicesDoNotWrapPast32Bits) {
  KRONKIT_NEEDS_GPU(60);
  constexpr index_t count = (index_t{1} << 32) + (index_t{1} << 24);
  const auto in = huge_array(count);
  const auto out = huge_array(count);
  const auto E2 = exchange_matrix(2);
  const auto E16 = exchange_matrix(16);
  const auto E256 = exchange_matrix(256);
  const auto holds_pattern = [&](const float* data, index_t flipped) {
    const auto flag = vector_of<int>(1, {0});
    flag_mismatch<<<4096, 256>>>(data, count, flipped, flag.data());
    return flag.read().front() == 0;
  };
  const auto rows_of = [&](float* data, index_t length) { return row_major(data, count / length, length); };
  fill_with_pattern<<<4096, 256>>>(in.get(), count);

  kron_matmul(rows_of(in.get(), 1 << 16), kronecker(*E16, *E16, *E16, *E16), rows_of(out.get(), 1 << 16));
  EXPECT_TRUE(holds_pattern(out.get(), 0xffff)) << "many vectors";

  kron_matmul(rows_of(in.get(), 256), kronecker(*E256), rows_of(out.get(), 256));
  EXPECT_TRUE(holds_pattern(out.get(), 0xff)) << "a big factor";

  const auto state = row_major(in.get(), count);
  kron_matmul(kronecker(identity<float>(257), *E2, identity<float>(1 << 22), *E2), state, state);
  EXPECT_TRUE(holds_pattern(in.get(), (1 << 23) | 1)) << "one vector, in place";
}

TEST_F(Hardware, StridesDoNotWrapPast32Bits) {
  KRONKIT_NEEDS_GPU(30);
  constexpr index_t stride = (index_t{1} << 31) - 4;
  const auto memory = huge_array(3 * stride + 4);
  const auto spread = row_major(memory.get(), 4, 4, ld{stride});
  const auto X = matrix_of(4, 4, {1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4});
  const auto Y = matrix_of(4, 4);
  kron_matmul(kronecker(*A, *S), *X, spread);
  kron_matmul(kronecker(*S, *S), spread, *Y);
  EXPECT_EQ(Y.read(), (floats{15, 15, 15, 15, 22, 22, 22, 22, 7, 7, 7, 7, 10, 10, 10, 10}));
}

TEST_F(Hardware, BitsRepeatBesideABusyStream) {
  KRONKIT_NEEDS_GPU(1);
  rng random(1);
  constexpr index_t noise_count = index_t{1} << 24;
  const auto noise = huge_array(noise_count);
  for (const auto& [n, factors] : {std::pair{7, 2}, {24, 2}, {200, 2}, {8, 5}, {31, 3}, {1500, 1}}) {
    const auto F = matrix_of(n, n, random_values<float>(random, index_t{n} * n));
    const auto K = kronecker(std::vector(factors, *F));
    const index_t vectors = 4'000'000 / K.rows();
    const auto X = matrix_of(vectors, K.rows(), random_values<float>(random, vectors * K.rows()));
    const auto Y = matrix_of(vectors, K.rows());
    floats first(vectors * K.rows());
    floats again(first.size());
    for (int round = 0; round < 20; ++round) {
      fill_with_pattern<<<1 + 37 * round, 256, 0, stream>>>(noise.get(), noise_count / 4);
      kron_matmul(*X, K, *Y);
      floats& result = round == 0 ? first : again;
      ASSERT_EQ(cudaMemcpy(result.data(), Y.data(), result.size() * sizeof(float), cudaMemcpyDeviceToHost),
                cudaSuccess);
      ASSERT_EQ(std::memcmp(first.data(), result.data(), result.size() * sizeof(float)), 0) << n;
    }
  }
}

TEST_F(Hardware, TheUsersOwnErrorIsLeftForThem) {
  const auto F = exchange_matrix(200);
  const auto grid = vector_of(200 * 200, floats(200 * 200, 1));
  fill_with_pattern<<<1, 5000>>>(grid.data(), 0);
  const cudaError_t failure = cudaPeekAtLastError();
  ASSERT_NE(failure, cudaSuccess);
  kron_matmul(kronecker(*F, *F), *grid, *grid);
  EXPECT_EQ(cudaGetLastError(), failure);
}

TEST_F(Hardware, AGreenContextOfTwoMultiprocessorsGetsNoLargerCluster) {
  KRONKIT_NEEDS_GPU();
  CUdevResource all{};
  CUdevResource part{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream narrow = nullptr;
  unsigned groups = 1;
  const int device = detail::arch::current_device().ordinal;
  ASSERT_EQ(cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM), CUDA_SUCCESS);
  ASSERT_EQ(
      cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 2),
      CUDA_SUCCESS);
  ASSERT_EQ(cuDevResourceGenerateDesc(&description, &part, 1), CUDA_SUCCESS);
  ASSERT_EQ(cuGreenCtxCreate(&context, description, device, CU_GREEN_CTX_DEFAULT_STREAM), CUDA_SUCCESS);
  ASSERT_EQ(cuGreenCtxStreamCreate(&narrow, context, CU_STREAM_NON_BLOCKING, 0), CUDA_SUCCESS);

  const auto F = matrix_of(16, 16, floats(256, 1));
  const auto X = matrix_of(64, 65536, floats(64 * 65536, 1));
  for (const std::string_view kernel : {"", "row"}) {
    detail::kron_matmul::current_steering = {kernel};
    for (cudaStream_t each : {stream, narrow}) {
      const auto Y = matrix_of(64, 65536);
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
      kron_matmul(*X, kronecker(*F, *F, *F, *F), *Y, each);
      ASSERT_EQ(cudaStreamSynchronize(each), cudaSuccess);
      EXPECT_TRUE(Y.read() == floats(64 * 65536, 65536));
    }
  }
  EXPECT_EQ(cuStreamDestroy(narrow), CUDA_SUCCESS);
  EXPECT_EQ(cuGreenCtxDestroy(context), CUDA_SUCCESS);
}

TEST_F(Hardware, TheUsersPoolIsLeftAlone) {
  const auto F = exchange_matrix(64);
  const auto grid = vector_of(1 << 18, floats(1 << 18, 1));
  kron_matmul(1, kronecker(*F, *F, *F), *grid, 1, *grid);
  EXPECT_TRUE(grid.read() == floats(1 << 18, 2));
  release_memory();

  cudaMemPool_t pool = nullptr;
  ASSERT_EQ(cudaDeviceGetDefaultMemPool(&pool, detail::arch::current_device().ordinal), cudaSuccess);
  for (const cudaMemPoolAttr attribute : {cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrReservedMemHigh}) {
    std::uint64_t bytes = 1;
    ASSERT_EQ(cudaMemPoolGetAttribute(pool, attribute, &bytes), cudaSuccess);
    EXPECT_EQ(bytes, 0U);
  }
}

}  // namespace
}  // namespace kronkit::test
