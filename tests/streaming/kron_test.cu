#include <kronkit/kron.cuh>
#include <tests/streaming/common.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace kronkit::test {
namespace {

/// A batch of explicit matrices, and the textbook operations on them.
template <class R>
struct matrices_of {
  index_t batch = 1;
  index_t rows = 1;
  index_t cols = 1;
  std::vector<R> values;

  [[nodiscard]] const R& at(index_t b, index_t i, index_t j) const { return values[(b % batch * rows + i) * cols + j]; }

  template <class Entry>
  static matrices_of from(index_t batch, index_t rows, index_t cols, Entry entry) {
    matrices_of made{batch, rows, cols, std::vector<R>(batch * rows * cols)};
    for (index_t n = 0; n < batch * rows * cols; ++n) {
      made.values[n] = entry(n / cols / rows, n / cols % rows, n % cols);
    }
    return made;
  }

  static matrices_of identity(index_t n) {
    const R one = to_reference(std::conditional_t<std::is_integral_v<R>, int, double>{1});
    return from(1, n, n, [&](index_t, index_t i, index_t j) { return i == j ? one : R{}; });
  }

  [[nodiscard]] matrices_of kron(const matrices_of& b) const {
    return from(std::max(batch, b.batch), rows * b.rows, cols * b.cols, [&](index_t n, index_t i, index_t j) {
      return at(n, i / b.rows, j / b.cols) * b.at(n, i % b.rows, j % b.cols);
    });
  }

  [[nodiscard]] matrices_of khatri_rao(const matrices_of& b) const {
    return from(std::max(batch, b.batch), rows * b.rows, cols,
                [&](index_t n, index_t i, index_t j) { return at(n, i / b.rows, j) * b.at(n, i % b.rows, j); });
  }

  [[nodiscard]] matrices_of kronecker_sum(const matrices_of& b) const {
    const matrices_of left = kron(identity(b.rows));
    const matrices_of right = identity(rows).kron(b);
    return from(std::max(batch, b.batch), left.rows, left.cols,
                [&](index_t n, index_t i, index_t j) { return left.at(n, i, j) + right.at(n, i, j); });
  }

  [[nodiscard]] matrices_of adjoint() const {
    return from(batch, cols, rows, [&](index_t n, index_t i, index_t j) { return conjugate(at(n, j, i)); });
  }

  [[nodiscard]] std::vector<R> repeated(index_t count) const {
    return from(count, rows, cols, [&](index_t n, index_t i, index_t j) { return at(n, i, j); }).values;
  }
};

template <class T>
class Kron : public testing::Test {
 protected:
  using explicit_form = matrices_of<reference_t<T>>;

  struct sample {
    factor<T> implicit;
    explicit_form exact;
  };

  template <class Stored>
  sample stored_factor(index_t rows, index_t cols, bool is_diagonal, index_t power = 0) {
    const index_t own_batch = random.one_in(2) ? batch : 1;
    random_input<Stored> made(random, is_diagonal ? shape{own_batch, rows} : shape{own_batch, rows, cols}, power);
    const shape& s = made.stored.where().strides;
    Stored* data = made.stored.data();
    sample result;
    const bool has_batch_index = own_batch > 1 || random.one_in(2);
    if (is_diagonal) {
      result.implicit =
          has_batch_index ? diagonal(made.stored.template view<2>()) : diagonal(strided(data, {rows}, {s[1]}));
    } else {
      result.implicit = has_batch_index ? factor<T>(made.stored.template view<3>())
                                        : factor<T>(strided(data, {rows, cols}, {s[1], s[2]}));
    }
    result.exact = explicit_form::from(own_batch, rows, cols, [&](index_t n, index_t i, index_t j) {
      if (is_diagonal) {
        return i == j ? made.exact[n * rows + i] : reference_t<T>{};
      }
      return made.exact[(n * rows + i) * cols + j];
    });
    memory.push_back(std::move(made.stored));
    return result;
  }

