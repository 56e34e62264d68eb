// Brings the entries of a factor, which may be the product of several leaves, from global memory into a kernel's order.
#pragma once

#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/kron_matmul/parameters.hpp>

namespace kronkit::detail::factorwise {

/// Returns n % base and leaves the quotient in n, for n below 2^16. A float reciprocal is exact enough for that.
KRONKIT_DEVICE unsigned take_small_digit(unsigned& n, unsigned base) {
  const auto rest = static_cast<unsigned>(__fdividef(static_cast<float>(n) + 0.5F, static_cast<float>(base)));
  const unsigned digit = n - rest * base;
  n = rest;
  return digit;
}

struct output_and_depth {
  unsigned n;
  unsigned k;
};

/// Its entries are worked out as `Wide`, and are zero past its depth `in`.
template <class T, class Wide>
struct merged_factor {
  const dense_leaf* leaves;
  int leaf_count;
  unsigned in;
  index_t batch;

  /// Threads share out the calls `write(entry, value)`, for the value at `place(entry)`.
  template <class Place, class Write>
  KRONKIT_DEVICE void stage(int entries, int thread, int threads, Place place, Write write) const {
    if (leaf_count > 1) {
      KRONKIT_NO_UNROLL
      for (int entry = thread; entry < entries; entry += threads) {
        write(entry, multiplied_out(place(entry)));
      }
      return;
    }
    constexpr int together = 4;  // Loads in flight for each thread.
    KRONKIT_NO_UNROLL
    for (int first = thread; first < entries; first += together * threads) {
      Wide values[together];
      KRONKIT_UNROLL
      for (int u = 0; u < together; ++u) {
        const output_and_depth at = place(first + u * threads);
        values[u] = at.k < in ? load(0, at.n, at.k) : Wide{};
      }
      KRONKIT_UNROLL
      for (int u = 0; u < together; ++u) {
        if (first + u * threads < entries) {
          write(first + u * threads, values[u]);
        }
      }
    }
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE Wide multiplied_out(output_and_depth at) const {
    const int count = at.k < in ? leaf_count : 0;
    Wide product{};
    KRONKIT_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      const Wide value = load(i, take_small_digit(at.n, leaves[i].out), take_small_digit(at.k, leaves[i].in));
      product = i == 0 ? value : product * value;
    }
    return product;
  }

  [[nodiscard]] KRONKIT_DEVICE Wide load(int leaf, unsigned n, unsigned k) const {
    const dense_leaf& factor = leaves[leaf];
    const index_t offset = batch * factor.batch_stride + n * factor.out_stride + k * factor.in_stride;
    return convert<Wide>(load_entry<T>(factor.data, offset, factor.real, factor.conjugate));
  }
};

}  // namespace kronkit::detail::factorwise
