// What a lane multiplies: small matrices, with or without exponents, or a user's items under a user's operator. An
// algebra reads an item of the tile as a factor, makes a value of a first factor, combines a value with a later value
// or factor, and writes a value to the tile.
#pragma once

#include <kronkit/detail/chain/exponent.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/thread_matrix.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

namespace kronkit::detail::chain {

/// Bytes of a tile, in the widest pieces that divide them.
template <int Bytes>
struct item_image {
  static constexpr int piece_bytes = std::gcd(Bytes, vector_bytes);
  static constexpr int swizzle = swizzle_for(Bytes);
  piece<piece_bytes> pieces[Bytes / piece_bytes];

  KRONKIT_DEVICE static item_image load(std::byte* tile, int offset) {
    item_image image;
    KRONKIT_UNROLL
    for (int i = 0; i < Bytes / piece_bytes; ++i) {
      image.pieces[i] = piece_at(tile, offset, i);
    }
    return image;
  }

  KRONKIT_DEVICE void store(std::byte* tile, int offset) const {
    KRONKIT_UNROLL
    for (int i = 0; i < Bytes / piece_bytes; ++i) {
      piece_at(tile, offset, i) = pieces[i];
    }
  }

  KRONKIT_DEVICE static piece<piece_bytes>& piece_at(std::byte* tile, int offset, int i) {
    return *reinterpret_cast<piece<piece_bytes>*>(tile + swizzled(offset + i * piece_bytes, swizzle));
  }

  template <class Item>
  KRONKIT_HOST_DEVICE static item_image of(const Item& item) {
    item_image image;
    std::memcpy(&image, &item, Bytes);
    return image;
  }

  /// Asks for no default constructor.
  template <class Item>
  [[nodiscard]] KRONKIT_HOST_DEVICE Item as() const {
    union storage {
      Item item;
      KRONKIT_HOST_DEVICE storage() {}  // NOLINT(modernize-use-equals-default): that might be deleted.
    } result;
    std::memcpy(static_cast<void*>(&result), this, Bytes);
    return result.item;
  }
};

template <class T, int N, class Visit>
KRONKIT_DEVICE void for_each_entry(thread_matrix<T, N>& m, Visit visit) {
  KRONKIT_UNROLL
  for (int i = 0; i < N * N; ++i) {
    visit(m.at[i / N][i % N], i);
  }
}

/// With Scaled, it serves scaled_algebra, whose tile is another.
template <class T, int N, bool Scaled = false>
struct matrix_algebra {
  using matrix = thread_matrix<T, N>;
  using image = item_image<sizeof(matrix)>;
  using items = mover<sizeof(T), sizeof(real_t<T>), image::swizzle != 0>;
  using value = matrix;
  static constexpr lane_tuning tuning = tune_lanes(sizeof(matrix), Scaled);

  [[nodiscard]] KRONKIT_DEVICE static value unit() { return matrix::identity(); }

  [[nodiscard]] KRONKIT_DEVICE static value read(const pass& job, std::byte* tile, int slot, const sequence& from,
                                                 position /*where*/) {
    matrix stored;
    if (is_interleaved(job)) {
      for_each_entry(stored, [&](T& entry, int i) { entry = element(tile + slot, i); });
    } else {
      stored = image::load(tile, slot).template as<matrix>();
    }
    return from.transposed ? stored.transposed() : stored;
  }

  KRONKIT_DEVICE static void write(const pass& job, std::byte* tile, int slot, const value& x, position /*where*/) {
    matrix result = job.output.transposed ? x.transposed() : x;
    for_each_entry(result, [&](T& entry, int) { entry = conjugate_if(job.conjugate, entry); });
    if (is_interleaved(job)) {
      for_each_entry(result, [&](const T& entry, int i) { element(tile + slot, i) = entry; });
    } else {
      image::of(result).store(tile, slot);
    }
  }

  [[nodiscard]] KRONKIT_DEVICE static value first(const value& factor) { return factor; }
  [[nodiscard]] KRONKIT_DEVICE static value combine(const value& a, const value& b) { return a * b; }

 private:
  static constexpr int slot_count = warp_size * tuning.items_per_lane;

  KRONKIT_DEVICE static bool is_interleaved(const pass& job) { return N > 1 && job.tile.item_pitch == sizeof(T); }

  /// Of an interleaved item.
  KRONKIT_DEVICE static T& element(std::byte* slot, int i) { return reinterpret_cast<T*>(slot)[i * slot_count]; }
};

/// Matrices whose rows are normalised, each with its exponent.
template <class T, int N>
struct scaled_algebra {
  using plain = matrix_algebra<T, N, true>;
  using items = typename plain::items;
  static constexpr lane_tuning tuning = plain::tuning;

