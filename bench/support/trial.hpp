// One case's run: its memory, its floor and its timings. All work goes on the default stream.
#pragma once

#include <bench/support/results.hpp>
#include <kronkit/error.hpp>
#include <tests/support/types.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace kronkit::bench {

using detail::check_cuda;
using test::bf16;
using test::c128;
using test::c64;
using test::f16;
using test::f32;
using test::f64;
using test::i32;
using test::i64;

using work = std::function<void()>;

/// Which GEMM rate bounds a case's arithmetic, and how its data is filled and compared.
enum class precision : std::uint8_t { fp16, bf16, fp32, fp64 };

template <class T>
constexpr precision precision_of() {
  static_assert(!std::is_integral_v<T>, "Benchmarks have floating types.");
  if constexpr (sizeof(T) == 2) {
    return std::is_same_v<T, f16> ? precision::fp16 : precision::bf16;
  } else {
    return sizeof(test::part_t<T>) == 4 ? precision::fp32 : precision::fp64;
  }
}

/// Calls `body` with a zero of that real type.
template <class Body>
auto with_precision(precision type, Body body) {
  switch (type) {
    case precision::fp16:
      return body(f16{});
    case precision::bf16:
      return body(bf16{});
    case precision::fp32:
      return body(f32{});
    default:
      return body(f64{});
  }
}

/// Thrown for a case that this build or card cannot run.
struct case_skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct run_settings {
  bool baselines = true;
  double budget_ms = 10;   ///< A call is repeated for about this long, within limits.
  int other_plans = 0;     ///< How many to time besides, for bench/fit.py,
  std::string plans_file;  ///< and where to append them.
};

class trial {
 public:
  /// A trial of latency times each call alone on an idle stream, and its floor is an empty launch.
  trial(run_settings settings, bool of_latency) : settings_(std::move(settings)), of_latency_(of_latency) {}

  /// Poisoned with NaN and aligned to 256 bytes. It comes from one arena, which the next trial uses again.
  template <class T>
  T* allocate(index_t count) {
    return static_cast<T*>(take(static_cast<std::size_t>(count) * sizeof(T)));
  }

  /// Each part is uniform in [-scale, scale).
  template <class T>
  T* random(index_t count, double scale = 1) {
    T* data = allocate<T>(count);
    fill(data, count * parts<T>, precision_of<T>(), scale);
    return data;
  }

  /// Throws unless no part differs by more than `tolerance` times the largest part of `expected`. A NaN fails.
  template <class T>
  void check(const T* got, const T* expected, index_t count, double tolerance) {
    compare(got, expected, count * parts<T>, precision_of<T>(), tolerance);
  }

  /// The floor: these bytes at the card's bandwidth, or these flops at its GEMM rate for T, whichever takes longer.
  template <class T>
  void set_floor(double bytes, double flops = 0) {
    bytes_ = bytes;
    flops_ = flops;
    type_ = precision_of<T>();
  }

  /// For a suite of very many cases.
  void use_fewest_repeats() { settings_.budget_ms = 0; }

  [[nodiscard]] const run_settings& settings() const { return settings_; }

  void time(const work& call);

  /// Does nothing under --no-baselines. Of several baselines, the fastest counts.
  void time_baseline(const work& call);

  /// After a warm-up.
  [[nodiscard]] double median_ms(const work& call) const;

  /// Works out the floor, which may use the arena again.
  timings finish();

 private:
  template <class T>
  static constexpr index_t parts = test::is_complex<T> ? 2 : 1;

  void* take(std::size_t bytes);
  void fill(void* data, index_t count, precision type, double scale) const;
  void compare(const void* got, const void* expected, index_t count, precision type, double tolerance);

  run_settings settings_;
  bool of_latency_;
  std::size_t used_bytes_ = 0;
  double bytes_ = 0;
  double flops_ = 0;
  precision type_ = precision::fp32;
  timings measured_;
};

}  // namespace kronkit::bench
