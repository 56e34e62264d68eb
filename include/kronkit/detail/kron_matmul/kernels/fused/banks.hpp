// Deals the columns of a step out to lanes, so that their accesses fall into different banks of shared memory.
//
// Columns are numbered along one axis of the tile, and then along those after it, in a circle. A lane has four of a
// warp's columns, which differ in two bits of their number. The other bits are the lane's own.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/fused/shared_layout.hpp>

#include <cuda/std/bit>

namespace kronkit::detail::kron_matmul::fused {

inline int trailing_zeros(int n) { return cuda::std::countr_zero(static_cast<unsigned>(n)); }

/// How many of a step's columns lie along axis i.
inline int columns_along(const parameters& kernel, const mode_step& step, int i) {
  const tile::tile_axis& a = kernel.axes[i];
  return i == step.axis ? 1 : static_cast<int>(((step.applied >> i & 1) != 0 ? a.out : a.in).divisor);
}

/// The axis whose stride reaches the most banks. Of several, the first, unless a short run there would break the
/// sequence of banks and a later one does not.
inline int first_column_axis(const parameters& kernel, const mode_step& step) {
  const bool starts_late = kernel.axes[step.axis].stride < warp_size;
  int first = 0;
  int least_zeros = INT32_MAX;
  for (int n = 0; n < kernel.axes.size; ++n) {
    const int i = starts_late ? (step.axis + n) % kernel.axes.size : n;
    if (const int zeros = trailing_zeros(kernel.axes[i].stride);
        zeros < least_zeros && columns_along(kernel, step, i) > 1) {
      least_zeros = zeros;
      first = i;
    }
  }
  return first;
}

/// The four lanes that share a column already differ in two bits of the bank number, which follow from the step's
/// stride. The bits that would repeat those, or lie above the banks, stay within a lane.
inline void choose_fragment_rows(const parameters& kernel, int bank_bits, mode_step& step) {
  const int column_bit = trailing_zeros(kernel.axes[step.first_column_axis].stride);
  const int k_bit = trailing_zeros(kernel.axes[step.axis].stride);
  for (int bit = 0, found = 0; found < 2; ++bit) {
    const int lands_on = column_bit + bit;
    if (lands_on == k_bit || lands_on == k_bit + 1 || lands_on >= bank_bits || bit == 3 + found) {
      step.row_bits[found++] = static_cast<std::uint8_t>(bit);
    }
  }
}

/// Where lanes have columns of their own, a bit stays within a lane if it repeats an earlier one's bit of the bank.
inline void choose_simt_rows(const parameters& kernel, int bank_bits, mode_step& step) {
  step.row_bits[0] = 5;
  step.row_bits[1] = 6;
  unsigned taken = ~0U << static_cast<unsigned>(bank_bits);
  for (int n = 0, bit = 0, found = 0; n < kernel.axes.size; ++n) {
    const int i = (step.first_column_axis + n) % kernel.axes.size;
    const int extent = columns_along(kernel, step, i);
    if ((extent & (extent - 1)) != 0) {
      return;
    }
    for (int j = 0; j < trailing_zeros(extent) && found < 2 && bit < bank_bits + found; ++j, ++bit) {
      const unsigned lands_on = 1U << static_cast<unsigned>(trailing_zeros(kernel.axes[i].stride) + j);
      if ((taken & lands_on) != 0) {
        step.row_bits[found++] = static_cast<std::uint8_t>(bit);
      }
      taken |= lands_on;
    }
  }
}

/// Whether the tile consists of aligned vectors, before and after the step.
inline bool has_vectors(const target& card, const parameters& kernel, const mode_step& step) {
  int remainders = step.axis == 0 ? step.in | step.out : columns_along(kernel, step, 0);
  for (int i = 1; i < kernel.axes.size; ++i) {
    remainders |= kernel.axes[i].stride;
  }
  return remainders % card.vector_width() == 0 && !kernel.load.is_contiguous;
}

inline void deal_columns(const target& card, const parameters& kernel, bool narrow, bool is_simt, mode_step& step) {
  const int bank_bits = trailing_zeros(bank_row_bytes / larger(card.element_bytes, is_simt ? 4 : 1));
  step.first_column_axis = static_cast<std::uint8_t>(first_column_axis(kernel, step));
  const auto list_columns_in_order = [&] {
    step.row_bits[0] = 0;
    step.row_bits[1] = 1;
  };
  if (is_simt) {
    step.kind = step_kind::simt;
    step.vectorized = tile::has_simt_vectors(narrow, card.element_bytes, step.in) && step.axis > 0 &&
                      !kernel.diagonals.is_sum && has_vectors(card, kernel, step);
    if (step.vectorized) {
      step.first_column_axis = 0;
      list_columns_in_order();
    } else {
      choose_simt_rows(kernel, bank_bits, step);
    }
  } else if (card.atom == atom_kind::hmma && has_vectors(card, kernel, step)) {
    step.kind = step.axis == 0 ? step_kind::ldmatrix_along : step_kind::ldmatrix_across;
    list_columns_in_order();
  } else {
    step.kind = step_kind::fragments;
    choose_fragment_rows(kernel, bank_bits, step);
  }
}

}  // namespace kronkit::detail::kron_matmul::fused
