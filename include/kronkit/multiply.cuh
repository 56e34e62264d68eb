// The elementwise product, with NumPy's broadcasting.
#pragma once

#include <kronkit/detail/core/checks.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/detail/core/trace.hpp>
#include <kronkit/detail/streaming/entry.hpp>
#include <kronkit/options.hpp>
#include <kronkit/views.hpp>

#ifndef KRONKIT_SEPARATE_COMPILATION
#include <kronkit/detail/streaming/dispatch.cuh>
#endif

#include <cstddef>
#include <type_traits>
#include <utility>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail::streaming {

inline void check_broadcast(const operand& input, const operand& output) {
  for (int i = 1; i <= input.rank; ++i) {
    if (!broadcasts(input.extent[input.rank - i], i > output.rank ? 1 : output.extent[output.rank - i])) {
      refuse("multiply", input.describe() + " does not broadcast to " + output.describe());
    }
  }
  check_input("multiply", input);
  check_disjoint_or_same("multiply", output, input);
}

template <class T, class View>
void add_broadcast(product& job, const char* name, const View& view, const operand& output) {
  static_assert(View::rank() <= max_rank, "kronkit: multiply takes views of rank 4 or less.");
  static_assert(stands_for_v<element_t<View>, T>,
                "kronkit: x and y must have the element type of z, or be real where it is complex.");
  const auto in = input_tensor<max_rank>(view);
  check_broadcast({name, in, View::rank()}, output);
  job.add_factor(in);
}

inline namespace KRONKIT_TARGET {

template <class X, class Y, class Z>
void write_elementwise(const scale<element_t<Z>>& alpha, const X& x, const Y& y, const Z& z, cudaStream_t stream) {
  static_assert(Z::rank() <= max_rank, "kronkit: multiply takes views of rank 4 or less.");
  const traced_call range("multiply");
  using T = element_t<Z>;
  const tensor<T, max_rank> out = output_tensor<max_rank>(z);
  const operand output("z", out, Z::rank());
  check_output("multiply", output);
  product job(out.data);
  job.add_axes_of(out);
  add_broadcast<T>(job, "x", x, output);
  add_broadcast<T>(job, "y", y, output);
  if (!out.empty()) {
    write_product<T>(std::move(job), alpha, stream);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace detail::streaming

inline namespace KRONKIT_TARGET {

/// z = x y, element by element, up to rank 4. The shapes of x and y broadcast to that of z: they are aligned at their
/// last index, and an extent of 1 repeats. Either may be conjugated, real where z is complex, or exactly z.
template <class X, class Y, class Z, std::enable_if_t<detail::is_view_v<X>, int> = 0>
void multiply(const X& x, const Y& y, const Z& z, const options& settings = {}) {
  detail::streaming::write_elementwise({}, x, y, z, settings.stream);
}

/// z = alpha x y, for a host scalar alpha.
template <class Alpha, class X, class Y, class Z, std::enable_if_t<!detail::is_view_v<Alpha>, int> = 0>
void multiply(const Alpha& alpha, const X& x, const Y& y, const Z& z, const options& settings = {}) {
  detail::streaming::write_elementwise({detail::to_scalar<detail::element_t<Z>>("multiply", "alpha", alpha), true}, x,
                                       y, z, settings.stream);
}

}  // namespace KRONKIT_TARGET

/// It never needs a workspace.
template <class... Arguments>
constexpr std::size_t multiply_workspace_bytes(const Arguments&... /*arguments*/) {
  return 0;
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
