// Applies one factor to floats or complex floats that are split into bf16 parts, by wgmma.
//
// A block fills a multiprocessor, and takes tiles of 128 columns by up to 128 outputs in turn. A warp owns 16 of the
// columns. It loads them from global memory straight into registers, a chunk ahead, and splits them there while the
// other warpgroup has the tensor cores. The factor is split beforehand, and passes through a ring in shared memory.
#pragma once

#include <kronkit/detail/arch/dependent_launch.cuh>
#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/warpgroup/factor.cuh>
#include <kronkit/detail/tile/epilogue.cuh>
#include <kronkit/detail/tile/pipeline.cuh>
#include <kronkit/detail/tile/warp_tile.cuh>

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace kronkit::detail::kron_matmul::warpgroup {

/// A place in the block's walk through the chunks of its tiles.
struct chunk_cursor {
  index_t tile = blockIdx.x;
  int chunk = 0;

  KRONKIT_DEVICE void advance(const parameters& pass) {
    if (++chunk == pass.chunks) {
      chunk = 0;
      tile += gridDim.x;
    }
  }
};

/// Where a warp's part of a tile lies. Lane l holds the origin of column l % 16; lane (g, t) works on g and g + 8,
/// or if vectors lie across columns, on 2g and 2g + 1.
struct warp_place {
  int n_tile;
  bool exists;
  tile::origin at;
  bool across;

  KRONKIT_DEVICE warp_place(const parameters& pass, index_t tile)
      : n_tile(static_cast<int>(pass.n_tiles.take_digit(tile))) {
    across = pass.loads == vectors::across || pass.stores == vectors::across;
    const index_t column = tile * tile_m + tile::warp_id() * 16 + tile::lane_id() % 16;
    exists = column < pass.columns.size;
    at = pass.columns.locate(exists ? column : 0);
  }

  template <class Value>
  [[nodiscard]] KRONKIT_DEVICE Value of_row(int row, Value held) const {
    return __shfl_sync(all_lanes, held, across ? tile::lane_id() / 4 * 2 + row : tile::lane_id() / 4 + 8 * row);
  }
};

template <class T, class Use>
KRONKIT_DEVICE void with_vectors(vectors kind, Use use) {
  tile::with_constant<is_complex_v<T> ? 1 : 2, 0>(static_cast<int>(kind), [&](auto known) KRONKIT_INLINED {
    use(std::integral_constant<vectors, static_cast<vectors>(decltype(known)::value)>{});
  });
}

/// A lane's four floats of each step, in both of its columns. Past an edge they are zero.
template <class T>
class x_loader {
  using four = aligned_vector<T>;
  using two = aligned_vector<T, 2>;

 public:
  KRONKIT_DEVICE x_loader(const parameters& pass, const T* source) : pass_(pass), source_(source) {}

  KRONKIT_DEVICE void start_loading(const chunk_cursor& next) {
    if (next.chunk == 0) {
      const warp_place place(pass_, next.tile);
      const int first = tile::lane_id() % 4 * four::size;
      KRONKIT_UNROLL
      for (int row = 0; row < 2; ++row) {
        at_[row] = source_ + place.of_row(row, place.at.source) + first * pass_.source_stride;
        left_[row] = place.of_row(row, place.exists ? pass_.in : 0) - first;
      }
    }
    with_vectors<T>(pass_.loads, [&](auto kind) { load<decltype(kind)::value>(); });
  }

  KRONKIT_DEVICE void split(atom::a_fragments<chunk_steps>& a) const {
    KRONKIT_UNROLL
    for (int i = 0; i < 2 * chunk_steps; ++i) {
      float values[4];
      std::memcpy(values, &loaded_[i / 2][i % 2], sizeof values);
      a.set(i / 2, i % 2, values);
    }
  }

 private:
  template <vectors Kind>
  KRONKIT_DEVICE void load() {
    constexpr int step_length = 4 * four::size;
    const index_t stride = Kind == vectors::along ? 1 : pass_.source_stride;
    KRONKIT_UNROLL
    for (int i = 0; i < 2 * chunk_steps; ++i) {
      const int row = i % 2;
      four& values = loaded_[i / 2][row];
      if constexpr (Kind == vectors::along) {
        values = left_[row] > 0 ? four::load(at_[row]) : four{};
      } else {
        KRONKIT_UNROLL
        for (int j = 0; j < four::size; ++j) {
          if constexpr (Kind == vectors::none) {
            values[j] = left_[row] > j ? load_element(at_[row] + j * stride) : T{};
          } else if (row == 0) {
            const two both = left_[0] > j ? two::load(at_[0] + j * stride) : two{};
            values[j] = both[0];
            loaded_[i / 2][1][j] = both[1];
          }
        }
      }
      at_[row] += step_length * stride;
      left_[row] -= step_length;
    }
  }

  const parameters& pass_;
  const T* source_;
  const T* at_[2] = {};
  int left_[2] = {};
  four loaded_[chunk_steps][2];
};

/// The two warpgroups take turns at the tensor cores. Left alone they keep in step, and both split at the same time.
class turn_taker {
 public:
  KRONKIT_DEVICE static void init() {
    barrier(0).init(block_warps / 2);
    barrier(1).init(block_warps / 2);
  }

  KRONKIT_DEVICE void take() {
    barrier(group_).wait(parity_);
    parity_ ^= 1;
  }

  KRONKIT_DEVICE void pass_on() const { tile::arrive_as_warp(barrier(1 - group_)); }

 private:
  KRONKIT_DEVICE static arch::mbarrier& barrier(int group) {
    return tile::shared_at<arch::mbarrier>(turns_offset)[group];
  }

  int group_ = tile::warp_id() / 4;
  int parity_ = 1 - group_;  // The first goes at once.
};

/// A lane's sums, in pairs of neighbouring floats.
template <class T>
class warp_sums {
  static constexpr int unit_sums = n_unit / 2;
  using pair = aligned_vector<T, 8 / sizeof(T)>;

 public:
  KRONKIT_DEVICE warp_sums(const parameters& pass, const tile::operands<T>& data) : pass_(pass), data_(data) {}

  KRONKIT_DEVICE void accumulate(atom::a_fragments<chunk_steps>& a, const std::byte* stage, int chunk) {
    const arch::matrix_descriptor factor(stage);
    const int floats_left = pass_.in * static_cast<int>(sizeof(T) / 4) - chunk * chunk_k;
    turns_.take();
    tile::with_constant<3, 2>(pass_.parts, [&](auto parts) KRONKIT_INLINED {
      tile::with_constant<most_n_units>(pass_.n_units, [&](auto units) KRONKIT_INLINED {
        tile::with_constant<2>(floats_left > chunk_k / 2 ? 2 : 1, [&](auto halves) KRONKIT_INLINED {
          atom::accumulate<decltype(parts)::value, decltype(units)::value * n_unit,
                           decltype(halves)::value * chunk_steps / 2>(sums_, a, factor, [&] { turns_.pass_on(); });
        });
      });
    });
  }

  /// It leaves the sums zero.
  KRONKIT_DEVICE void store(index_t tile, const tile::scaling<T>& scales) {
    const warp_place place(pass_, tile);
    const multiplier<T> held = tile::column_weight(pass_.diagonals, data_, scales.last, place.at);
    const int first = (place.n_tile * pass_.n_units * n_unit / 2 + tile::lane_id() % 4) * pair::size;
    result_row rows[2];
    KRONKIT_UNROLL
    for (int row = 0; row < 2; ++row) {
      rows[row] = {data_.target + place.of_row(row, place.at.target) + first * pass_.target_stride,
                   place.of_row(row, place.exists ? pass_.out : 0) - first, weight_of_row(place, row, held)};
    }
    const bool is_plain = tile::is_plain(data_, scales) && !pass_.diagonals.any();
    KRONKIT_NO_UNROLL
    for (int unit = 0; unit < pass_.n_units; ++unit) {
      pair results[unit_sums / 2];
      tile::with_constant<most_n_units - 1, 0>(unit, [&](auto known) {
        std::memcpy(static_cast<void*>(results), sums_ + decltype(known)::value * unit_sums, sizeof results);
      });
      with_vectors<T>(pass_.stores, [&](auto kind) { store_unit<decltype(kind)::value>(rows, results, is_plain); });
    }
    KRONKIT_UNROLL
    for (float& sum : sums_) {
      sum = 0;
    }
  }

 private:
  struct result_row {
    T* at;
    int left;
    multiplier<T> weight;
  };

  KRONKIT_DEVICE static multiplier<T> weight_of_row(const warp_place& place, int row, const multiplier<T>& held) {
    const auto fetch = [&](float value) { return place.of_row(row, value); };
    if constexpr (is_complex_v<T>) {
      return {fetch(held.excess), {fetch(held.rest.re), fetch(held.rest.im)}};
    } else {
      return {fetch(held.excess), fetch(held.rest)};
    }
  }

  /// Pair i belongs to row i % 2. All old values are loaded first, since a load cannot pass the store before it.
  template <vectors Kind>
  KRONKIT_DEVICE void store_unit(result_row (&rows)[2], pair (&results)[unit_sums / 2], bool is_plain) const {
    constexpr int count = unit_sums / 2 * pair::size;
    constexpr int between = 4 * pair::size;
    const auto row_of = [&](int i) -> const result_row& { return rows[i / pair::size % 2]; };
    const auto position = [](int i) { return i / pair::size / 2 * between + i % pair::size; };
    const auto exists = [&](int i) { return position(i) < row_of(i).left; };
    const auto address = [&](int i) { return row_of(i).at + position(i) * pass_.target_stride; };
    const auto result = [&](int i) -> T& { return results[i / pair::size][i % pair::size]; };
    if (!is_plain) {
      T old[count];
      KRONKIT_UNROLL
      for (int i = 0; i < count; ++i) {
        old[i] = data_.reads_target && exists(i) ? load_element(address(i)) : T{};
      }
      KRONKIT_UNROLL
      for (int i = 0; i < count; ++i) {
        result(i) = tile::epilogue(data_, row_of(i).weight, result(i), old[i]);
      }
    }
    KRONKIT_UNROLL
    for (int i = 0; i < count; ++i) {
      if constexpr (Kind == vectors::none) {
        if (exists(i)) {
          store_element(address(i), result(i));
        }
      } else if (Kind == vectors::along && i % pair::size == 0) {
        arch::store_vector(address(i), results[i / pair::size], exists(i));
      } else if (Kind == vectors::across && i % 4 < 2) {
        arch::store_vector(address(i), aligned_vector<T, 2>{{result(i), result((i + 2) % count)}}, exists(i));
      }
    }
    KRONKIT_UNROLL
    for (result_row& row : rows) {
      row.at += n_unit / 8 * between * pass_.target_stride;
      row.left -= n_unit / 8 * between;
    }
  }

  const parameters& pass_;
  const tile::operands<T>& data_;
  turn_taker turns_;
  float sums_[most_n_units * unit_sums] = {};
};

/// The first warp keeps the ring full, one stage short, so that it seldom has to wait for the other warpgroup.
class factor_stream {
 public:
  KRONKIT_DEVICE factor_stream(const parameters& pass, const void* split_factor)
      : pass_(pass), split_factor_(static_cast<const std::byte*>(split_factor)), ring_(pass.ring) {}

  KRONKIT_DEVICE void fill_next() {
    if (pass_.is_resident || tile::warp_id() != 0 || next_.tile >= pass_.tiles) {
      return;
    }
    if (index_t tile = next_.tile; tile::lane_id() == 0) {
      ring_.fill(split_factor_ +
                 (pass_.n_tiles.take_digit(tile) * pass_.chunks + next_.chunk) * pass_.ring.stage_bytes);
    }
    __syncwarp();
    ring_.advance();
    next_.advance(pass_);
  }

 private:
  const parameters& pass_;
  const std::byte* split_factor_;
  tile::ring_cursor ring_;
  chunk_cursor next_;
};

template <class T>
KRONKIT_DEVICE void multiply_tiles(const parameters& pass, const tile::operands<T>& data,
                                   const tile::scaling<T>& scales) {
  factor_stream stream(pass, data.scratch);
  KRONKIT_NO_UNROLL
  for (int i = 1; i < pass.ring.stages; ++i) {
    stream.fill_next();
  }
  x_loader<T> x(pass, data.source);
  warp_sums<T> sums(pass, data);
  tile::ring_cursor ring(pass.ring);
  chunk_cursor next;
  x.start_loading(next);
  KRONKIT_NO_UNROLL
  for (; next.tile < pass.tiles; ring.advance()) {
    const chunk_cursor now = next;
    atom::a_fragments<chunk_steps> a;
    x.split(a);
    next.advance(pass);
    x.start_loading(next);
    if (!pass.is_resident) {
      ring.acquire();
    }
    sums.accumulate(a, ring.stage(), now.chunk);
    if (!pass.is_resident) {
      ring.release();
    }
    stream.fill_next();
    if (next.chunk == 0) {
      sums.store(now.tile, scales);
    }
  }
}

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(KRONKIT_HAS_WGMMA ? block_warps* warp_size : warp_size, 1)
    warpgroup_kernel([[maybe_unused]] const __grid_constant__ parameters pass,
                     [[maybe_unused]] const __grid_constant__ tile::operands<T> data) {
  if constexpr (KRONKIT_HAS_WGMMA) {
    auto& scales = *tile::shared_at<tile::scaling<T>>(0);
    arch::launch_dependents();
    tile::balance(data, data.factors, 0, tile::team::whole_block(), scales);
    if (pass.only_splits) {
      arch::wait_for_prerequisites();  // The pass before this one may be reading the scratch memory.
    }
    if (pass.only_splits || pass.is_resident) {
      auto* const stages = pass.only_splits ? static_cast<std::byte*>(data.scratch)
                                            : tile::shared_at<std::byte>(pass.ring.stages_offset);
      KRONKIT_NO_UNROLL
      for (index_t i = pass.only_splits ? blockIdx.x : 0; i < pass.n_tiles.base * pass.chunks;
           i += pass.only_splits ? gridDim.x : 1) {
        split_stage<T>(pass, data.factors[data.first_dense], tile::lone_factor_shift(data, scales), i, stages);
      }
      arch::fence_proxy_async();
    }
    if (!pass.only_splits) {
      if (threadIdx.x == 0) {
        turn_taker::init();
        if (!pass.is_resident) {
          tile::ring_cursor::init(pass.ring, block_warps);
        }
      }
      __syncthreads();
      arch::wait_for_prerequisites();
      multiply_tiles(pass, data, scales);
    }
  }
}

/// The atom for a math mode: one of split floats, if the mode asks for that and the kernel has wgmma, or else FFMA.
template <class T>
atom_kind split_atom([[maybe_unused]] math_mode math) {
  if constexpr (std::is_same_v<real_t<T>, float>) {
    if ((math == math_mode::bf16x6 || math == math_mode::bf16x3) && arch::once_per_device([](int) {
          return arch::has_wgmma(reinterpret_cast<const void*>(warpgroup_kernel<T>));
        })) {
      return math == math_mode::bf16x6 ? atom_kind::bf16x6 : atom_kind::bf16x3;
    }
  }
  return atom_kind::ffma;
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  if constexpr (std::is_same_v<real_t<T>, float>) {
    if (!chosen.kernel.is_resident) {
      parameters splitting = chosen.kernel;
      splitting.only_splits = true;
      queue.launch(warpgroup_kernel<T>, {chosen.splitting_blocks, chosen.shape.threads, tile::scaling_bytes}, splitting,
                   data);
    }
    (chosen.kernel.is_resident ? queue : queue.next()).launch(warpgroup_kernel<T>, chosen.shape, chosen.kernel, data);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::warpgroup
