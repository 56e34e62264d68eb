// What scripts/check-portability compiles for each target. Between them, the calls reach every kind of kernel and
// every MMA instruction.
#include "every_operation.cuh"

#include <kronkit/block/block_chain.cuh>
#include <kronkit/kronkit.cuh>

#include <cuda/std/complex>

#include <cstdint>

namespace kk = kronkit;

namespace {

struct add {
  __device__ int operator()(int earlier, int later) const { return earlier + later; }
};

/// Separate operands, of up to 8 KB each.
template <class T>
T* slot(void* memory, std::size_t number) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(memory) + number * every_operation_bytes / 8);
}

template <class T>
auto square(void* memory, std::size_t number, int n) {
  return kk::row_major(slot<T>(memory, number), n, n);
}

void call_operators(void* memory) {
  using complex = cuda::std::complex<float>;
  const auto A = square<float>(memory, 0, 2);
  const auto X = square<complex>(memory, 1, 4);
  kk::kron_matmul(kk::kronecker(A, kk::identity<float>(2)), X, X);
  const auto H = square<__half>(memory, 2, 2);
  kk::kron_apply(kk::kronecker_sum(H, H), square<__half>(memory, 3, 2), square<__half>(memory, 4, 2));
  const auto B = square<__nv_bfloat16>(memory, 2, 2);
  kk::matmul(B, B, square<__nv_bfloat16>(memory, 3, 2));
}

void call_streaming(void* memory) {
  const auto A = square<float>(memory, 0, 2);
  const auto v = kk::row_major(slot<float>(memory, 1), 2);
  kk::kron(A, A, square<float>(memory, 2, 4));
  kk::kron(kk::kronecker(A, A), square<float>(memory, 2, 4));
  kk::khatri_rao(A, A, kk::row_major(slot<float>(memory, 2), 4, 2));
  kk::multiply(2, A, v, A);
  kk::diag_embed(v, A);
  kk::diag_extract(A, v);
}

void call_chains(void* memory) {
  const auto large = kk::matrices<16>(slot<double>(memory, 0), 3);
  const auto exponents = kk::row_major(slot<std::int64_t>(memory, 3), 1);
  kk::chain_reduce(large, kk::with_exponent(square<double>(memory, 1, 16), exponents), kk::later_on_left);
  const auto small = kk::matrices<2>(slot<float>(memory, 2), 3);
  kk::chain_prefix(small, kk::with_exponent(small, kk::row_major(slot<std::int64_t>(memory, 3), 3)), kk::later_on_left);
  kk::chain_suffix(small, small, kk::later_on_right);
  const auto items = kk::row_major(slot<int>(memory, 4), 3);
  kk::ordered_reduce(items, kk::row_major(slot<int>(memory, 5), 1), add{}, 0);
  kk::ordered_scan(items, items, add{});
  kk::ordered_suffix(items, items, add{});
}

}  // namespace

__global__ void use_block_chain(kk::small_matrix<float, 2>* matrices) {  // NOLINT(misc-use-internal-linkage)
  using chain = kk::block_chain<float, 2, 64>;
  __shared__ chain::temp_storage scratch;
  const auto so_far = chain(scratch).prefix(matrices[threadIdx.x], kk::later_on_right);
  matrices[threadIdx.x] = chain(scratch).reduce(so_far, kk::later_on_left);
}

void call_every_operation(void* memory) {
  call_operators(memory);
  call_streaming(memory);
  call_chains(memory);
}