  /// Perhaps batched, real or conjugated. If `structured`, a square one may be a diagonal or an identity.
  sample random_factor(index_t rows, index_t cols, bool structured) {
    const index_t kind = structured && rows == cols ? random.between(0, 2) : 0;
    if (kind == 2) {
      return {identity<T>(rows), explicit_form::identity(rows)};
    }
    const bool flipped = random.one_in(2);
    const index_t m = flipped ? cols : rows;
    const index_t n = flipped ? rows : cols;
    const sample made =
        random.one_in(3) ? stored_factor<part_t<T>>(m, n, kind == 1) : stored_factor<T>(m, n, kind == 1);
    return flipped ? sample{adjoint(made.implicit), made.exact.adjoint()} : made;
  }

  /// An extent that takes its share of the elements that are left.
  index_t random_extent(index_t& room) {
    const index_t extent = std::min(room, random.one_in(4) ? random.between(1, 70) : random.between(1, 5));
    room /= extent;
    return extent;
  }

  template <class Case>
  void for_random_cases(Case run_case) {
    for (index_t seed = 0; seed < scaled(60, 120) && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random = rng(seed);
      memory.clear();
      batch = random.pick({1, 1, 2, 3, 37});
      run_case((seed % 20 == 0 ? scaled(40'000, 600'000) : 4000) / batch);
    }
  }

  template <class Call>
  void expect_result(const explicit_form& exact, index_t operations, Call call) {
    const auto C = output<T>(random_layout(random, {batch, exact.rows, exact.cols}));
    call(C.template view<3>());
    EXPECT_TRUE(matches(C.read(), exact.repeated(batch), rounding_bound<T>(operations))) << C.where().describe();
  }

  rng random{0};
  index_t batch = 1;
  std::vector<device_memory> memory;
};
TYPED_TEST_SUITE(Kron, all_types, by_type_name);

TYPED_TEST(Kron, RandomProducts) {
  this->for_random_cases([&](index_t room) {
    const index_t count = this->random.pick({1, 2, 2, 2, 3, 3, 4, 7, 10});
    const bool structured = this->random.one_in(2);
    factor<TypeParam> K;
    auto exact = TestFixture::explicit_form::identity(1);
    for (index_t f = 0; f < count; ++f) {
      const index_t rows = this->random_extent(room);
      const bool square = structured && rows <= room && !this->random.one_in(3);
      room /= square ? rows : 1;
      const auto next = this->random_factor(rows, square ? rows : this->random_extent(room), structured);
      K = kronecker(K, next.implicit);
      exact = exact.kron(next.exact);
    }
    this->expect_result(exact, count, [&](const auto& C) { kron(K, C); });
  });
}

TYPED_TEST(Kron, RandomSums) {
  this->for_random_cases([&](index_t elements) {
    auto room = static_cast<index_t>(std::sqrt(elements));
    const index_t count = this->random.between(1, 4);
    std::vector<factor<TypeParam>> terms;
    auto exact = TestFixture::explicit_form::from(1, 1, 1, [](auto...) { return reference_t<TypeParam>{}; });
    for (index_t t = 0; t < count; ++t) {
      const index_t m = this->random_extent(room);
      const index_t n = this->random.one_in(2) ? this->random_extent(room) : 1;
      const bool of_squares = this->random.one_in(2);  // A square term may have rectangular factors.
      const auto first = this->random_factor(m, of_squares ? m : n, true);
      const auto second = this->random_factor(n, of_squares ? n : m, true);
      terms.push_back(kronecker(first.implicit, second.implicit));
      exact = exact.kronecker_sum(first.exact.kron(second.exact));
    }
    this->expect_result(exact.adjoint(), count + 1, [&](const auto& C) { kron(adjoint(kronecker_sum(terms)), C); });
  });
}

TYPED_TEST(Kron, RandomKhatriRaoProducts) {
  this->for_random_cases([&](index_t room) {
    const index_t count = this->random.pick({1, 2, 2, 3, 6});
    const index_t cols = this->random_extent(room);
    auto first = this->random_factor(this->random_extent(room), cols, false);
    std::vector factors{first.implicit};
    for (index_t f = 1; f < count; ++f) {
      const auto next = this->random_factor(this->random_extent(room), cols, false);
      factors.push_back(next.implicit);
      first.exact = first.exact.khatri_rao(next.exact);
    }
    this->expect_result(first.exact, count, [&](const auto& C) { khatri_rao(factors, C); });
  });
}

template <class T>
class KronRange : public Kron<T> {
 protected:
  using sample = typename Kron<T>::sample;

