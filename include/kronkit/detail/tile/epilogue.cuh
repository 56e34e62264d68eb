// The one epilogue: what happens to a sum on its way to the target.
#pragma once

#include <kronkit/detail/tile/balance.cuh>

namespace kronkit::detail::tile {

/// Whether every sum goes out as it is, if no diagonals are fused.
template <class T>
KRONKIT_DEVICE bool is_plain(const operands_base<T>& data, const scaling<accumulator_t<T>>& scales) {
  return scales.is_one && !data.reads_target && !data.conjugate;
}

/// What a sum is worth without beta Y.
template <class T, class Sum>
KRONKIT_DEVICE accumulator_t<T> weighted(const operands_base<T>& data, const multiplier<accumulator_t<T>>& weight,
                                         Sum sum) {
  return weight(conjugate_if(data.conjugate, convert<accumulator_t<T>>(sum)));
}

/// `old` is zero unless the kernel `reads_target`.
template <class T>
KRONKIT_DEVICE T plus_beta(const operands_base<T>& data, accumulator_t<T> value, T old) {
  return convert<T>(multiply_add(data.beta, convert<accumulator_t<T>>(old), value));
}

template <class T, class Sum>
KRONKIT_DEVICE T epilogue(const operands_base<T>& data, const multiplier<accumulator_t<T>>& weight, Sum sum, T old) {
  return plus_beta(data, weighted(data, weight, sum), old);
}

/// Whether x is far from both ends of its range.
template <class T>
KRONKIT_DEVICE bool is_moderate(T x) {
  if constexpr (std::is_integral_v<T>) {
    return true;
  } else {
    constexpr int limit = float_format<real_t<T>>::max_exponent / 2;
    return static_cast<unsigned>(exponent_of(x) + limit) <= 2 * limit;
  }
}

/// The fused diagonals at `position` of their joint index, for `Width` neighbouring results. Those run `along` the
/// fastest diagonal, or else all have the same entries.
template <class T, int Width>
struct diagonal_entries {
  using scalar = accumulator_t<T>;

  const fused_diagonals& diagonals;
  const operands<T>& data;
  index_t batch;
  index_t position;
  bool along;

  /// In a product. The entries keep their exponents apart, so they may be in range only together with the data.
  [[nodiscard]] KRONKIT_DEVICE multiplier<scalar> weight(scaled<scalar> product, int i) const {
    for_each_diagonal(
        [&](const factor_view& factor, index_t at, int step) { product = product * entry(factor, at + i * step); });
    return product.as_multiplier();
  }

  /// Plain products have the same bits in a fraction of the time, unless one of them comes near an end of the range.
  KRONKIT_DEVICE void apply(const scaling<scalar>& scales, scalar (&sums)[Width]) const {
    scalar weights[Width];
    KRONKIT_UNROLL
    for (scalar& each : weights) {
      each = scales.last_multiplier.rest;
    }
    bool is_safe = is_moderate(weights[0]);
    for_each_diagonal([&](const factor_view& factor, index_t at, int step) {
      scalar next = entry(factor, at);
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        next = i * step > 0 ? entry(factor, at + i) : next;
        weights[i] = weights[i] * next;
        is_safe &= is_moderate(weights[i]);
      }
    });
    if (is_safe) {
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        sums[i] = sums[i] * weights[i];
      }
    } else {
      KRONKIT_NO_UNROLL
      for (int which = 0; which < Width; ++which) {
        const multiplier<scalar> exact = weight(scales.last, which);
        KRONKIT_UNROLL
        for (int i = 0; i < Width; ++i) {
          sums[i] = i == which ? exact(sums[i]) : sums[i];
        }
      }
    }
  }

  /// In a sum: adds the terms of the identities and diagonals on `x`.
  KRONKIT_DEVICE void add_terms(const scalar (&x)[Width], scalar (&sums)[Width]) const {
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      sums[i] = diagonals.identities > 0 ? multiply_add(convert<scalar>(diagonals.identities), x[i], sums[i]) : sums[i];
    }
    for_each_diagonal([&](const factor_view& factor, index_t at, int step) {
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        sums[i] = multiply_add(entry(factor, at + i * step), x[i], sums[i]);
      }
    });
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE scalar entry(const factor_view& factor, index_t at) const {
    return convert<scalar>(load_entry<T>(factor, batch, at, 0));
  }

  /// Calls `visit(factor, at, step)`, where result i has the entry at + i step.
  template <class Visit>
  KRONKIT_DEVICE void for_each_diagonal(Visit visit) const {
    index_t rest = position;
    KRONKIT_NO_UNROLL
    for (int d = 0; d < diagonals.sizes.size; ++d) {
      visit(data.factors[data.first_diagonal + d], diagonals.sizes[d].take_digit(rest), d == 0 && along ? 1 : 0);
    }
  }
};

/// The weight of all results of the column at `at`, in a product.
template <class T>
KRONKIT_DEVICE multiplier<accumulator_t<T>> column_weight(const fused_diagonals& diagonals, const operands<T>& data,
                                                          const scaled<accumulator_t<T>>& alpha, const origin& at) {
  return diagonal_entries<T, 1>{diagonals, data, at.batch, at.diagonal, false}.weight(alpha, 0);
}

}  // namespace kronkit::detail::tile
