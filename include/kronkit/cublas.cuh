// Lends kronkit a cuBLAS handle, for the passes that cuBLAS does faster. Only a program that includes this links
// cuBLAS.
#pragma once

#include <kronkit/detail/core/lent_blas.hpp>
#include <kronkit/error.hpp>
#include <kronkit/options.hpp>

#include <cublas_v2.h>

#include <string>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail {

inline void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw cuda_error(status == CUBLAS_STATUS_ALLOC_FAILED ? cudaErrorMemoryAllocation : cudaErrorUnknown,
                     (std::string("cuBLAS, with ") + cublasGetStatusName(status) + ',').c_str());
  }
}

/// Gives one of a handle's settings a value while it lives. One that has it already is left alone, since setting the
/// stream makes cuBLAS drop a workspace that the user gave it.
template <class Value>
class borrowed_setting {
 public:
  using getter = cublasStatus_t (*)(cublasHandle_t, Value*);
  using setter = cublasStatus_t (*)(cublasHandle_t, Value);

  borrowed_setting(cublasHandle_t handle, getter get, setter set, Value wanted) : handle_(handle) {
    check_cublas(get(handle, &found_));
    if (found_ != wanted) {
      check_cublas(set(handle, wanted));
      restore_ = set;
    }
  }
  borrowed_setting(const borrowed_setting&) = delete;
  borrowed_setting& operator=(const borrowed_setting&) = delete;
  ~borrowed_setting() {
    if (restore_ != nullptr) {
      static_cast<void>(restore_(handle_, found_));  // It has just taken another value.
    }
  }

 private:
  cublasHandle_t handle_;
  Value found_{};
  setter restore_ = nullptr;
};

inline void cublas_gemm(void* lent, const blas_shape& size, const blas_operands& data, cudaStream_t stream) {
  auto* const handle = static_cast<cublasHandle_t>(lent);
  // No TF32, no partial sums in 16 bits, and no atomics.
  const borrowed_setting<cublasMath_t> math(handle, cublasGetMathMode, cublasSetMathMode,
                                            CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  const borrowed_setting<cublasAtomicsMode_t> atomics(handle, cublasGetAtomicsMode, cublasSetAtomicsMode,
                                                      CUBLAS_ATOMICS_NOT_ALLOWED);
  const borrowed_setting<cublasPointerMode_t> scalars(handle, cublasGetPointerMode, cublasSetPointerMode,
                                                      CUBLAS_POINTER_MODE_HOST);
  const borrowed_setting<cudaStream_t> queue(handle, cublasGetStream, cublasSetStream, stream);
  const auto operation = [](const blas_matrix& m) {
    return m.conjugated ? CUBLAS_OP_C : m.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const bool is_double = data.type == CUDA_R_64F || data.type == CUDA_C_64F;
  check_cublas(cublasGemmStridedBatchedEx_64(handle, operation(size.a), operation(size.b), size.m, size.n, size.k,
                                             data.alpha, data.a, data.type, size.a.leading, size.a.batch_stride, data.b,
                                             data.type, size.b.leading, size.b.batch_stride, data.beta, data.c,
                                             data.type, size.c.leading, size.c.batch_stride, size.batch,
                                             is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace detail

/// For `options::blas`. The handle must belong to the current device, and no other thread may use it during a call.
inline detail::lent_blas use_cublas(cublasHandle_t handle) {
  if (handle == nullptr) {
    detail::refuse("use_cublas", "the handle is null");
  }
  return {handle, detail::cublas_gemm};
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
