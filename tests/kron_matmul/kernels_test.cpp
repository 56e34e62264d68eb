// Each kernel on the shapes that reach its corners. It is forced to take them, and the plan must say that it did.
#include <tests/kron_matmul/products.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

class Kernel : public Products {
 protected:
  explicit Kernel(std::string_view name) : name_(name) {}

  void check(product_case job) override {
    job.steer = {name_, random.bits(), 300};
    const outcome found = run_case(GetParam(), job, random);
    EXPECT_TRUE(found.is_right);
    EXPECT_GE(found.passes_of(std::string(name_)), 1) << found.plan;
  }

  /// Whether the card and the build run this type on an atom.
  bool runs_on(const char* atom) {
    return run_case(GetParam(), {{square(200)}}, random).plan.find(atom) != std::string::npos;
  }

 private:
  std::string_view name_;
};

struct SmallKernel : Kernel {
  SmallKernel() : Kernel("small") {}
};

// Idle multiprocessors share out the outputs of as many factors as they can, the last of them unevenly.
TEST_P(SmallKernel, OfOneOrTwoShortVectors) {
  for (index_t i = 0; i < cases && !HasFailure(); ++i) {
    product_case job{{}, random.between(1, 2)};
    index_t room = 1024;  // Shared memory holds two such intermediates of the widest type.
    for (index_t left = random.between(2, 5); left > 0; --left) {
      const index_t out = random.between(1, std::min<index_t>(room, 6));
      const index_t in = random.between(1, std::min<index_t>(room, 4));
      job.factors.push_back(dense(out, in));
      room /= std::max(in, out);
    }
    draw_form(job);
    check(job);
  }
}

TEST_P(SmallKernel, OfManyVectorsWithTheirOwnFactors) {
  check_drawn(cases, [&] {
    product_case job = draw_shape(1024, random.one_in(2), 4);
    for (factor_spec& f : job.factors) {
      f = dense(std::min<index_t>(f.out, 20), std::min<index_t>(f.in, 20));
    }
    draw_batch(job, 2);
    return job;
  });
}

struct DirectKernel : Kernel {
  DirectKernel() : Kernel("direct") {}

 protected:
  void SetUp() override {
    if (!runs_on("(dmma)") && !runs_on("(hmma)")) {
      GTEST_SKIP() << "it needs tensor cores";
    }
  }
};

// The seed decides how many warps share a sum.
TEST_P(DirectKernel, OfAnyThreeSizes) {
  check_drawn(2 * cases, [&] {
    const index_t in = random.between(1, random.pick({8, 40, 300}));
    product_case job{{dense(random.one_in(2) && in <= 100 ? in : random.between(1, 50), in)}, random.between(1, 40)};
    if (random.one_in(2)) {
      job.factors.insert(job.factors.begin() + random.between(0, 1),
                         dense(random.between(10, 14), random.between(10, 14)));
      job.vectors = job.vectors / 8 + 1;
    }
    job.batch = random.between(1, 2);
    job.non_finite = random.one_in(6) ? 1 : 0;
    return job;
  });
}

