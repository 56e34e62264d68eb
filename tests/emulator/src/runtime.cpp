// The CUDA runtime's C functions. Work is done at once, so streams are only names and events only times.
#include "scheduler.hpp"

#include <emulator/control.hpp>
#include <emulator/threads.hpp>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): CUDA's names.

struct CUstream_st {};
struct CUmemPoolHandle_st {};
struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};

namespace kronkit::emulator {
namespace {

struct card {
  int shared_kb_per_block;
  int shared_kb_per_multiprocessor;
  int threads_per_multiprocessor;
  int fp32_per_fp64;
  const char* model;
};

constexpr card cards[] = {{64, 64, 1024, 32, "T4"},
                          {163, 164, 2048, 2, "A100"},
                          {227, 228, 2048, 2, "H200"},
                          {99, 100, 1536, 64, "RTX 5090"}};
constexpr int card_count = std::size(cards);
static_assert(card_count == std::size(architectures));

// Small, so that small tests make persistent kernels loop and outgrow the cache.
constexpr int multiprocessors = 3;
constexpr int l2_bytes = 1 << 20;
constexpr std::size_t memory_bytes = std::size_t{2} << 30U;
constexpr int default_shared_bytes = 48 * 1024;
constexpr std::size_t page_bytes = 4096;  // As on a card, allocations of different kinds do not share a page.

struct allocation {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
};

int ordinal_of(int architecture) {
  const int* found = std::find(std::begin(architectures), std::end(architectures), architecture);
  if (found == std::end(architectures)) {
    throw std::invalid_argument("The emulator plays 75, 80, 90 or 120, not " + std::to_string(architecture) + ".");
  }
  return static_cast<int>(found - architectures);
}

struct runtime_state {
  std::mutex mutex;
  std::map<std::uintptr_t, allocation> allocations;  ///< By the complement of the address, to leave leaks visible.
  std::size_t allocated_bytes = 0;
  int allocations_until_failure = -1;
  std::map<std::pair<int, const void*>, int> shared_limits;  ///< By device and kernel.
  std::atomic<std::size_t> launches{0};
  limits restrictions;
  std::atomic<int> default_device{ordinal_of(environment_or("KRONKIT_EMULATOR_SM", 90))};
};

/// Never destroyed, because a program's own static objects may free device memory last of all.
runtime_state& state() {
  static auto* const instance = new runtime_state;
  return *instance;
}

thread_local int chosen_device = -1;
thread_local cudaError_t last_error = cudaSuccess;

int device() { return chosen_device < 0 ? state().default_device.load() : chosen_device; }
bool is_device(int ordinal) { return ordinal >= 0 && ordinal < card_count; }
cudaError_t fail(cudaError_t code) { return last_error = code; }
std::uintptr_t key_of(const void* pointer) { return ~reinterpret_cast<std::uintptr_t>(pointer); }

cudaError_t allocate(void** pointer, std::size_t bytes, cudaMemoryType type) {
  *pointer = nullptr;
  if (bytes == 0) {
    return cudaSuccess;
  }
  runtime_state& s = state();
  const std::lock_guard<std::mutex> lock(s.mutex);
  const bool must_fail = s.allocations_until_failure == 0;
  s.allocations_until_failure = std::max(s.allocations_until_failure - 1, -1);
  if (must_fail || bytes > memory_bytes - s.allocated_bytes || posix_memalign(pointer, page_bytes, bytes) != 0) {
    return fail(cudaErrorMemoryAllocation);
  }
  std::memset(*pointer, poison, bytes);
  s.allocations[key_of(*pointer)] = {bytes, type, device()};
  s.allocated_bytes += bytes;
  return cudaSuccess;
}

allocation allocation_at(const void* pointer) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  const auto found = state().allocations.lower_bound(key_of(pointer));
  const bool inside = found != state().allocations.end() && found->first - key_of(pointer) < found->second.bytes;
  return inside ? found->second : allocation{0, cudaMemoryTypeUnregistered, cudaInvalidDeviceId};
}

bool is_allocated(const void* pointer) { return allocation_at(pointer).type != cudaMemoryTypeUnregistered; }

int shared_limit(const void* kernel) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  return state().shared_limits.try_emplace({device(), kernel}, default_shared_bytes).first->second;
}

CUresult set_kernel_attribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice ordinal) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value > cards[ordinal].shared_kb_per_block * 1024) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const std::lock_guard<std::mutex> lock(state().mutex);
  state().shared_limits[{ordinal, kernel}] = value;
  return CUDA_SUCCESS;
}

bool fits(dim3 shape, dim3 limit) {
  return shape.x - 1 < limit.x && shape.y - 1 < limit.y && shape.z - 1 < limit.z;  // Zero wraps round, and fails.
}

}  // namespace

void play(int architecture) { state().default_device = chosen_device = ordinal_of(architecture); }
int played_architecture() { return architectures[device()]; }
std::size_t launch_count() { return state().launches; }
limits& current_limits() { return state().restrictions; }

void fail_allocation(int successes) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  state().allocations_until_failure = successes;
}

