// The card, the build and the element type, as the planner and the kernels' `propose` need them.
#pragma once

#include <kronkit/detail/arch/launch_shape.hpp>
#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>
#include <kronkit/detail/tile/arithmetic.hpp>

#include <string_view>

namespace kronkit::detail::kron_matmul {

using tile::atom_kind;

/// Of shared memory, by the system, for each block.
inline constexpr int reserved_bytes = 1024;

struct target : tile::arithmetic {
  const tuning* rates;
  int multiprocessors;
  int shared_bytes;  ///< The most for one block.
  int l2_bytes;
  int max_cluster_blocks;  ///< In the stream's context; 0 if the card or the build has no clusters.
  bool has_blas = false;
  steering steer = {};
  atom_kind split_atom = atom_kind::ffma;  ///< bf16x6 or bf16x3, if the call allows it besides `atom`.

  /// On one multiprocessor, if each takes so much shared memory.
  [[nodiscard]] int blocks_that_fit(int bytes) const {
    return (shared_bytes + reserved_bytes) / (bytes + reserved_bytes);
  }

  /// The blocks of a kernel that starts early crowd onto the first multiprocessors to come free, and stay there. So
  /// each of a few asks for enough shared memory to keep out more than its share.
  void spread(arch::launch_shape& shape) const {
    if (const index_t share = ceil_div(shape.blocks, multiprocessors); share <= 3) {
      const auto one_too_many = static_cast<int>((shared_bytes + reserved_bytes) / (share + 1));
      shape.shared_bytes = larger(shape.shared_bytes, one_too_many);
    }
  }

  /// Elements that are copied one by one pass through L1. When that runs out of room they hold up all accesses to
  /// shared memory, so their kernels leave this much of it to L1, on cards that have plenty.
  [[nodiscard]] int l1_room() const { return shared_bytes > 200 * 1024 ? 32 * 1024 : 0; }

  /// Multiply-adds of the element type, in a clock of one multiprocessor.
  [[nodiscard]] double math_rate() const {
    const bool is_fp64 = atom == atom_kind::ffma && element_bytes / (is_complex ? 2 : 1) == 8;
    return (is_fp64 ? rates->fp64_multiply_adds : rates->multiply_adds[static_cast<int>(atom)]) / real_products();
  }

  /// For costs that count the clocks of Hopper's atoms, in 32-bit types if FFMA.
  [[nodiscard]] double slowdown_against_hopper() const {
    return (atom == atom_kind::hmma ? 1024 : 128) / (math_rate() * real_products());
  }

  /// The share of a pass's bytes that DRAM has to move. The rest is still in L2 from the pass or the call before it.
  [[nodiscard]] double miss_rate(double bytes) const {
    return smaller(1.0, larger(0.0, 1.25 * bytes / l2_bytes - 0.5));
  }

  /// Splits the clocks that a pass over so many `bytes` would spend on DRAM.
  void add_transfer(work& cost, double clocks, double bytes) const {
    cost.dram += clocks * miss_rate(bytes);
    cost.l2 += clocks * (1 - miss_rate(bytes)) * rates->dram_bytes / rates->l2_bytes;
  }

  [[nodiscard]] double price(std::string_view kernel, atom_kind used, const work& cost) const {
    return steer.bias(kernel, clocks_of(cost, rates->weights_of(kernel, used)));
  }
};

}  // namespace kronkit::detail::kron_matmul
