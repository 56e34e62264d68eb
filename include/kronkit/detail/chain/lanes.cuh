// Ordered products across the lanes of a warp, of any trivially copyable value. Only neighbours are combined, and
// nothing is padded with a unit, which would turn an Inf into NaN in entries that do not depend on it.
#pragma once

#include <kronkit/detail/core/config.hpp>
#include <kronkit/detail/core/integer.hpp>

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::chain {

/// CUB's shuffles move an item of bytes one byte at a time, and their header adds a second to each compilation.
template <class Value, class Shuffle>
KRONKIT_DEVICE Value shuffle_words(Value value, Shuffle shuffle) {
  std::uint32_t words[ceil_div(sizeof(Value), 4U)] = {};
  std::memcpy(words, &value, sizeof(Value));
  KRONKIT_UNROLL
  for (std::uint32_t& word : words) {
    word = shuffle(word);
  }
  std::memcpy(static_cast<void*>(&value), words, sizeof(Value));
  return value;
}

/// Neighbouring lanes that each hold one factor.
struct factor_lanes {
  int lane;                   ///< Within the group.
  int count;                  ///< The lanes before this one hold a factor; the rest only take part in the shuffles.
  int reach = warp_size;      ///< At least `count`, and the same in the whole warp.
  int width = warp_size;      ///< Groups begin at multiples of this power of two.
  unsigned mask = all_lanes;  ///< The lanes of the warp that exist.

  template <class Value>
  [[nodiscard]] KRONKIT_DEVICE Value from_lane(const Value& value, int source) const {
    return shuffle_words(value, [&](std::uint32_t word) { return __shfl_sync(mask, word, source, width); });
  }

  template <class Value>
  [[nodiscard]] KRONKIT_DEVICE Value from_earlier(const Value& value, int distance) const {
    return shuffle_words(value, [&](std::uint32_t word) { return __shfl_up_sync(mask, word, distance, width); });
  }

  /// The product of the factors up to this lane's own.
  template <class Value, class Combine>
  [[nodiscard]] KRONKIT_DEVICE Value prefix(Value value, Combine combine) const {
    KRONKIT_NO_UNROLL
    for (int distance = 1; distance < reach; distance *= 2) {
      const Value earlier = from_earlier(value, distance);
      if (lane >= distance && lane < count) {
        value = combine(earlier, value);
      }
    }
    return value;
  }

  /// In lane 0, the product of all factors.
  template <class Value, class Combine>
  [[nodiscard]] KRONKIT_DEVICE Value reduce(Value value, Combine combine) const {
    KRONKIT_UNROLL
    for (int distance = 1; distance < reach; distance *= 2) {
      const Value later =
          shuffle_words(value, [&](std::uint32_t word) { return __shfl_down_sync(mask, word, distance, width); });
      // In a full warp the lanes past the end compute nonsense that nobody reads, which spares the test.
      if (count == warp_size || lane + distance < count) {
        value = combine(value, later);
      }
    }
    return value;
  }
};

}  // namespace kronkit::detail::chain
