// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"column", tile::atom_kind::dmma, {0.87, 1.05, 0.83, 0.89, 1.13, 0.82, 1.03, 1.27}},
    {"cublas", tile::atom_kind::dmma, {1.18, 0.21, 4.50, 1.01, 1.97, 1.07, 0.89, 0.44}},
    {"cublas", tile::atom_kind::ffma, {1.84, 0.06, 1.27, 0.94, 0.95, 0.98, 0.94, 0.44}},
    {"cublas", tile::atom_kind::hmma, {1.03, 1.00, 1.03, 1.00, 3.65, 1.00, 0.64, 0.95}},
    {"direct", tile::atom_kind::dmma, {0.49, 0.45, 0.73, 0.67, 0.97, 0.97, 2.12, 0.00}},
    {"direct", tile::atom_kind::hmma, {0.48, 0.31, 0.78, 0.66, 1.14, 2.01, 0.91, 0.12}},
    {"fused", tile::atom_kind::dmma, {1.71, 0.93, 0.68, 1.06, 0.79, 1.19, 1.04, 0.58}},
    {"fused", tile::atom_kind::ffma, {2.06, 0.86, 1.07, 0.33, 1.04, 1.13, 0.72, 0.85}},
    {"fused", tile::atom_kind::hmma, {2.26, 0.22, 0.28, 1.02, 0.92, 1.70, 0.98, 1.91}},
    {"gemm", tile::atom_kind::dmma, {0.81, 4.27, 1.30, 2.18, 0.91, 0.17, 0.70, 0.82}},
    {"gemm", tile::atom_kind::ffma, {0.80, 8.33, 1.02, 1.05, 0.81, 1.27, 1.13, 0.90}},
    {"gemm", tile::atom_kind::hmma, {0.75, 24.25, 0.76, 1.07, 1.03, 0.83, 0.21, 1.14}},
    {"row", tile::atom_kind::dmma, {1.53, 0.92, 0.97, 0.34, 0.79, 1.05, 1.02, 1.00}},
    {"small", tile::atom_kind::ffma, {0.31, 0.64, 1.61, 1.00, 1.07, 1.75, 0.60, 0.79}},
};

}  // namespace kronkit::detail::kron_matmul
