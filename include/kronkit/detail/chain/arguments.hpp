// From a chain call's views to a checked `call`.
#pragma once

#include <kronkit/chain_options.hpp>
#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/core/checks.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/detail/core/workspace.hpp>
#include <kronkit/views.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

namespace kronkit::detail::chain {

/// A view without its type. Its indices are the last `rank` of four; those in front have extent 1.
struct argument {
  const char* name = nullptr;  ///< Null for one that the call does not have.
  tensor<std::byte, 4> layout;
  int rank = 0;
  int element_bytes = 0;
  int alignment = 1;

  argument() = default;

  template <class View>
  argument(const char* name, const View& view)
      : name(name),
        layout(to_tensor<std::byte, 4>(view)),
        rank(View::rank()),
        element_bytes(sizeof(typename View::value_type)),
        alignment(alignof(typename View::value_type)) {}

  /// Indices count from the last, which is 0.
  [[nodiscard]] index_t extent(int index) const { return layout.extent[3 - index]; }
  [[nodiscard]] index_t stride_bytes(int index) const {
    return layout.empty() ? 0 : saturating_product(layout.stride[3 - index], element_bytes);
  }

  [[nodiscard]] operand as_operand() const {
    operand result(name, layout, rank);
    result.element_bytes = element_bytes;
    result.alignment = alignment;
    return result;
  }

  [[nodiscard]] std::string describe() const { return as_operand().describe(); }
};

struct arguments {
  const char* operation = nullptr;
  task kind = task::reduce;
  int item_rank = 0;  ///< 2 for matrices, 0 for a user's items.
  int parts = 1;
  bool is_integer = false;
  bool conjugate = false;
  bool transposes = false;
  bool walks_backward = false;
  bool has_signed_offsets = false;
  argument input;
  argument output;
  argument exponents;
  argument offsets;

  [[nodiscard]] index_t length() const { return input.extent(item_rank); }
  [[nodiscard]] index_t size() const { return item_rank == 0 ? 1 : input.extent(0); }

