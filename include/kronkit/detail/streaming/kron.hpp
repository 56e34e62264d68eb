// The checks of kron and khatri_rao, and their products. T is a canonical type.
#pragma once

#include <kronkit/detail/core/checks.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/streaming/entry.hpp>
#include <kronkit/operators.hpp>

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

namespace kronkit::detail::streaming {

template <class V>
constexpr bool is_vector() {
  if constexpr (is_view_v<V>) {
    return V::rank() == 1;
  } else {
    return false;
  }
}

/// An output as a batch of matrices, and the rank that its owner knows it by.
template <class T>
struct matrix_output {
  tensor<T, 3> shown;
  int rank;

  /// A vector is a row if it must be, and otherwise a column.
  [[nodiscard]] tensor<T, 3> with_rows(index_t rows) const {
    return rank == 1 && rows != 1 ? shown.swapped(1, 2) : shown;
  }
};

template <class Operator, class View>
matrix_output<element_t<View>> output_for(const View& C) {
  static_assert(View::rank() >= 1 && View::rank() <= 3,
                "kronkit: the output must be a vector, a matrix or a batch of matrices.");
  static_assert(fits_v<typename Operator::value_type, typename View::value_type>,
                "kronkit: the factors must have the output's element type, or be real where it is complex.");
  return {output_tensor<3>(C), static_cast<int>(View::rank())};
}

/// Returns C as a batch of rows x cols matrices.
template <class T>
tensor<T, 3> check_operands(const char* operation, const std::vector<leaf>& leaves, index_t rows, index_t cols,
                            const matrix_output<T>& C) {
  const operand output("C", C.shown, C.rank);
  const tensor<T, 3> out = C.with_rows(rows);
  if (out.extent[1] != rows || out.extent[2] != cols) {
    refuse(operation, output.describe() + " does not match the result, which is " + std::to_string(rows) + " x " +
                          std::to_string(cols));
  }
  check_output(operation, output);
  for (std::size_t f = 0; f < leaves.size(); ++f) {
    with_operand<T>(leaves[f], static_cast<int>(f), [&](const operand& input) {
      if (!broadcasts(leaves[f].batch, out.extent[0])) {
        refuse(operation, input.describe() + " and " + output.describe() + " differ in their batch sizes");
      }
      check_input(operation, input);
      check_disjoint(operation, output, input);
    });
  }
  return out;
}

/// Each factor gets an axis for its rows, and one for its columns unless all share the output's.
template <class T>
product kronecker_product(const std::vector<leaf>& leaves, const tensor<T, 3>& out, bool shared_columns) {
  constexpr int batch_axis = 0;
  constexpr int shared_column_axis = 1;
  product job(out.data);
  job.axes.reserve(2 * leaves.size() + 2);
  job.add_axis(out.extent[0], out.stride[0]);
  job.add_axis(shared_columns ? out.extent[2] : 1, out.stride[2]);
  index_t rows_below = out.extent[1];
  index_t cols_below = out.extent[2];
  for (const leaf& factor : leaves) {
    rows_below /= factor.rows;
    cols_below /= shared_columns ? 1 : factor.cols;
    const int row_axis = job.add_axis(factor.rows, rows_below * out.stride[1]);
    const int col_axis = shared_columns ? shared_column_axis : job.add_axis(factor.cols, cols_below * out.stride[2]);
    const int f = job.factor_count();
    job.factors.push_back({factor.data, factor.real, factor.conjugate});
    job.axes[batch_axis].stride[f] = factor.batch_stride;
    job.axes[row_axis].stride[f] = factor.row_stride;
    job.axes[col_axis].stride[f] = factor.col_stride;
    if (factor.kind != leaf_kind::dense) {
      job.set_diagonal(row_axis, col_axis);
    }
  }
  return job;
}

/// A (x) B, where each vector is a row or a column, whichever gives the product so many rows. Failing that it is a row,
/// as in NumPy. Of two vectors the first is the sooner a column, which gives the outer product.
template <class A, class B>
auto oriented_pair(const A& a, const B& b, index_t rows) {
  const auto a_column = kronkit::kronecker(a);
  const auto b_column = kronkit::kronecker(b);
  const auto a_row = is_vector<A>() ? kronkit::transposed(a_column) : a_column;
  const auto b_row = is_vector<B>() ? kronkit::transposed(b_column) : b_column;
  for (const auto* second : {&b_row, &b_column}) {
    for (const auto* first : {&a_row, &a_column}) {
      if (saturating_product(first->rows(), second->rows()) == rows) {
        return kronkit::kronecker(*first, *second);
      }
    }
  }
  return kronkit::kronecker(a_row, b_row);
}

/// The factors of a Khatri-Rao product, which may have more columns between them than a Kronecker product could.
struct column_factors {
  std::vector<leaf> leaves;
  index_t rows = 1;

  void append(const leaf_list& next) {
    const auto name = [&] {
      return "factor " + std::to_string(leaves.size()) + " (" + std::to_string(next.rows()) + " x " +
             std::to_string(next.cols()) + ")";
    };
    if (leaves.size() == max_factors) {
      refuse("khatri_rao", name() + " is past the limit of " + std::to_string(max_factors) + " factors");
    }
    if (next.leaves().size() != 1 || next.leaves().front().kind != leaf_kind::dense) {
      refuse("khatri_rao", name() + " is not a stored matrix");
    }
    if (!leaves.empty() && next.cols() != leaves.front().cols) {
      refuse("khatri_rao",
             name() + " does not have the " + std::to_string(leaves.front().cols) + " columns of factor 0");
    }
    rows = saturating_product(rows, next.rows());
    if (rows == INT64_MAX) {
      refuse("khatri_rao", "the number of rows overflows 63 bits at " + name());
    }
    leaves.push_back(next.leaves().front());
  }
};

inline namespace KRONKIT_TARGET {

template <class T>
void write_operator(const leaf_list& K, bool is_sum, const matrix_output<T>& C, cudaStream_t stream) {
  const tensor<T, 3> out = check_operands("kron", K.leaves(), K.rows(), K.cols(), C);
  if (out.empty()) {
    return;
  }
  if (is_sum) {
    write_sum<T>(K.leaves(), out, stream);
  } else {
    write_product<T>(kronecker_product(K.leaves(), out, false), {}, stream);
  }
}

template <class T>
void write_columnwise(const column_factors& factors, const matrix_output<T>& C, cudaStream_t stream) {
  check_not_empty("khatri_rao", factors.leaves.size());
  const tensor<T, 3> out = check_operands("khatri_rao", factors.leaves, factors.rows, factors.leaves.front().cols, C);
  if (!out.empty()) {
    write_product<T>(kronecker_product(factors.leaves, out, true), {}, stream);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::streaming
