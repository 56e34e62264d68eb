// The streaming planner, on sizes that no emulated kernel could reach.
#include <kronkit/detail/streaming/plan.hpp>
#include <tests/support/random.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <vector>

namespace kronkit::detail::streaming {
namespace {

alignas(256) std::array<float, 4096> memory;

/// A packed output, the fastest axis first. Each factor is packed too, over the axes that it lists.
product packed_job(const std::vector<index_t>& extents, const std::vector<std::vector<int>>& factors) {
  product job(memory.data());
  index_t stride = 1;
  for (const index_t extent : extents) {
    job.add_axis(extent, stride);
    stride *= extent;
  }
  for (const std::vector<int>& followed : factors) {
    stride = 1;
    for (const int i : followed) {
      job.axes[i].stride[job.factors.size()] = stride;
      stride *= extents[i];
    }
    job.factors.push_back({memory.data()});
  }
  return job;
}

full_plan plan_of(product job) {
  simplify(job);
  return plan_sweep(job, {132, 50 << 20});
}

/// For each output element: its offset, the offsets of its two entries, and the first factor's gap.
void list_elements(const product& job, std::vector<std::array<index_t, 4>>& all) {
  const auto start = [](const void* data) { return static_cast<const float*>(data) - memory.data(); };
  for (index_t n = 0; n < job.element_count(); ++n) {
    std::array<index_t, 4> element{start(job.output), start(job.factors[0].data), start(job.factors[1].data),
                                   job.factors[0].gap};
    index_t rest = n;
    for (const axis& each : job.axes) {
      const index_t i = rest % each.extent;
      rest /= each.extent;
      element[0] += i * each.output_stride;
      element[1] += i * each.stride[0];
      element[2] += i * each.stride[1];
      element[3] += each.gap_factor == 0 ? i * each.gap_sign : 0;
    }
    all.push_back(element);
  }
}

TEST(StreamingPlan, PartsCoverAJobOnceWithinTheLimit) {
  test::rng random(1);
  for (int repeat = 0; repeat < 50; ++repeat) {
    const index_t n = random.between(1, 7);
    product job = packed_job({random.between(1, 7), n, random.between(1, 7), n}, {{3}});
    job.set_diagonal(3, 1, random.between(-1, 1));
    job.factors.push_back({memory.data()});
    job.axes[0].stride[1] = random.between(0, 90);
    job.axes[2].stride[1] = 1;

    std::vector<std::array<index_t, 4>> whole;
    std::vector<std::array<index_t, 4>> in_parts;
    list_elements(job, whole);
    const index_t limit = random.between(2, 300);
    for_each_part(job, limit, [&](const product& part) {
      const std::size_t first = in_parts.size();
      list_elements(part, in_parts);
      for (std::size_t operand = 0; operand < 3; ++operand) {
        EXPECT_LT(in_parts.back()[operand] - in_parts[first][operand], limit);
      }
    });
    std::sort(in_parts.begin(), in_parts.end());
    EXPECT_EQ(in_parts, whole);
  }
}

TEST(StreamingPlan, MergesAxesThatAllOperandsContinue) {
  EXPECT_EQ(plan_of(packed_job({7, 1, 9, 11}, {{0, 1, 2, 3}, {0, 1, 2, 3}})).digit_count, 1);
  EXPECT_EQ(plan_of(packed_job({7, 1, 9, 11}, {{0, 1, 2, 3}, {0, 1, 2}})).digit_count, 2);
}

TEST(StreamingPlan, KeepsAFilterInRegistersOverOddRows) {
  const full_plan plan = plan_of(packed_job({1001, 100'000}, {{0, 1}, {0}}));
  EXPECT_EQ(plan.moving_count, 1);
  EXPECT_EQ(plan.period.divisor % 1001, 0U);
  EXPECT_EQ(plan.period.divisor % 8, 0U);
}

TEST(StreamingPlan, ReadsAHugeFactorOnceBesideATinyOne) {
  const full_plan plan = plan_of(packed_job({5000, 3, 5000, 3}, {{1, 3}, {0, 2}}));
  EXPECT_GE(plan.steps, 4U);
  EXPECT_LT(plan.piece.divisor, plan.line_threads) << "the lines run side by side";
  ASSERT_EQ(plan.ahead.count, 1);
  const read_ahead::stream& stream = plan.ahead.streams[0];
  const index_t fetched = plan.blocks() * fetching_blocks / plan.ahead.round_blocks.divisor * stream.piece_256ths / 256;
  EXPECT_EQ(stream.vectors, 5000 * 5000 / 4);
  EXPECT_LT(std::abs(fetched - stream.vectors), stream.vectors / 100) << "fetching keeps pace with reading";
}

TEST(StreamingPlan, ThreadNumbersStayBelowTwoToThe31) {
  test::rng random(2);
  for (int repeat = 0; repeat < 2000; ++repeat) {
    std::vector<index_t> extents(4);
    index_t room = max_launch_offset;
    for (index_t& extent : extents) {
      extent = std::min(room, random.pick({2, 3, random.between(1, 100), random.between(1, room)}));
      room /= extent;
    }
    product job = packed_job(extents, {{0, 2}, {1, 3}});
    job.element_bytes = job.real_bytes = random.pick({2, 4, 8, 16});
    const full_plan plan = plan_of(job);
    EXPECT_LT(plan.blocks() * block_threads, index_t{1} << 31);
    EXPECT_GE(index_t{plan.line_threads} * plan.steps * (vector_bytes / job.element_bytes), plan.line_length);
  }
}

}  // namespace
}  // namespace kronkit::detail::streaming
