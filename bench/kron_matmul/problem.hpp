// A case of kron_matmul, operators or sweep as one job: X is [outer, p1, ..., pN, inner], and factor i acts on index i.
#pragma once

#include <bench/support/cases.hpp>
#include <kronkit/options.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace kronkit::bench {

enum class factor_kind : std::uint8_t { dense, diagonal, identity };

struct factor_shape {
  factor_kind kind;
  index_t rows;
  index_t cols;
  index_t in;   ///< The size of its index in X,
  index_t out;  ///< and in Y.
};

struct problem {
  std::vector<factor_shape> factors;
  bool operator_on_left;
  bool vectors_are_inner;  ///< Otherwise each vector of X is contiguous.
  index_t vectors;
  index_t in = 1;
  index_t out = 1;
  index_t padding;  ///< Added to each leading dimension.
  index_t ghosts;   ///< Cells on each side of each index.
  bool has_beta;
  bool in_place;
  bool is_sum;
  bool has_own_factors;
  bool has_real_factors;
  math_mode math;
  bool lends_cublas;

  explicit problem(const bench_case& which)
      : operator_on_left(which.has("left") || which.has("own") || which.suite == "operators"),
        vectors_are_inner(which.has("left")),
        vectors(which.number(0)),
        padding(which.has("padded") ? 3 : 0),
        ghosts(which.has("ghost") ? 1 : 0),
        has_beta(which.has("beta")),
        in_place(which.has("inplace")),
        is_sum(which.has("sum")),
        has_own_factors(which.has("own")),
        has_real_factors(which.has("real")),
        math(which.has("ffma")     ? math_mode::ffma
             : which.has("bf16x6") ? math_mode::bf16x6
             : which.has("bf16x3") ? math_mode::bf16x3
                                   : math_mode::ieee),
        lends_cublas(which.has("cublas")) {
    for (std::size_t i = 1; i < which.sizes.size(); ++i) {
      const char letter = which.sizes[i].front();
      const auto stored = letter == 'D' ? factor_kind::diagonal : factor_kind::dense;
      const index_t rows = which.shape(i).front();
      const index_t cols = which.shape(i).back();
      factors.push_back({letter == 'I' ? factor_kind::identity : stored, rows, cols, operator_on_left ? cols : rows,
                         operator_on_left ? rows : cols});
      in *= factors.back().in;
      out *= factors.back().out;
    }
  }

  /// The allocation of X (for `side` = &factor_shape::in) or of Y.
  [[nodiscard]] index_t stored_elements(index_t factor_shape::* side) const {
    index_t length = 1;
    for (const factor_shape& each : factors) {
      length *= each.*side + 2 * ghosts;
    }
    return vectors_are_inner ? length * (vectors + padding) : (length + padding) * vectors;
  }

  [[nodiscard]] index_t largest_intermediate() const {
    index_t length = 1;
    for (const factor_shape& each : factors) {
      length *= std::max(each.in + 2 * ghosts, each.out);
    }
    return length * vectors;
  }

  [[nodiscard]] index_t factor_elements() const {
    index_t count = 0;
    for (const factor_shape& each : factors) {
      count += each.kind == factor_kind::identity ? 0 : each.out * terms_per_result(each);
    }
    return count * (has_own_factors ? vectors : 1);
  }

  /// Factor by factor, in the cheapest order. Exchanging two neighbours shows that this order sorts 1/in - 1/out.
  [[nodiscard]] double multiply_adds() const {
    const auto growth = [](const factor_shape& f) {
      return 1 / static_cast<double>(f.in) - 1 / static_cast<double>(f.out);
    };
    std::vector<factor_shape> order = factors;
    std::sort(order.begin(), order.end(), [&](const auto& a, const auto& b) { return growth(a) < growth(b); });
    index_t elements = vectors * in;
    index_t count = 0;
    for (const factor_shape& each : order) {
      elements = elements / each.in * each.out;
      count += elements * terms_per_result(each);
    }
    return static_cast<double>(count);
  }

  static index_t terms_per_result(const factor_shape& f) {
    return f.kind == factor_kind::dense ? f.in : static_cast<index_t>(f.kind == factor_kind::diagonal);
  }
};

}  // namespace kronkit::bench
