// A chain call with its types forgotten. Strides count bytes, and there is one job left: products
// from first to last, with later items on the right. The other order transposes both operands, since
// (A B)' = B' A', and a suffix scan walks both from their ends.
#pragma once

#include <kronkit/detail/core/config.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/options.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::chain {

inline constexpr int max_matrix_size = 32;
inline constexpr int max_item_bytes = 512;

enum class task : std::uint8_t { reduce, reduce_segments, scan };

/// One item for each chain and position.
struct item_grid {
  std::byte* data = nullptr;
  index_t chain_stride = 0;
  index_t item_stride = 0;

  [[nodiscard]] KRONKIT_HOST_DEVICE std::byte* at(index_t chain, index_t position) const {
    return data + (chain * chain_stride + position * item_stride);
  }
};

struct matrix_grid {
  item_grid items;
  index_t row_stride = 0;
  index_t column_stride = 0;
  bool backward = false;  ///< Whether the items were turned round, which a stride of 0 would not show.

  [[nodiscard]] index_t line_stride() const { return larger(row_stride, column_stride); }
  [[nodiscard]] index_t element_stride() const { return smaller(row_stride, column_stride); }
};

struct offset_vector {
  const std::byte* data = nullptr;
  index_t stride = 0;
  bool is_wide = false;
  bool is_signed = false;
};

/// An item is a square matrix. A user's own type counts as a matrix of one element.
struct item_shape {
  int size = 1;
  int element_bytes = 0;
  int parts = 1;  ///< 2 for complex elements.
  bool is_integer = false;

  [[nodiscard]] constexpr int line_bytes() const { return size * element_bytes; }
  [[nodiscard]] constexpr int bytes() const { return size * line_bytes(); }
};

struct call {
  const char* operation = nullptr;
  task kind = task::reduce;
  index_t chains = 0;
  index_t length = 0;  ///< Of each chain; with segments, of the run that they cut.
  item_shape item;
  matrix_grid input;
  matrix_grid output;
  bool conjugate = false;
  bool has_exponents = false;
  item_grid exponents;
  offset_vector offsets;

  /// Of the exponents of a partial product.
  [[nodiscard]] index_t exponent_bytes() const { return has_exponents ? item.size * index_t{sizeof(std::int64_t)} : 0; }

  [[nodiscard]] bool writes_nothing() const {
    return chains == 0 || item.size == 0 || (kind == task::scan && length == 0);
  }
};

inline namespace KRONKIT_TARGET {

/// Runs a checked call on matrices of the canonical type T. A StaticSize other than 0 instantiates only that size's
/// kernels. Scaled says whether the call has exponents.
template <class T, int StaticSize, bool Scaled>
KRONKIT_ENTRY_POINT void multiply_chains(const call& request, const options& settings);

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::chain
