// What the row and strip kernels keep in shared memory for all rows: each step's factor and table, and where the slices
// lie.
#pragma once

#include <kronkit/detail/kron_matmul/row_steps.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::factorwise {

template <class T, int Size>
KRONKIT_DEVICE void stage_row_factor(const dense_leaf* leaves, const row_step& step, bool of_planes) {
  using planes = patch_factor<T, Size>;
  using columns = column_group<T, Size>;
  using wide = typename planes::wide;
  const auto place = [&](unsigned entry) {
    const output_and_depth at = of_planes ? planes::place(entry) : columns::place(entry);
    return output_and_depth{smaller(at.n, step.out - 1U), at.k};
  };
  const auto write = [&](int entry, wide value) {
    std::byte* const staged = arch::dynamic_shared() + step.factor_offset;
    if (of_planes || !row_goes_by_lanes(sizeof(T), Size)) {
      reinterpret_cast<wide*>(staged)[entry] = value;
    } else {
      reinterpret_cast<T*>(staged)[entry] = convert<T>(value);
    }
  };
  const merged_factor<T, wide> factor{leaves + step.first_leaf, step.leaves, static_cast<unsigned>(step.in), 0};
  factor.stage(of_planes ? planes::entries : columns::entries, static_cast<int>(threadIdx.x),
               static_cast<int>(blockDim.x), place, write);
}

/// Lists the offsets of the planes at which the columns of step s start, where steps from `first` on run across planes.
/// For an s before those, it lists all planes.
KRONKIT_DEVICE void stage_plane_table(const row_step_list& steps, int first, int s, unsigned entries, int start,
                                      int* table) {
  KRONKIT_NO_UNROLL
  for (unsigned entry = threadIdx.x; entry < entries; entry += blockDim.x) {
    unsigned rest = entry;
    int offset = start;
    KRONKIT_NO_UNROLL
    for (int i = first; i < steps.size; ++i) {
      const row_step& along = steps[i];
      offset += static_cast<int>(take_small_digit(rest, i < s ? along.out : i > s ? along.in : 1)) * along.stride;
    }
    table[entry] = offset;
  }
}

template <class T, int Size>
KRONKIT_DEVICE void stage_row_steps(const row_pass& pass) {
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    const row_step& step = pass.steps[s];
    const unsigned slices = s + 1 < pass.steps.size ? pass.slices.divisor : 1;  // The last step runs across them.
    stage_row_factor<T, Size>(pass.leaves.items, step, s < plane_steps);
    stage_plane_table(pass.steps, plane_steps, s, step.planes * slices, pass.slices_offset, plane_table(step));
  }
  if (std::uint32_t owner = threadIdx.x; static_cast<int>(owner) < larger(pass.last.in, pass.last.out)) {
    const std::uint32_t slice = pass.slices.take_digit(owner);
    shared_header().slices[threadIdx.x] =
        arch::map_shared_rank(arch::dynamic_shared() + slice * pass.last.stride, static_cast<int>(owner));
  }
}

}  // namespace kronkit::detail::factorwise
