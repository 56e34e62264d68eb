// Applies one factor of any size, as a GEMM.
//
// A block owns the sums for a tile of M x N, over all of K or a split of it. Panels of A and B pass through a ring of
// stages. Each warp owns 32 x up to 64 of the sums, over its share of each stage. The sums leave through shared memory,
// so that their stores are coalesced in any layout. The warps' arrangement is a parameter, so one instantiation serves
// square tiles, thin ones, and those that are too few to fill the card unless K is shared out.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/config.hpp>
#include <kronkit/detail/kron_matmul/kernels/gemm/fragments.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/panel.cuh>
#include <kronkit/detail/kron_matmul/kernels/gemm/store.cuh>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace kronkit::detail::kron_matmul::gemm {

/// What a block does to its tile.
template <class T>
class gemm_block {
  using scalar = accumulator_t<T>;

 public:
  /// Finds the tile, and lists where its rows lie. A thread takes one row of each operand.
  KRONKIT_DEVICE gemm_block(const parameters& pass, const tile::operands<T>& data) : pass_(pass), data_(data) {
    auto number = static_cast<int>(blockIdx.x);
    const int near = pass.panels[pass.near_side].tiles.take_digit(number);
    const int far = pass.panels[1 - pass.near_side].tiles.take_digit(number);
    const int split = pass.splits.take_digit(number);
    const auto first_row = [&](int side) {
      return index_t{side == pass.near_side ? near : far} * pass.panels[side].rows;
    };
    const auto rows = [&](int side) {
      return static_cast<int>(smaller<index_t>(pass.panels[side].extent - first_row(side), pass.panels[side].rows));
    };
    m_ = rows(0);
    n_ = rows(1);
    const bool is_last = split + 1 == pass.splits.base;
    rounds_ = is_last ? pass.last_rounds : pass.rounds;
    last_k_ = is_last ? pass.last_k : pass.stage_k;
    if (static_cast<int>(threadIdx.x) < rows_of(pass.x_side)) {
      column_ = pass.columns.locate(first_row(pass.x_side) + threadIdx.x);
    }
    column_.batch = number;
    list_rows(first_row(pass.x_side) + threadIdx.x, first_row(1 - pass.x_side) + threadIdx.x, split);
  }

  struct streams {
    panel_stream<T> a;
    panel_stream<T> b;

    template <int Width, int Count>
    KRONKIT_DEVICE void copy_some(std::byte* stage, int trip) {
      a.template copy_some<Width, Count>(stage, trip);
      b.template copy_some<Width, Count>(stage, trip);
    }

    KRONKIT_DEVICE void commit() {
      arch::cp_async_commit();
      a.next_stage();
      b.next_stage();
    }
  };

  [[nodiscard]] KRONKIT_DEVICE streams open_streams() const {
    return {{pass_.panels[0], m_, pass_.stage_k}, {pass_.panels[1], n_, pass_.stage_k}};
  }

  KRONKIT_DEVICE void fill_ring(streams& from) const {
    KRONKIT_NO_UNROLL
    for (int stage = 0; stage < stages - 1; ++stage) {
      if (!interleaves()) {
        load(stage, stage);
        continue;
      }
      with_width([&](auto width) {
        KRONKIT_NO_UNROLL
        for (int copy = 0; copy < pass_.stage_copies; ++copy) {
          from.template copy_some<decltype(width)::value, 1>(stage_at(stage), copy);
        }
      });
      from.commit();
    }
  }

  KRONKIT_DEVICE void find_weights() const {
    tile::balance(data_, data_.factors, column_.batch, tile::team::whole_block(), scales());
    if (is_weighted() && static_cast<int>(threadIdx.x) < rows_of(pass_.x_side)) {
      const scaled<scalar> alpha = tile::lone_factor_alpha(data_, scales());
      column_weights<T>(pass_)[threadIdx.x] = tile::column_weight(pass_.diagonals, data_, alpha, column_);
    }
  }

