// The planner and the kernels' parameters, without a kernel.
#include <kronkit/detail/kron_matmul/fused_layout.hpp>
#include <kronkit/detail/kron_matmul/odd_layout.hpp>
#include <kronkit/detail/kron_matmul/plan.hpp>
#include <kronkit/detail/kron_matmul/row_layout.hpp>
#include <kronkit/detail/kron_matmul/strip_layout.hpp>

#include <tests/support/random.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace kronkit::detail::factorwise {
namespace {

constexpr machine hopper_float{132, 227 * 1024, unit_kind::fp64, 4, 8, 8, false, true, true};
constexpr machine hopper_double{132, 227 * 1024, unit_kind::fp64, 8, 8, 8, false, true, true};
constexpr machine hopper_complex_double{132, 227 * 1024, unit_kind::fp64, 16, 16, 16, true, true, true};
constexpr machine ampere_half{108, 163 * 1024, unit_kind::half, 2, 2, 4, false, false, false};
constexpr machine turing_double{40, 64 * 1024, unit_kind::plain, 8, 8, 8, false, true, false};

machine without_clusters(machine card) {
  card.has_clusters = false;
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
    const index_t stride = interleaved ? vectors : 1;
    indices.push_back({in, out, stride, stride, 0, static_cast<int>(factors_.size()), false});
    indices.push_back({vectors, vectors, interleaved ? 1 : in, interleaved ? 1 : out, 0, 0, false});
  }

 private:
  std::vector<leaf> factors_;
};

index_t spare_elements(const plan& made) {
  return made.spare_elements[0] + made.spare_elements[1] + made.spare_elements[2];
}

TEST(plan, fuses_small_factors_into_few_passes) {
  EXPECT_EQ(plan(vectors_problem(squares(3, 8), 100000), hopper_float).passes.size, 1);
  EXPECT_EQ(plan(vectors_problem(squares(2, 64), 100000), hopper_float).passes.size, 1);
  EXPECT_EQ(plan(vectors_problem(squares(11, 2), 1), hopper_float).passes.size, 1);
  EXPECT_EQ(plan(vectors_problem(squares(6, 8), 1024), hopper_float).passes.size, 2);
  EXPECT_EQ(plan(vectors_problem(squares(4, 16), 1024, true), hopper_float).passes.size, 2);
}

TEST(plan, a_cluster_takes_long_rows_in_one_pass_if_they_are_contiguous) {
  for (const auto& [count, size] : {std::pair{5, 8}, {4, 14}, {4, 16}, {3, 30}, {3, 31}, {3, 32}}) {
    SCOPED_TRACE(testing::Message() << count << " factors of size " << size);
    for (const machine& card : {hopper_float, hopper_double}) {
      const plan made(vectors_problem(squares(count, size), 1024), card);
      ASSERT_EQ(made.passes.size, 1);
      EXPECT_EQ(made.passes[0].kernel, kernel_kind::row);
    }
    EXPECT_EQ(plan(vectors_problem(squares(count, size), 1024), without_clusters(hopper_double)).passes.size, 2);
    EXPECT_EQ(plan(vectors_problem(squares(count, size), 1024, true), hopper_double).passes[0].kernel,
              kernel_kind::fused);
  }
}

/// For the last pass, from and to `address`.
strip_launch strips_for(const problem& job, const machine& card, const void* address = nullptr) {
  const plan made(job, card);
  const pass& last = made.passes[made.passes.size - 1];
  axis_list axes;
  find_axes(job, made.modes, last, axes);
  strip_pass kernel;
  return allows_stand_in(card, made.modes, last) ? describe_strip(job, card, last, axes, address, address, kernel)
                                                 : strip_launch{};
}

TEST(plan, strips_take_full_factors_on_many_rows_side_by_side) {
  const auto expect_strips = [](const problem& job, const machine& card) {
    const strip_launch launch = strips_for(job, card);
    EXPECT_GE(launch.blocks, card.multiprocessors);
    EXPECT_GE(launch.threads, max_block_strips);
    EXPECT_LE(launch.shared_bytes, card.shared_bytes);
  };
  expect_strips(vectors_problem(squares(5, 8), 1024, true), hopper_float);
  expect_strips(vectors_problem(squares(8, 8), 16), hopper_double);
  expect_strips(vectors_problem(squares(12, 4), 1), hopper_complex_double);
  expect_strips(vectors_problem({dense(14, 16), dense(15, 14)}, 5002, true), hopper_complex_double);
}

