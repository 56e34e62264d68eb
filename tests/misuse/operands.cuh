// The names that cases.txt uses. Nothing is linked, so they need no values.
#pragma once

#include <kronkit/block/block_chain.cuh>
#include <kronkit/kronkit.cuh>

template <class T, std::size_t Rank>
using view = cuda::std::mdspan<T, cuda::std::dextents<kronkit::index_t, Rank>>;

extern float* pointer;
extern view<float, 1> vector;
extern view<float, 2> matrix;
extern view<float, 3> batch;
extern view<float, 4> grid;
extern view<float, 5> rank_5;
extern view<float, 16> rank_16;
extern view<const float, 1> read_only;
extern view<const float, 2> constant;
extern view<const float, 3> constants;
extern view<double, 2> doubles;
extern view<float2, 2> complexes;
extern view<int, 2> integers;
extern view<short, 2> shorts;
extern view<__half, 3> halves;
extern view<cuda::std::array<char, 513>, 1> of_513_bytes;
extern decltype(kronkit::matrices<33>(pointer, 1)) of_33_rows;
extern kronkit::factor<float> K;

struct later {
  template <class T>
  __device__ T operator()(T /*earlier*/, T item) const {
    return item;
  }
};

struct add {
  template <class T>
  __device__ T operator()(T earlier, T later) const {
    return earlier + later;
  }
};