  /// Each round refills the stage that the round before it has used. Warps may differ in which of the two loops takes
  /// a round, since both make the same copies.
  template <class Atom>
  KRONKIT_DEVICE void multiply_panels(streams& from) const {
    constexpr int unit = fragment_unit(Atom::kind);
    constexpr int least_steady = least_steady_fragments(Atom::kind, sizeof(typename Atom::accumulator));
    warp_sums<Atom> sums;
    const int factor_shift = tile::lone_factor_shift(data_, scales());
    const warp_place steady_place = place<Atom>();
    const lane_starts steady_starts = starts<Atom>(steady_place);
    const int fragments = steady_place.fragments;
    int round = 0;
    const auto run_steadily = [&](auto count, auto is_thin) KRONKIT_INLINED {
      round = rounds_ - (last_k_ == pass_.stage_k ? stages - 1 : stages);
      with_width([&](auto width) KRONKIT_INLINED {
        run_steady_rounds<Atom, decltype(count)::value, decltype(width)::value, decltype(is_thin)::value>(
            from, sums, steady_starts, round);
      });
    };
    if (interleaves() && factor_shift == 0 && pass_.is_thin && fragments > 0) {
      run_steadily(std::integral_constant<int, unit>{}, std::true_type{});
    } else if (interleaves() && factor_shift == 0 && fragments >= least_steady) {
      with_fragments<Atom, least_steady>(fragments, [&](auto count) { run_steadily(count, std::false_type{}); });
    }
    // All warps leave the barrier together, and the atom would idle if all began by loading.
    const int loading_phase = tile::warp_id() / 4 % 2;
    KRONKIT_NO_UNROLL
    for (int stage = round % stages; round < rounds_; ++round, stage = after(stage)) {
      wait_for_stage();
      if (factor_shift != 0) {
        shift_factor(stage, factor_shift);
      }
      KRONKIT_NO_UNROLL
      for (int phase = 0; phase < 2; ++phase) {
        if (phase == loading_phase) {
          load(before(stage), round + stages - 1);
        } else if (const warp_place mine = place<Atom>(); mine.fragments > 0) {
          const lane_starts first = starts<Atom>(mine);
          with_fragments<Atom, unit>(mine.fragments, [&](auto count) {
            multiply_stage<Atom, decltype(count)::value>(
                sums, stage, first, smaller(k_in(round) - mine.k, pass_.warp_k), [](int /*trip*/) {});
          });
        }
      }
    }
    leave_sums<Atom>(sums);
  }

  KRONKIT_DEVICE void store() const {
    __syncthreads();
    // conj(A) B is computed as conj(A conj(B)).
    const bool conjugate = data_.conjugate != (pass_.x_side == 1 && factor().conjugate);
    store_tile(pass_, data_, rows_of(pass_.fast_side), rows_of(1 - pass_.fast_side), conjugate, is_weighted());
  }

 private:
  struct warp_place {
    int m;
    int n;
    int k;
    int k_warp;
    int fragments;  ///< Those that lie within the edges.
  };

  template <class Atom, int Least, class Use>
  KRONKIT_DEVICE static void with_fragments(int count, Use use) {
    constexpr int unit = fragment_unit(Atom::kind);
    tile::with_constant<most_fragments(sizeof(typename Atom::accumulator)) / unit, Least / unit>(
        count / unit, [&](auto units) { use(std::integral_constant<int, decltype(units)::value * unit>{}); });
  }

  /// 16-bit values are interleaved only as vectors.
  template <class Use>
  KRONKIT_DEVICE void with_width(Use use) const {
    constexpr int width = vector_bytes / sizeof(T);
    if (sizeof(T) < 4 || width == 1 || pass_.panels[0].width > 1) {
      use(std::integral_constant<int, width>{});
    } else if constexpr (sizeof(T) >= 4 && width > 1) {
      use(std::integral_constant<int, 1>{});
    }
  }

  [[nodiscard]] KRONKIT_DEVICE bool interleaves() const { return pass_.interleaves && rounds_ >= stages; }
  [[nodiscard]] KRONKIT_DEVICE bool is_weighted() const {
    return !scales().is_one || pass_.diagonals.any() ||
           (tile::shifts_results<T> && tile::step_shift(data_, scales(), 0, 1) != 0);
  }

  KRONKIT_DEVICE static int after(int stage) { return stage + 1 < stages ? stage + 1 : 0; }
  KRONKIT_DEVICE static int before(int stage) { return stage > 0 ? stage - 1 : stages - 1; }
  KRONKIT_DEVICE static void wait_for_stage() {
    arch::cp_async_wait<stages - 2>();
    arch::named_barrier(0, static_cast<int>(blockDim.x));
  }

