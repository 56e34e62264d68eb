// Every operation after the macros that common headers leave behind, and on 16-bit types without their conversions.
// scripts/check-portability compiles it with PyTorch's flags, after min and max, and in nvcc's default, gnu++17.
#include <complex.h>  // NOLINT(modernize-deprecated-headers): only this name defines I.

#if !defined(I) && !defined(__STRICT_ANSI__)
#error "<complex.h> no longer defines I."
#endif

// NOLINTBEGIN(readability-identifier-naming): the names are Qt's.
#define slots
#define signals public
#define emit
#define foreach Q_FOREACH
#define forever for (;;)
// NOLINTEND(readability-identifier-naming)

#include <kronkit/instantiate.cuh>

#include "every_operation.cu"  // NOLINT(bugprone-suspicious-include)

namespace {

template <class Half>
void call_with(void* memory, Half scalar) {
  const auto A = square<Half>(memory, 0, 2);
  const auto B = square<Half>(memory, 1, 2);
  const auto C = square<Half>(memory, 2, 4);
  const auto v = kk::row_major(slot<Half>(memory, 3), 2);
  kk::kron_matmul(scalar, kk::kronecker(A, kk::diagonal(v)), C, 0.5, C);
  kk::kron_apply(kk::kronecker_sum(A, A), B, B);
  kk::matmul(2, A, B, scalar, B);
  kk::kron(A, B, C);
  kk::kron(kk::kronecker_sum(A, B), C);
  kk::khatri_rao(A, B, kk::row_major(C.data_handle(), 4, 2));
  kk::multiply(scalar, A, v, B);
  kk::diag_embed(v, B);
  kk::diag_extract(A, v);
}

}  // namespace

void call_with_16_bits(void* memory) {  // NOLINT(misc-use-internal-linkage)
  call_with(memory, __half{});
  call_with(memory, __nv_bfloat16{});
}
