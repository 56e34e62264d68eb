// Products of every element type against the reference: seeded random cases, and shapes that steer the planner.
#include <tests/kron_matmul/product_case.hpp>
#include <tests/support/testing.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

using factor_list = std::vector<factor_spec>;

factor_list squares(index_t n, std::size_t count) { return {count, square(n)}; }

/// Often one of the sizes at which kernels change what they do.
index_t draw_size(rng& random, index_t most) {
  const index_t size = random.pick({random.between(1, 6), random.between(2, 12), random.between(7, 40),
                                    random.pick({2, 4, 8}), random.pick({8, 16, 32}), 4 * random.between(1, 16),
                                    random.pick({16, 32, 64, 128}) + random.between(-1, 1), random.between(1, 160)});
  return size <= most ? size : random.between(1, std::max<index_t>(most, 1));
}

class Products : public testing::TestWithParam<std::string> {
 protected:
  Products() : random(seed()) {}

  static std::uint64_t seed() {
    std::uint64_t hash = 0;
    for (const char letter : std::string(testing::UnitTest::GetInstance()->current_test_info()->name())) {
      hash = hash * 131 + static_cast<std::uint64_t>(letter);
    }
#ifdef KRONKIT_EMULATOR
    hash += static_cast<std::uint64_t>(emulator::played_architecture());  // Four cards see four times the cases.
#endif
    return hash + static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
  }

  /// Dense factors, square or not, and as many vectors as bring X to at most about `elements`.
  product_case draw_shape(index_t elements, bool is_square, index_t most_factors = 6) {
    product_case job;
    const index_t budget = random.pick({elements / 32, elements / 4, elements});
    const bool all_alike = random.one_in(3);
    index_t room = budget;
    for (index_t left = random.between(1, most_factors); left > 0 && (room > 1 || job.factors.empty()); --left) {
      const index_t in = draw_size(random, room);
      factor_spec next = dense(is_square || random.one_in(3) ? in : draw_size(random, room), in);
      if (all_alike && !job.factors.empty() && std::max(job.factors[0].in, job.factors[0].out) <= room) {
        next = job.factors[0];
      }
      job.factors.push_back(next);
      room /= std::max(next.in, next.out);
    }
    std::swap(job.factors.front(), job.factors[random.bits() % job.factors.size()]);
    job.vectors = random.one_in(2) ? draw_size(random, room) : random.between(1, std::max<index_t>(room, 1));
    return job;
  }

  /// Moves some of the vectors into a batch, in which factors may be each entry's own.
  void draw_batch(product_case& job, index_t own_one_in) {
    job.batch = random.between(1, std::min<index_t>(job.vectors + 1, 20));
    job.vectors = random.one_in(3) ? 1 : (job.vectors + job.batch - 1) / job.batch;
    for (factor_spec& f : job.factors) {
      f.batched = f.kind != factor_kind::identity && random.one_in(own_one_in);
      job.shared_x = job.shared_x || (f.batched && random.one_in(6));
    }
  }

  void draw_kinds(product_case& job) {
    for (factor_spec& f : job.factors) {
      if (random.one_in(2)) {
        f = random.one_in(2) ? identity_of(f.in) : diagonal_of(f.in);
      }
    }
  }

  /// Draws all that leaves the shape alone.
  void draw_form(product_case& job) {
    const bool all_real = random.one_in(5);
    for (factor_spec& f : job.factors) {
      f.conjugated = random.one_in(4);
      f.real = all_real || random.one_in(8);
    }
    job.layout = static_cast<storage>(random.pick({0, 1, 2, 2, 2, 3}));
    job.on_left = job.as_grid || random.one_in(2);
    job.shared_x = job.shared_x && !job.as_grid;
    job.conjugated_x = !job.shared_x && !job.as_grid && random.one_in(5);
    job.transposed_operator = random.one_in(4);
    job.conjugated_operator = random.one_in(4);
    job.has_alpha = random.one_in(2);
    job.has_beta = random.one_in(3);
    const index_t length = job.in();
    job.in_place = !job.shared_x && !job.as_grid && length == job.out() && random.one_in(3);
    job.lends_workspace = random.one_in(3);
    job.sparse = GetParam().find("16") != std::string::npos && random.one_in(2);
  }

