// The keywords and built-in functions of device code.
#pragma once

#include <emulator/threads.hpp>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming): the names are CUDA's.

// One block runs at a time, so a static variable is the block's own.
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

namespace kronkit::emulator {

template <class To, class From>
To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
T read_lane(unsigned mask, T value, int source_lane) {
  T result;
  shuffle(mask, &value, &result, sizeof(T), source_lane);
  return result;
}

template <class T>
using same = std::enable_if_t<true, T>;

}  // namespace kronkit::emulator

inline void __syncthreads() { kronkit::emulator::block_barrier(false); }
inline int __syncthreads_count(int vote) { return kronkit::emulator::block_barrier(vote != 0).yes; }
inline int __syncthreads_or(int vote) { return kronkit::emulator::block_barrier(vote != 0).yes != 0 ? 1 : 0; }
inline int __syncthreads_and(int vote) { return kronkit::emulator::block_barrier(vote != 0).no == 0 ? 1 : 0; }
inline void __syncwarp(unsigned mask = ~0U) { kronkit::emulator::warp_rendezvous(mask, nullptr, nullptr); }
inline float __fdividef(float x, float y) { return x / y; }
inline void __threadfence() {}
inline void __threadfence_block() {}
[[noreturn]] inline void __trap() { kronkit::emulator::fault("trap"); }

inline unsigned __ballot_sync(unsigned mask, int vote) { return kronkit::emulator::ballot(mask, vote != 0); }
inline int __any_sync(unsigned mask, int vote) { return kronkit::emulator::ballot(mask, vote != 0) != 0 ? 1 : 0; }
inline int __all_sync(unsigned mask, int vote) { return kronkit::emulator::ballot(mask, vote == 0) == 0 ? 1 : 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return kronkit::emulator::read_lane(mask, value, (kronkit::emulator::lane() & -width) | (source & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = kronkit::emulator::lane();
  const int source = lane - static_cast<int>(delta % warpSize);
  return kronkit::emulator::read_lane(mask, value, source < (lane & -width) ? lane : source);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = kronkit::emulator::lane();
  const int source = lane + static_cast<int>(delta % warpSize);
  return kronkit::emulator::read_lane(mask, value, source > (lane | (width - 1)) ? lane : source);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  const int lane = kronkit::emulator::lane();
  const int source = lane ^ (flip % warpSize);
  return kronkit::emulator::read_lane(mask, value, source > (lane | (width - 1)) ? lane : source);
}

// A thread gives way only where it waits, so plain updates are atomic.
template <class T>
T atomicExch(T* at, kronkit::emulator::same<T> value) {
  static_assert(std::is_integral_v<T>, "Floating-point atomics would make results depend on timing.");
  return std::exchange(*at, value);
}
template <class T>
T atomicAdd(T* at, kronkit::emulator::same<T> value) {
  using word = std::make_unsigned_t<T>;
  return atomicExch(at, static_cast<T>(static_cast<word>(*at) + static_cast<word>(value)));
}
template <class T>
T atomicMin(T* at, kronkit::emulator::same<T> value) {
  return atomicExch(at, value < *at ? value : *at);
}
template <class T>
T atomicMax(T* at, kronkit::emulator::same<T> value) {
  return atomicExch(at, value > *at ? value : *at);
}
template <class T>
T atomicAnd(T* at, kronkit::emulator::same<T> value) {
  return atomicExch(at, *at & value);
}
template <class T>
T atomicOr(T* at, kronkit::emulator::same<T> value) {
  return atomicExch(at, *at | value);
}
template <class T>
T atomicCAS(T* at, kronkit::emulator::same<T> expected, kronkit::emulator::same<T> value) {
  return atomicExch(at, *at == expected ? value : *at);
}
inline unsigned atomicInc(unsigned* at, unsigned last) { return atomicExch(at, *at >= last ? 0 : *at + 1); }

template <class T>
T __ldg(const T* from) {
  return *from;
}
template <class T>
T __ldcg(const T* from) {
  return *from;
}
template <class T>
T __ldcs(const T* from) {
  return *from;
}
template <class T>
void __stcg(T* to, kronkit::emulator::same<T> value) {
  *to = value;
}
template <class T>
void __stcs(T* to, kronkit::emulator::same<T> value) {
  *to = value;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(static_cast<unsigned>(x)); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(static_cast<unsigned long long>(x)); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>((std::uint64_t{a} * b) >> 32U); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const std::uint64_t bytes = std::uint64_t{high} << 32U | low;
  unsigned word = 0;
  for (unsigned i = 0; i < 4; ++i) {
    word |= static_cast<unsigned>(bytes >> (selectors >> 4 * i & 7U) * 8 & 0xffU) << 8 * i;
  }
  return word;
}

inline int __float_as_int(float x) { return kronkit::emulator::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return kronkit::emulator::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return kronkit::emulator::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return kronkit::emulator::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return kronkit::emulator::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return kronkit::emulator::bits_as<double>(x); }
inline int __double2loint(double x) { return kronkit::emulator::bits_as<int2>(x).x; }
inline int __double2hiint(double x) { return kronkit::emulator::bits_as<int2>(x).y; }
inline double __hiloint2double(int high, int low) { return kronkit::emulator::bits_as<double>(int2{low, high}); }

using std::isfinite;
using std::isinf;
using std::isnan;

// NOLINTEND(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)
