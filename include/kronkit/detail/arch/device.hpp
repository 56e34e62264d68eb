// What the current card can do, asked once per device.
#pragma once

#include <kronkit/error.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace kronkit::detail::arch {

inline constexpr int max_devices = 128;

/// While it lives, this thread may make set-up calls that would otherwise invalidate a stream capture.
class relaxed_capture {
 public:
  relaxed_capture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

struct device_info {
  int ordinal = 0;
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;  ///< The most that a kernel can opt in to.
  int shared_bytes_per_multiprocessor = 0;
  int threads_per_multiprocessor = 0;
  int l2_bytes = 0;
  int architecture = 0;        ///< 90 for sm_90.
  int driver_version = 0;      ///< 12050 for a driver that came with CUDA 12.5.
  bool has_fast_fp64 = false;  ///< By the card's own account, at least half as fast as FP32.
  bool fp64_outruns_fp32 = false;
  bool has_memory_pools = false;
  bool reads_pageable_memory = false;
  std::size_t memory_bytes = 0;
};

/// Whether a card's FP64 tensor cores are known to keep up with its FP32 multiply-adds. No attribute tells: an H20 or
/// H800 has the architecture of an H100 and a sixtieth of its rate, and a B200 has half the rate of its FP32 units.
inline bool fp64_outruns_fp32(std::string_view name) {
  for (const std::string_view model : {"A30", "A100", "A800", "H100", "H200"}) {
    if (const std::size_t at = name.find(model); at != std::string_view::npos) {
      const std::string_view next = name.substr(at + model.size(), 1);
      return next.empty() || next[0] < '0' || next[0] > '9';  // An RTX A1000 is no A100.
    }
  }
  return false;
}

/// The result of `query(ordinal)` for the current device. Each query type runs once per device.
template <class Query>
const auto& once_per_device(Query query) {
  static std::once_flag flags[max_devices];
  static decltype(query(0)) results[max_devices];
  int ordinal = 0;
  check_cuda(cudaGetDevice(&ordinal), "finding the current device");
  if (ordinal >= max_devices) {
    refuse("options", "device " + std::to_string(ordinal) + " is past the limit of " + std::to_string(max_devices));
  }
  // Through plain pointers: g++ would export an instantiation of call_once for a lambda, although that is hidden.
  void (*const fill)(void*, int) = [](void* asked, int device) {
    results[device] = (*static_cast<Query*>(asked))(device);
  };
  std::call_once(flags[ordinal], fill, static_cast<void*>(&query), ordinal);
  return results[ordinal];
}

inline const device_info& current_device() {
  return once_per_device([](int ordinal) {
    cudaDeviceProp card{};
    check_cuda(cudaGetDeviceProperties(&card, ordinal), "querying the device");
    int fp32_per_fp64 = 0;
    check_cuda(cudaDeviceGetAttribute(&fp32_per_fp64, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal),
               "querying the device");
    device_info device;
    check_cuda(cudaDriverGetVersion(&device.driver_version), "querying the driver");
    device.ordinal = ordinal;
    device.multiprocessors = card.multiProcessorCount;
    device.shared_bytes_per_block = static_cast<int>(card.sharedMemPerBlockOptin);
    device.shared_bytes_per_multiprocessor = static_cast<int>(card.sharedMemPerMultiprocessor);
    device.threads_per_multiprocessor = card.maxThreadsPerMultiProcessor;
    device.l2_bytes = card.l2CacheSize;
    device.architecture = 10 * card.major + card.minor;
    device.has_fast_fp64 = fp32_per_fp64 <= 2;
    device.fp64_outruns_fp32 = device.has_fast_fp64 && fp64_outruns_fp32(card.name);
    device.has_memory_pools = card.memoryPoolsSupported != 0;
    device.reads_pageable_memory = card.pageableMemoryAccess != 0;
    device.memory_bytes = card.totalGlobalMem;
    return device;
  });
}

/// Whether a kernel on the current device can dereference `pointer`.
inline bool is_reachable(const void* pointer) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, pointer), "looking up a pointer");
  if (attributes.type == cudaMemoryTypeUnregistered) {
    return current_device().reads_pageable_memory;
  }
  // A thread that has not yet made its context current is given no device pointer, even for this device's memory.
  return attributes.devicePointer != nullptr || attributes.type != cudaMemoryTypeDevice ||
         attributes.device == current_device().ordinal;
}

}  // namespace kronkit::detail::arch