TEST(plan, strips_leave_all_else_to_the_fused_kernel) {
  const auto takes = [](std::vector<leaf> factors, index_t vectors, bool interleaved = true) {
    return strips_for(vectors_problem(std::move(factors), vectors, interleaved), hopper_float).blocks > 0;
  };
  const leaf eight = dense(8, 8);
  ASSERT_TRUE(takes(squares(3, 8), 8192));
  EXPECT_FALSE(takes(squares(3, 8), 8192, false));
  EXPECT_FALSE(takes(squares(3, 8), 8196));
  EXPECT_FALSE(takes(squares(3, 8), 1024));
  EXPECT_FALSE(takes(squares(3, 7), 8192));
  EXPECT_FALSE(takes(squares(2, 8), 8192));
  EXPECT_FALSE(takes({eight, identity(2), eight, eight}, 8192));
  EXPECT_FALSE(takes({diagonal(1), eight, eight, eight}, 8192));
  EXPECT_FALSE(takes({eight, eight, eight, identity(40)}, 8192, false));

  vectors_problem job(squares(3, 8), 8192, true);
  alignas(sector_bytes) const float sector[8] = {};
  EXPECT_EQ(strips_for(job, hopper_float, sector + 4).blocks, 0);
  EXPECT_EQ(strips_for(job, turing_double).blocks, 0);
  job.is_sum = true;
  EXPECT_EQ(strips_for(job, hopper_float).blocks, 0);
}

/// A letter for each pass: whether the odd kernel takes it in rows or in strips, or leaves it.
std::string odd_passes(const problem& job) {
  const plan made(job, hopper_float);
  std::string letters;
  for (const pass& step : made.passes) {
    axis_list axes;
    find_axes(job, made.modes, step, axes);
    odd_pass kernel;
    const odd_launch launch = step.kernel == kernel_kind::fused && allows_stand_in(hopper_float, made.modes, step)
                                  ? describe_odd(job, hopper_float, step, axes, kernel)
                                  : odd_launch{};
    EXPECT_LE(launch.threads, odd_tuning_for(launch.is_large).warps * warp_size);
    letters += launch.blocks == 0 ? '-' : kernel.width == 1 ? 'r' : 's';
  }
  return letters;
}

TEST(plan, the_odd_kernel_takes_small_odd_factors_that_fill_its_lanes) {
  EXPECT_EQ(odd_passes(vectors_problem(squares(7, 7), 100)), "rs");
  EXPECT_EQ(odd_passes(vectors_problem(squares(5, 17), 100)), "rs");
  EXPECT_EQ(odd_passes(vectors_problem(squares(5, 19), 100)), "-s");
  EXPECT_EQ(odd_passes(vectors_problem({dense(7, 7), dense(11, 11)}, 10001, true)), "s");
  EXPECT_EQ(odd_passes(vectors_problem(squares(2, 17), 10001, true)), "s");
}

TEST(plan, the_odd_kernel_leaves_all_else_to_the_fused_kernel) {
  for (const std::vector<leaf>& factors :
       {squares(2, 15), squares(2, 18), squares(2, 21), squares(4, 3), squares(1, 17),
        std::vector{dense(17, 15), dense(17, 17)}, std::vector{dense(7, 7), dense(17, 17)},
        std::vector{dense(17, 17), identity(2), dense(17, 17)},
        std::vector{diagonal(3), dense(17, 17), dense(17, 17)}}) {
    EXPECT_EQ(odd_passes(vectors_problem(factors, 10001, true)).find('s'), std::string::npos) << factors[0].rows;
  }
  EXPECT_EQ(odd_passes(vectors_problem(squares(2, 17), 10240, true)), "-") << "its strips are aligned";
  vectors_problem job(squares(2, 17), 10001, true);
  job.reads_y = true;
  EXPECT_EQ(odd_passes(job), "-");
}

