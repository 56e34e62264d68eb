// The emulator must run correct kernels correctly, and expose each kind of faulty one.
#include <kronkit/detail/arch/barrier.cuh>
#include <kronkit/detail/arch/cluster.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/arch/mma.cuh>
#include <kronkit/detail/arch/shared_memory.cuh>

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

namespace {

namespace arch = kronkit::detail::arch;
namespace emulator = kronkit::emulator;

class Emulator : public testing::Test {
 protected:
  static constexpr int count = 1024;

  void SetUp() override {
    emulator::play(90);
    ASSERT_EQ(cudaMalloc(&data, count * sizeof(int)), cudaSuccess);
    std::iota(data, data + count, 0);
  }
  void TearDown() override { EXPECT_EQ(cudaFree(data), cudaSuccess); }

  [[nodiscard]] std::vector<int> first(int n) const { return {data, data + n}; }

  int* data = nullptr;
};
using EmulatorDeathTest = Emulator;

int* shared_words() { return reinterpret_cast<int*>(arch::dynamic_shared()); }

__global__ void reverse(int* out, bool with_barrier) {
  shared_words()[threadIdx.x] = static_cast<int>(threadIdx.x);
  if (with_barrier) {
    __syncthreads();
  }
  out[threadIdx.x] = shared_words()[blockDim.x - 1 - threadIdx.x];
}

__global__ void store(int* out, int index) { out[index] = 1; }
__global__ void store_shared(int index) { shared_words()[index] = 1; }
__global__ void nothing() {}

cudaError_t try_launch(dim3 grid, dim3 block, std::size_t shared_bytes = 0) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, nullptr, nullptr, 0};
  static_cast<void>(cudaLaunchKernelEx(&config, nothing));
  return cudaGetLastError();
}

TEST_F(Emulator, CatchesAMissingBarrierWithEverySeed) {
  std::vector<int> reversed(count);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  for (unsigned seed = 1; seed <= 8; ++seed) {
    emulator::seed(seed);
    arch::launch(reverse, {1, count, count * 4}, nullptr, data, true);
    EXPECT_EQ(first(count), reversed);
    arch::launch(reverse, {1, count, count * 4}, nullptr, data, false);
    EXPECT_NE(first(count), reversed);
  }
}

void sync_cluster() {
  arch::cluster_arrive<arch::release::everything>();
  arch::cluster_wait();
}

/// Each block of a cluster of four reads the number of the next.
__global__ void pass_around(int* out, bool waits_to_read, bool waits_to_exit) {
  shared_words()[threadIdx.x] = static_cast<int>(blockIdx.x);
  if (waits_to_read) {
    sync_cluster();
  }
  out[blockIdx.x] =
      *reinterpret_cast<int*>(arch::map_shared_rank(arch::dynamic_shared(), (arch::cluster_rank() + 1) % 4));
  if (waits_to_exit) {
    sync_cluster();
  }
}

TEST_F(EmulatorDeathTest, CatchesAMissingBarrierInACluster) {
  const arch::launch_shape shape{8, 64, 64 * 4, 4};
  const std::vector<int> passed{1, 2, 3, 0, 5, 6, 7, 4};
  arch::launch(pass_around, shape, nullptr, data, true, true);
  EXPECT_EQ(first(8), passed);
  arch::launch(pass_around, shape, nullptr, data, false, true);
  EXPECT_NE(first(8), passed);
  EXPECT_DEATH(arch::launch(pass_around, shape, nullptr, data, true, false), "heap-use-after-free");
}

TEST_F(Emulator, RefusesClustersThatTheCardCannotRun) {
  EXPECT_THROW(arch::launch(nothing, {9, 32, 0, 9}, nullptr), kronkit::cuda_error);
  EXPECT_THROW(arch::launch(nothing, {9, 32, 0, 2}, nullptr), kronkit::cuda_error);
  EXPECT_NO_THROW(arch::launch(nothing, {8, 32, 0, 2}, nullptr));
  emulator::play(80);
  EXPECT_THROW(arch::launch(nothing, {8, 32, 0, 2}, nullptr), kronkit::cuda_error);
}

TEST_F(EmulatorDeathTest, CatchesAnAccessOutOfBounds) {
  arch::launch(store, {}, nullptr, data, count - 1);
  arch::launch(store_shared, {1, 32, 40}, nullptr, 9);
  EXPECT_DEATH(arch::launch(store, {}, nullptr, data, count), "heap-buffer-overflow");
  EXPECT_DEATH(arch::launch(store_shared, {1, 32, 40}, nullptr, 10), "heap-buffer-overflow");
}

TEST_F(EmulatorDeathTest, CatchesAMisalignedWideAccess) {
  const auto kernel = +[](int* at) { kronkit::detail::aligned_vector<int>{}.store(at); };
  EXPECT_DEATH(arch::launch(kernel, {}, nullptr, data + 1), "misaligned");
}

