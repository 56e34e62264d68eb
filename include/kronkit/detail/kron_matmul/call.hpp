// The arguments of kron_matmul, matmul or kron_apply, checked and turned into a problem.
#pragma once

#include <kronkit/detail/core/checks.hpp>
#include <kronkit/detail/core/trace.hpp>
#include <kronkit/detail/core/workspace.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>
#include <kronkit/operators.hpp>

#include <cstddef>
#include <string>

namespace kronkit::detail::kron_matmul {

/// How a call acts on X: as K X, as X K, or with one index of X per factor.
enum class form : std::uint8_t { left, right, grid };

/// What the user calls things, for the error messages.
struct call_names {
  const char* operation;
  const char* k = "K";
  const char* x = "X";
  const char* y = "Y";
};

/// Pairs the indices of X and Y, and refuses shapes that do not fit the operator.
class shape_matcher {
 public:
  shape_matcher(const call_names& names, const leaf_list& k, const operand& x, const operand& y, problem& job)
      : names_(names), k_(k), x_(x), y_(y), job_(job) {}

  void match(form how) {
    if (how == form::grid) {
      match_grid();
    } else {
      match_matrices(how == form::left);
    }
    job_.in_place = x_.data == y_.data;
    for (const view_index& index : job_.indices) {
      job_.in_place = job_.in_place && index.x_extent == index.y_extent && index.x_stride == index.y_stride;
    }
  }

 private:
  struct dimension {
    index_t extent = 1;
    index_t stride = 0;
  };

  static dimension from_back(const operand& view, int i) {
    return i < view.rank ? dimension{view.extent[view.rank - 1 - i], view.stride[view.rank - 1 - i]} : dimension{};
  }

  void require(bool holds, const char* rule) const {
    if (!holds) {
      refuse(names_.operation, "the shapes of " + std::string(names_.k) + " (" + std::to_string(k_.rows()) + " x " +
                                   std::to_string(k_.cols()) + "), " + x_.describe() + " and " + y_.describe() +
                                   " do not match: " + rule);
    }
  }

  void add(dimension x, dimension y, int first_leaf = 0, int end_leaf = 0, bool is_batch = false) {
    job_.indices.push_back({x.extent, y.extent, x.stride, y.stride, first_leaf, end_leaf, is_batch});
  }

  void match_matrices(bool left) {
    // The operator acts on the only index of a vector, from either side.
    const auto acted = [&](const operand& view) { return from_back(view, left && view.rank > 1 ? 1 : 0); };
    const auto other = [&](const operand& view) { return from_back(view, left && view.rank > 1 ? 0 : 1); };
    require(acted(x_).extent == (left ? k_.cols() : k_.rows()), "the inner sizes of the product differ");
    require(acted(y_).extent == (left ? k_.rows() : k_.cols()) && other(x_).extent == other(y_).extent,
            "the output has not the shape of the product");
    add(acted(x_), acted(y_), 0, job_.leaf_count);
    add(other(x_), other(y_));
    match_batch(2);
  }

  void match_grid() {
    require(x_.rank >= job_.leaf_count && y_.rank <= job_.leaf_count + 1,
            "each view needs one index per factor, after its batch index");
    for (int i = 0; i < job_.leaf_count; ++i) {
      const int number = job_.leaf_count - 1 - i;
      const leaf& factor = job_.leaves[number];
      if (from_back(x_, i).extent != factor.cols || from_back(y_, i).extent != factor.rows) {
        require(false, ("factor " + std::to_string(number) + " is " + std::to_string(factor.rows) + " x " +
                        std::to_string(factor.cols))
                           .c_str());
      }
      require(!job_.is_sum || factor.rows == factor.cols, "on a grid, every factor within a sum must be square");
      add(from_back(x_, i), from_back(y_, i), number, number + 1);
    }
    match_batch(job_.leaf_count);
  }

  void match_batch(int unbatched_rank) {
    const dimension batch = from_back(y_, unbatched_rank);
    require(broadcasts(from_back(x_, unbatched_rank).extent, batch.extent), "the batch sizes differ");
    for (int i = 0; i < job_.leaf_count; ++i) {
      const leaf& factor = job_.leaves[i];
      if (!broadcasts(factor.batch, batch.extent)) {
        require(false, ("factor " + std::to_string(i) + " is a batch of " + std::to_string(factor.batch)).c_str());
      }
    }
    add({batch.extent, from_back(x_, unbatched_rank).stride}, batch, 0, 0, true);
  }

