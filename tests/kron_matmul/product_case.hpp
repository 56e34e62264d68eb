// A product with a Kronecker operator, described without types, so that a test of any number of shapes compiles once.
#pragma once

#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/options.hpp>
#include <tests/support/random.hpp>

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kronkit::test {

enum class factor_kind : std::uint8_t { dense, diagonal, identity };

struct factor_spec {
  index_t out;  ///< The size of its index in Y,
  index_t in;   ///< and in X.
  factor_kind kind = factor_kind::dense;
  bool batched = false;
  bool conjugated = false;
  bool real = false;    ///< Stored as real numbers, even where X is complex.
  bool nested = false;  ///< It forms one kronecker(...) with the factor before it.
};

inline factor_spec dense(index_t out, index_t in) { return {out, in}; }
inline factor_spec square(index_t n) { return {n, n}; }
inline factor_spec diagonal_of(index_t n) { return {n, n, factor_kind::diagonal}; }
inline factor_spec identity_of(index_t n) { return {n, n, factor_kind::identity}; }

enum class storage : std::uint8_t {
  contiguous_vectors,  ///< All operands are packed and aligned.
  interleaved_vectors,
  random_alike,  ///< X and Y draw the same kind of layout.
  random,
  offset_vectors  ///< Each vector is contiguous, but starts anywhere.
};

struct product_case {
  std::vector<factor_spec> factors;
  index_t vectors = 1;
  index_t batch = 1;
  storage layout = storage::contiguous_vectors;
  bool on_left = true;  ///< K X, or else X K.
  bool sum = false;
  bool as_grid = false;  ///< kron_apply, on one vector per batch entry and one to three factors.
  bool shared_x = false;
  bool conjugated_x = false;
  bool transposed_operator = false;
  bool conjugated_operator = false;
  bool has_alpha = false;
  bool has_beta = false;
  bool in_place = false;
  bool lends_workspace = false;
  bool repeats = false;  ///< X and the factors have strides of 0. It needs a dozen vectors at most.
  bool sparse = false;   ///< Few entries are not zero, which makes the error bound tight even for 16-bit types.
  int non_finite = 0;    ///< How many entries of X or of the factors are Inf or NaN.
  int imbalance = 0;     ///< Each factor, and alpha, is off by a power of two up to this, which the others make up for.
  std::string_view wanted = {};  ///< The case is run only if the text of its plan has this.
  math_mode math = math_mode::ieee;
  detail::lent_blas blas = {};
  detail::kron_matmul::steering steer = {};

  [[nodiscard]] index_t size(index_t factor_spec::* side) const {
    index_t product = 1;
    for (const factor_spec& each : factors) {
      product *= each.*side;
    }
    return product;
  }
  [[nodiscard]] index_t in() const { return size(&factor_spec::in); }
  [[nodiscard]] index_t out() const { return size(&factor_spec::out); }
};

/// The names of the element types that this program has.
std::vector<std::string> built_types();

/// That of the code which runs, such as 90.
int built_architecture();

struct outcome {
  testing::AssertionResult is_right = testing::AssertionSuccess();
  std::string plan;

  /// How many of the passes a kernel ran.
  [[nodiscard]] int passes_of(const std::string& kernel) const;
};

/// Runs the case on random data. Holds the result against the reference, and the workspace against its promised size.
outcome run_case(const std::string& type, const product_case& job, rng& random);

}  // namespace kronkit::test
