// Where the results of the row kernel's steps go: back to their slices, or out to the target.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/part.cuh>
#include <kronkit/detail/tile/epilogue.cuh>

namespace kronkit::detail::kron_matmul::row {

template <class T, class Results, class Slice>
KRONKIT_DEVICE void put_back(Results& y, const row_step& step, Slice slice) {
  y.for_each(step.out, [&](const aligned_vector<T>& values, int output, int column, bool exists) {
    if (exists) {
      values.store(reinterpret_cast<T*>(slice(y.first_output + output) + y.start.offset) + column);
    }
  });
}

/// The last step's results go straight from the registers. All old values are loaded before the first store.
template <class T, class Results>
KRONKIT_DEVICE void store_vectors(const row_part<T>& mine, int turn, Results& y) {
  const parameters& pass = mine.pass;
  const int first = y.first_output * pass.slice_out + y.start.plane * pass.plane_out + y.start.position;
  T* const target = mine.row_target(turn) + static_cast<unsigned>(first);
  const auto place = [&](int output, int column) {
    return target + static_cast<unsigned>(output * pass.slice_out) + column;
  };
  const auto is_inside = [&](int column) {
    return !Results::spans_padding || column < pass.plane_out - y.start.position;
  };
  if (!tile::is_plain(mine.data, shared_scaling<T>())) {
    const multiplier<T> weight = shared_scaling<T>().last_multiplier;
    y.for_each(mine.data.reads_target ? pass.last.out : 0,
               [&](aligned_vector<T>& values, int output, int column, bool has_old) {
                 const auto old = has_old && is_inside(column) ? aligned_vector<T>::load(place(output, column))
                                                               : aligned_vector<T>{};
                 KRONKIT_UNROLL
                 for (int i = 0; i < aligned_vector<T>::size; ++i) {
                   values[i] = tile::epilogue(mine.data, weight, values[i], old[i]);
                 }
               });
  }
  y.for_each(pass.last.out, [&](const aligned_vector<T>& values, int output, int column, bool exists) {
    arch::store_vector(place(output, column), values, exists && is_inside(column));
  });
}

/// Where the target has no aligned vectors, they are put back, and each block then copies its own slices.
template <class T>
KRONKIT_DEVICE void store_slices(const row_part<T>& mine, int turn) {
  const parameters& pass = mine.pass;
  const bool is_plain = tile::is_plain(mine.data, shared_scaling<T>());
  const multiplier<T> weight = shared_scaling<T>().last_multiplier;
  const int planes = mine.slices_out() * pass.last.planes;
  KRONKIT_NO_UNROLL
  for (int plane = tile::warp_id(); plane < planes; plane += block_warps()) {
    auto slice = static_cast<unsigned>(plane);
    const int offset = plane_table(pass.last)[tile::take_small_digit(slice, pass.last.planes)];
    const T* const results = reinterpret_cast<const T*>(arch::dynamic_shared() + offset + slice * pass.last.stride);
    T* const y = mine.target(turn) + plane * pass.plane_out;
    KRONKIT_UNROLL_BY(2)
    for (auto i = tile::fresh_lane_id(); i < pass.plane_out; i += warp_size) {
      const T result = results[i + pass.odd_lines.quotient(i)];
      store_element(y + i, is_plain ? result
                                    : tile::epilogue(mine.data, weight, result,
                                                     mine.data.reads_target ? load_element(y + i) : T{}));
    }
  }
}

}  // namespace kronkit::detail::kron_matmul::row
