#pragma once

#include <kronkit/detail/arch/mma.cuh>
#include <kronkit/detail/tile/atoms/fragment.cuh>

#include <type_traits>

namespace kronkit::detail::tile {

/// The FP64 tensor cores. Floats are widened in registers: the conversions have a pipe of their own. Multiply-adds of
/// doubles do not, and hold up the tensor cores.
template <class T>
struct dmma : tensor_core_layout<std::conditional_t<is_complex_v<T>, complex<double>, double>, atom_kind::dmma> {
  using element = T;
  using accumulator = typename dmma::operand;

  /// A `real` B has no imaginary part to multiply by.
  KRONKIT_DEVICE static void multiply(accumulator (&c)[4], const fragment<accumulator, 2>& a,
                                      const fragment<accumulator, 1>& b, [[maybe_unused]] bool real) {
    const auto& [a0, a1] = a.values;
    const accumulator& entry = b.values[0];
    if constexpr (is_complex_v<T>) {
      double re[4] = {c[0].re, c[1].re, c[2].re, c[3].re};
      double im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
      arch::mma_m16n8k4(re, a0.re, a1.re, entry.re);
      arch::mma_m16n8k4(im, a0.im, a1.im, entry.re);
      if (!real) {
        arch::mma_m16n8k4(re, a0.im, a1.im, -entry.im);
        arch::mma_m16n8k4(im, a0.re, a1.re, entry.im);
      }
      KRONKIT_UNROLL
      for (int j = 0; j < 4; ++j) {
        c[j] = {re[j], im[j]};
      }
    } else {
      arch::mma_m16n8k4(c, a0, a1, entry);
    }
  }
};

/// The real atom with k = 8, for operands that stay in registers. A lane supplies two values along k for row g of A,
/// for row g + 8, and for column g of B. Any two serve that A and B agree on. If they are 2t and 2t + 1, then the
/// accumulators, as they lie, are the operand of a next product.
struct dmma_k8 {
  using pair = fragment<double, 2>;

  KRONKIT_DEVICE static void multiply(double (&c)[4], pair upper, pair lower, pair b) {
    arch::mma_m16n8k8(c, {upper.values[0], lower.values[0], upper.values[1], lower.values[1]}, b.values);
  }
};

}  // namespace kronkit::detail::tile
