// Applies two or three small factors to rows that lie side by side, where the fused kernel has room for too few teams.
//
// A strip is some neighbouring rows. It has a plane, one contiguous run, for each value of the factors' indices. A
// block has two buffers: while a strip arrives in one, all its warps apply the factors to the strip in the other, the
// last of them on the way out. Past the width of a strip a plane holds leftovers, whose results are dropped.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/kron_matmul/row_staging.cuh>
#include <kronkit/detail/kron_matmul/row_stores.cuh>

#include <cstddef>

namespace kronkit::detail::factorwise {

/// What a block does to its strips, which it takes in turns.
template <class T>
class strip_block {
  static constexpr int size = strip_factor_size(is_complex_v<T>);
  static constexpr int plane_vectors = strip_plane_bytes / vector_bytes;
  using group = column_group<T, size, strip_unit_columns(sizeof(T), is_complex_v<T>), true>;

 public:
  KRONKIT_DEVICE strip_block(const strip_pass& pass, const operands<T>& data) : pass_(pass), data_(data) {}

  [[nodiscard]] KRONKIT_DEVICE bool has_strip(int turn) const { return number(turn) < count(); }

  /// The first threads find one each.
  KRONKIT_DEVICE void find_strips() const {
    if (const auto turn = static_cast<int>(threadIdx.x); turn < max_block_strips && has_strip(turn)) {
      const origin at =
          pass_.strips.locate(static_cast<int>(pass_.backwards ? count() - 1 - number(turn) : number(turn)));
      place(turn) = {at.source, at.target,
                     at.edges % 2 == 1 ? pass_.last_width : plane_vectors * aligned_vector<T>::size};
    }
  }

  KRONKIT_DEVICE void stage_steps() const {
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass_.steps.size; ++s) {
      const row_step& step = pass_.steps[s];
      stage_row_factor<T, size>(pass_.leaves.items, step, false);
      stage_plane_table(pass_.steps, 0, s, step.planes, pass_.buffer_offset, plane_table(step));
    }
    stage_plane_table(pass_.steps, 0, -1, pass_.planes_in, pass_.buffer_offset, load_table());
  }

  /// A thread copies the same vector of several planes. L2 also fetches those of a neighbouring strip.
  KRONKIT_DEVICE void start_loading(int turn) const {
    const auto position = static_cast<int>(threadIdx.x % plane_vectors) * aligned_vector<T>::size;
    if (has_strip(turn) && position < place(turn).width) {
      const T* const source = data_.source + place(turn).source + position;
      std::byte* const vectors = buffer(turn) + position * sizeof(T);
      KRONKIT_UNROLL_BY(4)
      for (unsigned plane = threadIdx.x / plane_vectors; plane < static_cast<unsigned>(pass_.planes_in);
           plane += blockDim.x / plane_vectors) {
        arch::cp_async<vector_bytes, 2 * strip_plane_bytes>(vectors + load_table()[plane],
                                                            in_plane(source, plane, pass_.source_pitch));
      }
    }
    arch::cp_async_commit();
  }

  KRONKIT_DEVICE void apply_factor(int turn, int s) const {
    const row_step& step = pass_.steps[s];
    const auto slice = [&](int k) { return buffer(turn) + k * step.stride; };
    const auto units = static_cast<int>(step.planes * pass_.plane_units.divisor);
    for_each_group<group>(pass_.plane_units, step, 0, units, slice, [&](auto& y) {
      s + 1 < pass_.steps.size ? put_back<T>(y, step, slice) : store(place(turn), step, y);
    });
  }

 private:
  KRONKIT_DEVICE static unsigned number(int turn) { return blockIdx.x + turn * gridDim.x; }
  [[nodiscard]] KRONKIT_DEVICE unsigned count() const { return static_cast<unsigned>(pass_.strips.size); }

  KRONKIT_DEVICE static strip_place& place(int turn) {
    return reinterpret_cast<strip_place*>(arch::dynamic_shared())[turn];
  }
  [[nodiscard]] KRONKIT_DEVICE int* load_table() const {
    return reinterpret_cast<int*>(arch::dynamic_shared() + pass_.loads_offset);
  }

  /// The offsets in the tables add to this.
  [[nodiscard]] KRONKIT_DEVICE std::byte* buffer(int turn) const {
    return arch::dynamic_shared() + (turn & 1) * pass_.buffer_bytes;
  }

  template <class Element>
  KRONKIT_DEVICE static Element* in_plane(Element* in_first, unsigned plane, unsigned pitch) {
    return in_first + std::size_t{plane} * pitch;
  }

  KRONKIT_DEVICE void store(const strip_place& at, const row_step& step, typename group::results& y) const {
    T* const target = data_.target + at.target + y.start.position;
    const int first_plane = y.first_output * step.planes + y.start.plane;
    const int width = at.width - y.start.position;
    store_results(
        y, step.out, pass_.finish, data_,
        [&](int output, int column) {
          return in_plane(target, first_plane + output * step.planes, pass_.target_pitch) + column;
        },
        [&](int column) { return column < width; });
  }

  const strip_pass& pass_;
  const operands<T>& data_;
};

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(max_strip_threads, 1)
    strip_kernel(const __grid_constant__ strip_pass pass, const __grid_constant__ operands<T> data) {
  const strip_block<T> us(pass, data);
  arch::launch_dependents();
  us.find_strips();
  us.stage_steps();
  __syncthreads();
  arch::wait_for_prerequisites();
  us.start_loading(0);

  KRONKIT_NO_UNROLL
  for (int turn = 0; us.has_strip(turn); ++turn) {
    arch::cp_async_wait<0>();
    KRONKIT_NO_UNROLL
    for (int s = 0; s < pass.steps.size; ++s) {
      __syncthreads();
      if (s == 1) {  // Loading during the first factor is slower when planes lie far apart.
        us.start_loading(turn + 1);
      }
      us.apply_factor(turn, s);
    }
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
