#pragma once

#include <kronkit/detail/arch/mma.cuh>
#include <kronkit/detail/tile/atoms/fragment.cuh>

#include <cstdint>
#include <cstring>

namespace kronkit::detail::tile {

/// The 16-bit tensor cores. The instruction expects other values of k in a lane, but any order serves that A and B
/// share.
template <class T>
struct hmma : tensor_core_layout<T, atom_kind::hmma> {
  using element = T;
  using accumulator = float;

  /// From what ldmatrix gives for rows 0 to 7 and 8 to 15 of the first eight k, and then of the others.
  KRONKIT_DEVICE static fragment<T, 8> from_matrices(const std::uint32_t (&matrices)[4]) {
    const std::uint32_t by_row[] = {matrices[0], matrices[2], matrices[1], matrices[3]};
    fragment<T, 8> a;
    std::memcpy(static_cast<void*>(&a), by_row, sizeof by_row);
    return a;
  }

  KRONKIT_DEVICE static void multiply(float (&c)[4], const fragment<T, 8>& a, const fragment<T, 4>& b, bool /*real*/) {
    std::uint32_t rows[4];
    std::uint32_t column[2];
    std::memcpy(rows, &a, sizeof rows);
    std::memcpy(column, &b, sizeof column);
    arch::mma_m16n8k16<T>(c, {rows[0], rows[2], rows[1], rows[3]}, column);
  }
};

}  // namespace kronkit::detail::tile
