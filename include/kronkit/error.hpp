#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// A CUDA call failed. Bad arguments throw std::invalid_argument instead, before anything is written.
class cuda_error : public std::runtime_error {
 public:
  cuda_error(cudaError_t code, const char* action)
      : std::runtime_error(std::string("kronkit: ") + action + " failed: " + cudaGetErrorString(code)), code_(code) {}

  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

namespace detail {

inline void check_cuda(cudaError_t code, const char* action) {
  if (code != cudaSuccess) {
    static_cast<void>(cudaGetLastError());  // The exception reports it; the caller's next check must not.
    throw cuda_error(code, action);
  }
}

/// Throws std::invalid_argument("kronkit::<operation>: <reason>").
[[noreturn]] inline void refuse(const char* operation, const std::string& reason) {
  throw std::invalid_argument(std::string("kronkit::") + operation + ": " + reason);
}

}  // namespace detail
}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
