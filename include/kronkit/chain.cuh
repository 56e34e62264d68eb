// Ordered products of small matrices, and of any items under an associative operator.
//
// Ms is (count, n, n) or (batch, count, n, n), with n up to 32, in any strided layout. Factors are regrouped but never
// reordered, and the grouping depends only on the sizes, the layout and the card, so every run gives the same bits. Any
// output of matrices may be `with_exponent(P, e)`. Each `_workspace_bytes` takes its operation's arguments and reads
// only their shapes.
#pragma once

#include <kronkit/chain_options.hpp>
#include <kronkit/detail/chain/algebra.cuh>
#include <kronkit/detail/chain/arguments.hpp>
#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/lane_fold.cuh>
#include <kronkit/detail/chain/plan.hpp>
#include <kronkit/detail/chain/schedule.cuh>
#include <kronkit/detail/core/trace.hpp>
#include <kronkit/options.hpp>
#include <kronkit/views.hpp>

#ifndef KRONKIT_SEPARATE_COMPILATION
#include <kronkit/detail/chain/dispatch.cuh>
#endif

#include <cstddef>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail::chain {

inline std::size_t workspace_bytes(const arguments& given) {
  check_shapes(given);
  const call request = make_call(given);
  if (request.writes_nothing()) {
    return 0;
  }
  return bytes_to_lend(make_plan(request, make_tile(request), arch::current_device().multiprocessors).workspace_bytes);
}

inline namespace KRONKIT_TARGET {

template <class Matrices, class Output>
void run_on_matrices(const arguments& given, const options& settings) {
#ifdef KRONKIT_SEPARATE_COMPILATION
  constexpr int size = 0;
#else
  constexpr int size = static_size<Matrices>();
#endif
  const traced_call range(given.operation);
  const call request = checked_call(given, settings);
  if (!request.writes_nothing()) {
    multiply_chains<element_t<Matrices>, size, has_exponents_v<Output>>(request, settings);
  }
}

template <class Item, class Operator>
void run_on_items(const arguments& given, const user_algebra<Item, Operator>& algebra, const options& settings) {
  const traced_call range(given.operation);
  const call request = checked_call(given, settings);
  if (!request.writes_nothing()) {
    run_passes<lane_fold<user_algebra<Item, Operator>>>(request, algebra, settings);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace detail::chain

inline namespace KRONKIT_TARGET {

/// P = M0 M1 ... Mlast, or with later_on_left Mlast ... M1 M0; the identity if there are none.
/// P is (n, n), or (batch, n, n), and overlaps no input.
template <class Matrices, class Product>
void chain_reduce(const Matrices& ms, const Product& p, chain_order order, const options& settings = {}) {
  detail::chain::run_on_matrices<Matrices, Product>(detail::chain::reduce_arguments(ms, p, order), settings);
}

/// Ps[c] = the product of segment c of Ms, which is (count, n, n). Ps holds one matrix fewer than there are offsets.
template <class Matrices, class Offsets, class Products>
void chain_reduce(const Matrices& ms, const segmentation<Offsets>& cuts, const Products& ps, chain_order order,
                  const options& settings = {}) {
  detail::chain::run_on_matrices<Matrices, Products>(detail::chain::segment_arguments(ms, cuts, ps, order), settings);
}

/// Ps[k] = the product of M0 to Mk. Ps has the shape of Ms, and may be Ms itself.
template <class Matrices, class Products>
void chain_prefix(const Matrices& ms, const Products& ps, chain_order order, const options& settings = {}) {
  detail::chain::run_on_matrices<Matrices, Products>(detail::chain::prefix_arguments(ms, ps, order), settings);
}

/// Ps[k] = the product of Mk to Mlast. Ps has the shape of Ms, and may be Ms itself.
template <class Matrices, class Products>
void chain_suffix(const Matrices& ms, const Products& ps, chain_order order, const options& settings = {}) {
  detail::chain::run_on_matrices<Matrices, Products>(detail::chain::suffix_arguments(ms, ps, order), settings);
}

/// out[0] = items[0] op items[1] op ..., or `unit` if there are none; for (batch, count) items, one for each chain.
/// `op(earlier, later)` is associative and callable on the device. Items are trivially copyable, of up to 512 bytes.
template <class Items, class Output, class Operator>
void ordered_reduce(const Items& items, const Output& out, Operator op, const typename Items::value_type& unit,
                    const options& settings = {}) {
  using algebra = detail::chain::user_algebra<typename Items::value_type, Operator>;
  detail::chain::run_on_items(detail::chain::item_arguments<detail::chain::task::reduce>(items, out),
                              algebra{op, algebra::image::of(unit)}, settings);
}

/// outs[k] = items[0] op ... op items[k]. `outs` has the shape of `items`, and may be `items` itself.
template <class Items, class Outputs, class Operator>
void ordered_scan(const Items& items, const Outputs& outs, Operator op, const options& settings = {}) {
  using algebra = detail::chain::user_algebra<typename Items::value_type, Operator>;
  detail::chain::run_on_items(detail::chain::item_arguments<detail::chain::task::scan>(items, outs), algebra{op, {}},
                              settings);
}

/// outs[k] = items[k] op ... op items[last]. `outs` has the shape of `items`, and may be `items` itself.
template <class Items, class Outputs, class Operator>
void ordered_suffix(const Items& items, const Outputs& outs, Operator op, const options& settings = {}) {
  using algebra = detail::chain::user_algebra<typename Items::value_type, detail::chain::reversed<Operator>>;
  detail::chain::run_on_items(detail::chain::item_suffix_arguments(items, outs), algebra{{op}, {}}, settings);
}

}  // namespace KRONKIT_TARGET

template <class Matrices, class Product>
std::size_t chain_reduce_workspace_bytes(const Matrices& ms, const Product& p, chain_order order,
                                         const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::reduce_arguments(ms, p, order));
}

template <class Matrices, class Offsets, class Products>
std::size_t chain_reduce_workspace_bytes(const Matrices& ms, const segmentation<Offsets>& cuts, const Products& ps,
                                         chain_order order, const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::segment_arguments(ms, cuts, ps, order));
}

template <class Matrices, class Products>
std::size_t chain_prefix_workspace_bytes(const Matrices& ms, const Products& ps, chain_order order,
                                         const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::prefix_arguments(ms, ps, order));
}

template <class Matrices, class Products>
std::size_t chain_suffix_workspace_bytes(const Matrices& ms, const Products& ps, chain_order order,
                                         const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::suffix_arguments(ms, ps, order));
}

template <class Items, class Output, class Operator>
std::size_t ordered_reduce_workspace_bytes(const Items& items, const Output& out, Operator /*op*/,
                                           const typename Items::value_type& /*unit*/,
                                           const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::item_arguments<detail::chain::task::reduce>(items, out));
}

template <class Items, class Outputs, class Operator>
std::size_t ordered_scan_workspace_bytes(const Items& items, const Outputs& outs, Operator /*op*/,
                                         const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::item_arguments<detail::chain::task::scan>(items, outs));
}

template <class Items, class Outputs, class Operator>
std::size_t ordered_suffix_workspace_bytes(const Items& items, const Outputs& outs, Operator /*op*/,
                                           const options& /*settings*/ = {}) {
  return detail::chain::workspace_bytes(detail::chain::item_suffix_arguments(items, outs));
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
