// What every plan must keep, whatever the tuning makes of it. Nothing here needs a device.
#include <kronkit/detail/kron_matmul/kernels.cuh>
#include <kronkit/detail/kron_matmul/plan/cache.hpp>
#include <kronkit/detail/kron_matmul/plan/printing.hpp>
#include <kronkit/detail/kron_matmul/tuning/cards.hpp>
#include <tests/support/random.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace kronkit::detail::kron_matmul {
namespace {

template <class T>
target on_hopper() {
  return {tile::arithmetic::of<T>(tile::tensor_core_kind<T>), &hopper, 132, 227 * 1024, 50 << 20, 8};
}

const target hopper_float = on_hopper<float>();
const target hopper_double = on_hopper<double>();
const target hopper_complex_double = on_hopper<complex<double>>();
const target ampere_half{tile::arithmetic::of<__half>(atom_kind::hmma), &a100, 108, 163 * 1024, 40 << 20, 0};
const target turing_double{tile::arithmetic::of<double>(atom_kind::ffma), &slow_fp64, 40, 64 * 1024, 4 << 20, 0};

target steered(target card, const steering& steer) {
  card.steer = steer;
  return card;
}

leaf make_leaf(leaf_kind kind, index_t rows, index_t cols) {
  leaf made{nullptr, 1, rows, cols};
  made.kind = kind;
  made.starts_term = true;
  return made;
}
leaf dense(index_t rows, index_t cols) { return make_leaf(leaf_kind::dense, rows, cols); }
leaf identity(index_t n) { return make_leaf(leaf_kind::identity, n, n); }
leaf diagonal(index_t n) { return make_leaf(leaf_kind::diagonal, n, n); }
std::vector<leaf> squares(std::size_t count, index_t n) { return {count, dense(n, n)}; }

/// K X for packed vectors, which lie one after another or, if `interleaved`, side by side.
class vectors_problem : public problem {
 public:
  vectors_problem(std::vector<leaf> factors, index_t vectors, bool interleaved = false) : factors_(std::move(factors)) {
    index_t in = 1;
    index_t out = 1;
    for (const leaf& factor : factors_) {
      in *= factor.cols;
      out *= factor.rows;
    }
    leaves = factors_.data();
    leaf_count = static_cast<int>(factors_.size());
    const index_t stride = interleaved ? vectors : 1;
    indices.push_back({in, out, stride, stride, 0, static_cast<int>(factors_.size()), false});
    indices.push_back({vectors, vectors, interleaved ? 1 : in, interleaved ? 1 : out, 0, 0, false});
    indices.push_back({1, 1, 0, 0, 0, 0, true});
  }

