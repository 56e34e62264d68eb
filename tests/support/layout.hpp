// Where the elements of a test's tensor lie in its allocation.
#pragma once

#include <tests/support/random.hpp>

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

}  // namespace kronkit::test