  /// Most cases are small enough for the kernel for small calls. A 1 x 1 identity sends them to the planner instead.
  void check(product_case job) {
    if (!job.sum && !job.as_grid && job.factors.size() < 64 && !random.one_in(4)) {
      job.factors.push_back(identity_of(1));
    }
    EXPECT_TRUE(is_right(GetParam(), job, random));
  }

  /// Stops at the first failure.
  void check_drawn(index_t count, const std::function<product_case()>& draw) {
    for (index_t i = 0; i < count && !HasFailure(); ++i) {
      product_case job = draw();
      draw_form(job);
      check(job);
    }
  }

  /// On a GPU in both packed layouts and in two drawn forms; on a slow device in one of these.
  void check_forms(product_case job) {
    const index_t only = random.between(0, 3);
    for (index_t form = 0; form < 4; ++form) {
      job.layout = form == 0 ? storage::contiguous_vectors : storage::interleaved_vectors;
      if (form >= 2) {
        draw_form(job);
      }
      if (!is_slow_device() || form == only) {
        check(job);
      }
    }
  }

  void check_forms(const factor_list& factors, index_t vectors) { check_forms({factors, vectors}); }

  rng random;
  const index_t cases = scaled(10, 40);
  const index_t typical = scaled(8192, 65536);
};

TEST_P(Products, OfSquareFactors) {
  check_drawn(cases, [&] { return draw_shape(typical, true); });
}

TEST_P(Products, OfRectangularFactors) {
  check_drawn(cases, [&] { return draw_shape(typical, false); });
}

TEST_P(Products, InBatchesWithSharedAndOwnFactors) {
  check_drawn(cases, [&] {
    product_case job = draw_shape(typical / 2, random.one_in(2));
    draw_batch(job, random.pick({1, 2, 100}));
    return job;
  });
}

TEST_P(Products, WithIdentitiesAndDiagonals) {
  check_drawn(cases, [&] {
    product_case job = draw_shape(typical, random.one_in(2));
    draw_kinds(job);
    if (random.one_in(3)) {
      draw_batch(job, 2);
    }
    return job;
  });
}

TEST_P(Products, OfKroneckerSums) {
  check_drawn(cases, [&] {
    product_case job = draw_shape(typical, true);
    job.sum = true;
    if (random.one_in(3)) {
      draw_kinds(job);
    }
    if (random.one_in(3)) {
      draw_batch(job, 2);
    }
    return job;
  });
}

TEST_P(Products, OnGridsWithAnyStrides) {
  for (index_t i = 0; i < cases && !HasFailure(); ++i) {
    const bool is_square = random.one_in(2);
    product_case job = draw_shape(typical, is_square, 3);
    job.as_grid = true;
    job.sum = is_square && random.one_in(3);
    if (random.one_in(4)) {
      draw_kinds(job);
    }
    draw_batch(job, 4);
    job.vectors = 1;
    draw_form(job);
    job.in_place = is_square && random.one_in(3);
    check(job);
  }
}

// These are small enough for the reference to form the operator entry by entry.
TEST_P(Products, WithEveryFeatureEqualTheExplicitMatrix) {
  check_drawn(2 * cases, [&] {
    const bool sum = random.one_in(3);
    product_case job;
    for (index_t room = 32; room > 1 && (job.factors.empty() || !random.one_in(5));) {
      const index_t in = random.between(1, std::min<index_t>(room, 4));
      job.factors.push_back(dense(sum ? in : random.between(1, std::min<index_t>(room, 4)), in));
      room /= std::max(in, job.factors.back().out);
    }
    job.sum = sum;
    job.vectors = random.between(1, 6);
    draw_kinds(job);
    draw_batch(job, 3);
    for (std::size_t i = 1; i < job.factors.size(); ++i) {
      job.factors[i].nested = random.one_in(4);
    }
    return job;
  });
}

