// What the row kernel keeps in shared memory for all rows: each step's factor and table, and where the slices lie.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/steps.cuh>
#include <kronkit/detail/tile/balance.cuh>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::kron_matmul::row {

/// Calls `use(s, stager, place)` for each step's factor.
template <class T, int Size, class Use>
KRONKIT_DEVICE void for_each_factor(const parameters& pass, const tile::operands<T>& data, Use use) {
  using planes = mma_factor<T, Size>;
  using columns = column_group<T, Size>;
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    const row_step& step = pass.steps[s];
    const auto use_as = [&](auto type, int entries, auto place) {
      using staged = decltype(type);
      use(s,
          tile::factor_stager<T, staged>{data.factors + data.first_dense + s, 1, static_cast<unsigned>(step.in), 0,
                                         tile::shared_at<staged>(step.factor_offset), entries},
          [&](unsigned entry) {
            const entry_index at = place(entry);
            return entry_index{smaller(at.n, step.out - 1U), at.k};
          });
    };
    if constexpr (is_simt(sizeof(T), Size)) {
      s < plane_steps ? use_as(
                            typename planes::wide{}, planes::entries, [](unsigned i) { return planes::place(i); })
                      : use_as(T{}, columns::entries, [](unsigned i) { return columns::place(i); });
    } else {
      use_as(typename planes::wide{}, planes::entries,
             [&](unsigned i) { return s < plane_steps ? planes::place(i) : columns::place(i); });
    }
  }
}

/// Lists the offsets of the planes at which the columns of step s start.
KRONKIT_DEVICE void stage_plane_table(const parameters& pass, int s) {
  const unsigned slices = s + 1 < pass.steps.size ? pass.slices.divisor : 1;  // The last step runs across them.
  KRONKIT_NO_UNROLL
  for (unsigned entry = threadIdx.x; entry < pass.steps[s].planes * slices; entry += blockDim.x) {
    unsigned rest = entry;
    int offset = pass.slices_offset;
    KRONKIT_NO_UNROLL
    for (int i = plane_steps; i < pass.steps.size; ++i) {
      const row_step& along = pass.steps[i];
      offset += static_cast<int>(tile::take_small_digit(rest, i < s ? along.out : i > s ? along.in : 1)) * along.stride;
    }
    plane_table(pass.steps[s])[entry] = offset;
  }
}

template <class T, int Size>
KRONKIT_DEVICE void stage_steps(const parameters& pass, const tile::operands<T>& data) {
  const tile::team us = tile::team::whole_block();
  for_each_factor<T, Size>(pass, data, [&](int /*s*/, const auto& stager, auto place) { stager.start(us, place); });
  arch::cp_async_commit();
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    stage_plane_table(pass, s);
  }
  tile::balance_block(data, data.factors, 0, shared_scaling<T>());
  arch::cp_async_wait<0>();
  for_each_factor<T, Size>(pass, data, [&](int s, const auto& stager, auto /*place*/) {
    stager.finish_lone(us, tile::step_shift(data, shared_scaling<T>(), s, 1));
  });
  if (std::uint32_t owner = threadIdx.x; static_cast<int>(owner) < larger(pass.last.in, pass.last.out)) {
    const std::uint32_t slice = pass.slices.take_digit(owner);
    shared_header().slices[threadIdx.x] =
        arch::map_shared_rank(arch::dynamic_shared() + slice * pass.last.stride, static_cast<int>(owner));
  }
}

}  // namespace kronkit::detail::kron_matmul::row
