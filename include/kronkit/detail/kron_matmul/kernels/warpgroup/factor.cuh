// Splits the factor into bf16 parts, laid out as the stages of the warpgroup kernel's ring.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/warpgroup/config.hpp>
#include <kronkit/detail/tile/atoms/split_bf16.cuh>
#include <kronkit/detail/tile/factor.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::kron_matmul::warpgroup {

using atom = tile::split_bf16;
inline constexpr int chunk_steps = chunk_k / atom::k;

/// What floats k and k + 1 of a column are multiplied by for float n of its result. Past the edges that is zero.
template <class T>
KRONKIT_DEVICE aligned_vector<float, 2> factor_pair(const parameters& pass, const tile::factor_view& factor, int n,
                                                    int k) {
  const auto entry = [&](int output, int input) {
    return output < pass.out && input < pass.in ? tile::load_entry<T>(factor, 0, output, input) : T{};
  };
  if constexpr (is_complex_v<T>) {
    const T f = entry(n / 2, k / 2);
    return {{n % 2 == 0 ? f.re : f.im, n % 2 == 0 ? -f.im : f.re}};
  } else {
    return {{entry(n, k), entry(n, k + 1)}};
  }
}

/// The block writes stage `number` of all that the factor has: by tile, and then chunk. It is the factor times 2^shift.
template <class T>
KRONKIT_DEVICE void split_stage(const parameters& pass, const tile::factor_view& factor, int shift, index_t number,
                                std::byte* stages) {
  const int n = pass.n_units * n_unit;
  const int first_n = static_cast<int>(number / pass.chunks) * n;
  const int first_k = static_cast<int>(number % pass.chunks) * chunk_k;
  const int step_words = n * atom::k / 2;
  auto* const words = reinterpret_cast<std::uint32_t*>(stages + number * pass.ring.stage_bytes);
  KRONKIT_NO_UNROLL
  for (auto i = static_cast<int>(threadIdx.x); i < step_words; i += block_warps * warp_size) {
    aligned_vector<float, 2> pairs[chunk_steps];
    KRONKIT_UNROLL
    for (int step = 0; step < chunk_steps; ++step) {
      pairs[step] =
          factor_pair<T>(pass, factor, first_n + atom::column_of(i), first_k + step * atom::k + atom::k_of(i));
    }
    KRONKIT_UNROLL
    for (int step = 0; step < chunk_steps; ++step) {
      const atom::pair split(tile::shifted_by(shift, pairs[step][0]), tile::shifted_by(shift, pairs[step][1]));
      KRONKIT_UNROLL
      for (int part = 0; part < atom::most_parts; ++part) {
        if (part < pass.parts) {
          words[(part * chunk_steps + step) * step_words + i] = split.parts[part];
        }
      }
    }
  }
}

}  // namespace kronkit::detail::kron_matmul::warpgroup
