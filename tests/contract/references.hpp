// What each operation should give, by its definition.
#pragma once

#include <tests/contract/operations.hpp>

#include <algorithm>
#include <cmath>

namespace kronkit::test::contract {

inline constexpr precise one{1, 0, 1};

/// The tensor (outer, rows, cols) of `element(o, i, j)`.
template <class Element>
host_tensor tabulate(index_t outer, index_t rows, index_t cols, Element element) {
  host_tensor result(outer * rows * cols);
  for (index_t k = 0; k < outer * rows * cols; ++k) {
    result[k] = element(k / cols / rows, k / cols % rows, k % cols);
  }
  return result;
}

template <class Term>
precise sum_of(index_t count, Term term) {
  precise sum;
  for (index_t k = 0; k < count; ++k) {
    sum = sum + term(k);
  }
  return sum;
}

/// Applies the rows x cols matrix `a`, or its transpose, to the middle index of x (outer, cols, inner).
inline host_tensor along(const host_tensor& a, index_t rows, index_t cols, const host_tensor& x, index_t outer,
                         index_t inner, bool transposes = false) {
  return tabulate(outer, rows, inner, [&](index_t o, index_t i, index_t j) {
    return sum_of(
        cols, [&](index_t k) { return a[transposes ? k * rows + i : i * cols + k] * x[(o * cols + k) * inner + j]; });
  });
}

inline host_tensor combine(float alpha, const host_tensor& x, float beta, const host_tensor& y) {
  return tabulate(x.size(), 1, 1,
                  [&](index_t k, index_t, index_t) { return to_reference(alpha) * x[k] + to_reference(beta) * y[k]; });
}

inline host_tensor matrix_at(const host_tensor& ms, index_t n, index_t k) {
  return {ms.begin() + k * n * n, ms.begin() + (k + 1) * n * n};
}

inline host_tensor times(const host_tensor& a, const host_tensor& b, index_t n) { return along(a, n, n, b, 1, n); }

/// Appends M[begin] ... M[end - 1] to `products`.
inline void append_product(const host_tensor& ms, index_t n, index_t begin, index_t end, host_tensor& products) {
  host_tensor product = begin < end
                            ? matrix_at(ms, n, begin)
                            : tabulate(1, n, n, [](index_t, index_t i, index_t j) { return i == j ? one : precise{}; });
  for (index_t k = begin + 1; k < end; ++k) {
    product = times(product, matrix_at(ms, n, k), n);
  }
  products.insert(products.end(), product.begin(), product.end());
}

inline host_tensor chain_products(const sizes& s, const host_tensors& in) {
  host_tensor products;
  for (index_t b = 0; b < s.batch; ++b) {
    append_product(in[0], s.n, b * s.count, (b + 1) * s.count, products);
  }
  return products;
}

inline std::vector<std::int64_t> offsets_for(const sizes& s) {
  std::vector<std::int64_t> offsets(2 * s.batch + 1);
  for (index_t c = 0; c <= 2 * s.batch; ++c) {
    offsets[c] = c / 2 * s.count + c % 2 * (s.count / 3);
  }
  return offsets;
}

inline host_tensor segment_products(const sizes& s, const host_tensors& in) {
  const std::vector<std::int64_t> offsets = offsets_for(s);
  host_tensor products;
  for (index_t c = 0; c < 2 * s.batch; ++c) {
    append_product(in[0], s.n, offsets[c], offsets[c + 1], products);
  }
  return products;
}

/// Each matrix times the result beside it: the one before for a prefix, or the one after for a suffix.
template <int Neighbour>
host_tensor running_products(const sizes& s, const host_tensors& in) {
  host_tensor products = in[0];
  for (index_t step = 0; step < s.batch * s.count; ++step) {
    const index_t k = Neighbour < 0 ? step : s.batch * s.count - 1 - step;
    if (step % s.count != 0) {
      const host_tensor product = times(matrix_at(in[0], s.n, k), matrix_at(products, s.n, k + Neighbour), s.n);
      std::copy(product.begin(), product.end(), products.begin() + k * s.n * s.n);
    }
  }
  return products;
}

inline host_tensor scanned_items(const sizes& s, const host_tensors& in) {
  host_tensor items = in[0];
  for (index_t k = 0; k < s.batch * s.count; ++k) {
    if (k % s.count != 0) {
      items[k] = precise{std::fabs(items[k - 1].re), 0, items[k - 1].magnitude} * items[k];
    }
  }
  return items;
}

inline host_tensor suffixes_of_items(const sizes& s, const host_tensors& in) {
  host_tensor items = in[0];
  for (index_t k = s.batch * s.count - 2; k >= 0; --k) {
    if ((k + 1) % s.count != 0) {
      items[k].re = std::fabs(items[k].re);
      items[k] = items[k] * items[k + 1];
    }
  }
  return items;
}

inline host_tensor reduced_items(const sizes& s, const host_tensors& in) {
  const host_tensor items = scanned_items(s, in);
  return tabulate(s.batch, 1, 1,
                  [&](index_t b, index_t, index_t) { return s.count == 0 ? one : items[(b + 1) * s.count - 1]; });
}

}  // namespace kronkit::test::contract