TEST(plan, a_tile_that_is_one_run_goes_in_vectors_at_any_alignment) {
  const vectors_problem job(squares(2, 33), 4097);
  const plan made(job, hopper_float);
  alignas(vector_bytes) const float words[4] = {};
  for (const int target_offset : {1, 2}) {
    fused_pass kernel;
    describe_fused(job, hopper_float, made.modes, made.passes[0], words + 1, words + target_offset, kernel);
    EXPECT_TRUE(kernel.load.is_stretch);
    EXPECT_EQ(kernel.store.is_stretch, target_offset == 1);
  }
}

TEST(plan, identities_and_diagonals_take_no_pass) {
  const leaf gate = dense(2, 2);
  vectors_problem job({gate, identity(1 << 20), diagonal(1 << 10), gate, identity(1 << 12)}, 1);
  job.in_place = true;
  const plan made(job, hopper_complex_double);
  EXPECT_EQ(made.passes.size, 1);
  EXPECT_EQ(spare_elements(made), 0);
}

TEST(plan, without_clusters_a_sum_takes_as_few_passes_as_the_product) {
  for (const auto& [count, size] : {std::pair{3, 12}, {12, 2}, {24, 2}, {6, 8}, {4, 16}, {2, 64}, {3, 256}}) {
    vectors_problem job(squares(count, size), 4096);
    const int product = plan(job, without_clusters(hopper_float)).passes.size;
    job.is_sum = true;
    EXPECT_LE(plan(job, hopper_float).passes.size, product) << count << " terms of size " << size;
  }
}

TEST(plan, short_runs_are_not_worth_a_pass_less_if_it_reads_y_too) {
  vectors_problem job(squares(2, 32), 65536, true);
  EXPECT_EQ(plan(job, hopper_float).passes.size, 1);
  job.reads_y = true;
  EXPECT_EQ(plan(job, hopper_float).passes.size, 2);
}

TEST(plan, shrinks_before_it_grows) {
  const vectors_problem job({dense(4, 1000), dense(1000, 4)}, 10);
  const plan made(job, hopper_float);
  ASSERT_EQ(made.passes.size, 2);
  EXPECT_EQ(made.passes[0].applies, mode_set{1});
  EXPECT_EQ(spare_elements(made), 4 * 4 * 10);
}

TEST(plan, square_factors_need_a_buffer_only_for_beta_or_a_gemm) {
  vectors_problem job(squares(5, 32), 16);
  EXPECT_EQ(spare_elements(plan(job, hopper_float)), 0);
  job.reads_y = true;
  EXPECT_EQ(spare_elements(plan(job, hopper_float)), index_t{16} << 25);
  EXPECT_EQ(spare_elements(plan(vectors_problem(squares(3, 200), 1), hopper_float)), 200 * 200 * 200);
}

TEST(plan, only_the_later_terms_of_a_sum_need_a_buffer_for_their_passes) {
  const auto spare_for = [](std::initializer_list<int> starts) {
    std::vector<leaf> factors = squares(6, 32);
    for (int i = 0; i < 6; ++i) {
      factors[i].starts_term = std::find(starts.begin(), starts.end(), i) != starts.end();
    }
    vectors_problem job(factors, 4, true);
    job.is_sum = true;
    return spare_elements(plan(job, hopper_float));
  };
  EXPECT_EQ(spare_for({0}), 0);
  EXPECT_EQ(spare_for({0, 1, 5}), 0);
  EXPECT_EQ(spare_for({0, 3}), index_t{4} << 30);
}

TEST(plan, real_factors_up_to_160_need_no_buffer) {
  for (index_t size = 2; size <= 160; ++size) {
    EXPECT_EQ(spare_elements(plan(vectors_problem(squares(3, size), 16), hopper_float)), 0) << size;
    EXPECT_EQ(spare_elements(plan(vectors_problem(squares(3, size), 16), hopper_double)), 0) << size;
  }
}

TEST(plan, only_real_factors_that_fill_shared_memory_take_the_column_kernel) {
  const auto kernel = [](index_t size, const machine& card) {
    return plan(vectors_problem(squares(1, size), 4096), card).passes[0].kernel;
  };
  EXPECT_EQ(kernel(80, hopper_float), kernel_kind::fused);
  EXPECT_EQ(kernel(81, hopper_float), kernel_kind::column);
  EXPECT_EQ(kernel(160, hopper_double), kernel_kind::column);
  EXPECT_EQ(kernel(161, hopper_double), kernel_kind::gemm);
  EXPECT_EQ(kernel(160, hopper_complex_double), kernel_kind::gemm);
  EXPECT_EQ(kernel(128, turing_double), kernel_kind::gemm);
}

