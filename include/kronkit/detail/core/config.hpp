#pragma once

#include <kronkit/version.hpp>

#include <cstdint>

#ifdef __CUDACC__
#define KRONKIT_HOST_DEVICE __host__ __device__ __forceinline__
#define KRONKIT_DEVICE __device__ __forceinline__
#define KRONKIT_OUTLINED __device__ __noinline__  // For cold code with many callers, to save compile time.
#else
#define KRONKIT_HOST_DEVICE inline
#define KRONKIT_DEVICE inline
#define KRONKIT_OUTLINED
#endif

#ifdef __CUDA_ARCH__
#define KRONKIT_UNROLL _Pragma("unroll")
#define KRONKIT_NO_UNROLL _Pragma("unroll 1")
#define KRONKIT_PRAGMA(text) _Pragma(#text)
#define KRONKIT_UNROLL_BY(n) KRONKIT_PRAGMA(unroll n)
#else
#define KRONKIT_UNROLL
#define KRONKIT_NO_UNROLL
#define KRONKIT_UNROLL_BY(n)
#endif

#ifdef __NVCC__
#define KRONKIT_NVCC_PRAGMA(text) _Pragma(text)
#else
#define KRONKIT_NVCC_PRAGMA(text)
#endif

// For a lambda so long that nvcc would call it, and keep what it captures in local memory.
#define KRONKIT_INLINED __attribute__((always_inline))

#define KRONKIT_RARELY(condition) (__builtin_expect(static_cast<long>(condition), 0) != 0)

// Kernels, and every function that leads to one, live in `inline namespace KRONKIT_TARGET`. Its name spells the
// architectures of this file, so files built for different targets never share a kernel through the linker. It is
// hidden, so shared libraries never share one through the loader, whatever their flags.
#define KRONKIT_JOIN_TARGETS(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) \
  sm_##a##b##c##d##e##f##g##h##i##j##k##l##m##n##o##p
#define KRONKIT_NAME_TARGETS(...) KRONKIT_JOIN_TARGETS(__VA_ARGS__, , , , , , , , , , , , , , , , )
#ifdef __CUDA_ARCH_LIST__
#define KRONKIT_TARGET KRONKIT_NAME_TARGETS(__CUDA_ARCH_LIST__) __attribute__((visibility("hidden")))
#else
#define KRONKIT_TARGET sm_any __attribute__((visibility("hidden")))
#endif

// The exception is what a KRONKIT_INSTANTIATE_ macro compiles, since its file may be in a shared library. Other files
// see the declaration as KRONKIT_ENTRY_POINT. KRONKIT_INSTANTIATION exports the definition, but binds the library's own
// calls to it, so that no other library's can take its place.
#ifdef KRONKIT_SEPARATE_COMPILATION
#define KRONKIT_ENTRY_POINT __attribute__((visibility("default")))
#else
#define KRONKIT_ENTRY_POINT
#endif
#define KRONKIT_INSTANTIATION(...)                                                                                 \
  KRONKIT_NVCC_PRAGMA("nv_diagnostic push")                                                                        \
  KRONKIT_NVCC_PRAGMA("nv_diag_suppress 1575") /* nvcc 12 says that it ignores the attribute, but passes it on. */ \
  template __attribute__((visibility("protected"))) __VA_ARGS__;                                                   \
  KRONKIT_NVCC_PRAGMA("nv_diagnostic pop") static_assert(true)

// Everything lives in `inline namespace KRONKIT_RELEASE`, so that two versions in one process share no symbol.
#define KRONKIT_JOIN_RELEASE(major, minor, patch) v##major##_##minor##_##patch
#define KRONKIT_NAME_RELEASE(...) KRONKIT_JOIN_RELEASE(__VA_ARGS__)
#define KRONKIT_RELEASE KRONKIT_NAME_RELEASE(KRONKIT_VERSION_MAJOR, KRONKIT_VERSION_MINOR, KRONKIT_VERSION_PATCH)

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// The type of every size and stride.
using index_t = std::int64_t;

// From here on, `namespace kronkit::detail` reopens this one.
namespace detail {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

}  // namespace detail
}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