TEST_F(EmulatorDeathTest, CatchesADeadlock) {
  const auto kernel = +[] { threadIdx.x == 0 ? __syncthreads() : __syncwarp(); };
  EXPECT_DEATH(arch::launch(kernel, {}, nullptr), "deadlock");
}

TEST_F(EmulatorDeathTest, CatchesBarrier0InTwoUses) {
  const auto kernel = +[](int id) {
    if (threadIdx.x < 64) {
      arch::named_barrier(id, 64);
    }
    __syncthreads();
  };
  arch::launch(kernel, {8, 128}, nullptr, 1);
  EXPECT_DEATH(arch::launch(kernel, {8, 128}, nullptr, 0), "barrier 0");
}

TEST_F(Emulator, LetsOtherWarpsRunDuringAPause) {
  const auto take_turns = +[](int* log) {
    const int warp = static_cast<int>(threadIdx.x) / warpSize;
    while (__any_sync(~0U, log[0] != warp) != 0) {
      arch::pause();
    }
    if (threadIdx.x % warpSize == 0) {
      log[++log[0]] = warp;
    }
  };
  ASSERT_EQ(cudaMemset(data, 0, sizeof(int)), cudaSuccess);
  arch::launch(take_turns, {1, 128}, nullptr, data);
  EXPECT_EQ(first(5), (std::vector<int>{4, 0, 1, 2, 3}));
}

