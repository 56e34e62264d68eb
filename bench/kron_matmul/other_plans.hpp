// Times plans that the planner would not choose, so that bench/fit.py can see where its prices are wrong.
#pragma once

#include <bench/support/cases.hpp>
#include <bench/support/trial.hpp>
#include <kronkit/detail/kron_matmul/plan/steering.hpp>

#include <algorithm>
#include <fstream>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace kronkit::bench {

struct library_call {
  work run;
  std::function<std::string()> plan;
};

/// Appends a line for each: the group, the case, the milliseconds and the passes, between bars. The planner's own
/// choice comes first.
inline void time_other_plans(const bench_case& which, const trial& bench, const library_call& call, const work& check) {
  using detail::kron_matmul::current_steering;
  constexpr std::string_view favourites[] = {"",       "fused", "gemm",   "direct",    "",     "row",
                                             "column", "small", "cublas", "warpgroup", "gemm", ""};
  constexpr int kinds = std::size(favourites);
  const run_settings& settings = bench.settings();
  if (settings.other_plans == 0) {
    return;
  }
  std::ofstream file(settings.plans_file, std::ios::app);
  std::set<std::string> seen;
  for (int i = 0; i < 3 * settings.other_plans && static_cast<int>(seen.size()) <= settings.other_plans; ++i) {
    current_steering = {favourites[i % kinds], static_cast<std::uint64_t>(i < kinds ? 0 : i), 15 + i % 7 * 10, true};
    if (std::string passes = call.plan(); seen.insert(passes).second) {
      check();
      std::replace(passes.begin(), passes.end(), '\n', '|');
      file << which.group << '|' << which.line << '|' << bench.median_ms(call.run) << '|' << passes << '\n';
    }
  }
  current_steering = {};
}

}  // namespace kronkit::bench
