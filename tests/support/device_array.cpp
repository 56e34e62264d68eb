#include <kronkit/error.hpp>
#include <tests/support/device_array.hpp>

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace kronkit::test {
namespace {

constexpr std::size_t guard_bytes = 256;

/// Repeated, the bytes fa ff are a NaN of 16, 32 or 64 bits that no arithmetic produces from clean data.
std::vector<std::byte> poison(std::size_t bytes) {
  std::vector<std::byte> image(bytes, std::byte{0xff});
  for (std::size_t i = 0; i < bytes; i += 2) {
    image[i] = std::byte{0xfa};
  }
  return image;
}

}  // namespace

void device_memory::device_free::operator()(std::byte* allocation) const { static_cast<void>(cudaFree(allocation)); }

device_memory::device_memory(layout where, std::size_t element_bytes, std::size_t alignment, bool guarded,
                             const void* values, std::size_t count)
    : where_(std::move(where)), element_bytes_(element_bytes) {
  const std::vector<index_t> places = where_.places();
  if (count != 0 && count != places.size()) {
    throw std::logic_error(std::to_string(count) + " values do not fill " + where_.describe());
  }
  if (places.empty()) {
    return;
  }
  const std::size_t guard = guarded ? guard_bytes : 0;
  lead_bytes_ = guard + static_cast<std::size_t>(where_.offset) * alignment;
  bytes_ = lead_bytes_ + static_cast<std::size_t>(places.back() + 1) * element_bytes + guard;

  std::vector<std::byte> image = poison(bytes_);
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(&image[lead_bytes_ + static_cast<std::size_t>(places[i]) * element_bytes],
                static_cast<const std::byte*>(values) + i * element_bytes, element_bytes);
  }
  void* allocation = nullptr;
  detail::check_cuda(cudaMalloc(&allocation, bytes_), "allocating a test array");
  allocation_.reset(static_cast<std::byte*>(allocation));
  detail::check_cuda(cudaMemcpy(allocation, image.data(), bytes_, cudaMemcpyHostToDevice), "filling a test array");
  // The copy may still be on its way, and a non-blocking stream would not wait for it.
  detail::check_cuda(cudaStreamSynchronize(nullptr), "filling a test array");
}

std::vector<std::byte> device_memory::download() const {
  detail::check_cuda(cudaDeviceSynchronize(), "waiting for the device");
  std::vector<std::byte> image(bytes_);
  if (bytes_ != 0) {
    detail::check_cuda(cudaMemcpy(image.data(), allocation_.get(), bytes_, cudaMemcpyDeviceToHost), "reading back");
  }
  return image;
}

bool device_memory::is_untouched() const { return same_bits(download(), poison(bytes_)); }

void device_memory::read_into(void* values) const {
  const std::vector<std::byte> found = download();
  std::vector<std::byte> image = found;
  const std::vector<std::byte> clean = poison(bytes_);
  auto* next = static_cast<std::byte*>(values);
  for (const index_t place : where_.places()) {
    const std::size_t at = lead_bytes_ + static_cast<std::size_t>(place) * element_bytes_;
    next = std::copy_n(&found[at], element_bytes_, next);
    std::copy_n(&clean[at], element_bytes_, &image[at]);
  }
  EXPECT_TRUE(same_bits(image, clean)) << "something was written outside " << where_.describe();
}

}  // namespace kronkit::test
