// A running product that a whole warp holds, and multiplies by one matrix of the tile after another. On the FP64
// tensor cores (DMMA) it is kept in double, whatever the type of the data. Without them, it passes through a spare
// matrix behind the tile.
#pragma once

#include <kronkit/detail/chain/exponent.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/tuning.hpp>
#include <kronkit/detail/chain/warp_matrix.cuh>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::chain {

/// Has the interface of lane_fold. If Scaled, each row of the product has an exponent.
template <class T, int Padded, bool Dmma, bool Scaled>
class warp_fold {
  using number = std::conditional_t<Dmma, double, real_t<T>>;
  using product = warp_matrix<T, Padded, number>;
  static constexpr int parts = is_complex_v<T> ? 2 : 1;

 public:
  struct parameters {};
  using items = mover<sizeof(T), sizeof(real_t<T>), false>;
  static constexpr int resident_warps = warp_fold_warps(Padded, parts);
  static constexpr bool needs_spare = !Dmma;
  static constexpr bool takes_whole_warp = true;

  KRONKIT_DEVICE warp_fold(const pass& job, const parameters& /*none*/, const subwarp& group)
      : job_(job), group_(group) {
    product_.set_identity();
  }

  KRONKIT_DEVICE void absorb(const sequence& from, position start, int count, bool replace) {
    const slot_walk walk(job_, group_, from, count);
    const shared_matrix first = matrix_at(walk.first, from.transposed);
    shared_matrix factor = Dmma ? product::operand_part(first) : first;
    shared_matrix result = product::own_part(matrix_at(walk.first, job_.output.transposed));
    int k = 0;
    const auto end_step = [&](bool writes) {
      if constexpr (Scaled) {
        exponents_.normalise(product_.values);
      }
      if (writes) {
        write(result, start + k);
      }
      factor.data += walk.step;
      result.data += walk.step;
    };

    // Lane i holds the exponent of row i of the next partial product, which it loads a step ahead.
    const bool weighs = Scaled && from.has_exponents();
    const auto load_exponent = [&](int item) {
      return from.exponents_at(start + smaller(item, count - 1))[smaller(group_.lane, job_.size - 1)];
    };
    std::int64_t upcoming = weighs ? load_exponent(0) : 0;

    const auto advance = [&](int steps, bool with_weights, bool writes) {
      KRONKIT_NO_UNROLL
      while (k + steps <= count) {
        KRONKIT_UNROLL
        for (int i = 0; i < steps; ++i, ++k) {
          if (with_weights) {
            const std::int64_t current = upcoming;
            upcoming = load_exponent(k + 1);
            weigh(current);
          }
          multiply_by(factor);
          end_step(writes);
        }
      }
    };

    if (!started_) {
      product_.load(product::own_part(first));
      if (weighs) {
        adopt(upcoming);
        upcoming = load_exponent(1);
      }
      end_step(replace);
      started_ = true;
      k = 1;
    }
    if constexpr (Dmma && Padded * parts == 8) {
      // A product of one instruction is shorter than the branches around it, so the usual cases have loops without any.
      if (!replace && !weighs) {
        advance(4, false, false);
      } else if (!Scaled) {
        advance(4, false, true);
      }
    }
    advance(1, weighs, replace);
  }

  KRONKIT_DEVICE void finish(position where) { write(product::own_part(matrix_at(0, job_.output.transposed)), where); }

 private:
  [[nodiscard]] KRONKIT_DEVICE shared_matrix matrix_at(int offset, bool transposed) const {
    const tile_layout& tile = job_.tile;
    return {group_.tile + offset, job_.size, job_.size, transposed ? tile.element_pitch : tile.line_pitch,
            transposed ? tile.line_pitch : tile.element_pitch};
  }

  KRONKIT_DEVICE void multiply_by(const shared_matrix& factor) {
    if constexpr (Dmma) {
      product_.multiply_by_dmma(factor);
    } else {
      constexpr int bytes = sizeof(T);
      const shared_matrix spare{group_.tile + job_.tile.bytes, job_.size, job_.size, (job_.size | 1) * bytes, bytes};
      __syncwarp();
      product_.store(product::own_part(spare), false);
      __syncwarp();
      product_.set_product(spare, factor);
    }
  }

  /// Takes the exponents of a first partial product, of which lane i has that of row i.
  KRONKIT_DEVICE void adopt(std::int64_t exponent) {
    KRONKIT_UNROLL
    for (int i = 0; i < product::row_blocks; ++i) {
      exponents_.at[i] = __shfl_sync(all_lanes, exponent, product::row_of(i));
    }
  }

  /// Multiplies each column by the scale of a later partial product's row, which is given in the same way.
  KRONKIT_DEVICE void weigh([[maybe_unused]] std::int64_t exponent) {
    if constexpr (Scaled) {
      std::int64_t weights[product::width];
      KRONKIT_UNROLL
      for (int j = 0; j < product::width; ++j) {
        weights[j] = __shfl_sync(all_lanes, exponent, product::column_of(j / parts * parts));
      }
      exponents_.weigh(product_.values, weights, __shfl_sync(all_lanes, exponent, 0));
    }
  }

  KRONKIT_DEVICE void write(const shared_matrix& own, [[maybe_unused]] position where) {
    __syncwarp();
    if constexpr (Scaled) {
      std::int64_t* const exponents = job_.output.exponents_at(where);
      number scales[product::row_blocks];
      const std::int64_t common = exponents_.unify(scales);
      KRONKIT_UNROLL
      for (int i = 0; i < product::row_blocks; ++i) {
        const int row = product::row_of(i);
        if (group_.lane % product::lanes_per_row == 0 && row < (job_.writes_partials ? job_.size : 1)) {
          exponents[row] = job_.writes_partials ? exponents_.at[i] : common;
        }
      }
      product_.store(own, job_.conjugate, [&](number x, int i) { return job_.writes_partials ? x : scales[i] * x; });
    } else {
      product_.store(own, job_.conjugate);
    }
  }

  const pass& job_;
  subwarp group_;
  product product_;
  row_exponents<product::row_blocks, product::lanes_per_row> exponents_{};
  bool started_ = false;
};

}  // namespace kronkit::detail::chain
