// Stands in for the loads and stores of 8 x 8 blocks.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/tensor_cores.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

template <bool Transposed>
void ldmatrix(std::uint32_t (&words)[4], const void* row) {
  emulator::ldmatrix(words, row, Transposed);
}

template <bool Transposed>
void stmatrix(void* row, const std::uint32_t (&words)[4]) {
  emulator::stmatrix(row, words, Transposed);
}

}  // namespace kronkit::detail::arch
