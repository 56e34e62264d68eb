// What a kernel works on: target = alpha (some factors) source + beta target.
#pragma once

#include <kronkit/detail/core/exponent.hpp>
#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/tile/grid.hpp>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::tile {

/// A factor that takes `in` values and gives `out`. A diagonal is one column.
struct factor_view {
  const void* data;
  index_t batch_stride;
  index_t out_stride;
  index_t in_stride;
  std::uint16_t out;  ///< Both sizes saturate. A kernel for large factors has them in its own parameters.
  std::uint16_t in;
  bool real : 1;
  bool conjugate : 1;
  bool ends_step : 1;     ///< Whether a result is stored after it. It is not if the next factor is merged with it.
  bool has_one_gain : 1;  ///< For its whole batch. The members are then its `in` columns.
  std::uint8_t weight;    ///< In the scale of a __half product.
  std::uint8_t number;    ///< In the operator.

  [[nodiscard]] KRONKIT_HOST_DEVICE index_t offset(index_t batch, index_t n, index_t k) const {
    return batch * batch_stride + n * out_stride + k * in_stride;
  }
};

template <class T>
struct operands_base {
  const T* source;
  T* target;
  void* scratch;
  accumulator_t<T> alpha;  ///< Only the kernel that has the last factor applies it.
  accumulator_t<T> beta;
  std::uint8_t first_dense;  ///< The kernel's own factors: dense ones from here, then diagonals, up to `end`.
  std::uint8_t first_diagonal;
  std::uint8_t end;
  std::uint8_t factor_count;
  bool balances;      ///< Whether the factors are a product whose scale may have to be shared out anew.
  bool conjugate;     ///< Of the result. K conj(X) is computed as conj(conj(K) X).
  bool reads_target;  ///< False where beta is 0.
  bool is_dependent;  ///< The kernel before it may still be writing the source and the target.
  bool backwards;     ///< A hint: the end of the source is more likely to be in L2.
};

/// The factors stand in the order in which they are applied, also by the kernels before and after this one.
template <class T, int Capacity = max_factors>
struct operands : operands_base<T> {
  factor_view factors[Capacity];
};

/// A launch takes 0.4 us longer for each KB of parameters, so kernels for short calls have room for fewer factors.
template <int Capacity, class T>
operands<T, Capacity> shrunk(const operands<T>& data) {
  operands<T, Capacity> few;
  static_cast<operands_base<T>&>(few) = static_cast<const operands_base<T>&>(data);
  std::memcpy(few.factors, data.factors, data.factor_count * sizeof(factor_view));
  return few;
}

inline constexpr int max_fused_diagonals = 8;

/// The diagonal factors that an epilogue applies.
struct fused_diagonals {
  int identities = 0;  ///< Terms of a sum that are the identity.
  bool is_sum = false;
  fixed_list<radix, max_fused_diagonals> sizes;  ///< Fastest first.

  [[nodiscard]] KRONKIT_HOST_DEVICE bool any() const { return sizes.size > 0 || identities > 0; }
};

/// A factor that is merged with others has at most so many entries, all of which `balance` reads.
inline constexpr int max_merged_entries = 96;

/// Levels that stray by fewer binades are left alone, so that ordinary data is never rescaled.
template <class T>
inline constexpr int balance_slack = sizeof(real_t<T>) == 8 ? 32 : 10;

/// What `balance` leaves in shared memory.
template <class Scalar>
struct alignas(vector_bytes) scaling {
  scaled<Scalar> last;  ///< For the epilogue: alpha, and the power of two that the steps have left over.
  multiplier<Scalar> last_multiplier;
  bool is_one;
  bool lost_entries;  ///< Some of a merged factor underflowed as they were staged.
  int gains[max_factors];
  int shifts[max_factors + 1];  ///< After i factors, the data is 2^shifts[i] times their product with X.
};

inline constexpr int scaling_bytes = sizeof(scaling<complex<double>>);

}  // namespace kronkit::detail::tile
