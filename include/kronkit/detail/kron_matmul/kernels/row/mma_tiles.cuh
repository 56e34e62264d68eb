// A factor times MMA tiles of 8 x 8 values in a warp's registers, on the FP64 tensor cores.
//
// Lane (g, t) = (lane / 4, lane % 4) holds two values of a MMA tile. Going in, they are k = 2t and 2t + 1 of column g.
// Coming out, they are columns 2t and 2t + 1 of output g. So the result is, as it lies, the input for a second factor
// that acts on the other index.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/part.cuh>
#include <kronkit/detail/tile/atoms/dmma.cuh>
#include <kronkit/detail/tile/factor.cuh>

#include <cstddef>
#include <type_traits>

namespace kronkit::detail::kron_matmul::row {

using tile::entry_index;
using tile::fragment;

template <class T>
using lane_pair = fragment<T, 2>;

template <class To, class From>
KRONKIT_DEVICE lane_pair<To> convert_pair(const lane_pair<From>& pair) {
  return {{convert<To>(pair.values[0]), convert<To>(pair.values[1])}};
}

/// A staged factor of at most Size x Size. The 16 rows of an instruction are a band: two MMA tiles of real outputs, or
/// the real and the imaginary parts of one. If it is `held`, it moves into registers for as long as this lives.
template <class T, int Size>
class mma_factor {
  static constexpr bool held = holds_factor(is_complex_v<T>, Size);
  static constexpr int height = is_complex_v<T> ? 1 : 2;
  using half_fragment = aligned_vector<double>;

 public:
  using wide = typename tile::dmma<T>::operand;
  static constexpr int tiles = Size / mma_size;
  static constexpr int bands = ceil_div(tiles, height);
  static constexpr int entries = tiles * bands * 2 * warp_size * height;

  KRONKIT_DEVICE static entry_index place(unsigned entry) {
    const unsigned lane = entry / height % warp_size;
    const unsigned half = entry / height / warp_size;
    return {(half / 2 % bands * height + entry % height) * mma_size + lane / 4,
            half / 2 / bands * mma_size + lane % 4 * 2 + half % 2};
  }

  KRONKIT_DEVICE explicit mma_factor(const row_step& step) : staged_(arch::dynamic_shared() + step.factor_offset) {
    const half_fragment* const mine = find_mine();
    KRONKIT_UNROLL
    for (int i = 0; i < (held ? halves : 0); ++i) {
      held_[i] = mine[i * warp_size];
    }
  }

  /// Calls `use(i, j, pair)` for each MMA tile of the product with `Width` MMA tiles of columns, where `x(d, j)` is the
  /// pair of the one at k tile d. The sums of `Bands` bands are in registers together.
  ///
  /// A complex factor also takes real columns, which are real and imaginary parts in turn. It then gives one value.
  template <int Width, int Bands = bands, class X, class Use>
  KRONKIT_DEVICE void multiply(X x, Use use) const {
    constexpr bool is_real = !is_complex_v<std::decay_t<decltype(x(0, 0).values[0])>>;
    const half_fragment* const mine = held ? held_ : find_mine();
    KRONKIT_UNROLL
    for (int first = 0; first < bands; first += Bands) {
      double sums[Bands][Width][4] = {};
      KRONKIT_UNROLL
      for (int i = 0; i < tiles * Bands; ++i) {
        const int at = 2 * (i / Bands * bands + first + i % Bands);
        const half_fragment factor[2] = {mine[at * apart], mine[(at + 1) * apart]};
        KRONKIT_UNROLL
        for (int j = 0; j < Width; ++j) {
          accumulate(sums[i % Bands][j], factor,
                     convert_pair<std::conditional_t<is_real, double, wide>>(x(i / Bands, j)));
        }
      }
      KRONKIT_UNROLL
      for (int i = 0; i < Bands * height * Width; ++i) {
        if (const int index = first * height + i / Width; index < tiles) {
          use(index, i % Width, result<is_real>(sums[i / Width / height][i % Width], i / Width % height));
        }
      }
    }
  }

 private:
  static constexpr int halves = 2 * tiles * bands;
  static constexpr int apart = held ? 1 : warp_size;

  [[nodiscard]] KRONKIT_DEVICE const half_fragment* find_mine() const {
    return reinterpret_cast<const half_fragment*>(staged_) + tile::fresh_lane_id();
  }

  KRONKIT_DEVICE static void accumulate(double (&sums)[4], const half_fragment (&f)[2], lane_pair<double> x) {
    tile::dmma_k8::multiply(sums, {{f[0][0], f[1][0]}}, {{f[0][1], f[1][1]}}, x);
  }

  KRONKIT_DEVICE static void accumulate(double (&sums)[4], const half_fragment (&f)[2], lane_pair<complex<double>> x) {
    KRONKIT_UNROLL
    for (int e = 0; e < 2; ++e) {
      tile::dmma_k8::multiply(sums, {{f[e][0], -f[e][1]}}, {{f[e][1], f[e][0]}}, {{x.values[e].re, x.values[e].im}});
    }
  }

  template <bool OfRealColumns>
  KRONKIT_DEVICE static auto result(const double (&sums)[4], [[maybe_unused]] int index) {
    if constexpr (!is_complex_v<T>) {
      return lane_pair<wide>{{sums[2 * index], sums[2 * index + 1]}};
    } else if constexpr (OfRealColumns) {
      return fragment<wide, 1>{{{sums[0] - sums[3], sums[1] + sums[2]}}};
    } else {
      return lane_pair<wide>{{{sums[0], sums[2]}, {sums[1], sums[3]}}};
    }
  }

  const std::byte* staged_;
  half_fragment held_[halves];
};

}  // namespace kronkit::detail::kron_matmul::row
