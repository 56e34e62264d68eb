// The argument checks that all operations share. Each throws std::invalid_argument, and none touches device memory.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/error.hpp>

#include <cstdint>
#include <string>

namespace kronkit::detail {

inline constexpr std::uintptr_t least_page_bytes = 4096;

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

  /// Bytes from the first element to just past the last, counting only strides below `period`. Saturates.
  [[nodiscard]] index_t span_bytes(index_t period = INT64_MAX) const {
    index_t span = element_bytes;
    for (int i = 0; i < rank; ++i) {
      const index_t step = saturating_product(stride[i], element_bytes);
      if (step < period || period == INT64_MAX) {
        span += smaller(saturating_product(extent[i] - 1, step), INT64_MAX - span);
      }
    }
    return span;
  }
};

/// Refuses an operand that a kernel could not address: too large, null, misaligned, or not on this device.
/// Memory is mapped in whole pages, so the driver is not asked again about the page of a pointer that is `reachable`.
inline void check_input_near(const char* operation, const operand& x, const void* reachable) {
  index_t count = 1;
  for (int i = 0; i < x.rank; ++i) {
    if (x.extent[i] < 0 || x.stride[i] < 0) {
      refuse(operation, x.describe() + " has a size or stride that is negative, or overflows 63 bits");
    }
    count = saturating_product(count, x.extent[i]);
  }
  if (count == 0) {
    return;
  }
  if (count == INT64_MAX || x.span_bytes() == INT64_MAX) {
    refuse(operation, "the size of " + x.describe() + " overflows 63 bits");
  }
  if (x.data == nullptr) {
    refuse(operation, x.describe() + " is a null pointer");
  }
  if (!is_aligned(x.data, static_cast<std::size_t>(x.alignment))) {
    refuse(operation, x.describe() + " is not aligned to its element type");
  }
  const auto page = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer) / least_page_bytes; };
  if ((reachable == nullptr || page(x.data) != page(reachable)) && !arch::is_reachable(x.data)) {
    refuse(operation, x.describe() + " points to memory that the current device cannot reach");
  }
}

inline void check_input(const char* operation, const operand& x) { check_input_near(operation, x, nullptr); }

/// As check_input, and no two elements may share an address: each stride must step over all smaller ones.
inline void check_output(const char* operation, const operand& y) {
  check_input(operation, y);
  if (y.empty()) {
    return;
  }
  for (int i = 0; i < y.rank; ++i) {
    index_t reach = 0;
    for (int j = 0; j < y.rank; ++j) {
      reach += j != i && y.stride[j] <= y.stride[i] ? (y.extent[j] - 1) * y.stride[j] : 0;
    }
    if (y.extent[i] > 1 && reach >= y.stride[i]) {
      refuse(operation, "the strides of " + y.describe() + " make it overlap itself");
    }
  }
}

/// Whether both name the same elements under the same indices, as an in-place call does.
inline bool is_same_view(const operand& a, const operand& b) {
  if (a.data != b.data || a.element_bytes != b.element_bytes) {
    return false;
  }
  for (int i = 1; i <= larger(a.rank, b.rank); ++i) {
    const index_t extent = i <= a.rank ? a.extent[a.rank - i] : 1;
    if (extent != (i <= b.rank ? b.extent[b.rank - i] : 1) ||
        (extent != 1 && a.stride[a.rank - i] != b.stride[b.rank - i])) {
      return false;
    }
  }
  return true;
}

/// Whether, modulo `period` bytes, the two fall into separate windows, as side-by-side blocks of one matrix do.
inline bool is_interleaved(const operand& a, const operand& b, index_t distance, index_t period) {
  for (const operand* x : {&a, &b}) {
    for (int i = 0; i < x->rank; ++i) {
      const index_t step = x->stride[i] * x->element_bytes;
      if (step >= period && step % period != 0) {
        return false;
      }
    }
  }
  const index_t start = (distance % period + period) % period;
  return a.span_bytes(period) <= start && b.span_bytes(period) <= period - start;
}

/// False only when the two certainly share no byte. Both have passed check_input.
inline bool may_overlap(const operand& a, const operand& b) {
  const auto distance =
      static_cast<index_t>(reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data));
  if (a.empty() || b.empty() || distance >= a.span_bytes() || -distance >= b.span_bytes()) {
    return false;
  }
  for (const operand* x : {&a, &b}) {
    for (int i = 0; i < x->rank; ++i) {
      if (x->stride[i] > 0 && is_interleaved(a, b, distance, x->stride[i] * x->element_bytes)) {
        return false;
      }
    }
  }
  return true;
}

inline void check_disjoint(const char* operation, const operand& output, const operand& input) {
  if (may_overlap(output, input)) {
    refuse(operation, "the output " + output.describe() + " overlaps " + input.describe());
  }
}

/// For an input that the output may replace.
inline void check_disjoint_or_same(const char* operation, const operand& output, const operand& input) {
  if (!is_same_view(output, input)) {
    check_disjoint(operation, output, input);
  }
}

}  // namespace kronkit::detail
