// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"column", tile::atom_kind::dmma, {0.92, 1.03, 0.91, 0.89, 1.05, 0.88, 0.92, 1.97}},
    {"cublas", tile::atom_kind::dmma, {1.01, 0.28, 5.57, 1.02, 1.84, 1.09, 0.92, 0.57}},
    {"cublas", tile::atom_kind::ffma, {1.83, 0.06, 0.99, 0.94, 0.98, 0.98, 0.99, 0.45}},
    {"cublas", tile::atom_kind::hmma, {1.02, 1.00, 1.03, 1.00, 3.64, 1.00, 0.67, 0.96}},
    {"direct", tile::atom_kind::dmma, {0.49, 0.43, 0.76, 0.65, 1.05, 1.01, 2.06, 0.00}},
    {"direct", tile::atom_kind::hmma, {0.48, 0.33, 0.90, 0.67, 1.01, 1.86, 0.94, 0.16}},
    {"fused", tile::atom_kind::dmma, {1.69, 1.05, 0.74, 1.02, 0.80, 1.19, 1.03, 0.56}},
    {"fused", tile::atom_kind::ffma, {2.13, 0.77, 0.90, 0.45, 0.95, 1.22, 0.83, 0.72}},
    {"fused", tile::atom_kind::hmma, {2.26, 0.25, 0.36, 1.24, 0.92, 1.73, 1.10, 1.86}},
    {"gemm", tile::atom_kind::dmma, {0.80, 4.26, 1.26, 2.32, 0.93, 0.17, 0.68, 0.86}},
    {"gemm", tile::atom_kind::ffma, {0.81, 8.28, 0.94, 1.15, 0.84, 1.13, 1.15, 0.92}},
    {"gemm", tile::atom_kind::hmma, {0.75, 23.78, 0.82, 0.94, 0.82, 0.78, 0.22, 1.14}},
    {"row", tile::atom_kind::dmma, {1.58, 0.84, 1.20, 0.48, 0.83, 1.04, 1.00, 0.95}},
    {"small", tile::atom_kind::ffma, {0.31, 0.68, 1.59, 1.00, 1.11, 1.73, 0.60, 0.78}},
};

}  // namespace kronkit::detail::kron_matmul
