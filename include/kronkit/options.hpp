#pragma once

#include <kronkit/detail/core/config.hpp>
#include <kronkit/detail/core/lent_blas.hpp>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// Device memory that a call may use as scratch: a pointer and a size in bytes, or any span.
struct device_bytes {
  void* data = nullptr;
  std::size_t size = 0;

  device_bytes() = default;
  device_bytes(void* data, std::size_t size) : data(data), size(size) {}
  template <class Span, class = decltype(std::declval<Span>().size_bytes())>
  device_bytes(const Span& span) : data(span.data()), size(span.size_bytes()) {}
};

/// Which units may multiply floats and complex floats. Other element types ignore it.
enum class math_mode : std::uint8_t {
  ieee,    ///< FP32 multiply-adds, or the FP64 tensor cores on cards where those are known to be faster.
  ffma,    ///< Never an FP64 unit.
  bf16x6,  ///< kron_matmul may take six products of bf16 parts, for about the error of floats. Otherwise as `ieee`.
  bf16x3   ///< It may take three, for an error of about 1e-5.
};

/// The optional last argument of every operation. A cudaStream_t or a cuda::stream_ref converts to it.
struct options {
  cudaStream_t stream = nullptr;
  device_bytes workspace;  ///< When null, scratch comes from kronkit's own pool.
  math_mode math = math_mode::ieee;
  detail::lent_blas blas;  ///< See use_cublas, in <kronkit/cublas.cuh>.

  options() = default;
  options(cudaStream_t stream, device_bytes workspace = {}) : stream(stream), workspace(workspace) {}
  template <class StreamRef,
            class = std::enable_if_t<std::is_same_v<decltype(std::declval<StreamRef>().get()), cudaStream_t>>>
  options(const StreamRef& stream, device_bytes workspace = {}) : stream(stream.get()), workspace(workspace) {}
};

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
