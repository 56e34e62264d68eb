// Where the results of the row and strip kernels' steps go: back to their slices, or out to the target.
#pragma once

#include <kronkit/detail/kron_matmul/factor_entries.cuh>
#include <kronkit/detail/kron_matmul/row_part.cuh>

namespace kronkit::detail::factorwise {

template <class T, class Results, class Slice>
KRONKIT_DEVICE void put_back(Results& y, const row_step& step, Slice slice) {
  y.for_each(step.out, [&](const aligned_vector<T>& values, int output, int column, bool exists) {
    if (exists) {
      values.store(reinterpret_cast<T*>(slice(y.first_output + output) + y.start.offset) + column);
    }
  });
}

/// The last step's results go straight from the registers to `place(output, column)`, if their column `is_inside`.
/// All old values are loaded before the first store.
template <class T, class Results, class Place, class IsInside>
KRONKIT_DEVICE void store_results(Results& y, int outputs, const row_epilogue& finish, const operands<T>& data,
                                  Place place, IsInside is_inside) {
  if (finish.scales || finish.reads_target || finish.conjugate) {
    y.for_each(finish.reads_target ? outputs : 0, [&](aligned_vector<T>& values, int output, int column, bool has_old) {
      const auto old =
          has_old && is_inside(column) ? aligned_vector<T>::load(place(output, column)) : aligned_vector<T>{};
      KRONKIT_UNROLL
      for (int i = 0; i < aligned_vector<T>::size; ++i) {
        values[i] = multiply_add(data.beta, old[i], data.alpha * conjugate_if(finish.conjugate, values[i]));
      }
    });
  }
  y.for_each(outputs, [&](const aligned_vector<T>& values, int output, int column, bool exists) {
    arch::store_vector(place(output, column), values, exists && is_inside(column));
  });
}

template <class T, class Results>
KRONKIT_DEVICE void store_vectors(const row_part<T>& mine, int turn, Results& y) {
  const row_pass& pass = mine.pass;
  const int first = y.first_output * pass.slice_out + y.start.plane * pass.plane_out + y.start.position;
  T* const target = mine.row_target(turn) + static_cast<unsigned>(first);
  store_results(
      y, pass.last.out, pass.finish, mine.data,
      [&](int output, int column) { return target + static_cast<unsigned>(output * pass.slice_out) + column; },
      [&](int column) { return !Results::spans_padding || column < pass.plane_out - y.start.position; });
}

/// Where the target has no aligned vectors, they are put back, and each block then copies its own slices.
template <class T>
KRONKIT_DEVICE void store_slices(const row_part<T>& mine, int turn) {
  const row_pass& pass = mine.pass;
  const int planes = mine.slices_out() * pass.last.planes;
  KRONKIT_NO_UNROLL
  for (int plane = fresh_warp(); plane < planes; plane += block_warps()) {
    auto slice = static_cast<unsigned>(plane);
    const int offset = plane_table(pass.last)[take_small_digit(slice, pass.last.planes)];
    const T* const results = reinterpret_cast<const T*>(arch::dynamic_shared() + offset + slice * pass.last.stride);
    T* const y = mine.target(turn) + plane * pass.plane_out;
    KRONKIT_UNROLL_BY(2)
    for (auto i = static_cast<int>(threadIdx.x % warp_size); i < pass.plane_out; i += warp_size) {
      const T result = conjugate_if(pass.finish.conjugate, results[i + pass.odd_lines.quotient(i)]);
      const T scaled = pass.finish.scales ? mine.data.alpha * result : result;
      store_element(y + i,
                    pass.finish.reads_target ? multiply_add(mine.data.beta, load_element(y + i), scaled) : scaled);
    }
  }
}

}  // namespace kronkit::detail::factorwise