  [[nodiscard]] KRONKIT_DEVICE int rows_of(int side) const { return side == 0 ? m_ : n_; }
  [[nodiscard]] KRONKIT_DEVICE int k_in(int round) const { return round + 1 == rounds_ ? last_k_ : pass_.stage_k; }
  [[nodiscard]] KRONKIT_DEVICE const tile::factor_view& factor() const { return data_.factors[data_.first_dense]; }
  KRONKIT_DEVICE static tile::scaling<scalar>& scales() { return *tile::shared_at<tile::scaling<scalar>>(0); }
  [[nodiscard]] KRONKIT_DEVICE std::byte* stage_at(int stage) const {
    return arch::dynamic_shared() + (pass_.stages_offset + stage * pass_.stage_bytes);
  }

  template <class Atom>
  [[nodiscard]] KRONKIT_DEVICE warp_place place() const {
    constexpr int unit = fragment_unit(Atom::kind);
    std::uint32_t warp = tile::warp_id();
    const std::uint32_t digit = pass_.m_warps.take_digit(warp);
    // Warps go to the four schedulers in turn. The rotation shares out those that an edge leaves busy.
    const std::uint32_t rotated = (digit + warp * pass_.m_warps.divisor / 4) & (pass_.m_warps.divisor - 1);
    const auto m = static_cast<int>(rotated) * tile::warp_m;
    const auto n = static_cast<int>(pass_.n_warps.take_digit(warp)) * pass_.fragments * tile::mma_n;
    const int fragments = m < m_ && n < n_ ? smaller(pass_.fragments, ceil_div(n_ - n, unit * tile::mma_n) * unit) : 0;
    return {m, n, static_cast<int>(warp) * pass_.warp_k, static_cast<int>(warp), fragments};
  }

  /// Sums that are split go to scratch memory, packed by split, batch, slow side and fast side.
  KRONKIT_DEVICE void list_rows(index_t column, index_t output, int split) const {
    const panel& x = pass_.panels[pass_.x_side];
    const panel& f = pass_.panels[1 - pass_.x_side];
    const index_t first_k = index_t{split} * pass_.rounds * pass_.stage_k;
    const bool is_split = pass_.splits.base > 1;
    const bool x_is_fast = pass_.fast_side == pass_.x_side;
    if (static_cast<int>(threadIdx.x) < rows_of(pass_.x_side)) {
      const T* const source = data_.source + column_.source + column_.batch * pass_.source_batch_stride;
      row_sources()[x.first_row + threadIdx.x] = reinterpret_cast<const std::byte*>(source) + first_k * x.k_stride;
      row_targets(pass_)[x.first_row + threadIdx.x] =
          is_split ? (split * pass_.batch + column_.batch) * x.extent * f.extent + column * (x_is_fast ? 1 : f.extent)
                   : column_.target + column_.batch * pass_.target_batch_stride;
    }
    if (static_cast<int>(threadIdx.x) < rows_of(1 - pass_.x_side)) {
      const index_t entry = factor().offset(column_.batch, output, first_k);
      row_sources()[f.first_row + threadIdx.x] = static_cast<const std::byte*>(factor().data) +
                                                 entry * static_cast<int>(f.real ? sizeof(real_t<T>) : sizeof(T));
      row_targets(pass_)[f.first_row + threadIdx.x] = output * (!is_split   ? pass_.target_out_stride
                                                                : x_is_fast ? x.extent
                                                                            : 1);
    }
  }

  KRONKIT_DEVICE void load(int stage, int round) const {
    if (round < rounds_) {
      const k_span span{index_t{round} * pass_.stage_k, k_in(round), round_up(k_in(round), k_unit(pass_.atom))};
      const int thread = tile::warp_id() * warp_size + tile::lane_id();
      KRONKIT_NO_UNROLL
      for (int side = 0; side < sides; ++side) {
        start_loading<T>(pass_.panels[side], thread, rows_of(side), span, stage_at(stage));
      }
    }
    arch::cp_async_commit();
  }

  /// Ordinary data never comes here.
  KRONKIT_DEVICE void shift_factor(int stage, int shift) const {
    if constexpr (!std::is_integral_v<T>) {
      const panel& f = pass_.panels[1 - pass_.x_side];
      T* const entries = reinterpret_cast<T*>(stage_at(stage) + f.offset);
      KRONKIT_NO_UNROLL
      for (unsigned i = threadIdx.x; i < f.bytes / sizeof(T); i += blockDim.x) {
        entries[i] = convert<T>(tile::shifted_by(shift, convert<scalar>(entries[i])));
      }
      __syncthreads();
    }
  }

