// One call of an operation on seeded data, and the fixture that runs a test once for each row of the table.
#pragma once

#include <tests/contract/operations.hpp>
#include <tests/support/testing.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace kronkit::test::contract {

using detail::check_cuda;
using floats = std::vector<float>;

struct variation {
  std::uint64_t seed = 1;
  bool any_layout = false;
  bool in_place = false;
  bool whole_numbers = false;  ///< Small ones, so that nothing is rounded.
  bool one_infinity = false;   ///< In the last input.
  bool repeats = false;        ///< Inputs have strides of 0.
};

class trial {
 public:
  trial(const operation& op, const sizes& size, const variation& how = {});

  void run(const options& settings = {}) const { op.call.run(given, settings); }
  [[nodiscard]] std::size_t workspace_bytes() const { return op.call.workspace_bytes(given); }

  /// The output's elements, after a check of its guards.
  [[nodiscard]] floats result() const { return arrays_.back().read(); }

  [[nodiscard]] testing::AssertionResult is_right(floats found) const;
  [[nodiscard]] testing::AssertionResult is_right() const { return is_right(result()); }
  [[nodiscard]] testing::AssertionResult inputs_are_unchanged() const;
  [[nodiscard]] bool nothing_was_written() const;

  /// Gives the output its first contents again.
  void reset() const;

  const operation& op;
  sizes size;
  std::vector<floats> values;  ///< Of each operand before the call. An output that is not read has none.
  arguments given;

 private:
  std::vector<device_array<float>> arrays_;
  device_array<std::int64_t> integers_;
};

/// The offsets of a call, or room for its exponents.
device_array<std::int64_t> integers_for(const operation& op, const sizes& size);

/// A stream that the default stream does not wait for.
using owned_stream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;
owned_stream make_stream();

/// Sees the library's allocations, which the linker routes through it.
namespace allocations {
std::size_t made();
std::size_t live();
std::size_t last_bytes();
void fail_the_next();
}  // namespace allocations

class EachOperation : public testing::TestWithParam<operation> {
 protected:
  /// In place where that is allowed, which takes the most workspace.
  [[nodiscard]] variation demanding() const {
    variation how;
    how.in_place = op.is(in_place);
    return how;
  }

  const operation& op = GetParam();
  const sizes small{3, 5, 4};
  const sizes large{scaled(2, 20), op.long_count, static_n};
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest asks for it.
inline void PrintTo(const operation& op, std::ostream* out) { *out << op.name; }

}  // namespace kronkit::test::contract