// Such tiles would rather leave room in L1, or span the whole first axis.
TEST(plan, big_factors_stay_fused_on_runs_that_are_not_aligned) {
  constexpr machine hopper_complex_float{132, 227 * 1024, unit_kind::fp64, 8, 16, 16, true, true, true};
  constexpr machine hopper_int{132, 227 * 1024, unit_kind::plain, 4, 4, 4, false, true, true};
  for (const auto& [size, card] : {std::pair{95, hopper_complex_float}, {125, hopper_int}}) {
    const plan made(vectors_problem(squares(2, size), 4097), card);
    for (const pass& step : made.passes) {
      EXPECT_EQ(step.kernel, kernel_kind::fused) << size;
    }
  }
}

TEST(plan, half_factors_stay_fused_beside_the_old_values) {
  constexpr machine hopper_half{132, 227 * 1024, unit_kind::half, 2, 2, 4, false, false, true};
  for (index_t size = 65; size <= 160; ++size) {
    for (const index_t vectors : {4096, 4097}) {
      vectors_problem job(squares(1, size), vectors, true);
      job.reads_y = true;
      EXPECT_EQ(plan(job, hopper_half).passes[0].kernel, kernel_kind::fused) << size << ", " << vectors << " vectors";
    }
  }
}

TEST(plan, steps_use_lanes_and_blocks_where_the_sizes_allow) {
  using kinds = std::vector<step_kind>;
  const auto steps = [](std::vector<leaf> factors, const machine& card) {
    const vectors_problem job(std::move(factors), 4096);
    const plan made(job, card);
    fused_pass kernel;
    describe_fused(job, card, made.modes, made.passes[0], nullptr, nullptr, kernel);
    kinds found;
    for (const tile_step& step : kernel.steps) {
      found.push_back(step.kind);
    }
    return found;
  };
  EXPECT_EQ(steps(squares(2, 7), hopper_float), (kinds{step_kind::lanes, step_kind::lanes}));
  EXPECT_EQ(steps(squares(2, 7), hopper_double), (kinds{step_kind::fragments, step_kind::fragments}));
  EXPECT_EQ(steps(squares(2, 24), ampere_half), (kinds{step_kind::blocks_along, step_kind::blocks_across}));
  EXPECT_EQ(steps(squares(2, 20), ampere_half), (kinds{step_kind::fragments, step_kind::fragments}));
}

TEST(plan, workspace_grows_linearly_with_the_rows) {
  const std::vector<leaf> factors{dense(300, 200), dense(7, 9), dense(50, 40)};
  EXPECT_EQ(spare_elements(plan(vectors_problem(factors, 10000), hopper_float)),
            10 * spare_elements(plan(vectors_problem(factors, 1000), hopper_float)));
}

TEST(radix, takes_digits_of_numbers_of_any_size) {
  const index_t sizes[] = {1, 3, 1000, INT32_MAX, index_t{1} << 31, (index_t{1} << 40) + 7};
  for (const index_t base : sizes) {
    for (const index_t number : sizes) {
      index_t rest = number;
      EXPECT_EQ(radix::of(base).take_digit(rest), number % base);
      EXPECT_EQ(rest, number / base);
    }
  }
}

std::vector<leaf> random_factors(test::rng& random, bool square) {
  std::vector<leaf> factors;
  const index_t most = random.pick({2, 4, 9, 40, 200});
  for (index_t size = 1; factors.size() < max_factors && size < index_t{1} << 32 && !random.one_in(20);) {
    const index_t n = random.between(1, most);
    const leaf matrix = dense(square || random.one_in(2) ? n : random.between(1, most), n);
    factors.push_back(random.one_in(5) ? identity(n) : random.one_in(4) ? diagonal(n) : matrix);
    size *= std::max(matrix.rows, n);
  }
  factors.push_back(dense(3, 3));
  return {factors.end() - std::min<index_t>(static_cast<index_t>(factors.size()), max_factors), factors.end()};
}