  /// Within a stage.
  struct lane_starts {
    int a;
    int b;
  };

  template <class Atom>
  [[nodiscard]] KRONKIT_DEVICE lane_starts starts(const warp_place& mine) const {
    const auto start = [&](int side, int row) {
      const panel& of = pass_.panels[side];
      return tile::opaque(of.offset + row * of.row_pitch + mine.k * of.k_pitch + lane_offset<Atom>(of, side));
    };
    return {start(0, mine.m), start(1, mine.n)};
  }

  template <class Atom, int Fragments, class Between>
  KRONKIT_DEVICE void multiply_stage(warp_sums<Atom>& sums, int stage, lane_starts mine, int length,
                                     Between between) const {
    const int first = pass_.stages_offset + stage * pass_.stage_bytes;
    multiply<Fragments>(Atom{}, sums, {pass_.panels[0], first + mine.a}, {pass_.panels[1], first + mine.b}, length,
                        {factor().conjugate, pass_.panels[1].real}, between);
  }

  template <class Atom, int Fragments, int Width, bool IsThin>
  KRONKIT_DEVICE void run_steady_rounds(streams& from, warp_sums<Atom>& sums, lane_starts mine, int rounds) const {
    constexpr int copies = trip_copies(trip_k(Atom::kind, sizeof(typename Atom::accumulator)), Width, IsThin);
    KRONKIT_NO_UNROLL
    for (int stage = 0; rounds > 0; --rounds, stage = after(stage)) {
      wait_for_stage();
      std::byte* const refilled = stage_at(before(stage));
      multiply_stage<Atom, Fragments>(sums, stage, mine, pass_.warp_k,
                                      [&](int trip) { from.template copy_some<Width, copies>(refilled, trip); });
      from.commit();
    }
  }

  /// They take the place of the stages.
  template <class Atom>
  KRONKIT_DEVICE void leave_sums(warp_sums<Atom>& sums) const {
    const warp_place mine = place<Atom>();
    const bool m_is_fast = pass_.fast_side == 0;
    const int m_pitch = m_is_fast ? 1 : pass_.sums_pitch;
    const int n_pitch = m_is_fast ? pass_.sums_pitch : 1;
    const int first =
        mine.k_warp * pass_.panels[1 - pass_.fast_side].rows * pass_.sums_pitch + mine.m * m_pitch + mine.n * n_pitch;
    const sums_view<scalar> to{tile::shared_at<scalar>(pass_.stages_offset) + first, m_pitch, n_pitch};
    __syncthreads();
    store_sums<Atom>(sums, mine.fragments, to);
  }

  const parameters& pass_;
  const tile::operands<T>& data_;
  tile::origin column_;  // This thread's.
  int m_;
  int n_;
  int rounds_;
  int last_k_;  // In the last of them.
};

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(max_warps* warp_size, 1)
    gemm_kernel(const __grid_constant__ parameters pass, const __grid_constant__ tile::operands<T> data) {
  arch::launch_dependents();
  gemm_block<T> block(pass, data);
  __syncthreads();
  auto streams = block.open_streams();
  // The weights are found while the kernel before this one finishes, or else while the first panels arrive.
  KRONKIT_NO_UNROLL
  for (int phase = 0; phase < 2; ++phase) {
    if (phase == (data.is_dependent ? 0 : 1)) {
      block.find_weights();
    } else {
      arch::wait_for_prerequisites();
      block.fill_ring(streams);
    }
  }
  tile::with_atom<T>(pass.atom,
                     [&](auto atom) KRONKIT_INLINED { block.template multiply_panels<decltype(atom)>(streams); });
  block.store();
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  queue.launch(gemm_kernel<T>, chosen.shape, chosen.kernel, data);
  if (chosen.kernel.splits.base > 1) {
    const reduction& job = chosen.sum_of_splits;
    queue.next().launch(
        add_splits_kernel<T>,
        {ceil_div(job.count, job.results.divisor), reduction_threads, reduction_threads * sizeof(accumulator_t<T>)},
        chosen.kernel, job, static_cast<const tile::operands_base<T>&>(data));
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::gemm
