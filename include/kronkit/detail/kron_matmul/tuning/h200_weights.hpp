// Written by bench/fit.py.
#pragma once

#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

namespace kronkit::detail::kron_matmul {

// start, latency, exposed, beta, dram, l2, math, access
inline constexpr kernel_weights h200_weights[] = {
    {"column", tile::atom_kind::dmma, {1.02, 1.07, 0.87, 1.15, 1.00, 0.78, 0.98, 1.09}},
    {"cublas", tile::atom_kind::dmma, {1.10, 0.21, 5.72, 1.02, 1.87, 1.08, 0.92, 0.54}},
    {"cublas", tile::atom_kind::ffma, {1.83, 0.06, 1.00, 0.94, 0.98, 0.98, 0.99, 0.45}},
    {"cublas", tile::atom_kind::hmma, {1.02, 1.00, 1.03, 1.00, 3.65, 1.00, 0.67, 0.96}},
    {"direct", tile::atom_kind::dmma, {0.47, 0.44, 0.78, 0.75, 0.95, 1.04, 2.03, 0.00}},
    {"direct", tile::atom_kind::hmma, {0.47, 0.35, 0.93, 0.76, 0.95, 1.87, 0.94, 0.14}},
    {"fused", tile::atom_kind::dmma, {1.67, 1.08, 0.72, 1.05, 0.80, 1.33, 1.03, 0.56}},
    {"fused", tile::atom_kind::ffma, {2.09, 0.80, 0.94, 0.45, 0.96, 1.21, 0.81, 0.71}},
    {"fused", tile::atom_kind::hmma, {2.26, 0.23, 0.36, 1.17, 0.93, 1.73, 1.16, 1.84}},
    {"gemm", tile::atom_kind::dmma, {0.80, 4.24, 1.27, 2.37, 0.91, 0.17, 0.67, 0.86}},
    {"gemm", tile::atom_kind::ffma, {0.81, 8.08, 0.93, 1.16, 0.79, 1.15, 1.15, 0.91}},
    {"gemm", tile::atom_kind::hmma, {0.74, 24.25, 0.78, 0.87, 1.05, 0.90, 0.23, 1.15}},
    {"row", tile::atom_kind::dmma, {1.59, 0.81, 1.18, 0.51, 0.83, 1.05, 1.00, 0.94}},
    {"small", tile::atom_kind::ffma, {0.30, 0.69, 1.59, 1.00, 1.12, 1.72, 0.60, 0.78}},
};

}  // namespace kronkit::detail::kron_matmul
