// A factor times patches of 8 x 8 values in a warp's registers, on the FP64 matrix unit.
//
// Lane (g, t) = (lane / 4, lane % 4) holds two values of a patch. Going in, they are depths 2t and 2t + 1 of column g.
// Coming out, they are columns 2t and 2t + 1 of output g. So the result is, as it lies, the input for a second factor
// that acts on the other index.
#pragma once

#include <kronkit/detail/kron_matmul/factor_entries.cuh>
#include <kronkit/detail/kron_matmul/row_part.cuh>
#include <kronkit/detail/kron_matmul/units.cuh>

#include <cstddef>
#include <type_traits>

namespace kronkit::detail::factorwise {

template <class T>
using lane_pair = fragment<T, 2>;

template <class To, class From>
KRONKIT_DEVICE lane_pair<To> convert_pair(const lane_pair<From>& pair) {
  return {{convert<To>(pair.values[0]), convert<To>(pair.values[1])}};
}

/// A staged factor of at most Size x Size. The 16 rows of an instruction are a band: two patches of real outputs, or
/// the real and the imaginary parts of one. If it is `Held`, it moves into registers for as long as this lives.
template <class T, int Size, bool Held = row_holds_factor(is_complex_v<T>, Size)>
class patch_factor {
  static constexpr int height = is_complex_v<T> ? 1 : 2;
  using half_fragment = aligned_vector<double>;

 public:
  using wide = typename fp64_unit<T>::operand;
  static constexpr int patches = Size / patch_size;
  static constexpr int bands = ceil_div(patches, height);
  static constexpr int entries = patches * bands * 2 * warp_size * height;

  KRONKIT_DEVICE static output_and_depth place(unsigned entry) {
    const unsigned lane = entry / height % warp_size;
    const unsigned half = entry / height / warp_size;
    return {(half / 2 % bands * height + entry % height) * patch_size + lane / 4,
            half / 2 / bands * patch_size + lane % 4 * 2 + half % 2};
  }

  KRONKIT_DEVICE explicit patch_factor(const row_step& step) : staged_(arch::dynamic_shared() + step.factor_offset) {
    const half_fragment* const mine = find_mine();
    KRONKIT_UNROLL
    for (int i = 0; i < (Held ? halves : 0); ++i) {
      held_[i] = mine[i * warp_size];
    }
  }

  /// Calls `use(i, j, pair)` for each patch of the product with `Width` patches of columns, where `x(d, j)` is the
  /// pair of the one at depth d. The sums of `Bands` bands are in registers together.
  ///
  /// A complex factor also takes real columns, which are real and imaginary parts in turn. It then emits one value.
  template <int Width, int Bands = bands, class X, class Use>
  KRONKIT_DEVICE void multiply(X x, Use use) const {
    constexpr bool is_real = !is_complex_v<std::decay_t<decltype(x(0, 0).values[0])>>;
    const half_fragment* const mine = Held ? held_ : find_mine();
    KRONKIT_UNROLL
    for (int first = 0; first < bands; first += Bands) {
      double sums[Bands][Width][4] = {};
      KRONKIT_UNROLL
      for (int i = 0; i < patches * Bands; ++i) {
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
        if (const int patch = first * height + i / Width; patch < patches) {
          use(patch, i % Width, result<is_real>(sums[i / Width / height][i % Width], i / Width % height));
        }
      }
    }
  }

 private:
  static constexpr int halves = 2 * patches * bands;
  static constexpr int apart = Held ? 1 : warp_size;

  [[nodiscard]] KRONKIT_DEVICE const half_fragment* find_mine() const {
    return reinterpret_cast<const half_fragment*>(staged_) + fresh_lane();
  }

  KRONKIT_DEVICE static void accumulate(double (&sums)[4], const half_fragment (&f)[2], lane_pair<double> x) {
    arch::mma_m16n8k8(sums, {f[0][0], f[0][1], f[1][0], f[1][1]}, x.values);
  }

  KRONKIT_DEVICE static void accumulate(double (&sums)[4], const half_fragment (&f)[2], lane_pair<complex<double>> x) {
    KRONKIT_UNROLL
    for (int e = 0; e < 2; ++e) {
      arch::mma_m16n8k8(sums, {f[e][0], f[e][1], -f[e][1], f[e][0]}, {x.values[e].re, x.values[e].im});
    }
  }

  template <bool OfRealColumns>
  KRONKIT_DEVICE static auto result(const double (&sums)[4], [[maybe_unused]] int patch) {
    if constexpr (!is_complex_v<T>) {
      return lane_pair<wide>{{sums[2 * patch], sums[2 * patch + 1]}};
    } else if constexpr (OfRealColumns) {
      return fragment<wide, 1>{{{sums[0] - sums[3], sums[1] + sums[2]}}};
    } else {
      return lane_pair<wide>{{{sums[0], sums[2]}, {sums[1], sums[3]}}};
    }
  }

  const std::byte* staged_;
  half_fragment held_[halves];
};

}  // namespace kronkit::detail::factorwise
