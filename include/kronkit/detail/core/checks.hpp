// The argument checks that all operations share. Each throws std::invalid_argument, and none touches device memory.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/operand.hpp>
#include <kronkit/detail/core/overlap.hpp>
#include <kronkit/error.hpp>

#include <cstdint>
#include <cstdio>
#include <limits>
#include <string>
#include <type_traits>

namespace kronkit::detail {

inline constexpr std::uintptr_t least_page_bytes = 4096;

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

/// Whether an input's index fits the output's. An extent of 1 repeats.
constexpr bool broadcasts(index_t input_extent, index_t output_extent) {
  return input_extent == 1 || input_extent == output_extent;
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

/// A real number, or one part of a complex one, rounded to Real. Refuses one that would become Inf or 0.
template <class Real, class Number>
Real narrowed(const char* operation, const char* name, Number given) {
  const auto rounded = static_cast<Real>(given);
  if constexpr (std::is_floating_point_v<Number> && sizeof(Number) > sizeof(Real)) {
    const auto is_finite = [](auto x) { return (x < 0 ? -x : x) <= -std::numeric_limits<decltype(x)>::lowest(); };
    if (is_finite(rounded) != is_finite(given) || (rounded == 0) != (given == 0)) {
      char digits[32];
      static_cast<void>(std::snprintf(digits, sizeof digits, "%Lg", static_cast<long double>(given)));
      refuse(operation, std::string(name) + " holds " + digits + ", which is outside the range of " +
                            (sizeof(Real) == 4 ? "float" : "double"));
    }
  }
  return rounded;
}

/// A user's alpha or beta, for operands of canonical type T. An integer may be of any width: the result wraps around,
/// so the bits that are cut off could not change it.
template <class T, class S>
accumulator_t<T> to_scalar(const char* operation, const char* name, const S& s) {
  static_assert(std::is_arithmetic_v<S> || is_element_v<S>,
                "kronkit: alpha and beta must be real or complex numbers on the host.");
  static_assert(is_complex_v<T> || !is_complex_v<canonical_t<S>>,
                "kronkit: a complex alpha or beta cannot scale real operands.");
  static_assert(!std::is_integral_v<T> || std::is_integral_v<S>,
                "kronkit: integer operands need an integer alpha and beta.");
  using real = real_t<accumulator_t<T>>;
  const auto part = [&](auto given) { return narrowed<real>(operation, name, given); };
  if constexpr (std::is_same_v<S, float2> || std::is_same_v<S, double2>) {
    return convert<T>(complex<real>{part(s.x), part(s.y)});
  } else if constexpr (is_complex_v<canonical_t<S>>) {
    return convert<T>(complex<real>{part(s.real()), part(s.imag())});
  } else if constexpr (is_half_v<S>) {
    return convert<accumulator_t<T>>(s);
  } else {
    return convert<accumulator_t<T>>(part(s));
  }
}

}  // namespace kronkit::detail
