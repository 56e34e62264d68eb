// Kronecker and Khatri-Rao products, written out. To multiply by one, use kron_matmul, which never forms it.
#pragma once

#include <kronkit/detail/core/trace.hpp>
#include <kronkit/detail/streaming/kron.hpp>
#include <kronkit/operators.hpp>
#include <kronkit/options.hpp>
#include <kronkit/views.hpp>

#ifndef KRONKIT_SEPARATE_COMPILATION
#include <kronkit/detail/streaming/dispatch.cuh>
#endif

#include <cstddef>
#include <type_traits>
#include <vector>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
inline namespace KRONKIT_TARGET {

/// C = K, for a Kronecker product or sum. C is a matrix, a batch of matrices, or a vector if K has one row or column.
/// A factor with no batch index, or a batch of 1, is shared. C may not overlap a factor. The zeros of identity and
/// diagonal factors are written as +0, whatever the other factors hold.
template <class Operator, class Output, std::enable_if_t<detail::is_operator_v<Operator>, int> = 0>
void kron(const Operator& K, const Output& C, const options& settings = {}) {
  const detail::traced_call range("kron");
  detail::streaming::write_operator(K, detail::is_sum_v<Operator>, detail::streaming::output_for<Operator>(C),
                                    settings.stream);
}

/// C = A (x) B, as numpy.kron: C(i p + k, j q + l) = A(i, j) B(k, l), where B is p x q. A vector counts as a row or a
/// column, as the shape of C says: two vectors give a vector, or their outer product.
template <class Left, class Right, class Output, std::enable_if_t<detail::is_view_v<Output>, int> = 0>
void kron(const Left& A, const Right& B, const Output& C, const options& settings = {}) {
  const detail::traced_call range("kron");
  const auto out = detail::streaming::output_for<decltype(kronkit::kronecker(A, B))>(C);
  detail::streaming::write_operator(detail::streaming::oriented_pair(A, B, out.shown.extent[1]), false, out,
                                    settings.stream);
}

/// Column j of C = column j of A (x) column j of B. Batches are as in kron, and a vector is a column.
template <class Left, class Right, class Output, std::enable_if_t<detail::is_view_v<Output>, int> = 0>
void khatri_rao(const Left& A, const Right& B, const Output& C, const options& settings = {}) {
  const detail::traced_call range("khatri_rao");
  detail::streaming::column_factors factors;
  factors.append(kronkit::kronecker(A));
  factors.append(kronkit::kronecker(B));
  detail::streaming::write_columnwise(factors, detail::streaming::output_for<decltype(kronkit::kronecker(A, B))>(C),
                                      settings.stream);
}

/// The same of 1 to 64 matrices, in a list of views or of kronkit::factor<T>.
template <class Factor, class Allocator, class Output>
void khatri_rao(const std::vector<Factor, Allocator>& list, const Output& C, const options& settings = {}) {
  const detail::traced_call range("khatri_rao");
  detail::streaming::column_factors factors;
  for (const Factor& each : list) {
    factors.append(kronkit::kronecker(each));
  }
  detail::streaming::write_columnwise(factors, detail::streaming::output_for<Factor>(C), settings.stream);
}

}  // namespace KRONKIT_TARGET

/// Neither operation ever needs a workspace.
template <class... Arguments>
constexpr std::size_t kron_workspace_bytes(const Arguments&... /*arguments*/) {
  return 0;
}

template <class... Arguments>
constexpr std::size_t khatri_rao_workspace_bytes(const Arguments&... /*arguments*/) {
  return 0;
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
