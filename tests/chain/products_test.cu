// Seeded random chains of every type, size, layout and order against a product formed one factor at a time.
#include <kronkit/chain.cuh>
#include <tests/chain/chains.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace kronkit::test {
namespace {

enum class operation : std::uint8_t { reduce, prefix, suffix };
constexpr operation operations[] = {operation::reduce, operation::prefix, operation::suffix};

template <class T>
struct trial {
  index_t batch;
  index_t count;
  index_t n;
  std::vector<T> values;
  bool is_exact = true;
  bool repeats = false;  ///< Whether the batch and the chain may have a stride of 0.

  void check(rng& random, operation what, chain_order order) {
    const shape extents{batch, count, n, n};
    const bool is_scan = what != operation::reduce;
    const bool in_place = is_scan && !repeats && random.one_in(4);
    const bool conjugates = random.one_in(4);
    layout from = random_chain_layout(random, extents);
    repeat_some(random, repeats ? 2 : 0, from, values);
    const layout to = in_place ? from : random_chain_layout(random, is_scan ? extents : shape{batch, n, n});
    SCOPED_TRACE("operation " + std::to_string(static_cast<int>(what)) +
                 (order == later_on_left ? " left " : " right ") + from.describe() + " to " + to.describe() +
                 (in_place ? " in place" : ""));
    const auto ms = input(from, values);
    const auto ps = in_place ? output(to, values) : output<T>(to);
    const auto run = [&](const auto& source) {
      if (what == operation::reduce) {
        chain_reduce(source, ps.template view<3>(), order);
      } else if (what == operation::prefix) {
        chain_prefix(source, ps.template view<4>(), order);
      } else {
        chain_suffix(source, ps.template view<4>(), order);
      }
    };
    const auto source = (in_place ? ps : ms).template view<4>();
    conjugates ? run(conjugated(source)) : run(source);

    reference_chain<T> reference(values, n, order);
    if (conjugates) {
      reference.conjugate_all();
    }
    if (is_exact) {
      reference.exactly();
    }
    const auto expect = what == operation::reduce   ? &reference_chain<T>::product
                        : what == operation::prefix ? &reference_chain<T>::prefixes
                                                    : &reference_chain<T>::suffixes;
    std::vector<reference_t<T>> expected;
    for (index_t b = 0; b < batch; ++b) {
      (reference.*expect)(b * count, (b + 1) * count, expected);
    }
    EXPECT_TRUE(matches(ps.read(), expected, rounding_bound<T>(count * n)));
  }
};

template <class T>
void check_exact(rng& random, index_t batch, index_t count, index_t n, operation what) {
  trial<T>{batch, count, n, exact_chain<T>(random, batch * count, n)}.check(random, what, random_order(random));
}

template <class T>
class chain_products : public testing::Test {};
TYPED_TEST_SUITE(chain_products, wide_types, by_type_name);

TYPED_TEST(chain_products, of_dense_matrices_round_like_plain_multiply_adds) {
  rng random(1);
  for (index_t n = 1; n <= 32; ++n) {
    const index_t count = random.between(2, n <= 8 ? 12 : 3);
    trial<TypeParam> dense{1, count, n, random_values<TypeParam>(random, count * n * n), false};
    dense.check(random, operations[random.between(0, 2)], random_order(random));
  }
}

TYPED_TEST(chain_products, of_long_chains_keep_their_order) {
  rng random(2);
  for (const index_t n : matrix_sizes) {
    const index_t batch = random.one_in(3) ? 2 : 1;
    const index_t count = random.between(long_chain(n) / 2, long_chain(n));
    check_exact<TypeParam>(random, batch, count, n, operation::reduce);
    check_exact<TypeParam>(random, batch, count, n, random.one_in(2) ? operation::prefix : operation::suffix);
  }
}

TYPED_TEST(chain_products, of_many_short_chains_stay_apart) {
  rng random(3);
  for (index_t i = 0; i < scaled(60, 400); ++i) {
    const index_t n = random.pick({1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 11});
    const index_t count = random.pick({0, 1, 2, 3, 7, 16, 17, 33, n <= 4 ? 150 : 5});
    check_exact<TypeParam>(random, random.between(0, n <= 4 ? 37 : 6), count, n, operations[i % 3]);
  }
}

TYPED_TEST(chain_products, of_repeated_matrices_and_chains) {
  rng random(13);
  for (const index_t n : {1, 2, 4, 6, 17}) {
    for (const operation what : {operation::reduce, operation::prefix, operation::suffix, operation::suffix}) {
      const index_t count = random.between(2, long_chain(n) / 4);
      trial<TypeParam>{2, count, n, exact_chain<TypeParam>(random, 2 * count, n), true, true}.check(
          random, what, random_order(random));
    }
  }
}

TYPED_TEST(chain_products, of_segments_of_any_lengths) {
  using T = TypeParam;
  rng random(4);
  for (const index_t n : {1, 2, 3, 4, 6, 7, 16, 20}) {
    const index_t count = (n <= 4 || n >= 16 ? 3 : 1) * long_chain(n);
    const index_t chains = random.pick({1, 5, 60});
    const chain_order order = random_order(random);
    // One chain holds at least half of the matrices, and some are empty.
    std::vector<std::int32_t> offsets;
    for (index_t c = 0; c <= chains; ++c) {
      const index_t cut = c > 0 && random.one_in(8) ? -1 : random.between(0, count / 2);
      offsets.push_back(cut < 0 ? offsets.back() : static_cast<std::int32_t>(cut > count / 4 ? cut + count / 2 : cut));
    }
    std::sort(offsets.begin(), offsets.end());
    const auto values = exact_chain<T>(random, count, n);
    const auto ms = input(random_chain_layout(random, {count, n, n}), values);
    const auto cuts = input(random_layout(random, {chains + 1}), offsets);
    const auto ps = output<T>(random_chain_layout(random, {chains, n, n}));
    chain_reduce(ms.template view<3>(), segments(cuts.template view<1>()), ps.template view<3>(), order);

    reference_chain<T> reference(values, n, order);
    reference.exactly();
    std::vector<reference_t<T>> expected;
    for (index_t c = 0; c < chains; ++c) {
      reference.product(offsets[c], offsets[c + 1], expected);
    }
    EXPECT_TRUE(matches(ps.read(), expected)) << ms.where().describe() << " in " << chains;
  }
}

template <class T>
class chain_infinities : public testing::Test {};
TYPED_TEST_SUITE(chain_infinities, floating_types, by_type_name);

TYPED_TEST(chain_infinities, reach_only_what_depends_on_them) {
  using T = TypeParam;
  rng random(5);
  for (const index_t n : {2, 3, 4, 6, 11, 19}) {
    for (const bool is_last : {false, true}) {
      const index_t count = n == 6 ? 37 : n < 6 ? 21 : 10;
      std::vector<T> values(count * n * n);
      for (T& value : values) {
        value = make_value<T>((2 + random.uniform()) / static_cast<double>(2 * n), 0.01);
      }
      values[(is_last ? count - 1 : 0) * n * n + 1] = make_value<T>(std::numeric_limits<double>::infinity());
      for (const operation what : operations) {
        trial<T>{1, count, n, values, false}.check(random, what, n == 6 ? later_on_right : random_order(random));
      }
    }
  }
}

}  // namespace
}  // namespace kronkit::test