TEST_P(Products, KeepInfAndNanToTheResultsThatDependOnThem) {
  if (GetParam().front() == 'i') {
    GTEST_SKIP() << "integers are always finite";
  }
  check_drawn(cases, [&] {
    product_case job = draw_shape(typical / 4, random.one_in(2), 4);
    job.sum = job.in() == job.out() && random.one_in(3) &&
              std::all_of(job.factors.begin(), job.factors.end(), [](auto& f) { return f.in == f.out; });
    job.vectors += 2;
    job.non_finite = static_cast<int>(random.between(1, 2));
    if (random.one_in(2)) {
      draw_kinds(job);
    }
    return job;
  });
  for (const factor_list& factors :
       {factor_list{square(3), square(5), square(7)}, factor_list{dense(9, 6), square(13)},
        factor_list{square(2), identity_of(2), square(2), diagonal_of(2)}, factor_list{dense(131, 165)}}) {
    product_case job{factors, 6};
    job.non_finite = 1;
    check_forms(job);
  }
}

TEST_P(Products, OfEmptyOperands) {
  check_drawn(cases, [&] {
    product_case job = draw_shape(256, false);
    factor_spec& victim = job.factors[random.bits() % job.factors.size()];
    index_t* const sizes[] = {&victim.in, &victim.in, &victim.out, &job.vectors, &job.batch};
    *sizes[random.between(0, 4)] = 0;
    return job;
  });
}

TEST_P(Products, ThatTakeSeveralPasses) {
  check_forms(squares(8, 5), scaled(1, 5));
  check_forms(squares(2, scaled(15, 17)), 1);
  check_forms(squares(3, scaled(9, 10)), 2);
  check_forms(squares(32, 3), scaled(1, 4));
  check_forms({dense(3, 40), dense(50, 2), square(6), dense(7, 33)}, 3);
  if (!is_slow_device()) {
    check_forms(squares(16, 4), 3);
    check_forms(squares(128, 2), 3);
    check_forms({square(5), square(25), square(2), square(11), square(20)}, 2);
  }
}

TEST_P(Products, ThatAreSquareOnlyAsAWholeWorkInPlace) {
  for (const bool has_beta : {false, true}) {
    for (const factor_list& factors :
         {factor_list{dense(2, 3), dense(3, 2)}, factor_list{dense(4, 70), square(9), dense(70, 4)}}) {
      product_case job{factors, 3};
      job.in_place = true;
      job.has_beta = has_beta;
      check(job);
    }
  }
}

TEST_P(Products, OfSumsWhoseTermsAreProducts) {
  product_case job{{square(5), dense(4, 6), dense(6, 4), square(3), diagonal_of(7)}, 3};
  job.sum = job.factors[2].nested = job.factors[4].nested = true;
  check_forms(job);

  // A first term of several passes runs through Y, and needs no workspace.
  product_case long_term{{square(2), square(20), square(24), square(24)}, 5};
  long_term.sum = long_term.factors[2].nested = long_term.factors[3].nested = true;
  for (const bool in_place : {false, true}) {
    long_term.layout = storage::interleaved_vectors;
    long_term.in_place = in_place;
    check(long_term);
  }
}

// Idle multiprocessors share out the outputs of as many factors as they can, the last of them unevenly.
TEST_P(Products, OfOneOrTwoShortVectors) {
  for (index_t i = 0; i < cases && !HasFailure(); ++i) {
    product_case job{{}, random.between(1, 2)};
    for (index_t left = random.between(2, 5); left > 0; --left) {
      job.factors.push_back(dense(random.between(1, 6), random.between(1, 4)));
    }
    draw_form(job);
    EXPECT_TRUE(is_right(GetParam(), job, random));
  }
}

