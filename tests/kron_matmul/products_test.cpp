// Products of every element type and form against the reference, on whichever kernels accept them.
#include <tests/kron_matmul/products.hpp>

#include <algorithm>

namespace kronkit::test {
namespace {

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

TEST_P(Products, OfOperandsWithStridesOfZero) {
  for (index_t i = 0; i < cases && !HasFailure(); ++i) {
    product_case job = draw_shape(typical, random.one_in(2), 3);
    job.vectors = std::min<index_t>(job.vectors, random.between(1, 4));
    job.batch = random.between(1, 3);
    if (random.one_in(3)) {
      draw_kinds(job);
    }
    draw_form(job);
    job.repeats = true;
    job.in_place = false;
    check(job);
  }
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
  if (is_integer()) {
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

// Without rescaling, two such factors in a row would leave the range of the type.
TEST_P(Products, WhoseScaleIsDividedUnevenly) {
  if (is_integer()) {
    GTEST_SKIP() << "integers have no range to leave";
  }
  // Neighbours may be off by twice this together, which the reference must hold in a double.
  const int imbalance = GetParam() == "f16" ? 10 : GetParam() == "f64" || GetParam() == "c128" ? 500 : 120;
  check_drawn(2 * cases, [&] {
    product_case job = draw_shape(4 * typical, random.one_in(2));
    if (random.one_in(3)) {
      draw_kinds(job);
    }
    job.imbalance = imbalance;
    return job;
  });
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

INSTANTIATE_TEST_SUITE_P(, Products, testing::ValuesIn(built_types()), name_of_type);

}  // namespace
}  // namespace kronkit::test
