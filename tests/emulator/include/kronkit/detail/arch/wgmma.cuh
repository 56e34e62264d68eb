// Stands in for wgmma, which the card 90 has. Each instruction completes at once.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/control.hpp>
#include <emulator/tensor_cores.hpp>

#include <cstdint>

#define KRONKIT_HAS_WGMMA true

namespace kronkit::detail::arch {

inline bool has_wgmma(const void* /*kernel*/) { return emulator::played_architecture() == 90; }

inline std::uint32_t cvt_satfinite_bf16x2(float low, float high) {
  return emulator::nearest_finite_bf16(low) | emulator::nearest_finite_bf16(high) << 16U;
}

template <class Register>
void pin(Register& /*value*/) {}
inline void wgmma_fence() {}
inline void wgmma_wait() {}

class matrix_descriptor {
 public:
  explicit matrix_descriptor(const void* shared) : shared_(static_cast<const char*>(shared)) {}
  [[nodiscard]] const void* at(int bytes) const { return shared_ + bytes; }

 private:
  const char* shared_;
};

template <int N>
void wgmma_m64k16(float* d, const std::uint32_t (&a)[4], const void* b, bool adds) {
  emulator::wgmma_bf16(N, d, a, b, adds);
}

}  // namespace kronkit::detail::arch