TEST_F(Emulator, RefusesAnOversizedOrEmptyGrid) {
  const std::size_t launches = emulator::launch_count();
  EXPECT_EQ(try_launch({1, 65536}, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(try_launch(1U << 31U, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(try_launch(0, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(try_launch(1, {64, 17}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(try_launch({1, 65535}, 1), cudaSuccess);
  EXPECT_EQ(emulator::launch_count(), launches + 1);
}

TEST_F(Emulator, EnforcesEachCardsSharedMemory) {
  EXPECT_EQ(try_launch(1, 1, 48 * 1024 + 1), cudaErrorInvalidValue) << "the kernel has not opted in";
  for (const auto& [architecture, kb] : {std::pair{75, 64}, {80, 163}, {90, 227}, {120, 99}}) {
    emulator::play(architecture);
    EXPECT_EQ(arch::built_architecture(), architecture);
    arch::load(reinterpret_cast<const void*>(store_shared));
    EXPECT_NO_THROW(arch::launch(store_shared, {1, 32, kb * 1024}, nullptr, 0));
    EXPECT_THROW(arch::launch(store_shared, {1, 32, kb * 1024 + 1}, nullptr, 0), kronkit::cuda_error);
  }
}

TEST_F(Emulator, CompletesACopyOnlyAtItsWait) {
  const auto kernel = +[](int* io) {
    int* shared = shared_words();
    shared[0] = shared[1] = 5;
    arch::cp_async<4>(shared, io + 7);
    arch::cp_async_commit();
    arch::cp_async<4>(shared + 1, nullptr, false);
    arch::cp_async_commit();
    io[0] = shared[0];
    arch::cp_async_wait<1>();
    io[1] = shared[0];
    io[2] = shared[1];
    arch::cp_async_wait<0>();
    io[3] = shared[1];
  };
  arch::launch(kernel, {1, 1, 8}, nullptr, data);
  EXPECT_EQ(first(4), (std::vector{-1, 7, -1, 0}));
}

TEST_F(Emulator, VariesTheOrderOfWarpsBySeed) {
  const auto kernel = +[](int* out) { *out = static_cast<int>(threadIdx.x / 32); };
  std::set<int> last_warps;
  for (unsigned seed = 1; seed <= 16; ++seed) {
    emulator::seed(seed);
    arch::launch(kernel, {1, 256}, nullptr, data);
    last_warps.insert(*data);
  }
  EXPECT_GT(last_warps.size(), 2U);
}

TEST_F(Emulator, ThreadsThatReturnLeaveBarriersAndRendezvous) {
  const auto kernel = +[](int* out) {
    if (threadIdx.x < 40) {
      __shared__ int total;
      total = 0;
      out[0] = __syncthreads_count(1);
      atomicAdd(&total, __popc(__ballot_sync(~0U, 1)));
      out[1] = __syncthreads_and(threadIdx.x != 3 ? 1 : 0);
      out[2] = __syncthreads_or(threadIdx.x == 3 ? 1 : 0);
      out[3] = total;
    }
  };
  arch::launch(kernel, {4, 100}, nullptr, data);
  EXPECT_EQ(first(4), (std::vector{40, 0, 1, 32 * 32 + 8 * 8}));
}

TEST_F(Emulator, ShufflesWithinSegments) {
  const auto kernel = +[](int* out) {
    const int lane = static_cast<int>(threadIdx.x);
    const unsigned half = lane < 4 ? 0x0fU : 0xf0U;
    out[lane] = __shfl_sync(half, lane, 5, 4);
    out[8 + lane] = __shfl_up_sync(0xffU, lane, 1, 4);
    out[16 + lane] = __shfl_down_sync(0xffU, lane, 2);
    out[24 + lane] = static_cast<int>(__shfl_xor_sync(0xffU, static_cast<double>(lane), 3));
  };
  arch::launch(kernel, {1, 8}, nullptr, data);
  EXPECT_EQ(first(32), (std::vector{1, 1, 1, 1, 5, 5, 5,  5,  0, 0, 1, 2, 4, 4, 5, 6,  //
                                    2, 3, 4, 5, 6, 7, -1, -1, 3, 2, 1, 0, 7, 6, 5, 4}));
}

int a_at(int i, int k) { return (3 * i + 5 * k) % 11 - 5; }
int b_at(int k, int j) { return (7 * k + 2 * j) % 13 - 6; }

template <class Half>
std::uint32_t pack(int low, int high) {
  return emulator::bits_as<std::uint32_t>(std::array{Half(static_cast<float>(low)), Half(static_cast<float>(high))});
}

template <class Half>
void add_half_product(float (&c)[4], int g, int t) {
  const auto a = [](int i, int k) { return pack<Half>(a_at(i, k), a_at(i, k + 1)); };
  const auto b = [](int k, int j) { return pack<Half>(b_at(k, j), b_at(k + 1, j)); };
  arch::mma_m16n8k16<Half>(c, {a(g, 2 * t), a(g + 8, 2 * t), a(g, 2 * t + 8), a(g + 8, 2 * t + 8)},
                           {b(2 * t, g), b(2 * t + 8, g)});
}

/// The 16 x 8 matrix A B, once from each of three kinds of instruction.
__global__ void three_products(int* out) {
  const int g = static_cast<int>(threadIdx.x / 4);
  const int t = static_cast<int>(threadIdx.x % 4);
  const auto a = [&](int i, int k) { return static_cast<double>(a_at(g + i, t + k)); };
  const auto b = [&](int k) { return static_cast<double>(b_at(t + k, g)); };
  double wide[4] = {};
  arch::mma_m16n8k8(wide, {a(0, 0), a(8, 0), a(0, 4), a(8, 4)}, {b(0), b(4)});
  arch::mma_m16n8k4(wide, a(0, 8), a(8, 8), b(8));
  arch::mma_m16n8k4(wide, a(0, 12), a(8, 12), b(12));
  float narrow[4] = {};
  add_half_product<__half>(narrow, g, t);
  add_half_product<__nv_bfloat16>(narrow, g, t);
  for (int i = 0; i < 4; ++i) {
    out[(g + i / 2 * 8) * 8 + 2 * t + i % 2] = static_cast<int>(wide[i] + narrow[i]);
  }
}

TEST_F(EmulatorDeathTest, MultipliesFragmentsOnCardsThatCan) {
  std::vector<int> expected(128);
  for (int i = 0; i < 128; ++i) {
    for (int k = 0; k < 16; ++k) {
      expected[i] += 3 * a_at(i / 8, k) * b_at(k, i % 8);
    }
  }
  arch::launch(three_products, {}, nullptr, data);
  EXPECT_EQ(first(128), expected);
  EXPECT_DEATH(arch::launch(three_products, {1, 31}, nullptr, data), "whole warp");
  emulator::play(75);
  EXPECT_DEATH(arch::launch(three_products, {}, nullptr, data), "needs sm_80");
}

TEST_F(Emulator, PoisonsCountsAndFailsAllocations) {
  const std::size_t before = emulator::live_allocations();
  int* fresh = nullptr;
  int* refused = nullptr;
  emulator::fail_allocation(1);
  ASSERT_EQ(cudaMalloc(&fresh, sizeof(int)), cudaSuccess);
  EXPECT_EQ(cudaMalloc(&refused, sizeof(int)), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
  EXPECT_EQ(*fresh, -1);
  EXPECT_EQ(emulator::live_allocations(), before + 1);
  EXPECT_EQ(cudaFree(fresh), cudaSuccess);
  EXPECT_EQ(emulator::live_allocations(), before);
}

TEST_F(Emulator, KnowsWhichPointersADeviceCanReach) {
  const std::vector<int> on_host(4);
  EXPECT_TRUE(arch::is_reachable(data + count - 1));
  EXPECT_FALSE(arch::is_reachable(data + count));
  EXPECT_FALSE(arch::is_reachable(on_host.data()));
}

TEST_F(Emulator, TakesLaunchesFromSeveralHostThreads) {
  const auto kernel = +[](int* out) {
    __syncthreads();
    atomicAdd(out, 1);
  };
  std::thread other([&] { arch::launch(kernel, {50, 64}, nullptr, data); });
  arch::launch(kernel, {50, 64}, nullptr, data);
  other.join();
  EXPECT_EQ(*data, 2 * 50 * 64);
}

}  // namespace