 private:
  std::vector<leaf> factors_;
};

TEST(plan, a_tile_that_is_one_span_goes_in_vectors_at_any_alignment) {
  vectors_problem job(squares(2, 33), 4097);
  job.x_misalignment = 4;
  for (const int misalignment : {4, 8}) {
    job.y_misalignment = misalignment;
    const plan made(job, steered(hopper_float, {"fused"}));
    const fused::parameters& kernel = made.passes.at(0).config.get_if<fused::config>()->kernel;
    EXPECT_TRUE(kernel.load.is_contiguous);
    EXPECT_EQ(kernel.store.is_contiguous, misalignment == 4);
  }
}

TEST(plan, identities_and_diagonals_take_no_pass) {
  const leaf gate = dense(2, 2);
  vectors_problem job({identity(1 << 20), diagonal(1 << 10), gate, identity(1 << 12)}, 1);
  job.in_place = true;
  const plan made(job, hopper_complex_double);
  EXPECT_EQ(made.passes.size(), 1U);
  EXPECT_EQ(made.workspace_bytes, 0U);
}

TEST(plan, shrinks_before_it_grows) {
  const plan made(vectors_problem({dense(4, 200), dense(1000, 4)}, 10), steered(hopper_float, {"gemm"}));
  ASSERT_EQ(made.passes.size(), 2U);
  EXPECT_EQ(made.factors[0].number, 0);
  EXPECT_EQ(made.workspace_bytes, 4 * 4 * 10 * sizeof(float));
}

TEST(plan, beta_needs_one_buffer) {
  vectors_problem job(squares(5, 32), 16);
  job.reads_y = true;
  EXPECT_EQ(plan(job, hopper_float).workspace_bytes, (sizeof(float) * 16) << 25U);
}

TEST(plan, only_the_later_terms_of_a_sum_need_a_buffer_for_their_passes) {
  const auto workspace_for = [](std::initializer_list<int> starts) {
    std::vector<leaf> factors = squares(6, 64);
    for (int i = 0; i < 6; ++i) {
      factors[i].starts_term = std::find(starts.begin(), starts.end(), i) != starts.end();
    }
    vectors_problem job(factors, 4, true);
    job.is_sum = true;
    return plan(job, hopper_float).workspace_bytes;
  };
  EXPECT_EQ(workspace_for({0}), 0U);
  EXPECT_EQ(workspace_for({0, 1, 5}), 0U);
  EXPECT_EQ(workspace_for({0, 3}), (sizeof(float) * 4) << 36U);
}

TEST(plan, square_factors_that_fit_on_chip_need_no_workspace) {
  for (index_t size = 2; size <= max_in_place_size; ++size) {
    for (const target& card : {hopper_float, hopper_complex_double, ampere_half}) {
      if (size * size * card.operand_bytes() > card.shared_bytes) {
        continue;
      }
      vectors_problem job(squares(3, size), size % 3 == 0 ? 1 : 16, size % 4 == 0);
      job.in_place = size % 2 == 0;
      EXPECT_EQ(plan(job, card).workspace_bytes, 0U) << size;
    }
  }
}

TEST(plan, a_split_sum_takes_a_bounded_workspace) {
  for (const index_t size : {1, 30, 500, 2000}) {
    const plan made(vectors_problem({dense(size, 1 << 22)}, size), hopper_double);
    EXPECT_LE(made.workspace_bytes, gemm::max_scratch_bytes) << size;
  }
}

TEST(plan, a_thin_product_fits_a_card_with_little_shared_memory) {
  target card = turing_double;
  static_cast<tile::arithmetic&>(card) = tile::arithmetic::of<complex<double>>(atom_kind::ffma);
  for (const index_t size : {1, 16, 33}) {
    EXPECT_EQ(plan(vectors_problem({dense(size, 2000)}, size), card).passes.size(), 1U) << size;
  }
}

TEST(plan, the_workspace_beside_blas_does_not_depend_on_addresses) {
  target card = steered(on_hopper<complex<float>>(), {"cublas"});
  card.has_blas = true;
  std::vector<leaf> factors{dense(64, 20000)};
  factors[0].row_stride = 20000;
  factors[0].col_stride = 1;
  factors[0].real = false;
  vectors_problem job(factors, 64);
  const plan aligned(job, card);
  job.x_misalignment = 4;
  const plan odd(job, card);
  EXPECT_TRUE(aligned.passes.at(0).chosen.is_foreign);
  EXPECT_GT(odd.passes.at(0).chosen.scratch_bytes, 0U);
  EXPECT_EQ(aligned.workspace_bytes, odd.workspace_bytes);
}

TEST(plan, steps_are_simt_or_use_ldmatrix_where_the_sizes_allow) {
  using tile::step_kind;
  using kinds = std::vector<step_kind>;
  const auto steps = [](std::vector<leaf> factors, const target& card) {
    const plan made(vectors_problem(std::move(factors), 4096), steered(card, {"fused"}));
    kinds found;
    for (const tile::mode_step& step : made.passes.at(0).config.get_if<fused::config>()->kernel.steps) {
      found.push_back(step.kind);
    }
    return found;
  };
  EXPECT_EQ(steps(squares(1, 7), hopper_float), kinds{step_kind::simt});
  EXPECT_EQ(steps(squares(1, 7), hopper_double), kinds{step_kind::fragments});
  EXPECT_EQ(steps(squares(1, 24), ampere_half), kinds{step_kind::ldmatrix_along});
  EXPECT_EQ(steps({dense(24, 24), identity(8)}, ampere_half), kinds{step_kind::ldmatrix_across});
  EXPECT_EQ(steps(squares(1, 20), ampere_half), kinds{step_kind::fragments});
}

TEST(plan, floats_take_dmma_only_on_cards_known_by_name) {
  for (const char* name :
       {"NVIDIA H200", "NVIDIA H100 80GB HBM3", "NVIDIA GH200 480GB", "NVIDIA A100-SXM4-40GB", "NVIDIA A30"}) {
    EXPECT_TRUE(arch::fp64_outruns_fp32(name)) << name;
  }
  for (const char* name :
       {"NVIDIA H20", "NVIDIA H20-3e", "NVIDIA H800", "NVIDIA B200", "NVIDIA RTX A1000", "NVIDIA RTX A3000", ""}) {
    EXPECT_FALSE(arch::fp64_outruns_fp32(name)) << name;
  }
}

TEST(plan_cache, plans_once_and_forgets_the_oldest) {
  plan_cache<index_t> cache;
  int made = 0;
  const auto find = [&](index_t vectors) {
    return *cache.find(plan_key(vectors_problem(squares(2, 8), vectors), 0, hopper_float), [&] {
      ++made;
      return std::make_shared<const index_t>(vectors);
    });
  };
  constexpr int capacity = plan_cache<index_t>::capacity;
  for (index_t vectors = 1; vectors <= capacity + 1; ++vectors) {
    EXPECT_EQ(find(vectors), vectors);
    EXPECT_EQ(find(1), 1);
  }
  EXPECT_EQ(made, capacity + 1);
  EXPECT_EQ(find(2), 2);
  EXPECT_EQ(made, capacity + 2);
}

TEST(radix, takes_digits_of_numbers_of_any_size) {
  const index_t sizes[] = {1, 3, 1000, INT32_MAX, index_t{1} << 31, (index_t{1} << 40) + 7};
  for (const index_t base : sizes) {
    for (const index_t number : sizes) {
      index_t rest = number;
      EXPECT_EQ(tile::radix::of(base).take_digit(rest), number % base);
      EXPECT_EQ(rest, number / base);
    }
  }
}

std::vector<leaf> random_factors(test::rng& random, bool square) {
  std::vector<leaf> factors;
  const index_t most = random.pick({2, 4, 9, 40, 200});
  for (index_t size = 1; factors.size() < max_factors && size < index_t{1} << 24 && !random.one_in(20);) {
    const index_t n = random.between(1, most);
    const leaf matrix = dense(square || random.one_in(2) ? n : random.between(1, most), n);
    factors.push_back(random.one_in(5) ? identity(n) : random.one_in(4) ? diagonal(n) : matrix);
    size *= std::max(matrix.rows, n);
  }
  factors.push_back(dense(3, 3));
  return {factors.end() - std::min<index_t>(static_cast<index_t>(factors.size()), max_factors), factors.end()};
}

void expect_within_limits(const plan::planned_pass& step, const target& card) {
  const arch::launch_shape& shape = step.chosen.shape;
  EXPECT_GE(shape.blocks, 1);
  EXPECT_LE(shape.shared_bytes, card.shared_bytes);
  EXPECT_LE(shape.cluster_blocks, card.max_cluster_blocks);
  EXPECT_TRUE(step.source != step.target || step.chosen.works_in_place);
  if (const auto* chosen = step.config.get_if<fused::config>()) {
    EXPECT_LE(shape.threads, fused::block_warps(chosen->is_narrow, card.accumulator_bytes()) * warp_size);
    EXPECT_LE(chosen->kernel.teams, fused::max_teams);
    EXPECT_GE(chosen->kernel.loading_teams, 1);
    for (const tile::mode_step& each : chosen->kernel.steps) {
      EXPECT_GE(each.groups_at_once, 1);
    }
  }
  if (const auto* chosen = step.config.get_if<row::config>()) {
    const row::parameters& kernel = chosen->kernel;
    EXPECT_GE(shape.cluster_blocks * kernel.slices.divisor, std::max(kernel.last.in, kernel.last.out));
    EXPECT_GE(shape.threads, row::max_cluster_rows);
  }
}

TEST(plan, random_rows_fit_the_clusters_that_there_are) {
  test::rng random(2);
  int row_passes = 0;
  for (int i = 0; i < 200; ++i) {
    const index_t most = random.pick({4, 8, 16, 32});
    std::vector<leaf> factors(random.between(3, 7));
    std::generate(factors.begin(), factors.end(),
                  [&] { return dense(most - random.between(0, 3), most - random.between(0, 3)); });
    target card = steered(i % 3 == 0 ? hopper_float : i % 3 == 1 ? hopper_double : hopper_complex_double, {"row"});
    card.max_cluster_blocks = static_cast<int>(random.pick({2, 8}));
    for (const auto& step : plan(vectors_problem(factors, random.pick({1, 100, 5000})), card).passes) {
      expect_within_limits(step, card);
      row_passes += step.config.get_if<row::config>() != nullptr ? 1 : 0;
    }
  }
  EXPECT_GT(row_passes, 30);
}

TEST(plan, random_problems_apply_each_factor_once_within_the_limits) {
  test::rng random(1);
  for (int i = 0; i < 100; ++i) {
    const bool is_sum = random.one_in(4);
    vectors_problem job(random_factors(random, is_sum), random.pick({1, 7, 4096}), random.one_in(2));
    job.is_sum = is_sum;
    job.reads_y = random.one_in(2);
    for (const target& fair : {hopper_float, hopper_complex_double, ampere_half, turing_double}) {
      const target card = steered(fair, {"", random.one_in(2) ? random.bits() : 0, 200});
      const plan made(job, card);
      SCOPED_TRACE(testing::Message() << "problem " << i << ":\n" << describe(made));
      std::vector<int> uses(job.leaf_count);
      for (const tile::factor_view& each : made.factors) {
        ++uses[each.number];
      }
      for (int f = 0; f < job.leaf_count; ++f) {
        EXPECT_EQ(uses[f], job.leaves[f].kind == leaf_kind::identity ? 0 : 1);
      }
      buffer latest = buffer::x;
      for (const auto& step : made.passes) {
        EXPECT_EQ(step.source, is_sum ? buffer::x : latest);
        latest = step.target;
        expect_within_limits(step, card);
      }
      EXPECT_EQ(latest, buffer::y);

      job.x_misalignment = job.y_misalignment = card.element_bytes % vector_bytes;
      EXPECT_EQ(plan(job, card).workspace_bytes, made.workspace_bytes);
      job.x_misalignment = job.y_misalignment = 0;
    }
  }
}

}  // namespace
}  // namespace kronkit::detail::kron_matmul
