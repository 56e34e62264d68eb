// What a lane multiplies: small matrices, or a user's items under a user's operator. An algebra turns an item in the
// tile into a value in registers and back, and combines two values.
#pragma once

#include <kronkit/detail/chain/exponent.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/thread_matrix.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>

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

template <class T, int N>
struct matrix_algebra {
  using matrix = thread_matrix<T, N>;
  using image = item_image<sizeof(matrix)>;
  using items = mover<sizeof(T), sizeof(real_t<T>), image::swizzle != 0>;

  struct value {
    matrix mantissa;
    std::int64_t exponent;
  };

  [[nodiscard]] KRONKIT_DEVICE static value unit() { return {matrix::identity(), 0}; }

  [[nodiscard]] KRONKIT_DEVICE static value read(const pass& job, std::byte* tile, int slot, bool transposed) {
    matrix stored;
    if (is_interleaved(job)) {
      for_each_entry(stored, [&](T& entry, int i) { entry = element(tile + slot, i); });
    } else {
      stored = image::load(tile, slot).template as<matrix>();
    }
    return normalised(job, {transposed ? stored.transposed() : stored, 0});
  }

  KRONKIT_DEVICE static void write(const pass& job, std::byte* tile, int slot, const value& x) {
    matrix result = job.output.transposed ? x.mantissa.transposed() : x.mantissa;
    for_each_entry(result, [&](T& entry, int) { entry = conjugate_if(job.conjugate, entry); });
    if (is_interleaved(job)) {
      for_each_entry(result, [&](const T& entry, int i) { element(tile + slot, i) = entry; });
    } else {
      image::of(result).store(tile, slot);
    }
  }

  [[nodiscard]] KRONKIT_DEVICE static value combine(const pass& job, const value& a, const value& b) {
    return normalised(job, {a.mantissa * b.mantissa, a.exponent + b.exponent});
  }

  [[nodiscard]] KRONKIT_DEVICE static std::int64_t exponent(const value& x) { return x.exponent; }

 private:
  static constexpr int slot_count = warp_size * items_per_lane(sizeof(matrix));

  KRONKIT_DEVICE static bool is_interleaved(const pass& job) { return N > 1 && job.tile.item_pitch == sizeof(T); }

  /// Of an interleaved item.
  KRONKIT_DEVICE static T& element(std::byte* slot, int i) { return reinterpret_cast<T*>(slot)[i * slot_count]; }

  template <class Visit>
  KRONKIT_DEVICE static void for_each_entry(matrix& m, Visit visit) {
    KRONKIT_UNROLL
    for (int i = 0; i < N * N; ++i) {
      visit(m.at[i / N][i % N], i);
    }
  }

  KRONKIT_DEVICE static value normalised([[maybe_unused]] const pass& job, value x) {
    if constexpr (!std::is_integral_v<T>) {
      if (job.has_exponents) {
        magnitude<real_t<T>> largest;
        for_each_entry(x.mantissa, [&](const T& entry, int) {
          if constexpr (is_complex_v<T>) {
            largest.include(entry.re);
            largest.include(entry.im);
          } else {
            largest.include(entry);
          }
        });
        for_each_entry(x.mantissa, [&](T& entry, int) { entry = largest.scale() * entry; });
        x.exponent += largest.exponent();
      }
    }
    return x;
  }
};

template <class Item, class Operator>
struct user_algebra {
  using image = item_image<sizeof(Item)>;
  using items = mover<sizeof(Item), smaller<int>(alignof(Item), vector_bytes), image::swizzle != 0>;
  using value = image;

  Operator op;
  value empty_product;

  [[nodiscard]] KRONKIT_DEVICE value unit() const { return empty_product; }
  [[nodiscard]] KRONKIT_DEVICE static value read(const pass& /*job*/, std::byte* tile, int slot, bool /*transposed*/) {
    return image::load(tile, slot);
  }
  KRONKIT_DEVICE static void write(const pass& /*job*/, std::byte* tile, int slot, const value& x) {
    x.store(tile, slot);
  }
  [[nodiscard]] KRONKIT_DEVICE static std::int64_t exponent(const value& /*x*/) { return 0; }

  [[nodiscard]] KRONKIT_DEVICE value combine(const pass& /*job*/, const value& a, const value& b) const {
    Operator callable = op;  // Its call operator need not be const.
    return image::template of<Item>(callable(a.template as<Item>(), b.template as<Item>()));
  }
};

}  // namespace kronkit::detail::chain
