#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/core/lent_blas.hpp>

namespace kronkit::detail::kron_matmul {
inline namespace KRONKIT_TARGET {

/// Where a kernel's `launch` puts its work.
struct pass_queue : arch::queue {
  lent_blas blas;
};

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul
