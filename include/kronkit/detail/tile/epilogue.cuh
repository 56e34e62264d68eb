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
  KRONKIT_DEVICE void find_weights(const scaled<scalar>& first, multiplier<scalar> (&weights)[Width]) const {
    const int differing = Width > 1 && along ? 1 : 0;
    scaled<scalar> common = first;
    index_t fastest = 0;
    for_each_diagonal([&](int d, const factor_view& factor, index_t at) {
      fastest = d == 0 ? at : fastest;
      common = d < differing ? common : common * entry(factor, at);
    });
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      weights[i] = differing == 1 ? (common * entry(data.factors[data.first_diagonal], fastest + i)).as_multiplier()
                   : i == 0       ? common.as_multiplier()
                                  : weights[0];
    }
  }

  KRONKIT_DEVICE void apply(const scaled<scalar>& first, scalar (&sums)[Width]) const {
    multiplier<scalar> weights[Width];
    find_weights(first, weights);
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      sums[i] = weights[i](sums[i]);
    }
  }

  /// In a sum: adds the terms of the identities and diagonals on `x`.
  KRONKIT_DEVICE void add_terms(const scalar (&x)[Width], scalar (&sums)[Width]) const {
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      sums[i] = diagonals.identities > 0 ? multiply_add(convert<scalar>(diagonals.identities), x[i], sums[i]) : sums[i];
    }
    for_each_diagonal([&](int d, const factor_view& factor, index_t at) {
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        sums[i] = multiply_add(entry(factor, at + (d == 0 && along ? i : 0)), x[i], sums[i]);
      }
    });
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE scalar entry(const factor_view& factor, index_t at) const {
    return convert<scalar>(load_entry<T>(factor, batch, at, 0));
  }

  template <class Visit>
  KRONKIT_DEVICE void for_each_diagonal(Visit visit) const {
    index_t rest = position;
    KRONKIT_NO_UNROLL
    for (int d = 0; d < diagonals.sizes.size; ++d) {
      visit(d, data.factors[data.first_diagonal + d], diagonals.sizes[d].take_digit(rest));
    }
  }
};

/// The weight of all results of the column at `at`, in a product.
template <class T>
KRONKIT_DEVICE multiplier<accumulator_t<T>> column_weight(const fused_diagonals& diagonals, const operands<T>& data,
                                                          const scaled<accumulator_t<T>>& alpha, const origin& at) {
  multiplier<accumulator_t<T>> weight[1];
  diagonal_entries<T, 1>{diagonals, data, at.batch, at.diagonal, false}.find_weights(alpha, weight);
  return weight[0];
}

}  // namespace kronkit::detail::tile