TEST_P(DirectKernel, OfSeveralTilesForEachWarp) { check_forms({square(20)}, scaled(2500, 100'000)); }

struct FusedKernel : Kernel {
  FusedKernel() : Kernel("fused") {}
};

TEST_P(FusedKernel, OfEverySimtSize) {
  for (index_t size = 2; size <= 10; ++size) {
    check_forms({square(size), identity_of(2), dense(size - 1, size)}, scaled(40, 4000));
  }
}

// The last output is then worked out on its own, and a tile of whole vectors starts anywhere in a vector.
TEST_P(FusedKernel, OfSizesOnePastAFragment) {
  check_drawn(GetParam() == "f32" ? 2 * cases : 3, [&] {
    const index_t out = 8 * random.between(2, 9) + 1;
    const index_t in = random.one_in(2) ? out : random.between(1, 80);
    product_case job{{dense(out, in), square(random.pick({3, 9, 17, 33}))}, random.between(1, scaled(9, 300))};
    std::swap(job.factors[0], job.factors[random.between(0, 1)]);
    job.sum = in == out && random.one_in(3);
    job.non_finite = GetParam() == "f32" && random.one_in(6) ? 1 : 0;
    if (random.one_in(4)) {
      draw_batch(job, 2);
    }
    return job;
  });
}

// Tiles of 16-bit values move by ldmatrix where the sizes allow.
TEST_P(FusedKernel, OfSizesInEights) {
  check_drawn(is_16_bit() ? cases : 2, [&] {
    const index_t most = random.pick({2, 5, 12});
    const auto draw = [&] { return random.one_in(6) ? random.between(3, 8 * most) : 8 * random.between(1, most); };
    product_case job{{square(draw()), square(draw())}, random.pick({1, 3, 8})};
    job.sum = random.one_in(3);
    if (!job.sum) {
      job.factors[random.between(0, 1)].out = draw();
    }
    return job;
  });
}

// Every block of a full card gets several tiles, and the last tile is partial.
TEST_P(FusedKernel, OfManyMoreTilesThanBlocks) {
  const std::vector<factor_list> shapes = {squares(8, 3), squares(32, 2), {square(10), dense(7, 9)}, squares(16, 3)};
  const factor_list& factors = shapes[random.bits() % shapes.size()];
  product_case job{factors};
  job.vectors = scaled(100'000, 6'000'000) / job.in() + 1;
  job.layout = random.one_in(2) ? storage::contiguous_vectors : storage::interleaved_vectors;
  check(job);
}

struct RowKernel : Kernel {
  RowKernel() : Kernel("row") {}

 protected:
  void SetUp() override {
    if (!runs_on("(dmma)") || detail::arch::current_device().architecture < 90 || built_architecture() < 90) {
      GTEST_SKIP() << "it needs DMMA and clusters";
    }
  }
};

// It has an instantiation for each eight sizes, and odd sizes take another way in and out.
TEST_P(RowKernel, OfEverySize) {
  const std::vector<factor_list> real = {squares(8, 5),  squares(16, 4), squares(15, 4), squares(24, 3),
                                         squares(32, 3), squares(29, 3), squares(7, 4)};
  const std::vector<factor_list> complex = {
      squares(8, 5), squares(16, 3), squares(7, 4), {square(8), square(8), square(8), square(7)}};
  for (const factor_list& factors : is_complex() ? complex : real) {
    product_case job{factors};
    job.vectors = scaled(60'000, 2'000'000) / job.in() + 1;
    job.has_alpha = random.one_in(2);
    job.has_beta = random.one_in(2);
    job.in_place = random.one_in(2);
    job.conjugated_x = random.one_in(3);
    job.imbalance = random.one_in(2) ? 100 : 0;
    check(job);
  }
}

TEST_P(RowKernel, OfLongRowsWithMixedSizes) {
  for (index_t left = scaled(10, 24); left > 0 && !HasFailure(); --left) {
    const index_t most = random.pick({8, 16, is_complex() ? 8 : random.pick({24, 32})});
    const auto draw = [&] { return most - random.pick({0, 0, 0, 1, 2, most / 4}); };
    const bool is_square = random.one_in(2);
    product_case job{{}, random.between(1, scaled(3, 6))};
    while (job.factors.size() < (most == 8 ? 5U : most == 16 ? 4U : 3U)) {
      const index_t in = draw();
      job.factors.push_back(dense(is_square ? in : draw(), in));
    }
    if (random.one_in(3)) {
      const factor_spec slowest = dense(random.between(1, 3), random.between(1, 3));
      job.factors.insert(job.factors.begin(), random.one_in(4) ? identity_of(2) : slowest);
    }
    job.non_finite = random.one_in(6) ? 1 : 0;
    draw_form(job);
    job.layout = random.one_in(2) ? storage::contiguous_vectors : storage::offset_vectors;
    check(job);
  }
}

// A cluster takes only so many rows, and then makes way for another.
TEST_P(RowKernel, OfManyMoreRowsThanClusters) {
  if (GetParam() != "f32") {
    GTEST_SKIP() << "all types share out their rows alike";
  }
  check({squares(8, 4), scaled(131, 2000)});
}

struct ColumnKernel : Kernel {
  ColumnKernel() : Kernel("column") {}

 protected:
  void SetUp() override {
    if (is_complex() || !runs_on("(dmma)")) {
      GTEST_SKIP() << "it needs real numbers on DMMA";
    }
  }
};

// Even sizes are moved in pairs.
TEST_P(ColumnKernel, WithAFactorThatFillsSharedMemory) {
  const auto room = static_cast<index_t>(detail::arch::current_device().shared_bytes_per_block / sizeof(double));
  check_drawn(scaled(12, 60), [&] {
    const index_t unit = random.pick({1, 2, 2});
    const auto draw = [&](index_t least, index_t most) { return unit * random.between(least / unit, most / unit); };
    const index_t out = draw(82, 160);
    const index_t in = std::min(random.one_in(2) ? out : draw(2, 180), room / (out + 8) / 8 * 8);
    product_case job{{dense(out, in)}, draw(2, random.pick({12, 200}))};
    if (random.one_in(2)) {
      const index_t n = draw(2, 6);
      factor_spec other = random.one_in(2) ? diagonal_of(n) : square(n);
      other.batched = in == out && random.one_in(3);
      job.factors.insert(job.factors.begin() + random.between(0, 1), other);
      job.vectors = draw(2, 12);
    }
    job.batch = random.between(1, 3);
    job.non_finite = random.one_in(6) ? 1 : 0;
    job.imbalance = random.one_in(3) && job.batch == 1 ? 100 : 0;
    return job;
  });
}

TEST_P(ColumnKernel, OfSeveralTilesForEachWarp) { check_forms({square(88)}, scaled(1100, 40'000)); }

struct WarpgroupKernel : Kernel {
  WarpgroupKernel() : Kernel("warpgroup") {}

 protected:
  void SetUp() override {
    product_case job{{square(16)}};
    job.math = math_mode::bf16x6;
    job.steer = {"warpgroup"};
    if (run_case(GetParam(), job, random).passes_of("warpgroup") == 0) {
      GTEST_SKIP() << "it needs floats and wgmma";
    }
  }

  void check(product_case job) override {
    job.math = random.one_in(3) ? math_mode::bf16x3 : math_mode::bf16x6;
    Kernel::check(job);
  }
};

// The factor stays in shared memory, or goes round the ring several times.
TEST_P(WarpgroupKernel, OfAnyThreeSizes) {
  check_drawn(2 * cases, [&] {
    const index_t unit = random.pick({1, 4});
    const auto draw = [&](index_t least, index_t most) { return unit * random.between(least / unit, most / unit); };
    const index_t in = draw(16, random.pick({64, scaled(250, 700)}));
    const index_t out = random.one_in(3) && in <= 64 ? in : draw(4, random.pick({40, scaled(140, 500)}));
    product_case job{{dense(out, in)}, draw(4, scaled(40, 500))};
    if (random.one_in(2)) {
      const index_t n = random.between(2, 5);
      const factor_spec others[] = {diagonal_of(n), identity_of(n), square(n)};
      job.factors.insert(job.factors.begin() + random.between(0, 1), others[random.between(0, 2)]);
    }
    job.non_finite = random.one_in(5) ? 1 : 0;
    job.imbalance = random.one_in(4) ? 40 : 0;
    return job;
  });
}

TEST_P(WarpgroupKernel, OfSeveralTilesForEachBlock) {
  check_forms({square(20)}, scaled(900, 60'000));
  check_forms({dense(scaled(8, 140), 700)}, scaled(400, 9000));
}

TEST_P(WarpgroupKernel, InBothPassesOfAProduct) { check_forms({dense(scaled(20, 200), 400), dense(17, 450)}, 1); }

struct GemmKernel : Kernel {
  GemmKernel() : Kernel("gemm") {}
};

// The seed makes it take any of its tiles.
TEST_P(GemmKernel, OfAnyThreeSizes) {
  check_drawn(3 * cases, [&] {
    const index_t unit = random.pick({1, 1, 8});
    const auto draw = [&](index_t most) { return unit * random.between(1, random.pick({8, 40, most}) / unit); };
    product_case job{{dense(draw(scaled(150, 600)), draw(scaled(150, 600)))}, draw(scaled(150, 600))};
    if (random.one_in(2)) {
      const index_t n = random.between(2, 5);
      job.factors.insert(job.factors.begin() + random.between(0, 1),
                         random.one_in(2) ? diagonal_of(n) : identity_of(n));
      job.vectors = job.vectors / n + 1;
    }
    if (random.one_in(4)) {
      draw_batch(job, 2);
    }
    job.non_finite = !is_integer() && random.one_in(6) ? 1 : 0;
    job.math = random.one_in(4) ? math_mode::ffma : math_mode::ieee;
    return job;
  });
}

// Edges, where some warps take the general loop beside others that interleave, and a last stage that is short.
TEST_P(GemmKernel, InterleavesItsCopies) {
  index_t interleaved = 0;
  for (index_t i = 0; i < 400 && interleaved < scaled(5, 30) && !HasFailure(); ++i) {
    const index_t unit = random.pick({1, 8});
    const auto draw = [&](index_t least, index_t most) { return unit * random.between(least / unit, most / unit); };
    const index_t in = is_16_bit() ? draw(390, 600) : draw(130, scaled(200, 600));  // It has to fill all stages.
    product_case job{{dense(draw(56, scaled(140, 600)), in)}, draw(100, scaled(140, 600))};
    job.layout = random.one_in(2) ? storage::contiguous_vectors : storage::interleaved_vectors;
    job.on_left = random.one_in(2);
    job.sparse = is_16_bit();
    job.non_finite = !is_integer() && random.one_in(4) ? 1 : 0;
    job.math = random.one_in(3) ? math_mode::ffma : math_mode::ieee;
    job.steer = {"gemm", random.bits(), 300};
    job.wanted = "interleaved";
    const outcome found = run_case(GetParam(), job, random);
    EXPECT_TRUE(found.is_right);
    interleaved += found.plan.find(job.wanted) != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(interleaved, 0);
}

TEST_P(GemmKernel, SplitsALongSum) {
  for (index_t i = 0; i < scaled(4, 20); ++i) {
    product_case job{{dense(random.between(1, 20), random.between(4000, scaled(5000, 70'000))), diagonal_of(2)},
                     random.between(1, 3)};
    draw_form(job);
    job.sparse = is_16_bit();
    job.steer = {"gemm"};
    const outcome found = run_case(GetParam(), job, random);
    EXPECT_TRUE(found.is_right);
    EXPECT_EQ(found.plan.find("K in 1;"), std::string::npos) << found.plan;
  }
}

INSTANTIATE_TEST_SUITE_P(, SmallKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, DirectKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, FusedKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, RowKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, ColumnKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, WarpgroupKernel, testing::ValuesIn(built_types()), name_of_type);
INSTANTIATE_TEST_SUITE_P(, GemmKernel, testing::ValuesIn(built_types()), name_of_type);

}  // namespace
}  // namespace kronkit::test
