// A BLAS library that the caller lends, without its headers: only <kronkit/cublas.cuh> needs those, and its link flag.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda_runtime_api.h>
#include <library_types.h>

namespace kronkit::detail {

/// A batch of column-major matrices. Strides count elements.
struct blas_matrix {
  index_t leading;
  index_t batch_stride;
  bool transposed;
  bool conjugated;  ///< Only if it is transposed too.
};

/// C (m x n) = alpha op(A) op(B) + beta C.
struct blas_shape {
  index_t m;
  index_t n;
  index_t k;
  index_t batch;
  blas_matrix a;
  blas_matrix b;
  blas_matrix c;
};

/// Alpha and beta are on the host, and are floats for a 16-bit type.
struct blas_operands {
  cudaDataType type;
  const void* alpha;
  const void* a;
  const void* b;
  const void* beta;
  void* c;
};

struct lent_blas {
  void* handle = nullptr;
  void (*gemm)(void* handle, const blas_shape&, const blas_operands&, cudaStream_t) = nullptr;
};

}  // namespace kronkit::detail