  /// A batch of 1 repeats. A missing batch index does not, so that a scan's output is refused in a reduction.
  [[nodiscard]] index_t chains() const {
    if (kind == task::reduce_segments) {
      return larger<index_t>(offsets.extent(0) - 1, 0);
    }
    const index_t batch = input.extent(item_rank + 1);
    const index_t output_batch = output.extent(kind == task::scan ? item_rank + 1 : item_rank);
    return input.rank == item_rank + 2 && broadcasts(batch, output_batch) ? output_batch : batch;
  }
};

inline void check_shapes(const arguments& a) {
  const bool has_matrices = a.item_rank == 2;
  if (has_matrices && a.input.extent(0) != a.input.extent(1)) {
    refuse(a.operation, "the matrices of " + a.input.describe() + " are not square");
  }
  if (a.size() > max_matrix_size) {
    refuse(a.operation, "the matrices of " + a.input.describe() + " are past the limit of " +
                            std::to_string(max_matrix_size) + " rows");
  }
  if (has_matrices && (a.output.extent(0) != a.size() || a.output.extent(1) != a.size())) {
    refuse(a.operation,
           "the matrices of " + a.output.describe() + " are not the size of those of " + a.input.describe());
  }
  const bool is_scan = a.kind == task::scan;
  const index_t outer = is_scan ? a.chains() : 1;
  const index_t inner = is_scan ? a.length() : a.chains();
  const auto refuse_count = [&](const argument& x) {
    refuse(a.operation, x.describe() + " must hold one result for each " + (is_scan ? "item" : "chain") + " of " +
                            a.input.describe() + (a.offsets.name != nullptr ? " cut by " + a.offsets.describe() : ""));
  };
  if (a.output.extent(a.item_rank + 1) != outer || a.output.extent(a.item_rank) != inner) {
    refuse_count(a.output);
  }
  if (a.exponents.name != nullptr &&
      (a.exponents.rank < 2 ? a.exponents.extent(0) != saturating_product(outer, inner)
                            : a.exponents.extent(1) != outer || a.exponents.extent(0) != inner)) {
    refuse_count(a.exponents);
  }
}

inline void check_memory(const arguments& a, const options& settings) {
  const argument* const all[] = {&a.input, &a.offsets, &a.output, &a.exponents};
  constexpr int first_output = 2;
  for (int i = 0; i < 4; ++i) {
    if (all[i]->name == nullptr) {
      continue;
    }
    const operand x = all[i]->as_operand();
    (i < first_output ? check_input : check_output)(a.operation, x);
    check_workspace_disjoint(a.operation, settings, x);
    for (int j = 0; i >= first_output && j < i; ++j) {
      if (all[j]->name != nullptr) {
        const bool may_replace = a.kind == task::scan && all[i] == &a.output;
        (may_replace ? check_disjoint_or_same : check_disjoint)(a.operation, x, all[j]->as_operand());
      }
    }
  }
}

/// For arguments that have passed check_shapes.
inline call make_call(const arguments& a) {
  const auto items_of = [&](const argument& x, int item_rank, bool has_positions) {
    item_grid grid{x.layout.data, x.stride_bytes(item_rank), 0};
    if (has_positions) {
      grid = {x.layout.data, x.stride_bytes(item_rank + 1), x.stride_bytes(item_rank)};
      if (&x == &a.exponents && x.rank < 2) {
        grid.chain_stride = saturating_product(grid.item_stride, a.length());
      }
    }
    if (a.walks_backward && grid.data != nullptr && !x.layout.empty()) {
      grid = {grid.at(0, a.length() - 1), grid.chain_stride, -grid.item_stride};
    }
    return grid;
  };
  const auto matrices_of = [&](const argument& x, bool has_positions) {
    matrix_grid grid{items_of(x, a.item_rank, has_positions)};
    grid.backward = a.walks_backward;
    if (a.item_rank == 2) {
      grid.row_stride = x.stride_bytes(a.transposes ? 0 : 1);
      grid.column_stride = x.stride_bytes(a.transposes ? 1 : 0);
    }
    return grid;
  };

  call request;
  request.operation = a.operation;
  request.kind = a.kind;
  request.chains = a.chains();
  request.length = a.length();
  request.item = {static_cast<int>(a.size()), a.input.element_bytes, a.parts, a.is_integer};
  request.input = matrices_of(a.input, true);
  request.output = matrices_of(a.output, a.kind == task::scan);
  request.conjugate = a.conjugate;
  request.has_exponents = a.exponents.name != nullptr;
  request.exponents = items_of(a.exponents, 0, a.kind == task::scan);
  request.offsets = {a.offsets.layout.data, a.offsets.stride_bytes(0), a.offsets.element_bytes == 8,
                     a.has_signed_offsets};
  return request;
}

inline call checked_call(const arguments& a, const options& settings) {
  check_shapes(a);
  check_memory(a, settings);
  return make_call(a);
}

/// The size of a view's matrices where its type shows it, or else 0.
template <class View>
constexpr std::size_t static_size() {
  constexpr std::size_t rows = View::static_extent(View::rank() - 2);
  constexpr std::size_t columns = View::static_extent(View::rank() - 1);
  constexpr std::size_t size = smaller(rows, columns);
  static_assert(rows == columns || larger(rows, columns) == cuda::std::dynamic_extent,
                "kronkit: the matrices of a chain must be square.");
  static_assert(size <= max_matrix_size || size == cuda::std::dynamic_extent,
                "kronkit: the matrices of a chain have at most 32 rows.");
  return size == cuda::std::dynamic_extent ? 0 : size;
}

template <class Output>
inline constexpr bool has_exponents_v = false;
template <class Matrices, class Exponents>
inline constexpr bool has_exponents_v<scaled_matrices<Matrices, Exponents>> = true;

template <task Kind, class Input, class Output>
arguments matrix_arguments(const char* operation, const Input& input, const Output& output, chain_order order) {
  require_readable_view<Input>();
  require_readable_view<Output>();
  require_writable_view<Output>();
  using element = element_t<Input>;
  static_assert(!std::is_void_v<element> && !is_half_v<element>,
                "kronkit: the elements of a chain must be float, double, complex float or double, or 32- or 64-bit "
                "integers.");
  static_assert(std::is_same_v<element, element_t<Output>>,
                "kronkit: the matrices and their products must have the same element type.");
  static_assert(Input::rank() == 3 || (Input::rank() == 4 && Kind != task::reduce_segments),
                "kronkit: the matrices must be (count, n, n), or without segments (batch, count, n, n).");
  static_assert(
      Kind == task::scan ? Output::rank() == 3 || Output::rank() == 4 : Output::rank() == 2 || Output::rank() == 3,
      "kronkit: a reduction writes (n, n) or (chains, n, n), and a scan writes the shape that it reads.");
  static_assert(static_size<Input>() == static_size<Output>() || static_size<Input>() * static_size<Output>() == 0,
                "kronkit: the matrices and their products must have the same size.");
  arguments a;
  a.operation = operation;
  a.kind = Kind;
  a.item_rank = 2;
  a.parts = is_complex_v<element> ? 2 : 1;
  a.is_integer = std::is_integral_v<element>;
  a.conjugate = is_conjugated_v<Input>;
  a.transposes = order == later_on_left;
  a.input = {"Ms", input};
  a.output = {Output::rank() == 2 ? "P" : "Ps", output};
  return a;
}

template <task Kind, class Input, class Output, class Exponents>
arguments matrix_arguments(const char* operation, const Input& input, const scaled_matrices<Output, Exponents>& output,
                           chain_order order) {
  require_readable_view<Exponents>();
  require_writable_view<Exponents>();
  static_assert(!std::is_integral_v<element_t<Input>>, "kronkit: integer products wrap around, and have no exponent.");
  static_assert(std::is_same_v<element_t<Exponents>, std::uint64_t> && std::is_signed_v<typename Exponents::value_type>,
                "kronkit: exponents must be int64.");
  static_assert(Exponents::rank() <= (Kind == task::scan ? 2 : 1),
                "kronkit: exponents must be a vector, or for a scan (batch, count).");
  arguments a = matrix_arguments<Kind>(operation, input, output.matrices, order);
  a.exponents = {"e", output.exponents};
  return a;
}

template <class Input, class Output>
arguments reduce_arguments(const Input& input, const Output& output, chain_order order) {
  return matrix_arguments<task::reduce>("chain_reduce", input, output, order);
}

template <class Input, class Output>
arguments prefix_arguments(const Input& input, const Output& output, chain_order order) {
  return matrix_arguments<task::scan>("chain_prefix", input, output, order);
}

template <class Input, class Offsets, class Output>
arguments segment_arguments(const Input& input, const segmentation<Offsets>& cuts, const Output& output,
                            chain_order order) {
  require_readable_view<Offsets>();
  static_assert(Offsets::rank() == 1 && std::is_integral_v<element_t<Offsets>>,
                "kronkit: segments takes a vector of 32- or 64-bit integers.");
  arguments a = matrix_arguments<task::reduce_segments>("chain_reduce", input, output, order);
  a.offsets = {"offsets", cuts.offsets};
  a.has_signed_offsets = std::is_signed_v<typename Offsets::value_type>;
  return a;
}

/// A suffix is a prefix of the chain read backward, in which the later matrices come first.
template <class Input, class Output>
arguments suffix_arguments(const Input& input, const Output& output, chain_order order) {
  arguments a = matrix_arguments<task::scan>("chain_suffix", input, output, order);
  a.walks_backward = true;
  a.transposes = !a.transposes;
  return a;
}

template <task Kind, class Input, class Output>
arguments item_arguments(const Input& input, const Output& output) {
  require_readable_view<Input>();
  require_readable_view<Output>();
  require_writable_view<Output>();
  using item = typename Input::value_type;
  static_assert(!is_conjugated_v<Input>, "kronkit: an ordered operation takes plain views; conjugate in the operator.");
  static_assert(std::is_same_v<item, typename Output::value_type>,
                "kronkit: the items and the output must have the same type.");
  static_assert(std::is_trivially_copyable_v<item> && sizeof(item) <= max_item_bytes,
                "kronkit: an item must be trivially copyable, and have at most 512 bytes.");
  static_assert(Input::rank() == 1 || Input::rank() == 2, "kronkit: the items must be (count) or (batch, count).");
  static_assert(
      Kind == task::scan ? Output::rank() == 1 || Output::rank() == 2 : Output::rank() <= 1,
      "kronkit: a reduction writes a vector with one item for each chain, and a scan the shape that it reads.");
  arguments a;
  a.operation = Kind == task::scan ? "ordered_scan" : "ordered_reduce";
  a.kind = Kind;
  a.input = {"items", input};
  a.output = {Kind == task::scan ? "outs" : "out", output};
  return a;
}

template <class Input, class Output>
arguments item_suffix_arguments(const Input& input, const Output& output) {
  arguments a = item_arguments<task::scan>(input, output);
  a.operation = "ordered_suffix";
  a.walks_backward = true;
  return a;
}

}  // namespace kronkit::detail::chain