// These sizes leave no room for X beside the factor. Even sizes are moved in pairs.
TEST_P(Products, WithAFactorThatFillsSharedMemory) {
  const bool is_real_floating = GetParam() == "f32" || GetParam() == "f64";
  check_drawn(is_real_floating ? scaled(12, 60) : 1, [&] {
    const index_t unit = random.pick({1, 2, 2});
    const auto draw = [&](index_t least, index_t most) { return unit * random.between(least / unit, most / unit); };
    const index_t out = draw(82, 160);
    product_case job{{dense(out, random.one_in(2) ? out : draw(66, 180))}, draw(2, random.pick({12, 200}))};
    job.sum = job.in() == out && random.one_in(4);
    if (random.one_in(2)) {
      const index_t n = draw(2, 6);
      job.factors.insert(job.factors.begin() + random.between(0, 1), random.one_in(2) ? diagonal_of(n) : square(n));
      job.vectors = draw(2, 12);
    }
    if (random.one_in(3)) {
      draw_batch(job, 2);
    }
    job.non_finite = is_real_floating && random.one_in(6) ? 1 : 0;
    return job;
  });
  if (is_real_floating) {
    check_forms({square(88)}, scaled(1100, 40'000));  // Each warp gets several tiles.
  }
}

bool has_row_kernel(const std::string& type) { return type == "f32" || type == "f64" || type.front() == 'c'; }

// Rows past the size of a tile go to a cluster of blocks. There is a build for each eight sizes, and odd sizes take
// another way in and out.
TEST_P(Products, OfRowsThatFillACluster) {
  if (!has_row_kernel(GetParam())) {
    GTEST_SKIP() << "only real and complex floats and doubles use clusters";
  }
  struct row_shape {
    factor_list factors;
    bool has_beta = false;  ///< Not drawn: with a beta, some shapes are better off in two passes.
  };
  const factor_list ragged{square(8), square(8), square(8), square(8), square(7)};
  const std::map<std::string, std::vector<row_shape>> shapes = {
      {"f32", {{squares(8, 5), true}, {squares(16, 4)}, {squares(15, 4)}, {squares(32, 3), true}, {squares(31, 3)}}},
      {"f64",
       {{squares(8, 5)},
        {squares(16, 4), true},
        {squares(13, 4)},
        {squares(24, 3), true},
        {squares(32, 3)},
        {squares(29, 3), true}}},
      {"c64", {{squares(8, 5)}, {squares(16, 3), true}}},
      {"c128", {{squares(8, 5), true}, {squares(4, 6)}, {ragged}}}};
  for (const auto& [factors, has_beta] : shapes.at(GetParam())) {
    product_case job{factors};
    job.vectors = scaled(90'000, 2'000'000) / job.in() + 1;
    job.has_alpha = random.one_in(2);
    job.has_beta = has_beta;
    job.in_place = random.one_in(2);
    job.conjugated_x = random.one_in(3);
#ifdef KRONKIT_EMULATOR
    const std::size_t before = emulator::cluster_launch_count();
    check(job);
    EXPECT_EQ(emulator::cluster_launch_count() - before, emulator::played_architecture() == 90 ? 1U : 0U)
        << factors.size() << " factors of " << factors.back().in;
#else
    check(job);
#endif
  }
}

TEST_P(Products, OfLongRowsWithMixedSizes) {
  const bool is_complex = GetParam().front() == 'c';
  for (index_t left = has_row_kernel(GetParam()) ? scaled(10, 24) : 1; left > 0 && !HasFailure(); --left) {
    const index_t most = random.pick({8, 16, is_complex ? 8 : random.pick({24, 32})});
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
    job.non_finite = has_row_kernel(GetParam()) && random.one_in(6) ? 1 : 0;
    draw_form(job);
    job.layout = random.one_in(2) ? storage::contiguous_vectors : storage::offset_vectors;
    check(job);
  }
}

// A cluster takes only so many rows, and then makes way for another.
TEST_P(Products, OfManyMoreRowsThanClusters) {
  if (GetParam() != "f32") {
    GTEST_SKIP() << "all types share out their rows alike";
  }
  check({squares(8, 4), scaled(131, 2000)});
}

// Three real factors of 8, or two complex ones near 16, go to the strip kernel if their rows lie side by side and
// two buffers fit the card. The rows are other vectors, or a faster index. The last strip is usually narrower.
TEST_P(Products, OfManyRowsSideBySide) {
  const bool is_complex = GetParam().front() == 'c';
  for (index_t left = has_row_kernel(GetParam()) ? scaled(4, 6) : 1; left > 0 && !HasFailure(); --left) {
    const auto near_16 = [&] { return dense(random.between(14, 16), random.between(14, 16)); };
    product_case job{squares(8, 3)};
    if (is_complex) {
      job.factors = left % 3 == 0 ? squares(4, 4) : left % 3 == 1 ? squares(16, 2) : factor_list{near_16(), near_16()};
    }
    const index_t sector = GetParam() == "f32" ? 8 : GetParam() == "c128" ? 2 : 4;
    const index_t rows =
        sector * (random.between(25, 32) + (on_emulator ? 0 : 500));  // A strip for each multiprocessor.
    const bool are_vectors = random.one_in(2);
    job.vectors = are_vectors ? rows : 2;
    job.factors.push_back(identity_of(are_vectors ? 1 : rows));
    job.non_finite = has_row_kernel(GetParam()) && random.one_in(4) ? 1 : 0;
    draw_form(job);
    job.layout = are_vectors ? storage::interleaved_vectors : storage::contiguous_vectors;
    check(job);
  }
}

// The same as a later pass, which runs backwards and in place.
TEST_P(Products, OfRowsSideBySideInSeveralPasses) {
  if (!has_row_kernel(GetParam())) {
    GTEST_SKIP() << "only real and complex floats and doubles go in strips";
  }
  const bool is_complex = GetParam().front() == 'c';
  product_case job{is_complex ? squares(16, 2) : squares(8, 3), scaled(2, 12)};
  job.factors.push_back(square(is_complex ? 96 : 128));
  job.factors.push_back(identity_of(scaled(1, 4)));
  check(job);
}

// A block takes only so many strips, and then makes way for another.
TEST_P(Products, OfManyMoreStripsThanBlocks) {
  if (GetParam() != "c128") {
    GTEST_SKIP() << "all types share out their strips alike";
  }
  check({squares(16, 2), 3100, 1, storage::interleaved_vectors});
}

// For floats these go to the odd kernel, which has code for each size: first as whole rows, then side by side.
TEST_P(Products, OfSmallOddSizes) {
  if (GetParam() != "f32") {
    GTEST_SKIP() << "only floats have a kernel for odd sizes";
  }
  const auto check_odd = [&](factor_list factors, index_t vectors, storage layout, index_t batch = 1) {
    product_case job{std::move(factors), vectors, batch};
    job.non_finite = random.one_in(4) ? 1 : 0;
    draw_form(job);
    job.has_beta = false;
    job.layout = layout;
    check(job);
  };
  const index_t more_tiles = on_emulator ? 0 : 140;  // Each multiprocessor must have one, under a sanitizer too.
  for (const factor_list& factors : {squares(5, 5), squares(7, 4), squares(9, 4), squares(17, 3),
                                     factor_list{square(11), square(7), square(9), square(7)}}) {
    check_odd(factors, random.between(3, 6) + more_tiles,
              random.one_in(2) ? storage::contiguous_vectors : storage::offset_vectors);
  }
  for (const factor_list& factors : {squares(5, 3), squares(7, 3), squares(9, 2), squares(17, 2),
                                     factor_list{square(7), square(11)}, factor_list{square(19), square(17)}}) {
    check_odd(factors, 2 * random.between(60, 63) + 1 + 32 * more_tiles, storage::interleaved_vectors);
  }
  check_odd(squares(7, 4), 2 + more_tiles, storage::contiguous_vectors, 2);
  check_odd(squares(9, 2), 63 + 32 * more_tiles, storage::interleaved_vectors, 2);
  check_odd(squares(7, 7), on_emulator ? 1 : 2, storage::contiguous_vectors);
  check_odd(squares(7, 4), scaled(385, 17001), storage::contiguous_vectors);  // Two rows for all blocks but one.
}

// The last output is then worked out on its own, and a tile of whole vectors starts anywhere in a vector.
TEST_P(Products, OfSizesOnePastAFragment) {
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

// Tiles of 16-bit values move in 8 x 8 blocks where the sizes allow.
TEST_P(Products, OfSizesInEights) {
  check_drawn(GetParam().find("16") != std::string::npos ? cases : 2, [&] {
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

TEST_P(Products, WithBigFactors) {
  check_forms({square(129)}, 5);
  check_forms({dense(170, 200), square(3)}, 2);
  check_forms({square(2), dense(33, 272)}, 8);
  check_forms({diagonal_of(1000), square(4)}, 2);
  if (!is_slow_device()) {
    check_forms({square(256)}, 264);
    check_forms({square(160), dense(136, 192)}, 1);
  }
  check_drawn(scaled(1, 6), [&] {
    const index_t n = random.pick({random.between(129, 300), 8 * random.between(17, 36)});
    product_case job{{square(n), square(random.between(1, 5))}, random.between(1, scaled(4, 12))};
    std::swap(job.factors[0], job.factors[random.between(0, 1)]);
    job.sum = random.one_in(3);
    draw_batch(job, 3);
    return job;
  });
}

TEST_P(Products, WithOneFactorOfAMillionEntries) {
  KRONKIT_NEEDS_GPU();
  check({{square(1000)}, 200});
  check({{dense(997, 1013)}, 131, 1, storage::interleaved_vectors});
}

TEST_P(Products, OfSixtyFourFactors) {
  factor_list factors = squares(1, 64);
  for (std::size_t i = 1; i < factors.size(); i += 7) {
    factors[i] = i % 3 == 0 ? dense(1, 3) : square(2);
  }
  if (GetParam() == "f16") {  // The product of 55 random scalars is below its range.
    std::replace_if(factors.begin() + 8, factors.end(), [](auto& f) { return f.in == 1; }, identity_of(1));
  }
  check_forms(factors, 2);
}

TEST_P(Products, OfAGateOnEachQubit) {
  const index_t qubits = scaled(12, 16);
  for (index_t qubit = 0; qubit < qubits; ++qubit) {
    product_case job{{identity_of(index_t{1} << qubit), square(2), identity_of(index_t{1} << (qubits - 1 - qubit))}};
    job.in_place = true;
    check(job);
  }
}

// Every block of a full card gets several tiles, and the last tile is partial.
TEST_P(Products, OfManyMoreTilesThanBlocks) {
  const std::vector<factor_list> shapes = {squares(8, 3), squares(32, 2), {square(10), dense(7, 9)}, squares(16, 3)};
  const factor_list& factors = shapes[random.bits() % shapes.size()];
  product_case job{factors};
  job.vectors = scaled(100'000, 6'000'000) / job.in() + 1;
  job.layout = random.one_in(2) ? storage::contiguous_vectors : storage::interleaved_vectors;
  check(job);
}

INSTANTIATE_TEST_SUITE_P(, Products, testing::ValuesIn(built_types()), [](const auto& type) { return type.param; });

}  // namespace
}  // namespace kronkit::test
