// small_matrix, warp_chain and block_chain inside a kernel.
#include <kronkit/block/block_chain.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <tests/chain/chains.hpp>

#include <cuda/std/complex>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace kronkit::test {
namespace {

static_assert(sizeof(block_chain<double, 6, 256>::temp_storage) <= 4096);

template <class T>
using chain_view = cuda::std::mdspan<T, cuda::std::dextents<index_t, 3>, cuda::std::layout_stride>;

/// Makes three calls on one scratch, with no barrier between them.
template <class Chain, class T>
__global__ void multiply_in_blocks(chain_view<T> ms, chain_view<T> products, chain_view<T> prefixes,
                                   chain_order order) {
  __shared__ typename Chain::temp_storage scratch;
  const index_t first = index_t{blockIdx.x} * blockDim.x;
  const index_t k = first + threadIdx.x;
  typename Chain::matrix mine{};
  if (k < ms.extent(0)) {
    mine.load(ms, k);
  }
  KRONKIT_NO_UNROLL
  for (int round = 0; round < 2; ++round) {
    const auto product = Chain(scratch).reduce(mine, order, round == 0 ? 1 : ms.extent(0) - first);
    if (threadIdx.x == 0) {
      product.store(products, blockIdx.x);
    }
  }
  const auto so_far = Chain(scratch).prefix(mine, order);
  if (k < ms.extent(0)) {
    so_far.store(prefixes, k);
  }
}

/// The last block is partial or empty.
template <class Chain, class T>
void check_blocks(int threads, const std::vector<T>& values, chain_order order, bool is_exact = true) {
  constexpr index_t n = Chain::matrix::size;
  const auto count = static_cast<index_t>(values.size()) / n / n;
  const index_t blocks = count / threads + 1;
  const auto ms = input(packed({count, n, n}), values);
  const auto products = output<T>(packed_by_columns({blocks, n, n}));
  const auto prefixes = output<T>(packed({count, n, n}));
  detail::arch::launch(multiply_in_blocks<Chain, T>, {blocks, threads}, nullptr, ms.template view<3>(),
                       products.template view<3>(), prefixes.template view<3>(), order);

  reference_chain<T> reference(values, n, order);
  if (is_exact) {
    reference.exactly();
  }
  std::vector<reference_t<T>> expected_products;
  std::vector<reference_t<T>> expected_prefixes;
  for (index_t first = 0; first <= count; first += threads) {
    reference.product(first, std::min(first + threads, count), expected_products);
    reference.prefixes(first, std::min(first + threads, count), expected_prefixes);
  }
  const error_bound bound = rounding_bound<T>(count * n);
  EXPECT_TRUE(matches(products.read(), expected_products, bound)) << count << " in blocks of " << threads;
  EXPECT_TRUE(matches(prefixes.read(), expected_prefixes, bound)) << count << " in blocks of " << threads;
}

template <class Chain>
void check_chain(int threads) {
  using T = typename Chain::matrix::value_type;
  rng random(threads);
  for (const index_t rest : {index_t{0}, index_t{1}, random.between(0, threads - 1), index_t{threads - 1}}) {
    check_blocks<Chain>(threads, exact_chain<T>(random, threads + rest, Chain::matrix::size), random_order(random));
  }
}

template <int... Threads>
void check_block_sizes() {
  (check_chain<block_chain<i32, 2, Threads>>(Threads), ...);
}

TEST(block_chain, takes_any_block_size) { check_block_sizes<1, 7, 32, 33, 64, 100, 1024>(); }
TEST(block_chain, takes_complex_numbers) { check_chain<block_chain<cuda::std::complex<float>, 2, 96>>(96); }
TEST(block_chain, takes_the_smallest_matrices) { check_chain<block_chain<i32, 1, 40>>(40); }
TEST(warp_chain, keeps_the_order) { check_chain<warp_chain<i64, 3>>(32); }

TEST(block_chain, takes_6x6_doubles_and_spreads_no_infinity) {
  using chain = block_chain<double, 6, 256>;
  check_chain<chain>(256);
  std::vector<double> values(37 * 36, 1.0 / 6);
  values[36 * 36 + 8] = std::numeric_limits<double>::infinity();
  check_blocks<chain>(256, values, later_on_right, false);
}

TEST(small_matrix, has_up_to_32_rows) {
  rng random(1);
  const std::vector<i32> values = exact_chain<i32>(random, 2, 32);
  const auto factor = [&](int k) { return small_matrix<i32, 32>{}.load(matrices<32>(values.data(), 2), k); };
  std::vector<i32> product(32 * 32);
  (factor(0) * factor(1)).store(row_major(product.data(), 32, 32));
  std::vector<std::uint64_t> expected;
  reference_chain<i32>(values, 32, later_on_right).product(0, 2, expected);
  EXPECT_TRUE(matches(product, expected));
}

TEST(small_matrix, works_on_the_host_too) {
  using matrix = small_matrix<c128, 2>;
  c128 stored[] = {{1, 2}, {3, 0}, {0, 0}, {0, 1}};
  matrix a{};
  a.load(adjoint(row_major(stored, 2, 2)));
  (matrix::identity() * a * a).store(matrices<2>(stored, 1, 1), 0, 0);
  const std::vector<c128> expected{{-3, -4}, {0, 0}, {3, -9}, {-1, 0}};
  EXPECT_TRUE(matches(std::vector<c128>(stored, stored + 4), to_reference(expected)));
}

}  // namespace
}  // namespace kronkit::test
