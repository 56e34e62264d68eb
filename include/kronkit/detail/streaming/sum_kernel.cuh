// Writes the entries of a Kronecker sum that are not structural zeros. Row i has one such entry for each column of each
// term: at i with that term's digit replaced by the column. A thread takes one of them. All terms meet on the main
// diagonal, where the last term's thread adds them up.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/tensor.hpp>
#include <kronkit/detail/streaming/running_product.cuh>

#include <cstdint>
#include <type_traits>
#include <vector>

namespace kronkit::detail::streaming {

/// A square matrix that fits in memory has fewer than 2^31 rows.
struct sum_plan {
  struct term {
    int first_leaf = 0;
    int end_leaf = 0;
    std::uint32_t size = 1;
    std::uint32_t below = 1;  ///< The product of the later terms' sizes.

    [[nodiscard]] KRONKIT_DEVICE std::uint32_t digit_of(std::uint32_t row) const { return row / below % size; }
  };

  leaf leaves[max_factors];
  term terms[max_factors];  ///< The last term comes first.
  int term_count = 0;
  index_t row_entries = 0;  ///< The sum of the terms' sizes.

  explicit sum_plan(const std::vector<leaf>& all) {
    const auto count = static_cast<int>(all.size());
    term next{0, count};
    for (int i = count - 1; i >= 0; --i) {
      leaves[i] = all[i];
      next.size *= static_cast<std::uint32_t>(all[i].rows);
      if (all[i].starts_term) {
        next.first_leaf = i;
        terms[term_count++] = next;
        row_entries += next.size;
        next = {0, i, 1, next.below * next.size};
      }
    }
  }
};

template <class T>
KRONKIT_DEVICE accumulator_t<T> term_entry(const sum_plan& plan, const sum_plan::term& term, index_t batch,
                                           std::uint32_t row, std::uint32_t col) {
  bool is_structural_zero = false;
  const accumulator_t<T> entry = product_in_range<has_range<T>>(scale<T>{}, [&](auto product) {
    std::uint32_t rows_left = row;
    std::uint32_t cols_left = col;
    for (int f = term.end_leaf - 1; f >= term.first_leaf && !is_structural_zero; --f) {
      const leaf& factor = plan.leaves[f];
      const std::uint32_t i = rows_left % static_cast<std::uint32_t>(factor.rows);
      const std::uint32_t j = cols_left % static_cast<std::uint32_t>(factor.cols);
      rows_left /= static_cast<std::uint32_t>(factor.rows);
      cols_left /= static_cast<std::uint32_t>(factor.cols);
      is_structural_zero = factor.kind != leaf_kind::dense && i != j;
      if (factor.kind != leaf_kind::identity && !is_structural_zero) {
        const index_t offset = batch * factor.batch_stride + i * factor.row_stride + j * factor.col_stride;
        product.multiply({{load_entry<T>(factor.data, offset, factor.real, false)}}, factor.conjugate,
                         f == term.first_leaf);
      }
    }
    return product;
  });
  return is_structural_zero ? accumulator_t<T>{} : entry;
}

/// A sum of up to max_factors terms that overflows only if the whole does, in whichever order they come.
template <class Number>
class sum_in_range {
  using real = real_t<Number>;

 public:
  KRONKIT_DEVICE explicit sum_in_range(Number first) : plain_(first), shrunk_(shrink(first)) {}

  KRONKIT_DEVICE void add(Number term) {
    plain_ = plain_ + term;
    shrunk_ = shrunk_ + shrink(term);
  }

  [[nodiscard]] KRONKIT_DEVICE Number value() const {
    if constexpr (is_complex_v<Number>) {
      return {choose(plain_.re, shrunk_.re), choose(plain_.im, shrunk_.im)};
    } else if constexpr (std::is_integral_v<Number>) {
      return plain_;
    } else {
      return choose(plain_, shrunk_);
    }
  }

 private:
  KRONKIT_DEVICE static Number shrink(Number x) { return real{1} / max_factors * x; }

  KRONKIT_DEVICE static real choose(real plain, real shrunk) {
    using format = float_format<real>;
    return format::exponent_in(format::magnitude(plain)) > format::bias ? max_factors * shrunk : plain;
  }

  Number plain_;
  Number shrunk_;
};

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void sum_kernel(const __grid_constant__ sum_plan plan, const tensor<T, 3> out) {
  const index_t count = out.extent[0] * out.extent[1] * plan.row_entries;
  const index_t threads = index_t{gridDim.x} * blockDim.x;
  for (index_t entry = index_t{blockIdx.x} * blockDim.x + threadIdx.x; entry < count; entry += threads) {
    const index_t batch = entry / plan.row_entries / out.extent[1];
    const auto row = static_cast<std::uint32_t>(entry / plan.row_entries - batch * out.extent[1]);
    auto col = static_cast<std::uint32_t>(entry % plan.row_entries);
    const sum_plan::term* term = plan.terms;
    for (; col >= term->size; ++term) {
      col -= term->size;
    }

    const std::uint32_t digit = term->digit_of(row);
    if (col == digit && term != plan.terms) {
      continue;
    }
    sum_in_range<accumulator_t<T>> sum(term_entry<T>(plan, *term, batch, digit, col));
    for (int t = 1; col == digit && t < plan.term_count; ++t) {
      const std::uint32_t other = plan.terms[t].digit_of(row);
      sum.add(term_entry<T>(plan, plan.terms[t], batch, other, other));
    }
    const std::uint32_t out_col = row + (col - digit) * term->below;
    store_element(out.data + batch * out.stride[0] + row * out.stride[1] + out_col * out.stride[2],
                  convert<T>(sum.value()));
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::streaming
