// The only list of kernels. docs/architecture.md says what each does, and how to add one.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/blas/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/column/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/direct/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/fused/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/row/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/small/kernel.cuh>
#include <kronkit/detail/kron_matmul/kernels/warpgroup/kernel.cuh>
#include <kronkit/detail/kron_matmul/plan/plan.hpp>

namespace kronkit::detail::kron_matmul {

using plan = basic_plan<small::config, direct::config, fused::config, row::config, column::config, gemm::config,
                        warpgroup::config, blas::config>;

}  // namespace kronkit::detail::kron_matmul
