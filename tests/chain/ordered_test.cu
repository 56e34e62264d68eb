// ordered_reduce, ordered_scan and ordered_suffix on items of awkward sizes and alignments.
#include <kronkit/chain.cuh>
#include <tests/chain/chains.hpp>

#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

namespace kronkit::test {
namespace {

/// x -> scale x + shift for each of the shifts, modulo the word. Odd scales keep every factor visible.
template <class Word, int Shifts, std::size_t Alignment = alignof(Word)>
struct alignas(Alignment) affine {
  Word scale;
  Word shifts[Shifts];

  static affine unit() { return {1, {}}; }

  static affine random_one(rng& random) {
    affine f{static_cast<Word>(random.bits() | 1U), {}};
    for (Word& shift : f.shifts) {
      shift = static_cast<Word>(random.bits());
    }
    return f;
  }

  bool operator==(const affine& other) const { return std::memcmp(this, &other, sizeof(affine)) == 0; }
};

struct then {
  template <class Word, int Shifts, std::size_t Alignment>
  KRONKIT_HOST_DEVICE auto operator()(affine<Word, Shifts, Alignment> f,
                                      const affine<Word, Shifts, Alignment>& g) const {
    f.scale = static_cast<Word>(f.scale * g.scale);
    for (int i = 0; i < Shifts; ++i) {
      f.shifts[i] = static_cast<Word>(f.shifts[i] * g.scale + g.shifts[i]);
    }
    return f;
  }
};

template <class Item>
void check_item_type(index_t longest) {
  rng random(sizeof(Item));
  for (const index_t count : {index_t{0}, index_t{1}, index_t{19}, longest / 9, longest}) {
    const index_t batch = count < 20 ? 11 : random.between(1, 2);
    std::vector<Item> values;
    std::vector<Item> prefixes;
    std::vector<Item> totals;
    for (index_t b = 0; b < batch; ++b) {
      Item so_far = Item::unit();
      for (index_t k = 0; k < count; ++k) {
        values.push_back(Item::random_one(random));
        prefixes.push_back(so_far = then{}(so_far, values.back()));
      }
      totals.push_back(so_far);
    }
    std::vector<Item> suffixes = values;
    for (index_t i = batch * count - 2; i >= 0; --i) {
      suffixes[i] = (i + 1) % count == 0 ? values[i] : then{}(values[i], suffixes[i + 1]);
    }
    const auto items = output(random_layout(random, {batch, count}), values);
    const auto out = output<Item>(random_layout(random, {batch}));
    const auto outs = output<Item>(random_layout(random, {batch, count}));
    SCOPED_TRACE(items.where().describe());
    ordered_reduce(items.template view<2>(), out.template view<1>(), then{}, Item::unit());
    ordered_suffix(items.template view<2>(), outs.template view<2>(), then{});
    EXPECT_TRUE(outs.read() == suffixes);
    ordered_scan(items.template view<2>(), outs.template view<2>(), then{});
    ordered_scan(items.template view<2>(), items.template view<2>(), then{});
    EXPECT_TRUE(out.read() == totals);
    EXPECT_TRUE(outs.read() == prefixes);
    EXPECT_TRUE(items.read() == prefixes);
  }
}

TEST(ordered, takes_three_bytes) { check_item_type<affine<std::uint8_t, 2>>(scaled(15'000, 1'000'000)); }
TEST(ordered, takes_twenty_bytes) { check_item_type<affine<std::uint32_t, 4>>(scaled(4000, 1'000'000)); }
TEST(ordered, takes_a_wide_alignment) { check_item_type<affine<std::uint64_t, 3, 32>>(scaled(2000, 1'000'000)); }
TEST(ordered, takes_the_largest_item) { check_item_type<affine<std::uint64_t, 63>>(scaled(300, 20'000)); }

TEST(ordered, shares_a_batch_of_one) {
  using item = affine<std::uint8_t, 2>;
  const item first{3, {1, 2}};
  const item both{15, {12, 10}};
  const auto items = output<item>(packed({1, 2}), {first, {5, {7, 0}}});
  const auto out = output<item>(packed({3}));
  const auto outs = output<item>(packed({2, 2}));
  ordered_reduce(items.view<2>(), out.view<1>(), then{}, item::unit());
  ordered_scan(items.view<2>(), outs.view<2>(), then{});
  ordered_scan(row_major(items.data(), 2), items.view<2>(), then{});
  EXPECT_TRUE(out.read() == std::vector(3, both));
  EXPECT_TRUE(outs.read() == (std::vector{first, both, first, both}));
  EXPECT_TRUE(items.read() == (std::vector{first, both})) << "in place, as a vector and as a row";
}

/// Has no default constructor.
struct span_of {
  int first;
  int last;

  KRONKIT_HOST_DEVICE span_of(int first, int last) : first(first), last(last) {}
};

/// Has state, and is not const. It joins only neighbours, and marks anything else.
struct join {
  int step;

  KRONKIT_HOST_DEVICE span_of operator()(span_of a, span_of b) {  // NOLINT(readability-make-member-function-const)
    return a.last + step == b.first ? span_of(a.first, b.last) : span_of(-1, -1);
  }
};

TEST(ordered, combines_only_neighbours_in_a_lent_workspace) {
  const int count = 10'000;
  std::vector<int> ends;
  for (int k = 0; k < count; ++k) {
    ends.insert(ends.end(), {3 * k, 3 * k});
  }
  const auto given = input(packed({2 * count}), ends);
  const auto found = output<int>(packed({2}));
  const auto items = row_major(reinterpret_cast<const span_of*>(given.data()), count);
  const auto out = row_major(reinterpret_cast<span_of*>(found.data()), 1);
  const std::size_t bytes = ordered_reduce_workspace_bytes(items, out, join{3}, {0, 0});
  EXPECT_EQ(ordered_scan_workspace_bytes(items, row_major(out.data_handle(), count), join{3}), bytes);
  const auto lent = output<char>(packed({static_cast<index_t>(bytes)}));
  EXPECT_REFUSED(ordered_reduce(items, row_major(out.data_handle(), 2), join{3}, {0, 0}), "ordered_reduce", "out (2)");
  EXPECT_REFUSED(ordered_scan(items, out, join{3}), "ordered_scan", "outs (1)", "items (10000)");
  EXPECT_REFUSED(ordered_suffix(items, out, join{3}), "ordered_suffix", "outs (1)");
  ordered_reduce(items, out, join{3}, {0, 0}, {nullptr, {lent.data(), bytes}});
  EXPECT_EQ(found.read(), (std::vector<int>{0, 3 * (count - 1)}));
  EXPECT_FALSE(lent.is_untouched());
}

}  // namespace
}  // namespace kronkit::test
