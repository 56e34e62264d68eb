// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"column", tile::atom_kind::dmma, {1.01, 1.04, 0.84, 1.11, 1.02, 0.79, 1.00, 1.12}},
    {"cublas", tile::atom_kind::dmma, {1.09, 0.21, 5.72, 1.02, 1.87, 1.08, 0.92, 0.54}},
    {"cublas", tile::atom_kind::ffma, {1.81, 0.06, 0.99, 0.94, 0.98, 0.98, 1.00, 0.46}},
    {"cublas", tile::atom_kind::hmma, {1.01, 0.99, 1.03, 1.00, 3.65, 1.00, 0.67, 0.96}},
    {"direct", tile::atom_kind::dmma, {0.47, 0.45, 0.74, 0.74, 0.92, 1.04, 2.05, 0.00}},
    {"direct", tile::atom_kind::hmma, {0.46, 0.34, 0.93, 0.76, 0.95, 1.87, 0.94, 0.14}},
    {"fused", tile::atom_kind::dmma, {1.69, 1.02, 0.65, 0.97, 0.80, 1.32, 0.98, 0.59}},
    {"fused", tile::atom_kind::ffma, {2.08, 0.80, 0.94, 0.45, 0.96, 1.21, 0.81, 0.71}},
    {"fused", tile::atom_kind::hmma, {2.25, 0.23, 0.36, 1.17, 0.93, 1.74, 1.15, 1.83}},
    {"gemm", tile::atom_kind::dmma, {0.78, 4.30, 1.31, 2.36, 0.90, 0.17, 0.68, 0.86}},
    {"gemm", tile::atom_kind::ffma, {0.80, 8.07, 0.92, 1.17, 0.79, 1.14, 1.15, 0.91}},
    {"gemm", tile::atom_kind::hmma, {0.73, 24.27, 0.78, 0.86, 1.05, 0.90, 0.23, 1.15}},
    {"row", tile::atom_kind::dmma, {1.57, 0.82, 1.17, 0.51, 0.83, 1.05, 0.98, 0.93}},
    {"small", tile::atom_kind::ffma, {0.29, 0.67, 1.59, 1.00, 1.13, 1.71, 0.59, 0.79}},
};

}  // namespace kronkit::detail::kron_matmul
