// Where the elements of a test's tensor lie in its allocation.
#pragma once

#include <tests/support/random.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace kronkit::test {

using shape = std::vector<index_t>;

index_t element_count(const shape& extents);

struct layout {
  shape extents;
  shape strides;
  index_t offset = 0;  ///< Of the first element from a 256-byte boundary, in units of the element's alignment.

  /// The place of each element, with the last index running fastest.
  [[nodiscard]] std::vector<index_t> places() const;

  /// "3x4 strides 1,5 offset 1"
  [[nodiscard]] std::string describe() const;
};

/// Row-major, without gaps.
layout packed(const shape& extents);

/// Like `packed`, but with the last two indices column-major.
layout packed_by_columns(const shape& extents);

/// Row-major, with up to four unused elements before it and after each row.
layout with_gaps_between_rows(rng& random, const shape& extents);

/// Half of the draws are packed and aligned, by rows or by columns. The others may permute, pad, stride and offset.
layout random_layout(rng& random, const shape& extents);

/// Gives about half of the first `indices` a stride of 0, and makes the values that then share a place equal.
template <class T>
void repeat_some(rng& random, std::size_t indices, layout& where, std::vector<T>& values) {
  layout sources = packed(where.extents);
  for (std::size_t i = 0; i < indices; ++i) {
    if (random.one_in(2)) {
      where.strides[i] = sources.strides[i] = 0;
    }
  }
  std::size_t next = 0;
  for (const index_t source : sources.places()) {
    values[next++] = values[static_cast<std::size_t>(source)];
  }
}

}  // namespace kronkit::test
