// From vectors to diagonal matrices, and back. Neither operation computes an eigendecomposition.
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
#include <cstdint>
#include <string>
#include <type_traits>

namespace kronkit {
inline namespace KRONKIT_RELEASE {

/// Which diagonal: 0 is the main one, positive ones lie above it and negative ones below.
struct offset {
  index_t value;

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  constexpr explicit offset(Integer value)
      : value(std::is_unsigned_v<Integer> && static_cast<index_t>(value) < 0 ? INT64_MAX
                                                                             : static_cast<index_t>(value)) {}
};

namespace detail::streaming {

template <class Vectors, class Matrices>
constexpr void require_diagonal_ranks() {
  require_readable_view<Vectors>();
  require_readable_view<Matrices>();
  static_assert((Vectors::rank() == 1 || Vectors::rank() == 2) && (Matrices::rank() == 2 || Matrices::rank() == 3),
                "kronkit: V must have the shape (m) or (batch, m), and D the shape (n, n) or (batch, n, n).");
}

template <class From, class To>
constexpr void require_copyable() {
  static_assert(stands_for_v<element_t<From>, element_t<To>>,
                "kronkit: the input must have the output's element type, or be real where it is complex.");
}

/// The length of diagonal k of a matrix; negative if k lies beyond its corner.
inline index_t diagonal_length(index_t rows, index_t cols, index_t k) {
  return k < 0 ? smaller(rows + k, cols) : smaller(rows, cols - k);
}

inline void check_diagonal(const char* operation, const operand& input, const operand& output, bool batches_match) {
  check_input(operation, input);
  check_output(operation, output);
  if (!batches_match) {
    refuse(operation, input.describe() + " and " + output.describe() + " differ in their batch sizes");
  }
  check_disjoint(operation, output, input);
}

/// The vectors follow the index that starts at 0 on the diagonal, and are broadcast along the other.
template <class In, class Out>
product embedding(const tensor<In, 2>& in, const tensor<Out, 3>& out, index_t k) {
  if (in.empty()) {
    return zeros(out);
  }
  tensor<In, 3> spread{in.data, {}, {in.stride[0]}, in.conjugate};
  spread.stride[k < 0 ? 2 : 1] = in.stride[1];
  product job(out.data);
  job.add_axes_of(out);
  job.add_factor(spread);
  job.set_diagonal(1, 2, k);
  return job;
}

template <class In, class Out>
product extraction(const tensor<In, 3>& in, const tensor<Out, 2>& out, index_t k) {
  const index_t corner = k < 0 ? -k * in.stride[1] : k * in.stride[2];
  product job(out.data);
  job.add_axes_of(out);
  job.add_factor(tensor<In, 2>{in.data + corner, {}, {in.stride[0], in.stride[1] + in.stride[2]}, in.conjugate});
  return job;
}

}  // namespace detail::streaming

inline namespace KRONKIT_TARGET {

/// D is zero but for V on its diagonal k. V (m) gives D (m + |k|, m + |k|), and V (batch, m) a batch of them; pass
/// transposed(A) for one matrix per column of A. Every element of D is written once.
template <class Vectors, class Matrices>
void diag_embed(const Vectors& V, const Matrices& D, offset k, const options& settings = {}) {
  namespace streaming = detail::streaming;
  streaming::require_diagonal_ranks<Vectors, Matrices>();
  streaming::require_copyable<Vectors, Matrices>();
  const detail::traced_call range("diag_embed");
  const auto in = detail::input_tensor<2>(V);
  const auto out = detail::output_tensor<3>(D);
  const detail::operand input("V", in, Vectors::rank());
  const detail::operand output("D", out, Matrices::rank());
  streaming::check_diagonal("diag_embed", input, output, detail::broadcasts(in.extent[0], out.extent[0]));
  const index_t n = out.extent[1];
  if (out.extent[2] != n || streaming::diagonal_length(n, n, k.value) != in.extent[1]) {
    detail::refuse("diag_embed", output.describe() + " is not the square matrix that has " + input.describe() +
                                     " as its diagonal " + std::to_string(k.value));
  }
  if (!out.empty()) {
    streaming::write_product<detail::element_t<Matrices>>(streaming::embedding(in, out, k.value), {}, settings.stream);
  }
}

template <class Vectors, class Matrices>
void diag_embed(const Vectors& V, const Matrices& D, const options& settings = {}) {
  kronkit::diag_embed(V, D, offset{0}, settings);
}

/// V = diagonal k of D, as numpy.diagonal: D may be rectangular, and a diagonal that lies outside it is empty.
template <class Matrices, class Vectors>
void diag_extract(const Matrices& D, const Vectors& V, offset k, const options& settings = {}) {
  namespace streaming = detail::streaming;
  streaming::require_diagonal_ranks<Vectors, Matrices>();
  streaming::require_copyable<Matrices, Vectors>();
  const detail::traced_call range("diag_extract");
  const auto in = detail::input_tensor<3>(D);
  const auto out = detail::output_tensor<2>(V);
  const detail::operand input("D", in, Matrices::rank());
  const detail::operand output("V", out, Vectors::rank());
  streaming::check_diagonal("diag_extract", input, output, detail::broadcasts(in.extent[0], out.extent[0]));
  const auto length = detail::larger<index_t>(streaming::diagonal_length(in.extent[1], in.extent[2], k.value), 0);
  if (out.extent[1] != length) {
    detail::refuse("diag_extract", output.describe() + " does not match diagonal " + std::to_string(k.value) + " of " +
                                       input.describe() + ", which has " + std::to_string(length) + " elements");
  }
  if (!out.empty()) {
    streaming::write_product<detail::element_t<Vectors>>(streaming::extraction(in, out, k.value), {}, settings.stream);
  }
}

template <class Matrices, class Vectors>
void diag_extract(const Matrices& D, const Vectors& V, const options& settings = {}) {
  kronkit::diag_extract(D, V, offset{0}, settings);
}

}  // namespace KRONKIT_TARGET

/// Neither operation ever needs a workspace.
template <class... Arguments>
constexpr std::size_t diag_embed_workspace_bytes(const Arguments&... /*arguments*/) {
  return 0;
}

template <class... Arguments>
constexpr std::size_t diag_extract_workspace_bytes(const Arguments&... /*arguments*/) {
  return 0;
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