  /// Square factors, of which some are diagonal.
  sample wild_product(index_t count, index_t& room) {
    sample product{{}, Kron<T>::explicit_form::identity(1)};
    const bool structured = this->random.one_in(3);
    for (const index_t power : wild_powers<T>(this->random, count)) {
      const index_t n = this->random_extent(room);
      const sample next = this->template stored_factor<T>(n, n, structured && this->random.one_in(2), power);
      product = {kronecker(product.implicit, next.implicit), product.exact.kron(next.exact)};
    }
    return product;
  }
};
TYPED_TEST_SUITE(KronRange, wide_range_types, by_type_name);

TYPED_TEST(KronRange, OfProductsAndSumsIsThatOfTheResult) {
  this->for_random_cases([&](index_t elements) {
    auto room = static_cast<index_t>(std::sqrt(elements));
    const index_t count = this->random.pick({3, 3, 4, 5, 9});
    const auto K = this->wild_product(count, room);
    this->expect_result(K.exact, count, [&](const auto& C) { kron(K.implicit, C); });
    const auto other = this->wild_product(4, room);
    this->expect_result(K.exact.kronecker_sum(other.exact), count + 2,
                        [&](const auto& C) { kron(kronecker_sum(K.implicit, other.implicit), C); });
  });
}

TYPED_TEST(KronRange, OfKhatriRaoProductsIsThatOfTheResult) {
  using T = TypeParam;
  this->for_random_cases([&](index_t room) {
    const index_t count = this->random.pick({3, 4, 5});
    const index_t cols = std::min(room, this->random.pick({1, 3, 64, 1000}));
    room /= cols;
    std::vector<factor<T>> factors;
    auto exact = TestFixture::explicit_form::from(1, 1, cols, [](auto...) { return to_reference(1.0); });
    for (const index_t power : wild_powers<T>(this->random, count)) {
      const auto next = this->template stored_factor<T>(this->random_extent(room), cols, false, power);
      factors.push_back(next.implicit);
      exact = exact.khatri_rao(next.exact);
    }
    this->expect_result(exact, count, [&](const auto& C) { khatri_rao(factors, C); });
  });
}

TEST(KronCase, KeepsZerosAndSubnormalsBesideHugeFactors) {
  using T = f32;
  constexpr index_t n = 1000;
  std::vector<T> entries(n, 0);
  entries[500] = 0x1p-149F;
  const auto x = input(packed({n}), entries);
  const auto a = input<T>(packed({2}), {0x1p90F, 0});
  const auto huge = row_major(a.data(), 1);
  const auto c = output<T>(packed({n}));
  kron(kronecker(huge, x.view<1>(), huge, huge), c.view<1>());
  entries[500] = 0x1p121F;
  EXPECT_EQ(c.read(), entries);
  kron(kronecker(huge, huge, huge, huge, huge, row_major(a.data() + 1, 1), x.view<1>()), c.view<1>());
  EXPECT_EQ(c.read(), std::vector<T>(n, 0));
}

TEST(KronCase, AddsTheTermsOfASumWithoutOverflow) {
  using T = f32;
  constexpr T most = 0x1.8p127F;
  const auto a = input<T>(packed({2}), {most, -most});
  const auto up = row_major(a.data(), 1, 1);
  const auto down = row_major(a.data() + 1, 1, 1);
  const auto c = output<T>(packed({3}));
  kron(kronecker_sum(down, up, up), row_major(c.data(), 1));
  kron(kronecker_sum(up, up, down), row_major(c.data() + 1, 1));
  kron(kronecker_sum(down, down), row_major(c.data() + 2, 1));
  EXPECT_EQ(c.read(), (std::vector<T>{most, most, -infinity}));
}

TEST(KronCase, TakesATransposedView) {
  using T = f32;
  const auto a = input<T>(packed({2}), {1, 2});
  const auto b = input<T>(packed({6}), {1, 2, 3, 4, 5, 6});
  const auto c = output<T>(packed({12}));
  const auto B = transposed(row_major(b.data(), 2, 3));
  kron(row_major(a.data(), 1, 2), B, row_major(c.data(), 3, 4), cudaStream_t{});
  EXPECT_EQ(c.read(), (std::vector<T>{1, 4, 2, 8, 2, 5, 4, 10, 3, 6, 6, 12}));

  const auto as_numpy = output<T>(packed({12}));
  kron(row_major(a.data(), 2), B, row_major(as_numpy.data(), 3, 4));
  EXPECT_EQ(as_numpy.read(), c.read());
  khatri_rao(row_major(a.data(), 1, 2), B, row_major(c.data(), 3, 2));
  EXPECT_EQ(c.read(), (std::vector<T>{1, 8, 2, 10, 3, 12, 4, 10, 3, 6, 6, 12}));
  EXPECT_EQ(kron_workspace_bytes(B, B, B) + khatri_rao_workspace_bytes(B, B, B), 0U);
}

TEST(KronCase, SharesABatchOfOne) {
  using T = f32;
  const auto a = input<T>(packed({1, 2, 1}), {1, 10});
  const auto b = input<T>(packed({3, 1, 1}), {2, 3, 4});
  const auto c = output<T>(packed({3, 2, 1}));
  kron(a.view<3>(), b.view<3>(), c.view<3>());
  EXPECT_EQ(c.read(), (std::vector<T>{2, 20, 3, 30, 4, 40}));
  khatri_rao(row_major(b.data(), 1, 1, 1), a.view<3>(), c.view<3>());
  EXPECT_EQ(c.read(), (std::vector<T>{2, 20, 2, 20, 2, 20}));
}

TEST(KronCase, WritesNothingForAnEmptyOperand) {
  using T = f32;
  const auto a = input<T>(packed({4}), {1, 2, 3, 4});
  const auto c = output<T>(packed({1}));
  const auto empty = row_major(static_cast<T*>(nullptr), 3, 0);
  kron(empty, row_major(a.data(), 2, 2), row_major(c.data(), 6, 0));
  kron(row_major(a.data(), 2, 2), empty, row_major(static_cast<T*>(nullptr), 6, 0));
  kron(kronecker_sum(row_major(a.data(), 2, 2), identity<T>(0)), row_major(c.data(), 0, 0));
  khatri_rao(empty, empty, row_major(c.data(), 9, 0));
  EXPECT_TRUE(c.is_untouched());
}

TEST(KronCase, TakesThinShapesAndVectors) {
  using T = f32;
  std::vector<T> ramp(100);
  std::iota(ramp.begin(), ramp.end(), 1);
  std::vector<T> expected;
  for (const T x : ramp) {
    expected.insert(expected.end(), {x, 2 * x, 3 * x});
  }
  const auto a = input(packed({100}), ramp);
  const auto check = [&](auto... extents_of_c) {
    return [&, extents_of_c...](const auto& A, const auto& B) {
      const auto c = output<T>(packed({300}));
      kron(A, B, row_major(c.data(), extents_of_c...));
      EXPECT_EQ(c.read(), expected);
    };
  };
  check(300, 1)(row_major(a.data(), 100, 1), row_major(a.data(), 3, 1));
  check(1, 300)(row_major(a.data(), 1, 100), row_major(a.data(), 1, 3));
  check(300)(row_major(a.data(), 100), row_major(a.data(), 3));
  check(300, 1)(row_major(a.data(), 100), row_major(a.data(), 3));
  check(100, 3)(row_major(a.data(), 100), row_major(a.data(), 3));
}

TEST(KronCase, TakesABatchPastAShortGridAxis) {
  using T = f32;
  constexpr index_t batch = 65'537;
  std::vector<T> ramp(batch);
  std::iota(ramp.begin(), ramp.end(), 0);
  std::vector<T> expected;
  for (const T x : ramp) {
    expected.insert(expected.end(), {x, 2 * x});
  }
  const auto a = input(packed({batch}), ramp);
  const auto c = output<T>(packed({2 * batch}));
  kron(row_major(a.data(), batch, 1, 1), row_major(a.data() + 1, 1, 2), row_major(c.data(), batch, 1, 2));
  EXPECT_EQ(c.read(), expected);
}

// Large enough that the huge factor is fetched ahead, up to its last bytes, and that lines run side by side.
TEST(KronCase, StreamsAHugeFactorOnEitherSideOfATinyOne) {
  using T = f32;
  const index_t n = scaled(1001, 2501);
  rng random(1);
  const std::vector<T> huge = random_values<T>(random, n * n);
  const std::vector<T> tiny{2, -3, 5, 7};
  const auto a = input<T>({{n * n}, {1}, 1}, huge);
  const auto b = input(packed({4}), tiny);
  const huge_array<T> c(4 * n * n);
  for (const bool huge_first : {true, false}) {
    const auto A = row_major(a.data(), n, n);
    const auto B = row_major(b.data(), 2, 2);
    kron(huge_first ? A : B, huge_first ? B : A, row_major(c.data(), 2 * n, 2 * n));
    std::vector<T> expected(4 * n * n);
    for (index_t i = 0; i < 2 * n; ++i) {
      for (index_t j = 0; j < 2 * n; ++j) {
        expected[i * 2 * n + j] = huge_first ? huge[i / 2 * n + j / 2] * tiny[i % 2 * 2 + j % 2]
                                             : tiny[i / n * 2 + j / n] * huge[i % n * n + j % n];
      }
    }
    EXPECT_TRUE(same_bits(c.read(0, 4 * n * n), expected)) << huge_first;
  }
}

TEST(KronCase, TakesNoneToSixtyFourFactors) {
  using T = f32;
  const auto a = input<T>(packed({2}), {2, 4});
  const auto c = output<T>(packed({2}));
  kron(kronecker(std::vector(64, row_major(a.data(), 2, 1, 1))), row_major(c.data(), 2, 1, 1));
  EXPECT_EQ(c.read(), (std::vector<T>{0x1p64F, infinity}));
  kron(kronecker_sum(std::vector(64, row_major(a.data(), 2, 1, 1))), row_major(c.data(), 2, 1, 1));
  EXPECT_EQ(c.read(), (std::vector<T>{128, 256}));
  khatri_rao(std::vector(64, row_major(a.data(), 1, 2)), row_major(c.data(), 1, 2));
  EXPECT_EQ(c.read(), (std::vector<T>{0x1p64F, infinity}));
  kron(factor<T>{}, row_major(c.data() + 1, 1, 1));
  EXPECT_EQ(c.read(), (std::vector<T>{0x1p64F, 1}));
}

TEST(KronCase, StructuralZerosSpreadNoInf) {
  using T = f32;
  constexpr T inf = infinity;
  const auto a = input<T>(packed({4}), {inf, -2, 3, 4});
  const auto A = row_major(a.data(), 2, 2);
  const auto c = output<T>(packed({4, 4}));
  kron(A, identity<T>(2), c.view<2>());
  EXPECT_TRUE(same_bits(c.read(), {inf, 0, -2, 0, 0, inf, 0, -2, 3, 0, 4, 0, 0, 3, 0, 4}));
  kron(diagonal(row_major(a.data() + 2, 2)), A, c.view<2>());
  EXPECT_TRUE(same_bits(c.read(), {inf, -6, 0, 0, 9, 12, 0, 0, 0, 0, inf, -8, 0, 0, 12, 16}));
  kron(kronecker_sum(A, A), c.view<2>());
  EXPECT_TRUE(same_bits(c.read(), {inf, -2, -2, 0, 3, inf, 0, -2, 3, 0, inf, -2, 0, 3, 3, 8}));
}

TEST(KronCase, RefusesBadArgumentsAndWritesNothing) {
  using T = f32;
  const auto a = input(packed({12}), std::vector<T>(12, 1));
  const auto c = output<T>(packed({64}));
  std::vector<T> on_host(16);
  const auto A = row_major(a.data(), 2, 2);
  const auto C = row_major(c.data(), 4, 4);
  EXPECT_REFUSED(kron(A, A, row_major(c.data(), 4, 3)), "kron", "C (4 x 3)", "4 x 4");
  EXPECT_REFUSED(kron(A, A, row_major(c.data(), 16)), "C (16)", "4 x 4");
  EXPECT_REFUSED(kron(A, row_major(a.data(), 3, 2, 2), row_major(c.data(), 2, 4, 4)), "factor 1 (3 x 2 x 2)", "batch");
  EXPECT_REFUSED(kron(A, row_major(c.data() + 15, 2, 2), C), "overlaps factor 1");
  EXPECT_REFUSED(kron(row_major(static_cast<T*>(nullptr), 2, 2), A, C), "factor 0", "null");
  EXPECT_REFUSED(kron(A, A, strided(c.data(), {4, 4}, {2, 1})), "overlap itself");
  EXPECT_REFUSED(khatri_rao(A, row_major(a.data(), 2, 3), C), "khatri_rao", "factor 1 (2 x 3)", "2 columns");
  EXPECT_REFUSED(khatri_rao(A, A, C), "C (4 x 4)", "4 x 2");
  EXPECT_REFUSED(khatri_rao(A, identity<T>(2), row_major(c.data(), 4, 2)), "not a stored matrix");
  EXPECT_REFUSED(khatri_rao(std::vector(0, A), C), "0 factors");
  EXPECT_REFUSED(khatri_rao(std::vector(63, A), C), "overflows");
  EXPECT_REFUSED(khatri_rao(std::vector(65, row_major(a.data(), 1, 1)), C), "limit of 64");
  if (on_emulator) {  // Some real systems can reach all host memory.
    EXPECT_REFUSED(kron(A, A, row_major(on_host.data(), 4, 4)), "C (4 x 4)", "cannot reach");
  }
  EXPECT_TRUE(c.is_untouched());
}

TEST(KronCase, OutputIndexDoesNotWrap) {
  KRONKIT_NEEDS_GPU(18);
  using T = f32;
  constexpr index_t n = 65'537;
  std::vector<T> values(2 * n);
  values[n - 1] = 2;
  values.back() = 3;
  const auto ab = input(packed({2 * n}), values);
  const huge_array<T> c(n * n);
  ASSERT_EQ(cudaMemset(c.data(), 0xff, n * n * sizeof(T)), cudaSuccess);
  kron(row_major(ab.data(), 1, n), row_major(ab.data() + n, 1, n), row_major(c.data(), 1, n * n));
  std::vector<T> expected(3 * n);
  for (index_t row = 0; row + 3 < n; row += 1023) {
    EXPECT_EQ(c.read(row * n, 3 * n), expected) << row;
  }
  expected.back() = 6;
  EXPECT_EQ(c.read((n - 3) * n, 3 * n), expected);
}

}  // namespace
}  // namespace kronkit::test
