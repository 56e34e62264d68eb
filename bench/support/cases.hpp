// The case lists of bench/cases, and the suites that run them.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace kronkit::bench {

/// One line of a case list: an element type, then sizes, then flags.
struct bench_case {
  std::string suite;
  std::string group;
  std::string line;
  std::string type;
  std::vector<std::string> sizes;  ///< The words that do not begin with a small letter: "1024", "8x8", "I64".
  std::vector<std::string> flags;

  [[nodiscard]] bool has(const std::string& flag) const;

  /// The numbers in sizes[i]: {8, 4} for "8x4", {64} for "I64".
  [[nodiscard]] std::vector<index_t> shape(std::size_t i) const;

  [[nodiscard]] index_t number(std::size_t i) const { return shape(i).front(); }
};

/// The text of bench/cases/<suite>.txt, as it was when this program was built.
std::string embedded_cases(const std::string& suite);

std::vector<bench_case> parse_cases(const std::string& suite, const std::string& text);

class trial;

/// A constant of this type at namespace scope has `run` called for each case of bench/cases/<name>.txt.
struct suite {
  using runner = void (*)(const bench_case&, trial&);

  suite(const char* name, runner run) noexcept : name(name), run(run) { all().push_back(this); }
  static std::vector<const suite*>& all();

  const char* name;
  runner run;
};

}  // namespace kronkit::bench
