#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/tensor.hpp>

#include <cstdint>
#include <string>
#include <type_traits>

namespace kronkit::detail {

/// A named tensor without its types, so that the checks compile once. It points into the tensor that it describes.
struct operand {
  const char* name;
  int number = -1;  ///< Which of several, as in "factor 2".
  const void* data;
  index_t element_bytes;
  index_t alignment;
  int rank;
  const index_t* extent;
  const index_t* stride;

  /// `shown_rank` leaves out the indices that were added in front of the user's own.
  template <class T, int Rank>
  operand(const char* name, const tensor<T, Rank>& t, int shown_rank = Rank)
      : name(name),
        data(t.data),
        element_bytes(sizeof(T)),
        alignment(alignof(real_t<std::remove_const_t<T>>)),
        rank(shown_rank),
        extent(t.extent + (Rank - shown_rank)),
        stride(t.stride + (Rank - shown_rank)) {}

  [[nodiscard]] bool empty() const {
    for (int i = 0; i < rank; ++i) {
      if (extent[i] == 0) {
        return true;
      }
    }
    return false;
  }

  /// "X (3 x 4)"
  [[nodiscard]] std::string describe() const {
    std::string text = std::string(name) + (number < 0 ? "" : " " + std::to_string(number)) + " (";
    for (int i = 0; i < rank; ++i) {
      text += (i == 0 ? "" : " x ") + std::to_string(extent[i]);
    }
    return text + ")";
  }

  /// Bytes from the first element to just past the last. Saturates.
  [[nodiscard]] index_t span_bytes() const {
    index_t span = element_bytes;
    for (int i = 0; i < rank; ++i) {
      const index_t step = saturating_product(stride[i], element_bytes);
      span += smaller(saturating_product(extent[i] - 1, step), INT64_MAX - span);
    }
    return span;
  }
};

}  // namespace kronkit::detail
