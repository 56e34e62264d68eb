// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"fused", tile::atom_kind::dmma, {1, 1, 1, 1, 1, 1, 1, 1}},
};

}  // namespace kronkit::detail::kron_matmul
