#include <bench/support/ceilings.hpp>
#include <bench/support/harness.cuh>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <vector>

namespace kronkit::bench {
namespace {

constexpr int latency_repeats = 301;
constexpr int least_repeats = 3;
constexpr int most_repeats = 25;

struct arena {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
};

/// Leaves room for the library's own workspace.
const arena& the_arena() {
  static const arena one = [] {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "asking for the free memory");
    arena made{nullptr, std::min(free / 3 * 2, std::size_t{48} << 30U)};
    check_cuda(cudaMalloc(&made.data, made.bytes), "allocating the arena");
    return made;
  }();
  return one;
}

cudaEvent_t event(int i) {
  static const std::vector<cudaEvent_t> events = [] {
    std::vector<cudaEvent_t> made(most_repeats + 1);
    for (cudaEvent_t& next : made) {
      check_cuda(cudaEventCreate(&next), "creating an event");
    }
    return made;
  }();
  return events[i];
}

/// Queues the calls back to back, and appends the time of each.
void time_in_a_row(const work& call, int repeats, std::vector<float>& times) {
  cudaEvent_t last = event(repeats);
  for (int i = 0; i < repeats; ++i) {
    check_cuda(cudaEventRecord(event(i)), "timing");
    call();
  }
  check_cuda(cudaEventRecord(last), "timing");
  check_cuda(cudaEventSynchronize(last), "running a case");
  for (int i = 0; i < repeats; ++i) {
    check_cuda(cudaEventElapsedTime(&times.emplace_back(), event(i), event(i + 1)), "timing");
  }
}

template <class R>
void fill_randomly(R* data, index_t count, std::uint64_t seed, double scale) {
  for_each_index(count, [=] __device__(index_t i) {
    std::uint64_t z = (seed + i) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 31U)) * 0xbf58476d1ce4e5b9U;
    data[i] = detail::convert<R>(static_cast<double>(static_cast<std::int64_t>(z)) * 0x1p-63 * scale);
  });
}

/// Doubles without a sign are ordered like their bits, with NaN on top.
using ordered_bits = unsigned long long;

template <class R>
__global__ void compare_kernel(const R* got, const R* expected, index_t count, ordered_bits* error_and_size) {
  const auto magnitude = [](double x) { return static_cast<ordered_bits>(__double_as_longlong(x) & INT64_MAX); };
  const index_t threads = index_t{gridDim.x} * blockDim.x;
  ordered_bits error = 0;
  ordered_bits size = 0;
  for (index_t i = index_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) {
    const auto should = detail::convert<double>(expected[i]);
    error = max(error, magnitude(detail::convert<double>(got[i]) - should));
    size = max(size, magnitude(should));
  }
  atomicMax(&error_and_size[0], error);
  atomicMax(&error_and_size[1], size);
}

}  // namespace

void* trial::take(std::size_t bytes) {
  constexpr std::size_t alignment = 256;
  if (used_bytes_ + bytes > the_arena().bytes) {
    throw case_skipped("too large for this card");
  }
  void* taken = the_arena().data + used_bytes_;
  used_bytes_ += (bytes + alignment - 1) / alignment * alignment;
  check_cuda(cudaMemsetAsync(taken, 0xff, bytes), "poisoning memory");
  return taken;
}

void trial::fill(void* data, index_t count, precision type, double scale) const {
  const std::uint64_t seed = std::uint64_t{used_bytes_} << 20U;
  with_precision(type, [&](auto zero) { fill_randomly(static_cast<decltype(zero)*>(data), count, seed, scale); });
}

void trial::compare(const void* got, const void* expected, index_t count, precision type, double tolerance) {
  double found[2] = {};
  auto* result = allocate<ordered_bits>(2);
  check_cuda(cudaMemsetAsync(result, 0, sizeof found), "checking a result");
  with_precision(type, [&](auto zero) {
    using part = decltype(zero);
    compare_kernel<<<1024, 256>>>(static_cast<const part*>(got), static_cast<const part*>(expected), count, result);
  });
  check_cuda(cudaMemcpy(found, result, sizeof found, cudaMemcpyDeviceToHost), "checking a result");
  const auto [error, size] = found;
  if (!(error <= tolerance * size) || size == 0 || std::isinf(size)) {
    std::ostringstream message;
    message << "wrong result: an error of " << error << " in values of up to " << size;
    throw std::runtime_error(message.str());
  }
}

double trial::median_ms(const work& call) const {
  std::vector<float> times;
  time_in_a_row(call, 1, times);  // The warm-up, which also tells how many repeats there is time for.
  const double affordable = settings_.budget_ms / times.back();
  times.clear();
  if (of_latency_) {
    for (int i = 0; i < latency_repeats; ++i) {
      time_in_a_row(call, 1, times);
    }
  } else {
    time_in_a_row(call, static_cast<int>(std::clamp<double>(affordable, least_repeats, most_repeats)), times);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void trial::time(const work& call) {
  measured_.ms = median_ms(call);
  if (of_latency_) {
    measured_.floor_ms = empty_launch_ms();
  }
}

void trial::time_baseline(const work& call) {
  if (settings_.baselines) {
    const double ms = median_ms(call);
    measured_.baseline_ms = measured_.baseline_ms == 0 ? ms : std::min(measured_.baseline_ms, ms);
  }
}

timings trial::finish() {
  if (measured_.ms == 0 || bytes_ == 0) {
    throw std::logic_error("the suite set no time, or no floor");
  }
  if (!of_latency_) {
    measured_.floor_ms = std::max(bytes_ / bytes_per_ms(), flops_ == 0 ? 0 : flops_ / flops_per_ms(type_));
  }
  return measured_;
}

}  // namespace kronkit::bench
