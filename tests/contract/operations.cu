// The table. A new operation gets a row here, and with it every rule.
#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/kronkit.cuh>
#include <tests/contract/operations.hpp>
#include <tests/contract/references.hpp>

namespace kronkit::test::contract {
namespace {

/// The operation and its workspace query, on the same expressions of the arguments `a`.
#define KRONKIT_ENTRY(function, ...)                                                   \
  entry_point {                                                                        \
    #function, [](const arguments& a, const options& o) { function(__VA_ARGS__, o); }, \
        [](const arguments& a) { return function##_workspace_bytes(__VA_ARGS__); }     \
  }

template <std::size_t Rank>
auto chain_view(const device_tensor& t) {
#ifdef KRONKIT_SEPARATE_COMPILATION
  return t.view<Rank>();
#else
  return t.view<Rank, std::conditional_t<Rank == 3, detail::chain_extents<static_n, index_t>,
                                         detail::chain_extents<static_n, index_t, index_t>>>();
#endif
}

/// One integer for each matrix of the output, and `more`.
auto integers(const arguments& a, index_t more = 0) { return row_major(a.integers, a[1].where.extents[0] + more); }

operand_shapes grid_shapes(const sizes& s) {
  const shape grid{s.batch, s.count, s.n};
  return {{"factor 0", {s.count, s.count}}, {"factor 1", {s.n, s.n}}, {"X", grid}, {"Y", grid}};
}

operand_shapes reduce_shapes(const sizes& s) {
  return {{"Ms", {s.batch, s.count, s.n, s.n}}, {"Ps", {s.batch, s.n, s.n}}};
}

operand_shapes scan_shapes(const sizes& s) {
  return {{"Ms", {s.batch, s.count, s.n, s.n}}, {"Ps", {s.batch, s.count, s.n, s.n}}};
}

std::vector<operation> streaming_operations() {
  return {
      {"kron", 0, 300,
       [](const sizes& s) -> operand_shapes {
         return {{"factor 0", {s.batch, s.count, 2}}, {"factor 1", {3, s.n}}, {"C", {s.batch, 3 * s.count, 2 * s.n}}};
       },
       KRONKIT_ENTRY(kron, a[0].view<3>(), a[1].view<2>(), a[2].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return tabulate(s.batch * s.count, 3, 2 * s.n, [&](index_t row, index_t i, index_t j) {
           return in[0][2 * row + j / s.n] * in[1][i * s.n + j % s.n];
         });
       }},
      {"khatri_rao", 0, 300,
       [](const sizes& s) -> operand_shapes {
         return {{"factor 0", {s.batch, s.count, s.n}}, {"factor 1", {5, s.n}}, {"C", {s.batch, 5 * s.count, s.n}}};
       },
       KRONKIT_ENTRY(khatri_rao, a[0].view<3>(), a[1].view<2>(), a[2].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return tabulate(s.batch * s.count, 5, s.n,
                         [&](index_t row, index_t i, index_t j) { return in[0][row * s.n + j] * in[1][i * s.n + j]; });
       }},
      {"multiply", in_place, 2000,
       [](const sizes& s) -> operand_shapes {
         return {{"x", {s.count, 1}}, {"y", {s.batch, s.count, s.n}}, {"z", {s.batch, s.count, s.n}}};
       },
       KRONKIT_ENTRY(multiply, 3, a[0].view<2>(), a[1].view<3>(), a[2].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return tabulate(s.batch, s.count, s.n, [&](index_t b, index_t i, index_t j) {
           return to_reference(3.0F) * in[0][i] * in[1][(b * s.count + i) * s.n + j];
         });
       }},
      {"diag_embed", 0, 100,
       [](const sizes& s) -> operand_shapes {
         return {{"V", {s.batch, s.count}}, {"D", {s.batch, s.count + 1, s.count + 1}}};
       },
       KRONKIT_ENTRY(diag_embed, a[0].view<2>(), a[1].view<3>(), offset{1}),
       [](const sizes& s, const host_tensors& in) {
         return tabulate(s.batch, s.count + 1, s.count + 1, [&](index_t b, index_t i, index_t j) {
           return j == i + 1 ? in[0][b * s.count + i] : precise{};
         });
       }},
      {"diag_extract", 0, 100,
       [](const sizes& s) -> operand_shapes {
         return {{"D", {s.batch, s.count + s.n, s.count}}, {"V", {s.batch, s.count}}};
       },
       KRONKIT_ENTRY(diag_extract, a[0].view<3>(), a[1].view<2>()),
       [](const sizes& s, const host_tensors& in) {
         return tabulate(s.batch, s.count, 1,
                         [&](index_t b, index_t i, index_t) { return in[0][(b * (s.count + s.n) + i) * s.count + i]; });
       }},
  };
}

std::vector<operation> kron_matmul_operations() {
  return {
      {"kron_matmul", sums, 150,
       [](const sizes& s) -> operand_shapes {
         return {{"factor 0", {s.n, s.count}},
                 {"factor 1", {2, s.n}},
                 {"X", {s.batch, s.count * s.n, 3}},
                 {"Y", {s.batch, 2 * s.n, 3}}};
       },
       KRONKIT_ENTRY(kron_matmul, kronecker(a[0].view<2>(), a[1].view<2>()), a[2].view<3>(), a[3].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return along(in[1], 2, s.n, along(in[0], s.n, s.count, in[2], s.batch, 3 * s.n), s.batch * s.n, 3);
       }},
      {"kron_matmul_from_the_right_with_beta", sums | in_place | reads_output, 150,
       [](const sizes& s) -> operand_shapes {
         const shape rows{s.batch, s.count * s.n};
         return {{"factor 0", {s.count, s.count}}, {"factor 1", {s.n, s.n}}, {"X", rows}, {"Y", rows}};
       },
       KRONKIT_ENTRY(kron_matmul, 3, a[2].view<2>(), kronecker(a[0].view<2>(), a[1].view<2>()), -2, a[3].view<2>()),
       [](const sizes& s, const host_tensors& in) {
         const host_tensor half = along(in[0], s.count, s.count, in[2], s.batch, s.n, true);
         return combine(3, along(in[1], s.n, s.n, half, s.batch * s.count, 1, true), -2, in[3]);
       }},
      {"kron_apply", sums | in_place, 150, grid_shapes,
       KRONKIT_ENTRY(kron_apply, kronecker(a[0].view<2>(), a[1].view<2>()), a[2].view<3>(), a[3].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return along(in[1], s.n, s.n, along(in[0], s.count, s.count, in[2], s.batch, s.n), s.batch * s.count, 1);
       }},
      {"kron_apply_of_a_sum", sums | in_place, 150, grid_shapes,
       KRONKIT_ENTRY(kron_apply, kronecker_sum(a[0].view<2>(), a[1].view<2>()), a[2].view<3>(), a[3].view<3>()),
       [](const sizes& s, const host_tensors& in) {
         return combine(1, along(in[0], s.count, s.count, in[2], s.batch, s.n), 1,
                        along(in[1], s.n, s.n, in[2], s.batch * s.count, 1));
       }},
      {"matmul", sums, 300,
       [](const sizes& s) -> operand_shapes {
         return {{"A", {s.n, s.count}}, {"B", {s.batch, s.count, s.n}}, {"C", {s.batch, s.n, s.n}}};
       },
       KRONKIT_ENTRY(matmul, a[0].view<2>(), a[1].view<3>(), a[2].view<3>()),
       [](const sizes& s, const host_tensors& in) { return along(in[0], s.n, s.count, in[1], s.batch, s.n); }},
  };
}

std::vector<operation> chain_operations() {
  return {
      {"chain_reduce", chained, 600, reduce_shapes,
       KRONKIT_ENTRY(chain_reduce, chain_view<4>(a[0]), chain_view<3>(a[1]), later_on_right), chain_products},
      {"chain_reduce_with_exponent", chained | has_exponents, 600, reduce_shapes,
       KRONKIT_ENTRY(chain_reduce, chain_view<4>(a[0]), with_exponent(chain_view<3>(a[1]), integers(a)),
                     later_on_right),
       chain_products},
      {"chain_reduce_of_segments", chained | has_offsets, 600,
       [](const sizes& s) -> operand_shapes {
         return {{"Ms", {s.batch * s.count, s.n, s.n}}, {"Ps", {2 * s.batch, s.n, s.n}}};
       },
       KRONKIT_ENTRY(chain_reduce, chain_view<3>(a[0]), segments(integers(a, 1)), chain_view<3>(a[1]), later_on_right),
       segment_products},
      {"chain_prefix", chained | in_place, 600, scan_shapes,
       KRONKIT_ENTRY(chain_prefix, chain_view<4>(a[0]), chain_view<4>(a[1]), later_on_left), running_products<-1>},
      {"chain_suffix", chained | in_place, 600, scan_shapes,
       KRONKIT_ENTRY(chain_suffix, chain_view<4>(a[0]), chain_view<4>(a[1]), later_on_right), running_products<1>},
      {"ordered_reduce", chained, 10'000,
       [](const sizes& s) -> operand_shapes { return {{"items", {s.batch, s.count}}, {"out", {s.batch}}}; },
       KRONKIT_ENTRY(ordered_reduce, a[0].view<2>(), a[1].view<1>(), product_with_last_sign{}, 1.0F), reduced_items},
      {"ordered_scan", chained | in_place, 10'000,
       [](const sizes& s) -> operand_shapes { return {{"items", {s.batch, s.count}}, {"outs", {s.batch, s.count}}}; },
       KRONKIT_ENTRY(ordered_scan, a[0].view<2>(), a[1].view<2>(), product_with_last_sign{}), scanned_items},
      {"ordered_suffix", chained | in_place, 10'000,
       [](const sizes& s) -> operand_shapes { return {{"items", {s.batch, s.count}}, {"outs", {s.batch, s.count}}}; },
       KRONKIT_ENTRY(ordered_suffix, a[0].view<2>(), a[1].view<2>(), product_with_last_sign{}), suffixes_of_items},
  };
}

table make_table() {
  table made{{}, {}, detail::arch::built_architecture<>};
#ifdef __CUDA_ARCH_LIST__
  made.compiled_for = {__CUDA_ARCH_LIST__};
#endif
  for (const auto& family : {streaming_operations(), kron_matmul_operations(), chain_operations()}) {
    made.operations.insert(made.operations.end(), family.begin(), family.end());
  }
  return made;
}

}  // namespace

#ifdef KRONKIT_SEPARATE_COMPILATION
const table& linked_table() {
#else
const table& table_without_arch() {
#endif
  static const table made = make_table();
  return made;
}

}  // namespace kronkit::test::contract
