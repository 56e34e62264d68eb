// Kronecker operators: cheap values that name their factors, own no device memory and are never formed.
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/error.hpp>
#include <kronkit/views.hpp>

#include <string>
#include <type_traits>
#include <vector>

namespace kronkit {
inline namespace KRONKIT_RELEASE {
namespace detail {

template <class View>
leaf stored_leaf(const View& view, leaf_kind kind) {
  const tensor<const element_t<View>, 3> t = input_tensor<3>(view);
  leaf made{t.data, t.extent[0], t.extent[1], t.extent[2], t.stride[0], t.stride[1], t.stride[2], kind};
  made.batched = View::rank() == 3;
  if (kind == leaf_kind::diagonal) {
    made = {t.data, t.extent[1], t.extent[2], t.extent[2], t.stride[1], t.stride[2], 0, kind, View::rank() == 2};
  } else if (View::rank() == 1) {
    made.transpose();  // A vector is a column.
  }
  made.real = !is_complex_v<element_t<View>>;
  made.conjugate = t.conjugate;
  return made;
}

/// What products and sums have in common: a flat list of leaves, the first of which varies slowest.
class leaf_list {
 public:
  [[nodiscard]] index_t rows() const { return rows_; }
  [[nodiscard]] index_t cols() const { return cols_; }
  [[nodiscard]] const std::vector<leaf>& leaves() const { return leaves_; }

  void append(const char* operation, const leaf& next) {
    if (leaves_.size() == max_factors) {
      refuse(operation, "an operator is limited to " + std::to_string(max_factors) + " factors");
    }
    rows_ = saturating_product(rows_, next.rows);
    cols_ = saturating_product(cols_, next.cols);
    if (next.rows < 0 || next.cols < 0 || rows_ == INT64_MAX || cols_ == INT64_MAX) {
      refuse(operation, "the size of the operator is negative or overflows 63 bits at factor " +
                            std::to_string(leaves_.size()) + " (" + std::to_string(next.rows) + " x " +
                            std::to_string(next.cols) + ")");
    }
    leaves_.push_back(next);
  }

  void transpose() {
    std::swap(rows_, cols_);
    for (leaf& each : leaves_) {
      each.transpose();
    }
  }

  void conjugate() {
    for (leaf& each : leaves_) {
      each.conjugate = !each.conjugate;
    }
  }

 private:
  std::vector<leaf> leaves_;
  index_t rows_ = 1;
  index_t cols_ = 1;
};

}  // namespace detail

/// A factor with elements T: a matrix, a batch of matrices, an identity, a diagonal, or a Kronecker product of such.
/// Each of these converts to it, from any spelling of T and, if T is complex, from real factors too.
template <class T>
class factor : public detail::leaf_list {
 public:
  using value_type = T;

  /// The empty product: the 1 x 1 identity.
  factor() = default;

  template <class View, class = std::enable_if_t<detail::is_view_v<View>>>
  factor(const View& view) {
    static_assert(View::rank() >= 1 && View::rank() <= 3,
                  "kronkit: a factor must be a vector, a matrix or a batch of matrices.");
    require_fit<typename View::value_type>();
    append("kronecker", detail::stored_leaf(view, detail::leaf_kind::dense));
  }

  template <class U>
  factor(const factor<U>& other) : leaf_list(other) {
    require_fit<U>();
  }

 private:
  template <class U>
  static constexpr void require_fit() {
    static_assert(detail::fits_v<U, T>,
                  "kronkit: factors must have the same element type, except that real ones mix with complex ones of "
                  "the same precision.");
  }
};

/// A Kronecker sum with elements T, as kronecker_sum returns it.
template <class T>
class sum_operator : public detail::leaf_list {
 public:
  using value_type = T;
};

namespace detail {

template <class K>
inline constexpr bool is_operator_v = std::is_base_of_v<leaf_list, K>;

template <class K>
inline constexpr bool is_sum_v = false;
template <class T>
inline constexpr bool is_sum_v<sum_operator<T>> = true;

/// The element type of an operator on these factors: the first complex one's, or else the first one's.
template <class First, class... Rest>
struct common_value {
  static_assert(is_view_v<First> || is_operator_v<First>,
                "kronkit: a factor must be a view, an identity, a diagonal or another operator.");
  using type = typename First::value_type;
};
template <class First, class Second, class... Rest>
struct common_value<First, Second, Rest...>
    : common_value<std::conditional_t<!is_complex_v<canonical_t<typename First::value_type>> &&
                                          is_complex_v<canonical_t<typename Second::value_type>>,
                                      Second, First>,
                   Rest...> {};

template <class T, class Factor>
void append_factor(factor<T>& product, const Factor& next) {
  static_assert(!is_sum_v<Factor>, "kronkit: a Kronecker sum cannot be a factor of a product; apply them in turn.");
  if constexpr (!is_sum_v<Factor>) {
    const factor<T> converted = next;
    for (const leaf& each : converted.leaves()) {
      product.append("kronecker", each);
    }
  }
}

template <class T, class Term>
void append_term(sum_operator<T>& sum, const Term& next) {
  if constexpr (is_sum_v<Term>) {
    static_assert(fits_v<typename Term::value_type, T>, "kronkit: the terms of a sum must have the same element type.");
    for (const leaf& each : next.leaves()) {
      sum.append("kronecker_sum", each);
    }
  } else {
    const factor<T> term = next;
    if (term.rows() != term.cols() || term.leaves().empty()) {
      refuse("kronecker_sum", "factor " + std::to_string(sum.leaves().size()) + " (" + std::to_string(term.rows()) +
                                  " x " + std::to_string(term.cols()) + ") is not a square matrix");
    }
    bool first = true;
    for (leaf each : term.leaves()) {
      each.starts_term = std::exchange(first, false);
      sum.append("kronecker_sum", each);
    }
  }
}

inline void check_not_empty(const char* operation, std::size_t count) {
  if (count == 0) {
    refuse(operation, "the list has 0 factors, but an operator needs 1 to " + std::to_string(max_factors));
  }
}

}  // namespace detail

/// The n x n identity. It costs no arithmetic, no storage and no pass.
template <class T, class Size>
factor<T> identity(Size n) {
  factor<T> made;
  made.append("identity", {nullptr, 1, detail::size_argument(n), detail::size_argument(n)});
  return made;
}

/// The diagonal matrix of a vector (n), or a batch of them (batch, n). It costs one multiply.
template <class View>
auto diagonal(const View& entries) {
  detail::require_readable_view<View>();
  static_assert(View::rank() == 1 || View::rank() == 2, "kronkit: diagonal takes a view of shape (n) or (batch, n).");
  factor<typename View::value_type> made;
  made.append("diagonal", detail::stored_leaf(entries, detail::leaf_kind::diagonal));
  return made;
}

/// A (x) B (x) ..., as numpy.kron orders it, of 1 to 64 factors in all. The factors' memory must outlive its uses.
template <class... Factors>
auto kronecker(const Factors&... factors) {
  factor<typename detail::common_value<Factors...>::type> product;
  (detail::append_factor(product, factors), ...);
  return product;
}

/// The same, of a list of views or of kronkit::factor<T>.
template <class Factor, class Allocator>
auto kronecker(const std::vector<Factor, Allocator>& factors) {
  detail::check_not_empty("kronecker", factors.size());
  factor<typename detail::common_value<Factor>::type> product;
  for (const Factor& each : factors) {
    detail::append_factor(product, each);
  }
  return product;
}

/// A (x) I (x) I + I (x) B (x) I + I (x) I (x) C, and so on. A term is any square factor, or another sum.
template <class... Terms>
auto kronecker_sum(const Terms&... terms) {
  sum_operator<typename detail::common_value<Terms...>::type> sum;
  (detail::append_term(sum, terms), ...);
  return sum;
}

/// The same, of a list.
template <class Term, class Allocator>
auto kronecker_sum(const std::vector<Term, Allocator>& terms) {
  detail::check_not_empty("kronecker_sum", terms.size());
  sum_operator<typename detail::common_value<Term>::type> sum;
  for (const Term& each : terms) {
    detail::append_term(sum, each);
  }
  return sum;
}

template <class Operator, class = std::enable_if_t<detail::is_operator_v<Operator>>>
Operator transposed(Operator K) {
  K.transpose();
  return K;
}

template <class Operator, class = std::enable_if_t<detail::is_operator_v<Operator>>>
Operator conjugated(Operator K) {
  K.conjugate();
  return K;
}

template <class Operator, class = std::enable_if_t<detail::is_operator_v<Operator>>>
Operator adjoint(Operator K) {
  return kronkit::conjugated(kronkit::transposed(std::move(K)));
}

}  // namespace KRONKIT_RELEASE
}  // namespace kronkit
