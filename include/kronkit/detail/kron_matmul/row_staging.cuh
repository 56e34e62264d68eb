// What the row kernel keeps in shared memory for all rows: each step's factor and table, and where the slices lie.
#pragma once

#include <kronkit/detail/kron_matmul/row_steps.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::factorwise {

template <class T, int Size>
KRONKIT_DEVICE void stage_row_factor(const row_pass& pass, const row_step& step, bool of_planes) {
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
  const merged_factor<T, wide> factor{&pass.leaves[step.first_leaf], step.leaves, static_cast<unsigned>(step.in), 0};
  factor.stage(of_planes ? planes::entries : columns::entries, static_cast<int>(threadIdx.x),
               static_cast<int>(blockDim.x), place, write);
}

/// Lists the offsets of the planes at which the columns of step s start. The last step has those of one slice.
KRONKIT_DEVICE void stage_plane_table(const row_pass& pass, int s) {
  const unsigned entries = pass.steps[s].planes * (s + 1 < pass.steps.size ? pass.slices.divisor : 1);
  KRONKIT_NO_UNROLL
  for (unsigned entry = threadIdx.x; entry < entries; entry += blockDim.x) {
    unsigned rest = entry;
    int offset = pass.slices_offset;
    KRONKIT_NO_UNROLL
    for (int i = plane_steps; i < pass.steps.size; ++i) {
      const row_step& along = pass.steps[i];
      offset += static_cast<int>(take_small_digit(rest, i < s ? along.out : i > s ? along.in : 1)) * along.stride;
    }
    plane_table(pass.steps[s])[entry] = offset;
  }
}

template <class T, int Size>
KRONKIT_DEVICE void stage_row_steps(const row_pass& pass) {
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    stage_row_factor<T, Size>(pass, pass.steps[s], s < plane_steps);
    stage_plane_table(pass, s);
  }
  if (std::uint32_t owner = threadIdx.x; static_cast<int>(owner) < larger(pass.last.in, pass.last.out)) {
    const std::uint32_t slice = pass.slices.take_digit(owner);
    shared_header().slices[threadIdx.x] =
        arch::in_block(arch::dynamic_shared() + slice * pass.last.stride, static_cast<int>(owner));
  }
}

}  // namespace kronkit::detail::factorwise
