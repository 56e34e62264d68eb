// How tests and the cost fitter make the planner take what it otherwise would not.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace kronkit::detail::kron_matmul {

struct steering {
  std::string_view kernel;  ///< It gets every pass that it accepts. The text must outlive all plans.
  std::uint64_t seed = 0;   ///< If not 0, its prices, or else all, are off by a random factor,
  int spread_percent = 0;   ///< whose logarithm is up to this much either way.
  bool shows_work = false;  ///< In the plan's text.

  [[nodiscard]] double bias(std::string_view name, double price) const {
    std::uint64_t hash = 0;
    std::memcpy(&hash, &price, sizeof hash);
    for (int round = 0; round < 2; ++round) {
      hash = (hash ^ seed ^ hash >> 29U) * 0x9e3779b97f4a7c15U;
    }
    const bool is_exact = seed == 0 || (!kernel.empty() && name != kernel);
    const double noise =
        is_exact ? 1
                 : std::exp(spread_percent / 100.0 * static_cast<double>(static_cast<std::int64_t>(hash)) * 0x1p-63);
    return price * noise;
  }

  /// What any other kernel pays for a pass with so many dense factors, on top of its price.
  [[nodiscard]] double handicap(std::string_view name, int factors) const {
    return kernel.empty() || name == kernel ? 0 : 1e12 * factors;
  }
};

/// For the calls of this thread.
inline thread_local steering current_steering;

}  // namespace kronkit::detail::kron_matmul
