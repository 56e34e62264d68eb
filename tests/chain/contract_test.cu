// Worked examples, refusals, workspaces, streams and very large chains.
#include <kronkit/chain.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <tests/chain/chains.hpp>

#ifdef KRONKIT_EMULATOR
#include <emulator/control.hpp>
#endif

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace kronkit::test {
namespace {

using detail::check_cuda;
using values = std::vector<double>;

/// `count` identities of size n. U and L differ from them in their top left corners.
struct shears {
  index_t n;
  values entries;

  shears(index_t count, index_t n) : n(n), entries(count * n * n) {
    for (index_t i = 0; i < count * n; ++i) {
      entries[i * n + i % n] = 1;
    }
  }

  shears& set(index_t k, double a, double b, double c, double d) {
    double* corner = &entries[k * n * n];
    corner[0] = a, corner[1] = b, corner[n] = c, corner[n + 1] = d;
    return *this;
  }
  shears& u(index_t k) { return set(k, 1, 1, 0, 1); }
  shears& l(index_t k) { return set(k, 1, 0, 1, 1); }
  shears& ul(index_t k) { return set(k, 2, 1, 1, 1); }

  [[nodiscard]] device_array<double> upload() const {
    return output(packed({static_cast<index_t>(entries.size()) / n / n, n, n}), entries);
  }
};

values product_of(const shears& chain, chain_order order) {
  const auto p = output<double>(packed({chain.n, chain.n}));
  chain_reduce(chain.upload().view<3>(), p.view<2>(), order);
  return p.read();
}

TEST(chain_examples, a_tree_pairs_neighbours) {
  EXPECT_EQ(product_of(shears(8, 2).u(1).l(4), later_on_right), (values{2, 1, 1, 1}));
  EXPECT_EQ(product_of(shears(8, 2).u(1).l(4), later_on_left), (values{1, 1, 1, 2}));
}

TEST(chain_examples, suffixes_keep_the_order) {
  const auto ms = shears(2, 2).u(0).l(1).upload();
  chain_suffix(ms.view<3>(), ms.view<3>(), later_on_right);
  EXPECT_EQ(ms.read(), shears(2, 2).ul(0).l(1).entries);
}

TEST(chain_examples, a_stride_of_zero_gives_powers) {
  const auto u = shears(1, 2).u(0).upload();
  const auto ps = output<double>(packed({4, 2, 2}));
  chain_suffix(strided(u.data(), {4, 2, 2}, {0, 2, 1}), ps.view<3>(), later_on_right);
  EXPECT_EQ(ps.read(), (values{1, 4, 0, 1, 1, 3, 0, 1, 1, 2, 0, 1, 1, 1, 0, 1}));
}

TEST(chain_examples, a_batch_of_one_is_shared) {
  const auto stored = shears(2, 2).u(0).l(1).upload();
  const auto ms = matrices<2>(stored.data(), 1, 2);
  const auto products = output<double>(packed({3, 2, 2}));
  const auto es = output<std::int64_t>(packed({3}));
  chain_reduce(ms, products.view<3>(), later_on_right);
  EXPECT_EQ(products.read(), shears(3, 2).ul(0).ul(1).ul(2).entries);
  chain_reduce(ms, with_exponent(products.view<3>(), es.view<1>()), later_on_right);
  EXPECT_EQ(es.read(), (std::vector<std::int64_t>{2, 2, 2}));

  const auto ps = output<double>(packed({2, 2, 2, 2}));
  chain_prefix(ms, ps.view<4>(), later_on_right);
  EXPECT_EQ(ps.read(), shears(4, 2).u(0).ul(1).u(2).ul(3).entries);
  chain_suffix(ms, ps.view<4>(), later_on_right);
  EXPECT_EQ(ps.read(), shears(4, 2).ul(0).l(1).ul(2).l(3).entries);
  EXPECT_REFUSED(chain_prefix(matrices<2>(ps.data(), 1, 2), ps.view<4>(), later_on_right), "overlaps Ms");
  EXPECT_REFUSED(chain_reduce(ps.view<4>(), products.view<3>(), later_on_right), "each chain");
}

TEST(chain_examples, empty_and_partial_chains) {
  EXPECT_EQ(product_of(shears(0, 2), later_on_right), (values{1, 0, 0, 1}));
  shears chain(257, 2);
  for (index_t k = 0; k < 257; ++k) {
    chain.u(k);
  }
  EXPECT_EQ(product_of(chain, later_on_right), (values{1, 257, 0, 1}));
  double* const none = nullptr;
  chain_reduce(row_major(none, 5, 0, 0), row_major(none, 0, 0), later_on_right);
}

TEST(chain_examples, a_scan_swaps_nothing_at_any_boundary) {
  for (const index_t n : {2, 6}) {
    const index_t count = n == 2 ? 2400 : 270;
    for (index_t k = 0; k + 1 < count; ++k) {
      if (is_slow_device() && k > 10 && (k + 1) % (n == 2 ? 288 : 32) != 0) {
        continue;
      }
      const auto ms = shears(count, n).u(k).l(k + 1).upload();
      chain_prefix(ms.view<3>(), ms.view<3>(), later_on_right);
      shears expected(count, n);
      expected.u(k);
      for (index_t later = k + 1; later < count; ++later) {
        expected.ul(later);
      }
      ASSERT_TRUE(ms.read() == expected.entries) << "size " << n << ", U at " << k;
    }
  }
}

// 1 + 2^-30 - 1 tells whether the running product was held in double.
TEST(chain_math, takes_floats_to_the_fp64_tensor_cores_only_where_allowed) {
  constexpr index_t count = 3000;
  const values wide = shears(count, 6).set(0, 1, 0x1p-30, 0, 1).set(1, 1, 1, 1, 0).set(2, 1, 0, -1, 1).entries;
  const std::vector<float> entries(wide.begin(), wide.end());
  const auto ms = input(packed({count, 6, 6}), entries);
  const auto p = output<float>(packed({6, 6}));
  const auto e = output<std::int64_t>(packed({1}));
  const bool has_dmma = detail::arch::current_device().fp64_outruns_fp32 && detail::arch::built_architecture() >= 80;
  for (const math_mode math : {math_mode::ieee, math_mode::ffma}) {
    const auto corner_of = [&](const auto& result) {
      options settings;
      settings.math = math;
      const std::size_t bytes = chain_reduce_workspace_bytes(ms.view<3>(), result, later_on_right, settings);
      const auto lent = output<char>(packed({static_cast<index_t>(bytes)}));
      settings.workspace = {lent.data(), bytes - 1};
      EXPECT_REFUSED(chain_reduce(ms.view<3>(), result, later_on_right, settings), std::to_string(bytes).c_str());
      settings.workspace.size = bytes;
      chain_reduce(ms.view<3>(), result, later_on_right, settings);
      static_cast<void>(lent.read());
      return p.read()[0];
    };
    const float corner = has_dmma && math == math_mode::ieee ? 0x1p-30F : 0;
    EXPECT_EQ(corner_of(p.view<2>()), corner);
    EXPECT_EQ(corner_of(with_exponent(p.view<2>(), e.view<1>())), corner / 2);
  }
}

TEST(chain_views, may_be_interleaved_or_spell_complex_numbers_differently) {
  rng random(9);
  const index_t count = 50;
  const auto entries = exact_chain<std::complex<double>>(random, count, 4);
  const auto ms = input(layout{{count, 4, 4}, {1, 4 * count, count}, 1}, entries);
  const auto p = output<c128>(packed({1, 4, 4}));
  chain_reduce(interleaved<4>(ms.data(), count), matrices<4>(p.data(), 1), later_on_left);
  std::vector<precise> expected;
  reference_chain<std::complex<double>>(entries, 4, later_on_left).exactly().product(0, count, expected);
  EXPECT_TRUE(matches(p.read(), expected));
}

TEST(chain_views, may_have_the_largest_size_in_their_type) {
  const auto ms = shears(2, 32).u(0).l(1).upload();
  chain_prefix(matrices<32>(ms.data(), 2), matrices<32>(ms.data(), 2), later_on_right);
  EXPECT_EQ(ms.read(), shears(2, 32).u(0).ul(1).entries);
}

template <class Offset>
void check_clamping(const std::vector<Offset>& offsets, const std::vector<index_t>& clamped) {
  rng random(10);
  const index_t count = 600;
  const auto chains = static_cast<index_t>(offsets.size()) - 1;
  const auto entries = exact_chain<i64>(random, count, 5);
  const auto ms = input(packed({count, 5, 5}), entries);
  const auto cuts = input(packed({chains + 1}), offsets);
  const auto ps = output<i64>(packed({chains, 5, 5}));
  chain_reduce(ms.view<3>(), segments(cuts.template view<1>()), ps.view<3>(), later_on_right);
  std::vector<std::uint64_t> expected;
  for (index_t c = 0; c < chains; ++c) {
    reference_chain<i64>(entries, 5, later_on_right).product(clamped[c], clamped[c + 1], expected);
  }
  EXPECT_TRUE(matches(ps.read(), expected));
}

TEST(chain_segments, clamp_their_offsets) {
  check_clamping<std::int32_t>({-7, 500, 3, 9999, INT32_MIN, 2}, {0, 500, 3, 600, 0, 2});
  check_clamping<std::int64_t>({INT64_MIN, INT64_MAX, 70, (index_t{1} << 32) + 1}, {0, 600, 70, 600});
  check_clamping<std::uint32_t>({5, UINT32_MAX}, {5, 600});
  check_clamping<std::uint64_t>({5, UINT64_MAX}, {5, 600});
}

TEST(chain_refusals, name_their_cause_and_write_nothing) {
  const auto ms = shears(4, 3).upload();
  const auto ps = output<double>(packed({4, 3, 3}));
  const auto es = output<std::int64_t>(packed({4}));
  const auto m = ms.view<3>();
  const auto p = row_major(ps.data(), 3, 3);
  const chain_order order = later_on_right;
  EXPECT_REFUSED(chain_reduce(row_major(ms.data(), 4, 3, 2), p, order), "chain_reduce", "Ms (4 x 3 x 2)", "square");
  EXPECT_REFUSED(chain_reduce(row_major(ms.data(), 1, 33, 33), row_major(ps.data(), 33, 33), order), "limit of 32");
  EXPECT_REFUSED(chain_reduce(m, row_major(ps.data(), 2, 2), order), "P (2 x 2)", "Ms (4 x 3 x 3)");
  EXPECT_REFUSED(chain_reduce(m, ps.view<3>(), order), "Ps (4 x 3 x 3)", "each chain");
  EXPECT_REFUSED(chain_prefix(m, row_major(ps.data(), 3, 3, 3), order), "chain_prefix", "each item");
  EXPECT_REFUSED(chain_suffix(m, with_exponent(ps.view<3>(), row_major(es.data(), 3)), order), "chain_suffix", "e (3)");
  EXPECT_REFUSED(chain_reduce(m, segments(es.view<1>()), ps.view<3>(), order), "offsets (4)", "Ps (4 x 3 x 3)");
  EXPECT_REFUSED(chain_reduce_workspace_bytes(m, ps.view<3>(), order), "each chain");

  EXPECT_REFUSED(chain_reduce(m, row_major(ms.data(), 3, 3), order), "overlaps Ms");
  EXPECT_REFUSED(chain_prefix(m, transposed(m), order), "overlaps Ms");
  EXPECT_REFUSED(chain_prefix(m, strided(ps.data(), {4, 3, 3}, {1, 3, 1}), order), "overlap itself");
  const auto three = row_major(ps.data(), 3, 3, 3);
  EXPECT_REFUSED(chain_reduce(m, segments(es.view<1>()), with_exponent(three, row_major(es.data(), 3)), order),
                 "e (3) overlaps offsets");
  EXPECT_REFUSED(chain_reduce(matrices<3>(static_cast<double*>(nullptr), 4), p, order), "null");
  EXPECT_REFUSED(chain_reduce(strided(ms.data(), {4, 3, 3}, {index_t{1} << 60, 3, 1}), p, order), "overflows");
  EXPECT_TRUE(ps.is_untouched() && es.is_untouched());
  EXPECT_EQ(ms.read(), shears(4, 3).entries);
}

TEST(chain_workspace, may_be_lent_at_any_address_and_is_checked) {
  const index_t count = 1000;
  const auto ms = shears(count, 6).u(10).l(900).upload();
  const auto p = output<double>(packed({6, 6}));
  const std::size_t bytes = chain_reduce_workspace_bytes(ms.view<3>(), p.view<2>(), later_on_right);
  EXPECT_LT(bytes, count * 36 * sizeof(double) / 8);
  EXPECT_EQ(chain_prefix_workspace_bytes(ms.view<3>(), ms.view<3>(), later_on_right),
            chain_suffix_workspace_bytes(ms.view<3>(), ms.view<3>(), later_on_right));
  const auto lent = output<char>(layout{{static_cast<index_t>(bytes)}, {1}, 1});
  const auto reduce_with = [&](void* data, std::size_t size) {
    chain_reduce(ms.view<3>(), p.view<2>(), later_on_right, {nullptr, {data, size}});
  };
  EXPECT_REFUSED(reduce_with(lent.data(), bytes - 1), "chain_reduce", "workspace");
  EXPECT_REFUSED(reduce_with(ms.data(), bytes), "workspace overlaps Ms");
  EXPECT_TRUE(p.is_untouched());
  reduce_with(lent.data(), bytes);
  EXPECT_EQ(p.read(), shears(1, 6).ul(0).entries);
  static_cast<void>(lent.read());
}

template <class T>
void expect_one_launch_up_to(index_t count, index_t n) {
  const auto ms = output(packed({2, count + 1, n, n}), std::vector<T>(2 * (count + 1) * n * n));
  const auto ps = output<T>(packed({2, n, n}));
  for (const index_t length : {count, count + 1}) {
    const auto chains = row_major(ms.data(), 2, length, n, n);
    EXPECT_EQ(chain_reduce_workspace_bytes(chains, ps.template view<3>(), later_on_right) == 0, length == count);
    EXPECT_EQ(chain_prefix_workspace_bytes(chains, chains, later_on_right) == 0, length == count);
#ifdef KRONKIT_EMULATOR
    const std::size_t before = emulator::launch_count();
    chain_reduce(chains, ps.template view<3>(), later_on_right);
    chain_prefix(chains, chains, later_on_right);
    EXPECT_EQ(emulator::launch_count() - before, length == count ? 2U : 4U);
#endif
  }
}

TEST(chain_workspace, is_not_needed_by_a_short_chain_which_takes_one_launch) {
  expect_one_launch_up_to<double>(256, 6);
  expect_one_launch_up_to<float>(1280, 4);
}

TEST(chain_plan, stays_small_at_any_size_on_a_large_card) {
  namespace chain = detail::chain;
  rng random(12);
  for (int i = 0; i < 2000; ++i) {
    chain::call request;
    request.kind = static_cast<chain::task>(i % 3);
    request.item = {static_cast<int>(random.between(1, 32)), 8};
    request.chains = random.between(1, index_t{1} << random.between(0, 14));
    request.length = random.between(0, index_t{1} << random.between(0, 34));
    const chain::plan plan = chain::make_plan(request, chain::make_tile(request), 132);
    index_t nodes = 0;
    for (int level = 1; level <= plan.top; ++level) {
      const index_t run = plan.levels[level].run;
      ASSERT_EQ(plan.levels[level].length, detail::ceil_div(plan.levels[level - 1].length, run));
      ASSERT_TRUE((run & (run - 1)) == 0 || (level == 1 && request.kind != chain::task::reduce_segments));
      nodes += plan.chains * plan.levels[level].length;
    }
    ASSERT_LE(nodes, request.kind == chain::task::reduce_segments ? request.length / 6 + plan.top : 25'000);
  }
}

#ifndef KRONKIT_EMULATOR
struct owned_stream {
  cudaStream_t handle = nullptr;

  owned_stream() { check_cuda(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "creating a stream"); }
  owned_stream(const owned_stream&) = delete;
  owned_stream& operator=(const owned_stream&) = delete;
  ~owned_stream() { cudaStreamDestroy(handle); }
};

template <class T>
std::unique_ptr<T, cudaError_t (*)(void*)> allocate(index_t count) {
  T* data = nullptr;
  check_cuda(cudaMalloc(&data, count * sizeof(T)), "allocating");
  return {data, cudaFree};
}

TEST(chain_on_gpu, replays_from_a_graph) {
  const auto ms = shears(3000, 6).upload();
  const auto p = output<double>(packed({6, 6}));
  const owned_stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream.handle, cudaStreamCaptureModeGlobal), cudaSuccess);
  chain_reduce(ms.view<3>(), p.view<2>(), later_on_right, stream.handle);
  ASSERT_EQ(cudaStreamEndCapture(stream.handle, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&runnable, graph), cudaSuccess);
  EXPECT_TRUE(p.is_untouched());
  const values later = shears(3000, 6).u(5).l(2000).entries;
  ASSERT_EQ(cudaMemcpyAsync(ms.data(), later.data(), later.size() * sizeof(double), cudaMemcpyDefault, stream.handle),
            cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(runnable, stream.handle), cudaSuccess);
  EXPECT_EQ(p.read(), shears(1, 6).ul(0).entries);
  cudaGraphExecDestroy(runnable);
  cudaGraphDestroy(graph);
}

TEST(chain_on_gpu, gives_the_same_bits_beside_a_busy_stream) {
  KRONKIT_NEEDS_GPU(2);
  rng random(11);
  const index_t count = 250'000;
  std::vector<float> rotations;
  for (index_t k = 0; k < count; ++k) {
    const double a = 3 * random.uniform();
    const double b = 3 * random.uniform();
    for (const double entry :
         {cos(a), -sin(a) * cos(b), sin(a) * sin(b), sin(a), cos(a) * cos(b), -cos(a) * sin(b), 0.0, sin(b), cos(b)}) {
      rotations.push_back(static_cast<float>(entry));
    }
  }
  const auto ms = input(packed({count, 3, 3}), rotations);
  const auto ps = allocate<float>(9 * count);
  const index_t noise_bytes = 1 << 28;
  const auto noise = allocate<char>(noise_bytes);
  const owned_stream busy;
  std::vector<float> first;
  std::vector<float> found(9 * count);
  for (int run = 0; run < 100; ++run) {
    check_cuda(cudaMemsetAsync(noise.get(), run, noise_bytes, busy.handle), "keeping a stream busy");
    chain_prefix(ms.view<3>(), matrices<3>(ps.get(), count), later_on_right);
    check_cuda(cudaMemcpy(found.data(), ps.get(), found.size() * sizeof(float), cudaMemcpyDefault), "reading");
    first = run == 0 ? found : first;
    ASSERT_TRUE(found == first) << "run " << run;
  }
}

__global__ void fill_with_u(std::int64_t* entries, index_t count) {
  for (index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x; i < 4 * count;
       i += index_t{gridDim.x} * blockDim.x) {
    entries[i] = i % 4 == 2 ? 0 : 1;
  }
}

TEST(chain_on_gpu, passes_32_bit_sizes_and_short_grids) {
  KRONKIT_NEEDS_GPU(40);
  const index_t batch = (index_t{1} << 26) + 1;
  const index_t count = 16 * batch;
  const auto ms = allocate<std::int64_t>(4 * count);
  const auto ps = allocate<std::int64_t>(4 * batch);
  const auto corner_of = [](const std::int64_t* products, index_t k) {
    std::int64_t corner = 0;
    check_cuda(cudaMemcpy(&corner, products + 4 * k + 1, sizeof corner, cudaMemcpyDefault), "reading");
    return corner;
  };
  fill_with_u<<<4096, 256>>>(ms.get(), count);
  chain_reduce(matrices<2>(ms.get(), batch, 16), matrices<2>(ps.get(), batch), later_on_right);
  EXPECT_EQ(corner_of(ps.get(), batch - 1), 16);
  chain_reduce(matrices<2>(ms.get(), count), matrices<2>(ps.get(), 1), later_on_right);
  EXPECT_EQ(corner_of(ps.get(), 0), count);
  chain_suffix(matrices<2>(ms.get(), count), matrices<2>(ms.get(), count), later_on_left);
  for (const index_t k : {index_t{0}, count / 3, count - 1}) {
    EXPECT_EQ(corner_of(ms.get(), k), count - k);
  }
}
#endif

}  // namespace
}  // namespace kronkit::test
