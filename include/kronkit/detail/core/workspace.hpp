// Scratch memory for one call: lent by the caller, or taken in stream order from kronkit's pool for the device.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <kronkit/detail/core/checks.hpp>
#include <kronkit/options.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <string>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail {

/// One private pool per device. The default pool returns its memory at every synchronisation, which can cost more
/// than a call's kernels, and its settings belong to the user.
class pools {
 public:
  static cudaMemPool_t of(const arch::device_info& device) {
    const std::lock_guard<std::mutex> lock(mutex_);
    cudaMemPool_t& pool = pools_[device.ordinal];
    if (pool == nullptr) {
      cudaMemPoolProps properties{};
      properties.allocType = cudaMemAllocationTypePinned;
      properties.location = {cudaMemLocationTypeDevice, device.ordinal};
      std::uint64_t kept_bytes = device.memory_bytes / kept_share;
      const arch::relaxed_capture relaxed;
      check_cuda(cudaMemPoolCreate(&pool, &properties), "creating the workspace pool");
      check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes), "sizing the pool");
    }
    return pool;
  }

  static void release() {
    const std::lock_guard<std::mutex> lock(mutex_);
    const arch::relaxed_capture relaxed;
    for (cudaMemPool_t pool : pools_) {
      if (pool != nullptr) {
        check_cuda(cudaMemPoolTrimTo(pool, 0), "releasing the workspace pool");
      }
    }
  }

 private:
  static constexpr std::size_t kept_share = 16;  // Between calls a pool keeps at most 1/16 of the device's memory.
  static inline std::mutex mutex_;
  static inline cudaMemPool_t pools_[arch::max_devices] = {};
};

inline constexpr std::size_t workspace_alignment = 256;

/// What `<operation>_workspace_bytes` reports for `bytes` of scratch: enough for a span at any address.
constexpr std::size_t bytes_to_lend(std::size_t bytes) { return bytes == 0 ? 0 : bytes + workspace_alignment - 1; }

inline bool overlaps_workspace(const options& settings, const operand& other) {
  const tensor<char, 1> lent{
      static_cast<char*>(settings.workspace.data), {static_cast<index_t>(settings.workspace.size)}, {1}};
  return lent.data != nullptr && may_overlap({"workspace", lent}, other);
}

/// Refuses a lent workspace that the call would use and that overlaps one of its operands.
inline void check_workspace_disjoint(const char* operation, const options& settings, const operand& other) {
  if (overlaps_workspace(settings, other)) {
    refuse(operation, "the workspace overlaps " + other.describe());
  }
}

/// `bytes` of aligned device memory, valid for the work that is queued on the call's stream while this object lives.
class workspace {
 public:
  workspace(const char* operation, const options& settings, std::size_t bytes) : stream_(settings.stream) {
    const device_bytes& lent = settings.workspace;
    if (bytes == 0) {
      return;
    }
    if (lent.data == nullptr) {
      const arch::device_info& device = arch::current_device();
      if (!device.has_memory_pools) {
        refuse(operation, "this device has no memory pools, so lend a workspace of " +
                              std::to_string(bytes_to_lend(bytes)) + " bytes in the options");
      }
      cudaMemPool_t pool = pools::of(device);
      const arch::relaxed_capture relaxed;
      check_cuda(cudaMallocFromPoolAsync(&owned_, bytes, pool, stream_), "allocating the workspace");
      data_ = static_cast<std::byte*>(owned_);
      return;
    }
    if (lent.size < bytes_to_lend(bytes)) {
      refuse(operation, "the workspace has " + std::to_string(lent.size) + " bytes, but this call needs " +
                            std::to_string(bytes_to_lend(bytes)));
    }
    if (!arch::is_reachable(lent.data)) {
      refuse(operation, "the workspace points to memory that the current device cannot reach");
    }
    const auto address = reinterpret_cast<std::uintptr_t>(lent.data);
    data_ = static_cast<std::byte*>(lent.data) + (round_up(address, workspace_alignment) - address);
  }

  workspace(const workspace&) = delete;
  workspace& operator=(const workspace&) = delete;
  ~workspace() {
    if (owned_ != nullptr) {
      const arch::relaxed_capture relaxed;
      static_cast<void>(cudaFreeAsync(owned_, stream_));  // It fails only after an error that the caller will meet.
    }
  }

  template <class T>
  [[nodiscard]] T* at(std::size_t byte_offset = 0) const {
    return reinterpret_cast<T*>(data_ + byte_offset);
  }

 private:
  cudaStream_t stream_;
  void* owned_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace detail

/// Returns to the system the scratch memory that kronkit keeps between calls, on every device. Memory that queued work
/// still uses stays, so synchronise first.
inline void release_memory() { detail::pools::release(); }

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