  const call_names& names_;
  const leaf_list& k_;
  const operand& x_;
  const operand& y_;
  problem& job_;
};

inline namespace KRONKIT_TARGET {

/// Y = alpha op(K, X) + beta Y. It refers to K, which must outlive it.
template <class T, int Rank>
class call {
 public:
  template <class Alpha, class Operator, class X, class Beta, class Y>
  call(const call_names& names, form how, const Alpha& alpha, const Operator& k, const X& x, const Beta& beta,
       const Y& y)
      : names_(names),
        k_(k),
        x_(to_tensor<const T, Rank>(x)),
        y_(output_tensor<Rank>(y)),
        x_rank_(X::rank()),
        y_rank_(Y::rank()),
        alpha_(to_scalar<T>(names.operation, "alpha", alpha)),
        beta_(to_scalar<T>(names.operation, "beta", beta)) {
    job_.operation = names.operation;
    job_.leaves = k.leaves().data();
    job_.leaf_count = static_cast<int>(k.leaves().size());
    job_.is_grid = how == form::grid;
    job_.is_sum = is_sum_v<Operator>;
    job_.transposed = how == form::right;
    job_.conjugate_x = x_.conjugate;
    job_.x_misalignment = misalignment_of(x_.data);
    job_.y_misalignment = misalignment_of(y_.data);
    job_.reads_x = alpha_ != accumulator_t<T>{} && !x_.empty();
    job_.reads_y = beta_ != accumulator_t<T>{};
    shape_matcher(names_, k_, x_operand(), y_operand(), job_).match(how);
  }

  [[nodiscard]] std::size_t workspace_bytes(const options& settings) const {
    return y_.empty() ? 0 : bytes_to_lend(planned_workspace<T>(job_, settings));
  }

  [[nodiscard]] std::string plan_text(const options& settings) const {
    return y_.empty() ? std::string() : describe_plan<T>(job_, settings);
  }

  void run(const options& settings) const {
    const traced_call range(names_.operation);
    const operand y = y_operand();
    check_output(names_.operation, y);
    check_input(names_.operation, x_operand());
    const void* reachable = nullptr;  // Small factors are usually neighbours.
    for_each_factor([&](const operand& factor) {
      check_input_near(names_.operation, factor, reachable);
      reachable = factor.empty() ? reachable : factor.data;
    });
    if (!job_.in_place) {
      check_disjoint(names_.operation, y, x_operand());
    }
    for_each_factor([&](const operand& factor) { check_disjoint(names_.operation, y, factor); });
    if (y.empty()) {
      return;
    }
    // Only a plan tells whether the workspace is used, so that is asked last.
    const auto check_workspace = [&](const operand& other) {
      if (overlaps_workspace(settings, other) && workspace_bytes(settings) != 0) {
        check_workspace_disjoint(names_.operation, settings, other);
      }
    };
    if (settings.workspace.data != nullptr) {
      check_workspace(y);
      check_workspace(x_operand());
      for_each_factor(check_workspace);
    }
    kron_matmul::run<T>(job_, {x_.data, y_.data, alpha_, beta_}, settings);
  }

 private:
  [[nodiscard]] operand x_operand() const { return {names_.x, x_, x_rank_}; }
  [[nodiscard]] operand y_operand() const { return {names_.y, y_, y_rank_}; }

  template <class Check>
  void for_each_factor(Check check) const {
    for (int i = 0; i < job_.leaf_count; ++i) {
      with_operand<T>(job_.leaves[i], i, [&](operand factor) {
        if (names_.k[0] != 'K') {  // The one factor of matmul has a name of its own.
          factor.name = names_.k;
          factor.number = -1;
        }
        check(factor);
      });
    }
  }

  call_names names_;
  const leaf_list& k_;
  tensor<const T, Rank> x_;
  tensor<T, Rank> y_;
  int x_rank_;
  int y_rank_;
  accumulator_t<T> alpha_;
  accumulator_t<T> beta_;
  problem job_;
};

/// Stands in for a call that a static_assert has refused, so that its sentence is the only error.
struct no_call {
  [[nodiscard]] static std::size_t workspace_bytes(const options& /*settings*/) { return 0; }
  [[nodiscard]] static std::string plan_text(const options& /*settings*/) { return {}; }
  static void run(const options& /*settings*/) {}
};

template <form How, class Operator, class X, class Y>
constexpr void require_operand_types() {
  static_assert(
      std::is_same_v<element_t<X>, element_t<Y>> && fits_v<typename Operator::value_type, typename X::value_type>,
      "kronkit: the operands must have the same element type, except that real factors may act on complex "
      "numbers of the same precision.");
  static_assert(X::rank() >= 1 && Y::rank() >= 1, "kronkit: an operand needs a rank of at least 1.");
  if constexpr (How == form::grid) {
    static_assert(Y::rank() == X::rank() || Y::rank() == X::rank() + 1,
                  "kronkit: X and Y must have the same rank, except that only Y may have a batch index.");
    static_assert(Y::rank() <= max_view_rank, "kronkit: kron_apply takes views up to rank 15.");
  } else {
    static_assert(X::rank() <= 3 && Y::rank() <= 3,
                  "kronkit: an operand must be a vector, a matrix or a batch of matrices; kron_apply takes grids.");
    static_assert(X::rank() != 3 || Y::rank() >= 3, "kronkit: the product with a batch needs an output of rank 3.");
  }
}

template <form How, class Alpha, class Operator, class X, class Beta, class Y>
auto make_call(const call_names& names, const Alpha& alpha, const Operator& k, const X& x, const Beta& beta,
               const Y& y) {
  static_assert(
      is_operator_v<Operator>,
      "kronkit: one operand must be an operator, such as kronkit::kronecker returns; matmul takes two views.");
  static_assert(is_view_v<X> && is_view_v<Y>,
                "kronkit: X and Y must be a cuda::std::mdspan, such as kronkit::row_major returns.");
  if constexpr (is_operator_v<Operator> && is_view_v<X> && is_view_v<Y>) {
    require_operand_types<How, Operator, X, Y>();
    return call<element_t<Y>, How == form::grid ? static_cast<int>(Y::rank()) : 3>(names, How, alpha, k, x, beta, y);
  } else {
    return no_call{};
  }
}

/// K X or X K, whichever of `left` and `right` the operator is.
template <class Alpha, class Left, class Right, class Beta, class Y>
auto matrix_call(const call_names& names, const Alpha& alpha, const Left& left, const Right& right, const Beta& beta,
                 const Y& y) {
  if constexpr (is_operator_v<Left>) {
    return make_call<form::left>(names, alpha, left, right, beta, y);
  } else {
    return make_call<form::right>(names, alpha, right, left, beta, y);
  }
}

template <class Alpha, class Operator, class X, class Beta, class Y>
auto grid_call(const Alpha& alpha, const Operator& k, const X& x, const Beta& beta, const Y& y) {
  return make_call<form::grid>({"kron_apply"}, alpha, k, x, beta, y);
}

/// A vector as a matrix of one row, or of one column.
template <bool Row, class View>
auto as_matrix(const View& view) {
  if constexpr (View::rank() == 1) {
    const auto n = static_cast<index_t>(view.extent(0));
    const auto stride = static_cast<index_t>(view.stride(0));
    const auto mapping = strided_mapping(dynamic_extents<2>(Row ? 1 : n, Row ? n : 1), sizes<2>{stride, stride});
    return cuda::std::mdspan(view.data_handle(), mapping, view.accessor());
  } else {
    return view;
  }
}

/// Calls `use` with the call for A B. The factor is the operand that is real, or not replaced by C, or else smaller.
template <class Alpha, class A, class B, class Beta, class C, class Use>
auto with_matmul_call(const Alpha& alpha, const A& a, const B& b, const Beta& beta, const C& c, Use use) {
  static_assert(is_view_v<A> && is_view_v<B> && is_view_v<C>,
                "kronkit: matmul takes three views; kron_matmul takes an operator.");
  constexpr bool ranks_fit = larger(A::rank(), B::rank()) <= larger<std::size_t>(C::rank(), 2) && C::rank() <= 3;
  static_assert(ranks_fit,
                "kronkit: an operand must be a vector, a matrix or a batch of matrices, and the product with a batch "
                "needs an output of rank 3.");
  const auto left = as_matrix<true>(a);
  const auto right = as_matrix<false>(b);
  const auto out = as_matrix < B::rank() != 1 && A::rank() == 1 > (c);
  const auto with_factor = [&](auto on_left) {
    if constexpr (decltype(on_left)::value) {
      return use(matrix_call({"matmul", "A", "B", "C"}, alpha, kronkit::kronecker(left), right, beta, out));
    } else {
      return use(matrix_call({"matmul", "B", "A", "C"}, alpha, left, kronkit::kronecker(right), beta, out));
    }
  };
  if constexpr (!ranks_fit) {
    return use(no_call{});
  } else if constexpr (!std::is_same_v<element_t<A>, element_t<B>>) {
    return with_factor(std::bool_constant<!is_complex_v<element_t<A>>>{});
  } else {
    const auto replaced = [&](const void* input) { return input == c.data_handle(); };
    const bool on_left = replaced(b.data_handle()) || (!replaced(a.data_handle()) && left.size() <= right.size());
    return on_left ? with_factor(std::true_type{}) : with_factor(std::false_type{});
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul
