// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"column", tile::atom_kind::dmma, {1.11, 0.98, 0.92, 1.11, 1.02, 0.78, 1.00, 1.05}},
    {"cublas", tile::atom_kind::dmma, {1.10, 0.21, 5.71, 1.02, 1.86, 1.08, 0.92, 0.54}},
    {"cublas", tile::atom_kind::ffma, {1.84, 0.06, 0.99, 0.94, 0.98, 0.98, 1.00, 0.46}},
    {"cublas", tile::atom_kind::hmma, {1.03, 1.00, 1.03, 1.00, 3.65, 1.00, 0.68, 0.96}},
    {"direct", tile::atom_kind::dmma, {0.51, 0.43, 0.78, 0.69, 0.93, 1.03, 2.04, 0.00}},
    {"direct", tile::atom_kind::hmma, {0.47, 0.35, 0.93, 0.76, 0.95, 1.87, 0.94, 0.14}},
    {"fused", tile::atom_kind::dmma, {1.69, 1.03, 0.66, 0.95, 0.80, 1.34, 0.98, 0.58}},
    {"fused", tile::atom_kind::ffma, {2.09, 0.81, 0.94, 0.45, 0.96, 1.21, 0.81, 0.71}},
    {"fused", tile::atom_kind::hmma, {2.27, 0.23, 0.36, 1.18, 0.93, 1.72, 1.15, 1.84}},
    {"gemm", tile::atom_kind::dmma, {0.80, 4.35, 1.32, 2.23, 0.89, 0.17, 0.69, 0.85}},
    {"gemm", tile::atom_kind::ffma, {0.81, 8.09, 0.93, 1.17, 0.79, 1.15, 1.15, 0.91}},
    {"gemm", tile::atom_kind::hmma, {0.75, 24.28, 0.78, 0.87, 1.05, 0.90, 0.23, 1.15}},
    {"row", tile::atom_kind::dmma, {1.61, 0.84, 1.16, 0.50, 0.83, 1.05, 0.98, 0.93}},
    {"small", tile::atom_kind::ffma, {0.33, 0.67, 1.60, 1.00, 1.12, 1.59, 0.61, 0.78}},
    {"warpgroup", tile::atom_kind::bf16x3, {0.52, 0.72, 1.51, 0.98, 0.95, 1.21, 0.71, 3.81}},
    {"warpgroup", tile::atom_kind::bf16x6, {0.50, 0.83, 2.31, 2.74, 0.87, 1.19, 0.51, 4.46}},
};

}  // namespace kronkit::detail::kron_matmul
