#include <tests/support/layout.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>

namespace kronkit::test {
namespace {

/// The indices from the fastest to the slowest.
using index_order = std::vector<std::size_t>;

index_order matrix_order(std::size_t rank, bool by_columns) {
  index_order order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (by_columns && rank >= 2) {
    std::swap(order[0], order[1]);
  }
  return order;
}

/// `pad` turns the least stride that an index could have into the one that it gets.
template <class Pad>
layout lay_out(const shape& extents, const index_order& order, Pad pad) {
  layout result{extents, shape(extents.size())};
  index_t stride = 1;
  for (const std::size_t i : order) {
    result.strides[i] = pad(stride, i == order.front());
    stride = result.strides[i] * std::max<index_t>(extents[i], 1);
  }
  return result;
}

index_t no_padding(index_t stride, bool /*is_fastest*/) { return stride; }

std::string join(const shape& numbers, const char* separator) {
  std::string text;
  for (const index_t number : numbers) {
    text += (text.empty() ? "" : separator) + std::to_string(number);
  }
  return text;
}

}  // namespace

index_t element_count(const shape& extents) {
  return std::accumulate(extents.begin(), extents.end(), index_t{1}, [](index_t a, index_t b) { return a * b; });
}

std::vector<index_t> layout::places() const {
  if (element_count(extents) == 0) {
    return {};
  }
  std::vector<index_t> all{0};
  for (std::size_t i = 0; i < extents.size(); ++i) {
    std::vector<index_t> longer;
    longer.reserve(all.size() * static_cast<std::size_t>(extents[i]));
    for (const index_t start : all) {
      for (index_t k = 0; k < extents[i]; ++k) {
        longer.push_back(start + k * strides[i]);
      }
    }
    all = std::move(longer);
  }
  return all;
}

std::string layout::describe() const {
  return join(extents, "x") + " strides " + join(strides, ",") + " offset " + std::to_string(offset);
}

layout packed(const shape& extents) { return lay_out(extents, matrix_order(extents.size(), false), no_padding); }

layout packed_by_columns(const shape& extents) {
  return lay_out(extents, matrix_order(extents.size(), true), no_padding);
}

layout with_gaps_between_rows(rng& random, const shape& extents) {
  layout result = lay_out(extents, matrix_order(extents.size(), false), [&](index_t stride, bool is_fastest) {
    return stride + (is_fastest ? 0 : random.pick({0, 1, 2, 4}));
  });
  result.offset = random.pick({0, 1, 2, 4});
  return result;
}

layout random_layout(rng& random, const shape& extents) {
  index_order order = matrix_order(extents.size(), random.one_in(2));
  if (random.one_in(2)) {
    return lay_out(extents, order, no_padding);
  }
  if (random.one_in(4)) {
    for (std::size_t i = order.size(); i > 1; --i) {
      std::swap(order[i - 1], order[random.bits() % i]);
    }
  }
  layout result = lay_out(extents, order, [&](index_t stride, bool is_fastest) {
    if (is_fastest) {
      return random.one_in(6) ? random.between(2, 3) : stride;
    }
    return random.pick({stride, stride, stride + 1, stride + 3, stride + 4, stride / 8 * 8 + 8});
  });
  result.offset = random.pick({0, 0, 1, 1, 2, 3, 4});
  return result;
}

}  // namespace kronkit::test
