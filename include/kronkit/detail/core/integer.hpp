// Integer helpers for host and device.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda/std/bit>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail {

template <class Integer>
KRONKIT_HOST_DEVICE constexpr Integer smaller(Integer a, Integer b) {
  return b < a ? b : a;
}

template <class Integer>
KRONKIT_HOST_DEVICE constexpr Integer larger(Integer a, Integer b) {
  return a < b ? b : a;
}

template <class Integer, class Other>
KRONKIT_HOST_DEVICE constexpr Integer ceil_div(Integer n, Other divisor) {
  return static_cast<Integer>((n + divisor - 1) / divisor);
}

template <class Integer, class Other>
KRONKIT_HOST_DEVICE constexpr Integer round_up(Integer n, Other multiple) {
  return static_cast<Integer>(ceil_div(n, multiple) * multiple);
}

/// 0 for anything below 2.
constexpr int floor_log2(index_t n) { return n < 2 ? 0 : 63 - cuda::std::countl_zero(static_cast<std::uint64_t>(n)); }

KRONKIT_HOST_DEVICE bool is_aligned(const void* pointer, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

/// a * b for sizes that are not negative; INT64_MAX if that overflows.
constexpr index_t saturating_product(index_t a, index_t b) {
  constexpr index_t safe = index_t{1} << 31;
  return (a < safe && b < safe) || b == 0 || a <= INT64_MAX / b ? a * b : INT64_MAX;
}

/// Division by a run-time constant in a multiply and a shift. Both operands are below 2^31.
struct fast_divisor {
  std::uint32_t divisor = 1;
  std::uint32_t multiplier = 1U << 31;
  std::uint32_t shift = 0;

  fast_divisor() = default;
  KRONKIT_HOST_DEVICE constexpr explicit fast_divisor(index_t d) : divisor(static_cast<std::uint32_t>(d)) {
    while ((index_t{1} << shift) < d) {
      ++shift;
    }
    multiplier = static_cast<std::uint32_t>(((std::uint64_t{1} << (31 + shift)) + divisor - 1) / divisor);
  }

  [[nodiscard]] KRONKIT_HOST_DEVICE constexpr std::uint32_t quotient(std::uint32_t n) const {
    return static_cast<std::uint32_t>((static_cast<std::uint64_t>(n << 1U) * multiplier) >> 32U) >> shift;
  }

  /// Returns n % divisor and leaves the quotient in n: one digit of a mixed-radix number.
  KRONKIT_HOST_DEVICE constexpr std::uint32_t take_digit(std::uint32_t& n) const {
    const std::uint32_t rest = quotient(n);
    const std::uint32_t digit = n - rest * divisor;
    n = rest;
    return digit;
  }
};

}  // namespace kronkit::detail
