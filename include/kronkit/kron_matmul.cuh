// A Kronecker operator times a matrix, without forming the operator. See docs/kron_matmul.md.
//
// All three operations here keep the same contract. They take views of any strided layout, and queue their work on the
// stream in `settings`. Y may be exactly X, but must not otherwise overlap an input. A beta of 0 never reads Y, and an
// alpha of 0 reads nothing else. Bad arguments throw std::invalid_argument before anything is written.
#pragma once

#include <kronkit/detail/kron_matmul/call.hpp>
#include <kronkit/operators.hpp>
#include <kronkit/options.hpp>
#include <kronkit/views.hpp>

#ifndef KRONKIT_SEPARATE_COMPILATION
#include <kronkit/detail/kron_matmul/dispatch.cuh>
#endif

#include <cstddef>
#include <string>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
inline namespace KRONKIT_TARGET {

/// Y = alpha K X + beta Y, or Y = alpha X K + beta Y: one of `left` and `right` is the operator K.
/// X and Y are vectors, matrices or batches of matrices. What has no batch index is shared by the batch.
template <class Alpha, class Left, class Right, class Beta, class Y>
void kron_matmul(const Alpha& alpha, const Left& left, const Right& right, const Beta& beta, const Y& y,
                 const options& settings = {}) {
  detail::kron_matmul::matrix_call({"kron_matmul"}, alpha, left, right, beta, y).run(settings);
}

/// Y = K X, or Y = X K.
template <class Left, class Right, class Y>
void kron_matmul(const Left& left, const Right& right, const Y& y, const options& settings = {}) {
  kronkit::kron_matmul(1, left, right, 0, y, settings);
}

/// Y = alpha K X + beta Y, where X and Y have one index per factor, after an optional batch index.
/// With two factors that is Y = alpha A X B' + beta Y.
template <class Alpha, class Operator, class X, class Beta, class Y>
void kron_apply(const Alpha& alpha, const Operator& k, const X& x, const Beta& beta, const Y& y,
                const options& settings = {}) {
  detail::kron_matmul::grid_call(alpha, k, x, beta, y).run(settings);
}

template <class Operator, class X, class Y>
void kron_apply(const Operator& k, const X& x, const Y& y, const options& settings = {}) {
  kronkit::kron_apply(1, k, x, 0, y, settings);
}

/// C = alpha A B + beta C. A vector A is a row and a vector B a column. C may be exactly A or B, but not both.
template <class Alpha, class A, class B, class Beta, class C>
void matmul(const Alpha& alpha, const A& a, const B& b, const Beta& beta, const C& c, const options& settings = {}) {
  detail::kron_matmul::with_matmul_call(alpha, a, b, beta, c, [&](const auto& call) { call.run(settings); });
}

template <class A, class B, class C>
void matmul(const A& a, const B& b, const C& c, const options& settings = {}) {
  kronkit::matmul(1, a, b, 0, c, settings);
}

// The size of the workspace that a call with these arguments needs, if the caller lends one. Often it is 0.

template <class Alpha, class Left, class Right, class Beta, class Y>
std::size_t kron_matmul_workspace_bytes(const Alpha& alpha, const Left& left, const Right& right, const Beta& beta,
                                        const Y& y, const options& settings = {}) {
  return detail::kron_matmul::matrix_call({"kron_matmul"}, alpha, left, right, beta, y).workspace_bytes(settings);
}

template <class Left, class Right, class Y>
std::size_t kron_matmul_workspace_bytes(const Left& left, const Right& right, const Y& y,
                                        const options& settings = {}) {
  return kronkit::kron_matmul_workspace_bytes(1, left, right, 0, y, settings);
}

template <class Alpha, class Operator, class X, class Beta, class Y>
std::size_t kron_apply_workspace_bytes(const Alpha& alpha, const Operator& k, const X& x, const Beta& beta, const Y& y,
                                       const options& settings = {}) {
  return detail::kron_matmul::grid_call(alpha, k, x, beta, y).workspace_bytes(settings);
}

template <class Operator, class X, class Y>
std::size_t kron_apply_workspace_bytes(const Operator& k, const X& x, const Y& y, const options& settings = {}) {
  return kronkit::kron_apply_workspace_bytes(1, k, x, 0, y, settings);
}

template <class Alpha, class A, class B, class Beta, class C>
std::size_t matmul_workspace_bytes(const Alpha& alpha, const A& a, const B& b, const Beta& beta, const C& c,
                                   const options& settings = {}) {
  return detail::kron_matmul::with_matmul_call(alpha, a, b, beta, c,
                                               [&](const auto& call) { return call.workspace_bytes(settings); });
}

template <class A, class B, class C>
std::size_t matmul_workspace_bytes(const A& a, const B& b, const C& c, const options& settings = {}) {
  return kronkit::matmul_workspace_bytes(1, a, b, 0, c, settings);
}

// What a call with these arguments would run: a line for each pass, with its kernel, factors, buffers, tile and grid.
// The text is for people, and may change between releases.

template <class Alpha, class Left, class Right, class Beta, class Y>
std::string kron_matmul_plan(const Alpha& alpha, const Left& left, const Right& right, const Beta& beta, const Y& y,
                             const options& settings = {}) {
  return detail::kron_matmul::matrix_call({"kron_matmul"}, alpha, left, right, beta, y).plan_text(settings);
}

template <class Left, class Right, class Y>
std::string kron_matmul_plan(const Left& left, const Right& right, const Y& y, const options& settings = {}) {
  return kronkit::kron_matmul_plan(1, left, right, 0, y, settings);
}

template <class Alpha, class Operator, class X, class Beta, class Y>
std::string kron_apply_plan(const Alpha& alpha, const Operator& k, const X& x, const Beta& beta, const Y& y,
                            const options& settings = {}) {
  return detail::kron_matmul::grid_call(alpha, k, x, beta, y).plan_text(settings);
}

template <class Operator, class X, class Y>
std::string kron_apply_plan(const Operator& k, const X& x, const Y& y, const options& settings = {}) {
  return kronkit::kron_apply_plan(1, k, x, 0, y, settings);
}

}  // namespace KRONKIT_TARGET
}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
