// The names that the manual's snippets use without declaring them. They are only compiled, so they need no values.
#pragma once

#include <kronkit/block/block_chain.cuh>
#include <kronkit/cublas.cuh>
#include <kronkit/kronkit.cuh>

#include <cstdint>
#include <vector>

namespace docs {

namespace kk = kronkit;

template <class T, std::size_t Rank>
using view = cuda::std::mdspan<T, cuda::std::dextents<kk::index_t, Rank>>;

extern view<float, 2> A, B, C, D, X, Y;
extern kk::factor<float> K;
extern float alpha, beta;
extern int batch, count, m, n;
extern cudaStream_t stream;
extern cublasHandle_t handle;

namespace views_page {
extern float* p;
extern int rows, cols, pitch;
}  // namespace views_page

namespace operators_page {
extern view<float, 1> v;
extern float *u, *f, *dx, *dy, *dz;
extern view<float2, 2> gate;
extern float2 *state, *next_state, *identity_4x4, *G;
extern int elements, qubits, q, c, t;
}  // namespace operators_page

namespace kron_page {
extern std::vector<view<float, 2>> list;
}  // namespace kron_page

namespace multiply_page {
extern view<float, 1> x, y, z;
extern float *v, *w;
extern float2 *spectra, *filter;
}  // namespace multiply_page

namespace diag_page {
extern view<float, 2> V;
extern view<float, 3> D;
extern float *a, *d;
}  // namespace diag_page

namespace chain_page {
extern view<double, 3> Ms;
extern view<double, 2> P;
extern double *maps, *total, *products;
extern std::int64_t *offsets, *e;
extern int chains;
extern kk::chain_order order;
struct affine;
extern affine *steps, *whole, *so_far;
constexpr int count = 1000, first = 0, k = 0;
__device__ inline kk::small_matrix<double, 6> compute(int /*k*/) { return kk::small_matrix<double, 6>::identity(); }
}  // namespace chain_page

}  // namespace docs
