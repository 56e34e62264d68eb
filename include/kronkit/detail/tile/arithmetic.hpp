// An element type on an atom, as host code sees it.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/tile/atoms/kind.hpp>

#include <type_traits>

namespace kronkit::detail::tile {

struct arithmetic {
  atom_kind atom;
  int element_bytes;
  bool is_complex;
  bool is_fp16;  ///< The one type whose range is too small for ordinary data.

  template <class T>
  static constexpr arithmetic of(atom_kind atom) {
    return {atom, sizeof(T), is_complex_v<T>, std::is_same_v<T, __half>};
  }

  [[nodiscard]] constexpr int vector_width() const { return vector_bytes / element_bytes; }
  [[nodiscard]] constexpr int scalar_bytes() const { return element_bytes < 4 ? 4 : element_bytes; }
  [[nodiscard]] constexpr int accumulator_bytes() const {
    return atom == atom_kind::dmma ? (is_complex ? 16 : 8) : scalar_bytes();
  }
  [[nodiscard]] constexpr int operand_bytes() const { return atom == atom_kind::hmma ? 2 : accumulator_bytes(); }

  /// Real multiply-adds in one of the type's own.
  [[nodiscard]] constexpr int real_products() const { return is_complex ? 4 : 1; }
};

}  // namespace kronkit::detail::tile
