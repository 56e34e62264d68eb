// Whether two strided views share a byte. Their addresses meet if some multiples of their strides add up to the
// distance between them, which is a knapsack problem; but strides that nest leave only a choice or two at each step.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/operand.hpp>

#include <cstdint>
#include <numeric>

namespace kronkit::detail {

/// The sums of 0 to `count` of each of some strides, in bytes.
class stride_sums {
 public:
  void include(const operand& view) {
    for (int i = 0; i < view.rank; ++i) {
      if (view.extent[i] > 1 && view.stride[i] > 0) {
        include({static_cast<std::uint64_t>(view.stride[i] * view.element_bytes),
                 static_cast<std::uint64_t>(view.extent[i] - 1)});
      }
    }
  }

  /// False only if no sum of the terms from `first` on lies between `target - slack` and `target`.
  // NOLINTNEXTLINE(misc-no-recursion): it goes one level down for each term.
  [[nodiscard]] bool may_reach(std::uint64_t target, std::uint64_t slack, int first = 0) {
    std::uint64_t reach = slack;
    for (int i = first; i < terms_.size; ++i) {
      reach += terms_[i].reach();
    }
    if (first == terms_.size) {
      return target <= slack;
    }
    // The larger terms add up to a multiple of their common divisor, and the smaller ones must make up the rest.
    std::uint64_t divisor = 0;
    std::uint64_t smaller_reach = reach;
    for (int i = first; i < terms_.size; ++i) {
      divisor = std::gcd(divisor, terms_[i].stride);
      smaller_reach -= terms_[i].reach();
      if (target % divisor > smaller_reach) {  // NOLINT(clang-analyzer-core.DivideZero): no stride is 0.
        return false;
      }
    }
    const term& next = terms_[first];
    const std::uint64_t later_reach = reach - next.reach();
    const std::uint64_t least = target > later_reach ? (target - later_reach - 1) / next.stride + 1 : 0;
    for (std::uint64_t n = least; n <= smaller(next.count, target / next.stride); ++n) {
      if (--tries_left_ < 0 || may_reach(target - n * next.stride, slack, first + 1)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct term {
    std::uint64_t stride;
    std::uint64_t count;

    [[nodiscard]] std::uint64_t reach() const { return stride * count; }
  };

  void include(const term& next) {
    for (term& known : terms_) {
      if (known.stride == next.stride) {
        known.count += next.count;
        return;
      }
    }
    terms_.insert_sorted(next, [](const term& a, const term& b) { return a.stride > b.stride; });
  }

  fixed_list<term, 2 * 62> terms_;  // A view has fewer than 2^63 elements, so at most 62 extents above 1.
  int tries_left_ = 1 << 16;        // About a millisecond.
};

/// False only when the two certainly share no byte. Both have passed check_input.
inline bool may_overlap(const operand& a, const operand& b) {
  const auto distance =
      static_cast<index_t>(reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data));
  if (a.empty() || b.empty() || distance >= a.span_bytes() || -distance >= b.span_bytes()) {
    return false;
  }
  // Counted forward from a's first byte and backward from b's last, the offsets of a shared byte add up to this.
  const auto target = static_cast<std::uint64_t>(distance) + static_cast<std::uint64_t>(b.span_bytes() - 1);
  stride_sums sums;
  sums.include(a);
  sums.include(b);
  return sums.may_reach(target, static_cast<std::uint64_t>(a.element_bytes + b.element_bytes - 2));
}

}  // namespace kronkit::detail
