// Applies one factor in a call so short that staging anything would cost more than it saves.
//
// A warp owns 16 columns by 16 outputs, over all of K or its turns at it. It loads both operands from L1 or L2 straight
// into fragments. Past the end of K both are zero, and past an edge lanes repeat the last column or output.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/direct/config.hpp>
#include <kronkit/detail/tile/epilogue.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::kron_matmul::direct {

/// Lane (g, t) has columns g and g + 8. It loads the factor's outputs g and g + 8, and has the sums of outputs 2t,
/// 2t + 1, 2t + 8 and 2t + 9.
template <class Atom>
class direct_warp {
  using T = typename Atom::element;
  using scalar = accumulator_t<T>;
  static constexpr int chunk = chunk_k(sizeof(T));

 public:
  KRONKIT_DEVICE direct_warp(const parameters& pass, const tile::operands<T, max_leaves>& data, std::uint32_t number)
      : pass_(pass), data_(data) {
    turn_ = pass.k_warps.take_digit(number);
    first_output_ = pass.n_tiles.take_digit(number) * tile_size;
    column_ = number * tile_size + tile::lane_id() / 4;
    KRONKIT_UNROLL
    for (int half = 0; half < 2; ++half) {
      std::uint32_t rest = smaller(column_ + 8 * half, pass.columns - 1);
      KRONKIT_UNROLL
      for (int i = 0; i < max_column_axes; ++i) {
        const std::uint32_t position = pass.column_extents[i].take_digit(rest);
        starts_[half].source += position * pass.column_strides[i].source;
        starts_[half].target += position * pass.column_strides[i].target;
      }
    }
  }

  KRONKIT_DEVICE void multiply(int shift) {
    const tile::factor_view& factor = data_.factors[data_.first_dense];
    KRONKIT_NO_UNROLL
    for (unsigned first = turn_ * chunk; first < pass_.k; first += pass_.k_warps.divisor * chunk) {
      // Entry j of half h lies at j * 2 + h.
      T x[chunk / 2];
      T f[chunk / 2];
      KRONKIT_UNROLL
      for (int i = 0; i < chunk / 2; ++i) {
        const unsigned k = first + tile::lane_id() % 4 + i / 2 * 4;
        const unsigned output = smaller(first_output_ + tile::lane_id() / 4 + i % 2 * 8, pass_.outputs - 1);
        const unsigned entry =
            output * static_cast<unsigned>(factor.out_stride) + k * static_cast<unsigned>(factor.in_stride);
        x[i] =
            k < pass_.k ? load_element(data_.source + (starts_[i % 2].source + k * pass_.summed_strides.source)) : T{};
        f[i] = k < pass_.k ? load_entry<T>(factor.data, entry, factor.real, factor.conjugate) : T{};
      }
      if (KRONKIT_RARELY(shift != 0)) {
        KRONKIT_UNROLL
        for (T& entry : f) {
          entry = convert<T>(tile::shifted_by(shift, convert<scalar>(entry)));
        }
      }
      accumulate(x, f, factor.real);
    }
  }

  /// The warp with the first turn adds up the sums of all, always in the same order.
  KRONKIT_DEVICE void store(const multiplier<scalar>& weight) const {
    scalar results[8];
    scalar* const shares =
        tile::shared_at<scalar>(tile::scaling_bytes) + threadIdx.x / warp_size * 8 * warp_size + tile::lane_id();
    KRONKIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      results[i] = convert<scalar>(sums_[i / 4][i % 4]);
      if (turn_ > 0) {
        shares[i * warp_size] = results[i];
      }
    }
    __syncthreads();
    if (turn_ > 0) {
      return;
    }
    KRONKIT_NO_UNROLL
    for (unsigned other = 1; other < pass_.k_warps.divisor; ++other) {
      KRONKIT_UNROLL
      for (int i = 0; i < 8; ++i) {
        results[i] = results[i] + shares[(other * 8 + i) * warp_size];
      }
    }
    T old[8];
    for_each_result([&](int i, T* at, bool exists) { old[i] = exists && data_.reads_target ? load_element(at) : T{}; });
    for_each_result([&](int i, T* at, bool exists) {
      if (exists) {
        store_element(at, tile::epilogue(data_, weight, results[i], old[i]));
      }
    });
  }

 private:
  KRONKIT_DEVICE void accumulate(const T (&x)[chunk / 2], const T (&f)[chunk / 2], bool real) {
    KRONKIT_UNROLL
    for (int j = 0; j < chunk / 4; j += Atom::lane_k) {
      typename Atom::a_fragment a;
      typename Atom::b_fragment b[2];
      KRONKIT_UNROLL
      for (int i = 0; i < 2 * Atom::lane_k; ++i) {
        a.values[i % 2 * Atom::lane_k + i / 2] = convert<typename Atom::operand>(x[2 * j + i]);
        b[i % 2].values[i / 2] = convert<typename Atom::operand>(f[2 * j + i]);
      }
      Atom::multiply(sums_[0], a, b[0], real);
      Atom::multiply(sums_[1], a, b[1], real);
    }
  }

  template <class Visit>
  KRONKIT_DEVICE void for_each_result(Visit visit) const {
    KRONKIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      const unsigned output = first_output_ + tile::lane_id() % 4 * 2 + i / 4 * 8 + i % 2;
      const int half = i / 2 % 2;
      visit(i, data_.target + (starts_[half].target + output * pass_.summed_strides.target),
            output < pass_.outputs && column_ + 8 * half < pass_.columns);
    }
  }

  const parameters& pass_;
  const tile::operands<T, max_leaves>& data_;
  unsigned turn_;
  unsigned first_output_;
  unsigned column_;
  strides starts_[2] = {};
  typename Atom::accumulator sums_[2][4] = {};
};

inline namespace KRONKIT_TARGET {

template <class Atom, class T = typename Atom::element>
__global__ void __launch_bounds__(max_warps* warp_size, resident_warps(is_complex_v<T>) / max_warps)
    direct_kernel(const __grid_constant__ parameters pass, const __grid_constant__ tile::operands<T, max_leaves> data) {
  arch::launch_dependents();
  const tile::team us = tile::team::whole_block();
  auto& scales = *tile::shared_at<tile::scaling<accumulator_t<T>>>(0);
  tile::balance(data, data.factors, 0, us, scales);
  const int shift = tile::lone_factor_shift(data, scales);
  const auto weight =
      tile::shifts_results<T> ? tile::lone_factor_alpha(data, scales).as_multiplier() : scales.last_multiplier;
  KRONKIT_NO_UNROLL
  for (unsigned number = blockIdx.x * us.warps + us.warp; number < pass.warps; number += gridDim.x * us.warps) {
    direct_warp<Atom> ours(pass, data, number);
    arch::wait_for_prerequisites();
    ours.multiply(shift);
    ours.store(weight);
    __syncthreads();
  }
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  if constexpr (!std::is_integral_v<T>) {
    queue.launch(direct_kernel<tile::atom_t<T>>, chosen.shape, chosen.kernel, tile::shrunk<max_leaves>(data));
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::direct
