// A warp's share of a wgmma, with Hopper's rounding (arXiv 2512.07004): the 16 products and the sum so far are aligned
// to the largest, with two bits more than a float has, and cut off there. Their total is cut off to a float.
#include <emulator/tensor_cores.hpp>
#include <emulator/threads.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace kronkit::emulator {
namespace {

constexpr int depth = 16;

struct lane_operands {
  int n;
  float* d;
  const std::uint32_t* a;
  const std::uint16_t* b;
  bool adds;
};

float from_bits(std::uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// A number with the power of two that its exponent stands for. A product's is the product of those of its factors.
struct term {
  double value;
  double power;

  term() = default;
  explicit term(float x) : value(x), power(from_bits(bits_of(x) & 0x7f800000U)) {}
};

float truncated_sum(term sum, const term (&a)[depth], const term (&b)[depth]) {
  double largest = sum.power;
  double exact = sum.value;
  for (int k = 0; k < depth; ++k) {
    largest = std::max(largest, a[k].power * b[k].power);
    exact += a[k].value * b[k].value;
  }
  if (!std::isfinite(exact) || largest == 0) {
    return static_cast<float>(exact);
  }
  const double scale = 0x1p25 / largest;
  auto total = static_cast<std::int64_t>(sum.value * scale);
  for (int k = 0; k < depth; ++k) {
    total += static_cast<std::int64_t>(a[k].value * b[k].value * scale);
  }
  const double value = static_cast<double>(total) / scale;
  if (std::abs(value) >= 0x1p128) {
    return std::copysign(std::numeric_limits<float>::infinity(), static_cast<float>(total));
  }
  const auto nearest = static_cast<float>(value);
  return std::abs(nearest) > std::abs(value) ? from_bits(bits_of(nearest) - 1) : nearest;
}

void multiply(void* const* records) {
  const auto of = [&](int lane) -> const lane_operands& {
    if (records[lane] == nullptr) {
      fault("a matrix instruction needs the whole warp");
    }
    return *static_cast<const lane_operands*>(records[lane]);
  };
  term a[16][depth];
  for (int m = 0; m < 16; ++m) {
    for (int k = 0; k < depth; ++k) {
      const std::uint32_t word = of(m % 8 * 4 + k % 8 / 2).a[k / 8 * 2 + m / 8];
      a[m][k] = term(from_bits(k % 2 == 0 ? word << 16U : word & 0xffff0000U));
    }
  }
  for (int n = 0; n < of(0).n; ++n) {
    term b[depth];
    for (int k = 0; k < depth; ++k) {
      b[k] = term(from_bits(std::uint32_t{of(0).b[n / 8 * 128 + k / 8 * 64 + n % 8 * 8 + k % 8]} << 16U));
    }
    for (int m = 0; m < 16; ++m) {
      float& d = of(m % 8 * 4 + n % 8 / 2).d[n / 8 * 4 + m / 8 * 2 + n % 2];
      d = truncated_sum(term(of(0).adds ? d : 0), a[m], b);
    }
  }
}

}  // namespace

std::uint32_t nearest_finite_bf16(float value) {
  if (std::isnan(value)) {
    return 0x7fff;
  }
  const std::uint32_t rounded = (bits_of(value) + 0x7fff + (bits_of(value) >> 16U & 1U)) >> 16U;
  return (rounded & 0x7fffU) == 0x7f80 ? rounded - 1 : rounded;
}

void wgmma_bf16(int n, float* d, const std::uint32_t* a, const void* b, bool adds) {
  if (reinterpret_cast<std::uintptr_t>(b) % 16 != 0) {
    fault("the B of a wgmma is not aligned to 16 bytes");
  }
  lane_operands mine{n, nullptr, a, static_cast<const std::uint16_t*>(b), adds};
  mine.d = d;
  warp_rendezvous(~0U, multiply, &mine);
}

}  // namespace kronkit::emulator