std::size_t live_allocations() {
  const std::lock_guard<std::mutex> lock(state().mutex);
  return state().allocations.size();
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const std::function<void()>& thread) {
  const dim3 block = config.blockDim;
  if (!fits(config.gridDim, {0x7fffffff, 65535, 65535}) || !fits(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > max_block_threads) {
    return fail(cudaErrorInvalidConfiguration);
  }
  const std::optional<unsigned> cluster = blocks_per_cluster(config);
  if (cluster &&
      (played_architecture() < 90 || *cluster - 1 >= static_cast<unsigned>(current_limits().cluster_blocks) ||
       config.gridDim.x % *cluster != 0)) {
    return fail(cudaErrorInvalidClusterSize);
  }
  const bool has_carveout = std::any_of(
      config.attrs, config.attrs + config.numAttrs,
      [](const cudaLaunchAttribute& each) { return each.id == cudaLaunchAttributePreferredSharedMemoryCarveout; });
  if ((has_carveout && current_limits().driver_version < 12050) ||
      config.dynamicSmemBytes > static_cast<std::size_t>(shared_limit(kernel))) {
    return fail(cudaErrorInvalidValue);
  }
  ++state().launches;
  run_grid(config, thread);
  return cudaSuccess;
}

// With C linkage, these are the functions that the toolkit declares outside any namespace.
extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorString(cudaError_t code) {
  switch (code) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    default:
      return "unrecognized error code";
  }
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = current_limits().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = card_count;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
  if (!is_device(ordinal)) {
    return fail(cudaErrorInvalidDevice);
  }
  chosen_device = ordinal;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  if (!is_device(ordinal)) {
    return fail(cudaErrorInvalidDevice);
  }
  *properties = {};
  (std::string("Emulated ") + cards[ordinal].model).copy(properties->name, sizeof(properties->name) - 1);
  properties->major = architectures[ordinal] / 10;
  properties->minor = architectures[ordinal] % 10;
  properties->warpSize = warpSize;
  properties->multiProcessorCount = multiprocessors;
  properties->maxThreadsPerBlock = max_block_threads;
  properties->maxThreadsPerMultiProcessor = cards[ordinal].threads_per_multiprocessor;
  properties->sharedMemPerBlock = default_shared_bytes;
  properties->sharedMemPerBlockOptin = std::size_t{1024} * cards[ordinal].shared_kb_per_block;
  properties->sharedMemPerMultiprocessor = std::size_t{1024} * cards[ordinal].shared_kb_per_multiprocessor;
  properties->l2CacheSize = l2_bytes;
  properties->totalGlobalMem = memory_bytes;
  properties->memoryPoolsSupported = current_limits().has_memory_pools ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  if (!is_device(ordinal)) {
    return fail(cudaErrorInvalidDevice);
  }
  switch (attribute) {
    case cudaDevAttrSingleToDoublePrecisionPerfRatio:
      *value = cards[ordinal].fp32_per_fp64;
      return cudaSuccess;
    case cudaDevAttrMultiProcessorCount:
      *value = multiprocessors;
      return cudaSuccess;
    default:
      return fail(cudaErrorInvalidValue);
  }
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = played_architecture();
  attributes->maxThreadsPerBlock = max_block_threads;
  attributes->maxDynamicSharedSizeBytes = shared_limit(kernel);
  return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  *handle = static_cast<cudaKernel_t>(const_cast<void*>(kernel));
  return current_limits().loads_kernels ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  *function = reinterpret_cast<void*>(set_kernel_attribute);
  return std::strcmp(symbol, "cuKernelSetAttribute") == 0 ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* /*kernel*/,
                                                 const cudaLaunchConfig_t* /*config*/) {
  *blocks = current_limits().cluster_blocks;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                          std::size_t shared_bytes) {
  const card& played = cards[device()];
  *blocks = std::min(played.threads_per_multiprocessor / threads,
                     played.shared_kb_per_multiprocessor * 1024 / std::max(static_cast<int>(shared_bytes), 1));
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* /*kernel*/,
                                           const cudaLaunchConfig_t* /*config*/) {
  *clusters = 2;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeDevice); }
cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeHost); }
cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, cudaMemoryTypeManaged);
}
cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(pointer, bytes);
}
cudaError_t cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, cudaMemPool_t /*pool*/, cudaStream_t stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}

cudaError_t cudaFree(void* pointer) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  const auto entry = state().allocations.extract(key_of(pointer));
  if (entry.empty()) {
    return pointer == nullptr ? cudaSuccess : fail(cudaErrorInvalidValue);
  }
  state().allocated_bytes -= entry.mapped().bytes;
  std::free(pointer);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t /*stream*/) { return cudaFree(pointer); }

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  static CUmemPoolHandle_st keeps_nothing;
  *pool = &keeps_nothing;
  return cudaSuccess;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, std::size_t /*bytes*/) { return cudaSuccess; }

cudaError_t cudaMemGetInfo(std::size_t* available, std::size_t* total) {
  const std::lock_guard<std::mutex> lock(state().mutex);
  *available = memory_bytes - state().allocated_bytes;
  *total = memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const allocation owner = allocation_at(pointer);
  *attributes = {};
  attributes->type = owner.type;
  attributes->device = owner.device;
  attributes->devicePointer = owner.type == cudaMemoryTypeUnregistered ? nullptr : const_cast<void*>(pointer);
  attributes->hostPointer = owner.type == cudaMemoryTypeDevice ? nullptr : const_cast<void*>(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) {
    return cudaSuccess;
  }
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if ((to_device && !is_allocated(to)) || (from_device && !is_allocated(from))) {
    return fail(cudaErrorInvalidValue);
  }
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  return cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemset(void* to, int value, std::size_t bytes) {
  if (bytes == 0) {
    return cudaSuccess;
  }
  if (!is_allocated(to)) {
    return fail(cudaErrorInvalidValue);
  }
  std::memset(to, value, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t /*stream*/) {
  return cudaMemset(to, value, bytes);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = new CUstream_st;
  return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/, unsigned /*flags*/) {
  return cudaSuccess;
}
cudaError_t cudaStreamQuery(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* /*mode*/) { return cudaSuccess; }

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return cudaEventCreate(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/) {
  event->time = std::chrono::steady_clock::now();
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return cudaSuccess; }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  *milliseconds = std::chrono::duration<float, std::milli>(stop->time - start->time).count();
  return cudaSuccess;
}

}  // extern "C"
}  // namespace kronkit::emulator

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
