// The one stager: it brings a factor into shared memory, in whatever order a kernel's lanes will read it.
#pragma once

#include <kronkit/detail/tile/copy.cuh>
#include <kronkit/detail/tile/operands.hpp>

#include <cstring>
#include <type_traits>

namespace kronkit::detail::tile {

/// Returns n % base and leaves the quotient in n, for n below 2^16. A float reciprocal is exact enough for that.
KRONKIT_DEVICE unsigned take_small_digit(unsigned& n, unsigned base) {
  const auto rest = static_cast<unsigned>(__fdividef(static_cast<float>(n) + 0.5F, static_cast<float>(base)));
  const unsigned digit = n - rest * base;
  n = rest;
  return digit;
}

template <class T>
KRONKIT_DEVICE T load_entry(const factor_view& factor, index_t batch, index_t n, index_t k) {
  return detail::load_entry<T>(factor.data, factor.offset(batch, n, k), factor.real, factor.conjugate);
}

/// x 2^shift, for any shift.
template <class T>
KRONKIT_DEVICE T shifted_by(int shift, T x) {
  const auto power = scaled<real_t<T>>{1, shift}.as_multiplier();
  return power.rest * (power.excess * x);
}

struct entry_index {
  unsigned n;
  unsigned k;
};

/// An entry of the Kronecker product of `count` factors, the first of which is the fastest, times 2^shift.
template <class T, class Wide = accumulator_t<T>>
KRONKIT_OUTLINED scaled<Wide> merged_entry(const factor_view* factors, int count, index_t batch, entry_index at,
                                           int shift) {
  scaled<Wide> product{convert<Wide>(1), shift};
  KRONKIT_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    const factor_view& factor = factors[i];
    product = product * convert<Wide>(load_entry<T>(factor, batch, take_small_digit(at.n, factor.out),
                                                    take_small_digit(at.k, factor.in)));
  }
  return product;
}

/// Whether such an entry can underflow as a Staged, and yet matter to a result that is in range.
template <class T, class Staged>
inline constexpr bool may_lose_entries =
    !std::is_integral_v<T> && !std::is_same_v<T, __half> && sizeof(accumulator_t<Staged>) == sizeof(accumulator_t<T>);

/// Stages the Kronecker product of `count` factors of T as `entries` values of type Staged.
/// Entry i is that at `place(i)`, or zero if its k is `in` or more.
///
/// A lone factor is fetched as it is, all at once, and each thread converts its own entries where they have landed.
template <class T, class Staged>
struct factor_stager {
  const factor_view* factors;
  int count;
  unsigned in;
  index_t batch;
  Staged* staged;
  int entries;

  template <class Place>
  KRONKIT_DEVICE void start(team us, Place place) const {
    KRONKIT_UNROLL_BY((is_half_v<T> ? 4 : 1))  // Those pass through registers.
    for (int i = us.thread(); i < (count == 1 ? entries : 0); i += us.threads()) {
      const entry_index at = place(i);
      const bool exists = at.k < in;
      fetch_entry(reinterpret_cast<T*>(staged + i), factors->data, factors->offset(batch, at.n, exists ? at.k : 0),
                  factors->real, exists);
    }
  }

  /// Once this thread's copies have landed. It leaves the factor times 2^shift, and sets `lost` if entries are.
  template <class Place>
  KRONKIT_DEVICE void finish(team us, Place place, int shift, bool& lost) const {
    if (count > 1) {
      bool lost_mine = false;
      KRONKIT_NO_UNROLL
      for (int i = us.thread(); i < entries; i += us.threads()) {
        staged[i] = convert<Staged>(multiplied_out(place(i), shift, lost_mine));
      }
      if (may_lose_entries<T, Staged> && __any_sync(all_lanes, lost_mine ? 1 : 0) != 0) {
        lost = true;
      }
    } else {
      finish_lone(us, shift);
    }
  }

  KRONKIT_DEVICE void finish_lone(team us, int shift) const {
    const bool conjugate = is_complex_v<T> && factors->conjugate;
    const bool is_ready = std::is_same_v<T, Staged> && !conjugate && shift == 0;
    KRONKIT_NO_UNROLL
    for (int i = us.thread(); i < (is_ready ? 0 : entries); i += us.threads()) {
      const auto entry = convert<wide>(conjugate_if(conjugate, landed(i)));
      staged[i] = convert<Staged>(shift == 0 ? entry : shifted_by(shift, entry));
    }
  }

  /// Entry i of a lone factor, before `finish`.
  [[nodiscard]] KRONKIT_DEVICE T landed(int i) const {
    T entry;
    std::memcpy(static_cast<void*>(&entry), __builtin_assume_aligned(staged + i, sizeof(T)), sizeof(T));
    return entry;
  }

 private:
  using wide = accumulator_t<Staged>;

  KRONKIT_DEVICE wide multiplied_out(entry_index at, int shift, [[maybe_unused]] bool& lost) const {
    if (at.k >= in) {
      return {};
    }
    const scaled<wide> product = merged_entry<T, wide>(factors, count, batch, at, shift);
    if constexpr (may_lose_entries<T, Staged>) {
      lost |= product.exponent < -float_format<real_t<wide>>::max_exponent && product.mantissa != wide{};
    }
    if constexpr (std::is_integral_v<T>) {
      return product.mantissa;
    } else {
      return product.value();
    }
  }
};

}  // namespace kronkit::detail::tile
