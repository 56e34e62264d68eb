// A running product that a whole warp holds, and multiplies by one matrix of the tile after another. On the FP64
// tensor cores (DMMA) it is kept in double, whatever the type of the data. Without them, it passes through a spare
// matrix behind the tile.
#pragma once

#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/tuning.hpp>
#include <kronkit/detail/chain/warp_matrix.cuh>

#include <cstdint>
#include <type_traits>

namespace kronkit::detail::chain {

/// Has the interface of lane_fold.
template <class T, int Padded, bool Dmma>
class warp_fold {
  using product = warp_matrix<T, Padded, std::conditional_t<Dmma, double, real_t<T>>>;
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

  template <class Record>
  KRONKIT_DEVICE void absorb(const sequence& from, int count, bool replace, Record record) {
    const slot_walk walk(job_, group_, from, count);
    const shared_matrix first = matrix_at(walk.first, from.transposed);
    shared_matrix factor = Dmma ? product::operand_part(first) : first;
    shared_matrix result = product::own_part(matrix_at(walk.first, job_.output.transposed));
    int k = 0;
    const auto end_step = [&](bool scales, bool writes) {
      if constexpr (!std::is_integral_v<T>) {
        exponent_ += scales ? product_.normalise() : 0;
      }
      if (writes) {
        write(result);
      }
      if (writes && scales && group_.lane == 0) {
        record(k, exponent_);
      }
      factor.data += walk.step;
      result.data += walk.step;
    };
    const auto advance = [&](int steps, bool scales, bool writes) {
      KRONKIT_NO_UNROLL
      while (k + steps <= count) {
        KRONKIT_UNROLL
        for (int i = 0; i < steps; ++i, ++k) {
          multiply_by(factor);
          end_step(scales, writes);
        }
      }
    };

    if (!started_) {
      product_.load(product::own_part(first));
      end_step(job_.has_exponents, replace);
      started_ = true;
      k = 1;
    }
    if constexpr (Dmma && Padded * parts == 8) {
      // A product of one instruction is shorter than the branches around it, so the usual cases have loops without any.
      if (!replace) {
        job_.has_exponents ? advance(4, true, false) : advance(4, false, false);
      } else if (!job_.has_exponents) {
        advance(4, false, true);
      }
    }
    advance(1, job_.has_exponents, replace);
  }

  template <class Record>
  KRONKIT_DEVICE void finish(Record record) {
    write(product::own_part(matrix_at(0, job_.output.transposed)));
    if (group_.lane == 0) {
      record(0, exponent_);
    }
  }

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

  KRONKIT_DEVICE void write(const shared_matrix& own) {
    __syncwarp();
    product_.store(own, job_.conjugate);
  }

  const pass& job_;
  subwarp group_;
  product product_;
  std::int64_t exponent_ = 0;
  bool started_ = false;
};

}  // namespace kronkit::detail::chain
