// One tuning for each class of card. Only an H200 has been measured, so the others have their data sheets' rates and
// its weights.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/kron_matmul/tuning/h200_weights.hpp>
#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>

#include <iterator>

namespace kronkit::detail::kron_matmul {

inline constexpr tuning hopper{
    "Hopper", 1755, 6000, 1000, 16, 32, {128, 128, 1024}, 64, std::begin(h200_weights), std::end(h200_weights)};

inline constexpr tuning a100{
    "A100", 1410, 5000, 800, 10, 28, {64, 64, 1024}, 32, std::begin(h200_weights), std::end(h200_weights)};

/// Between an RTX 4090 and an L40S. They have no use for DMMA.
inline constexpr tuning slow_fp64{
    "slow FP64", 2400, 8000, 1200, 3, 16, {128, 2, 256}, 2, std::begin(h200_weights), std::end(h200_weights)};

inline const tuning& tuning_for(const arch::device_info& device) {
  return !device.has_fast_fp64 ? slow_fp64 : device.architecture < 90 ? a100 : hopper;
}

}  // namespace kronkit::detail::kron_matmul