void expect_within_limits(const problem& job, const machine& card, const plan& made, const pass& step) {
  fused_pass kernel;
  const fused_launch launch = describe_fused(job, card, made.modes, step, nullptr, nullptr, kernel);
  EXPECT_LE(launch.shared_bytes, card.shared_bytes);
  EXPECT_LE(launch.threads, fused_warps(launch.is_narrow, card.sum_bytes) * warp_size);
  EXPECT_GE(kernel.teams, 1);
  EXPECT_LE(kernel.teams, max_teams);
  EXPECT_GE(kernel.loading_teams, 1);
  for (const tile_step& each : kernel.steps) {
    EXPECT_GE(each.groups_at_once, 1);
  }
}

TEST(plan, random_rows_fit_their_clusters) {
  test::rng random(2);
  int row_passes = 0;
  for (int i = 0; i < 300; ++i) {
    const index_t most = random.pick({4, 8, 16, 32});
    std::vector<leaf> factors(random.between(3, 7));
    std::generate(factors.begin(), factors.end(),
                  [&] { return dense(most - random.between(0, 3), most - random.between(0, 3)); });
    const vectors_problem job(factors, random.pick({1, 100, 5000}));
    const machine& card = i % 3 == 0 ? hopper_float : i % 3 == 1 ? hopper_double : hopper_complex_double;
    const plan made(job, card);
    for (const pass& step : made.passes) {
      if (step.kernel == kernel_kind::row) {
        row_pass kernel;
        const row_launch launch = describe_row(job, card, made.modes, step, nullptr, nullptr, kernel);
        EXPECT_LE(launch.shared_bytes, card.shared_bytes);
        EXPECT_LE(launch.cluster_blocks, max_cluster_blocks);
        EXPECT_GE(launch.cluster_blocks * kernel.slices.divisor, std::max(kernel.last.in, kernel.last.out));
        EXPECT_GE(launch.threads, max_cluster_rows);
        ++row_passes;
      }
    }
  }
  EXPECT_GT(row_passes, 30);
}

// Its trial sees the extents of X, and here the earlier passes change them.
TEST(plan, a_pass_fits_if_its_trial_did) {
  vectors_problem job({dense(119, 64), dense(103, 103), dense(8, 34)}, 17);
  job.reads_y = true;
  const plan made(job, hopper_complex_double);
  for (const pass& step : made.passes) {
    if (step.kernel == kernel_kind::fused) {
      expect_within_limits(job, hopper_complex_double, made, step);
    }
  }
}

bool fits_one_block(const machine& card, const plan& made, const pass& step) {
  return std::all_of(made.modes.begin(), made.modes.end(), [&](const mode& m) {
    return (m.bit & step.applies) == 0 || m.kind != leaf_kind::dense || m.out <= card.gemm().outputs();
  });
}

TEST(plan, random_problems_apply_each_factor_once_within_the_limits) {
  test::rng random(1);
  for (int i = 0; i < 150; ++i) {
    const bool is_sum = random.one_in(4);
    vectors_problem job(random_factors(random, is_sum), random.pick({1, 7, 4096}), random.one_in(2));
    job.is_sum = is_sum;
    job.reads_y = random.one_in(2);
    for (const machine& card : {hopper_float, hopper_complex_double, ampere_half, turing_double}) {
      SCOPED_TRACE(testing::Message() << "problem " << i << ", elements of " << card.element_bytes << " bytes");
      const plan made(job, card);
      mode_set pending = 0;
      for (const mode& m : made.modes) {
        pending |= m.kind == leaf_kind::identity ? 0 : m.bit;
      }
      buffer latest = buffer::x;
      for (const pass& step : made.passes) {
        EXPECT_EQ(step.applies & ~pending, 0);
        EXPECT_EQ(step.source, is_sum ? buffer::x : latest);
        pending &= ~step.applies;
        latest = step.target;
        if (step.kernel == kernel_kind::gemm) {
          EXPECT_TRUE(step.source != step.target || fits_one_block(card, made, step));
        } else if (step.kernel == kernel_kind::fused) {
          expect_within_limits(job, card, made, step);
        }
      }
      EXPECT_EQ(pending, 0);
      EXPECT_EQ(latest, buffer::y);
    }
  }
}

}  // namespace
}  // namespace kronkit::detail::factorwise