  struct value {
    thread_matrix<T, N> mantissa;
    row_exponents<N, 1> exponents;
  };

  struct factor {
    thread_matrix<T, N> stored;
    const std::int64_t* exponents;  ///< Of a partial product, which is normalised already; null for the input.
  };

  [[nodiscard]] KRONKIT_DEVICE static value unit() { return {plain::unit(), {}}; }

  [[nodiscard]] KRONKIT_DEVICE static factor read(const pass& job, std::byte* tile, int slot, const sequence& from,
                                                  position where) {
    return {plain::read(job, tile, slot, from, where), from.has_exponents() ? from.exponents_at(where) : nullptr};
  }

  [[nodiscard]] KRONKIT_DEVICE static value first(const factor& given) {
    value x{given.stored, {}};
    if (given.exponents == nullptr) {
      x.exponents.normalise(x.mantissa.at);
    } else {
      KRONKIT_UNROLL
      for (int i = 0; i < N; ++i) {
        x.exponents.at[i] = given.exponents[i];
      }
    }
    return x;
  }

  KRONKIT_DEVICE static void write(const pass& job, std::byte* tile, int slot, value x, position where) {
    std::int64_t* const exponents = job.output.exponents_at(where);
    if (job.writes_partials) {
      KRONKIT_UNROLL
      for (int i = 0; i < N; ++i) {
        exponents[i] = x.exponents.at[i];
      }
    } else {
      real_t<T> scales[N];
      *exponents = x.exponents.unify(scales);
      for_each_entry(x.mantissa, [&](T& entry, int i) { entry = scales[i / N] * entry; });
    }
    plain::write(job, tile, slot, x.mantissa, where);
  }

  [[nodiscard]] KRONKIT_DEVICE static value combine(value a, const value& b) {
    a.exponents.weigh(a.mantissa.at, b.exponents.at, b.exponents.at[0]);
    a.mantissa = a.mantissa * b.mantissa;
    a.exponents.normalise(a.mantissa.at);
    return a;
  }

  /// A matrix of the input is seldom worth normalising. Lifted to mid-range it serves as well, provided that every row
  /// of the product comes out finite and at least 1, so that it has lost no more to underflow than a normalised one.
  [[nodiscard]] KRONKIT_DEVICE static value combine(const value& a, const factor& b) {
    using format = float_format<real_t<T>>;
    constexpr int lift = format::max_exponent / 2;
    thread_matrix<T, N> lifted = b.stored;
    for_each_entry(lifted, [](T& entry, int) { entry = format::power_of_two(lift) * entry; });
    value product{a.mantissa * lifted, a.exponents};
    const auto seen = product.exponents.look_at(product.mantissa.at, 1);
    if (KRONKIT_RARELY(b.exponents != nullptr || !seen.is_usual)) {
      return combine(a, first(b));
    }
    product.exponents.divide_out(product.mantissa.at, seen, lift);
    return product;
  }
};

template <class Item, class Operator>
struct user_algebra {
  using image = item_image<sizeof(Item)>;
  using items = mover<sizeof(Item), smaller<int>(alignof(Item), vector_bytes), image::swizzle != 0>;
  using value = image;
  static constexpr lane_tuning tuning = tune_lanes(sizeof(Item), false);

  Operator op;
  value empty_product;

  [[nodiscard]] KRONKIT_DEVICE value unit() const { return empty_product; }
  [[nodiscard]] KRONKIT_DEVICE static value read(const pass& /*job*/, std::byte* tile, int slot,
                                                 const sequence& /*from*/, position /*where*/) {
    return image::load(tile, slot);
  }
  KRONKIT_DEVICE static void write(const pass& /*job*/, std::byte* tile, int slot, const value& x, position /*where*/) {
    x.store(tile, slot);
  }

  [[nodiscard]] KRONKIT_DEVICE static value first(const value& factor) { return factor; }
  [[nodiscard]] KRONKIT_DEVICE value combine(const value& a, const value& b) const {
    Operator callable = op;  // Its call operator need not be const.
    return image::template of<Item>(callable(a.template as<Item>(), b.template as<Item>()));
  }
};

/// An operator for a chain that is read backward, in which the later items come first.
template <class Operator>
struct reversed {
  Operator op;

  template <class Item>
  KRONKIT_DEVICE Item operator()(Item later, Item earlier) {
    return op(static_cast<Item&&>(earlier), static_cast<Item&&>(later));
  }
};

}  // namespace kronkit::detail::chain
