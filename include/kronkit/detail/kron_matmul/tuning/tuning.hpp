// The cost model. A kernel counts its `work` in clocks of one multiprocessor, from a class of card's nominal rates.
// Weights that bench/fit.py finds by measurement turn that into a time.
#pragma once

#include <kronkit/detail/tile/atoms/kind.hpp>

#include <cmath>
#include <string_view>

namespace kronkit::detail::kron_matmul {

struct work {
  // These follow one another.
  double start = 0;    ///< A launch, and what a block does before its first load.
  double latency = 0;  ///< Round trips to memory that nothing hides.
  double exposed = 0;  ///< The part of the terms below that fails to overlap.
  double beta = 0;     ///< What it costs besides their bytes to add to the old values of the target.

  // These overlap.
  double dram = 0;
  double l2 = 0;
  double math = 0;    ///< In the atom.
  double access = 0;  ///< All other instructions, and shared memory. They share the issue slots with `math`.
};

/// Work that overlaps takes a little longer than its longer part.
inline double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

struct kernel_weights {
  std::string_view kernel;
  tile::atom_kind atom;
  work weights;
};

struct tuning {
  const char* name;
  double megahertz;
  double launch_clocks;
  double memory_latency;  ///< In clocks.
  double dram_bytes;      ///< For each multiprocessor and clock, like the next.
  double l2_bytes;
  double multiply_adds[3];    ///< Real ones, on each kind of atom, likewise. FFMA is for 32-bit types.
  double fp64_multiply_adds;  ///< Outside the tensor cores.
  const kernel_weights* fitted;
  const kernel_weights* fitted_end;

  /// A kernel that has not been fitted is taken at its word.
  [[nodiscard]] work weights_of(std::string_view kernel, tile::atom_kind atom) const {
    for (const kernel_weights* each = fitted; each != fitted_end; ++each) {
      if (each->atom == atom && each->kernel == kernel) {
        return each->weights;
      }
    }
    return {1, 1, 1, 1, 1, 1, 1, 1};
  }
};

inline double clocks_of(const work& amounts, const work& weights) {
  return weights.start * amounts.start + weights.latency * amounts.latency + weights.exposed * amounts.exposed +
         weights.beta * amounts.beta +
         overlapped(overlapped(weights.dram * amounts.dram, weights.l2 * amounts.l2),
                    weights.math * amounts.math + weights.access * amounts.access);
}

}  // namespace kronkit::detail::kron_matmul
