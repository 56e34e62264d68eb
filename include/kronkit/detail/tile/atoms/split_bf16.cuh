// Floats on the bf16 tensor cores, by wgmma. A float is the exact sum of three bf16 parts, each about 2^-8 of the one
// before. The product of parts i and j has order i + j: bf16x6 sums those up to order 2, and bf16x3 up to order 1.
#pragma once

#include <kronkit/detail/arch/wgmma.cuh>
#include <kronkit/detail/tile/atoms/kind.hpp>

#include <cstdint>

namespace kronkit::detail::tile {

struct split_bf16 {
  static constexpr int most_parts = bf16_parts(atom_kind::bf16x6);
  static constexpr int k = 16;

  /// The parts of two floats. The first is rounded, which gives the others either sign. Those are cut off, so that the
  /// largest floats stay finite. An Inf lives on in the second.
  struct pair {
    static constexpr unsigned high_halves = 0x7632;

    std::uint32_t parts[most_parts];

    KRONKIT_DEVICE pair(float low, float high) {
      KRONKIT_UNROLL
      for (int i = 0; i < most_parts; ++i) {
        parts[i] = i == 0 ? arch::cvt_satfinite_bf16x2(low, high)
                          : __byte_perm(__float_as_uint(low), __float_as_uint(high), high_halves);
        low -= __uint_as_float(parts[i] << 16U);
        high -= __uint_as_float(parts[i] & 0xffff0000U);
      }
    }
  };

  /// A warp's 16 rows of A, over `Steps` times k.
  template <int Steps>
  struct a_fragments {
    std::uint32_t words[most_parts][Steps][4];

    /// Lane t has the values 4t to 4t + 3 of each step, so that it can load them at once.
    KRONKIT_DEVICE void set(int step, int row, const float (&values)[4]) {
      KRONKIT_UNROLL
      for (int half = 0; half < 2; ++half) {
        const pair split(values[2 * half], values[2 * half + 1]);
        KRONKIT_UNROLL
        for (int i = 0; i < most_parts; ++i) {
          words[i][step][2 * half + row] = split.parts[i];
        }
      }
    }
  };

  /// One part of one step of B takes 8 words for each column. Word `i` has this column,
  KRONKIT_DEVICE static int column_of(int i) { return i / 64 * 8 + i / 4 % 8; }
  /// and this value of k with the next, which matches the order of A.
  KRONKIT_DEVICE static int k_of(int i) { return i % 4 * 4 + i / 32 % 2 * 2; }

  /// Adds the first `Used` steps of A times N columns of B to `sums`. B lies in shared memory by part, and then step.
  ///
  /// The unit truncates, so the small products come first, and the result is added to `sums` outside it. It calls
  /// `issued()` while the last products are under way.
  template <int Parts, int N, int Used, int Steps, class Issued>
  KRONKIT_DEVICE static void accumulate(float* sums, a_fragments<Steps>& a, arch::matrix_descriptor b, Issued issued) {
    constexpr int column_bytes = 2 * k;
    float d[N / 2];
    KRONKIT_UNROLL
    for (int i = 0; i < Parts * Used * 4; ++i) {
      arch::pin(a.words[i / 4 / Used][i / 4 % Used][i % 4]);
    }
    arch::wgmma_fence();
    KRONKIT_UNROLL
    for (int order = Parts - 1; order >= 0; --order) {
      KRONKIT_UNROLL
      for (int i = 0; i < (order + 1) * Used; ++i) {
        const int part = i / Used;
        const int step = i % Used;
        const int columns = ((order - part) * Steps + step) * N * column_bytes;
        const bool adds = order < Parts - 1 || i > 0;
        KRONKIT_UNROLL
        for (int n = 0; n + 64 <= N; n += 64) {
          arch::wgmma_m64k16<64>(d + n / 2, a.words[part][step], b.at(columns + n * column_bytes), adds);
        }
        if constexpr (N % 64 != 0) {
          arch::wgmma_m64k16<32>(d + (N - 32) / 2, a.words[part][step], b.at(columns + (N - 32) * column_bytes), adds);
        }
      }
    }
    issued();
    arch::wgmma_wait();
    KRONKIT_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      arch::pin(d[i]);
      sums[i] += d[i];
    }
  }
};

}  // namespace kronkit::detail::tile
