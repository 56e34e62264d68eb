// A plan as text, a line for each pass.
#pragma once

#include <kronkit/detail/kron_matmul/plan/plan.hpp>

#include <string>

namespace kronkit::detail::kron_matmul {

inline const char* name_of(buffer which) {
  constexpr const char* names[] = {"W0", "W1", "W2", "X", "Y"};
  return names[static_cast<int>(which)];
}

inline const char* name_of(atom_kind atom) {
  constexpr const char* names[] = {"ffma", "dmma", "hmma", "bf16x6", "bf16x3"};
  return names[static_cast<int>(atom)];
}

/// "4*3, 2, D0": in the order in which they are applied, with merged ones joined by a star.
inline std::string describe_factors(const factor_list& factors, const factor_range& range) {
  std::string text;
  for (int i = range.first_dense; i < range.own_end; ++i) {
    const bool is_diagonal = i >= range.first_diagonal;
    text += i == range.first_dense ? "" : is_diagonal || factors[i - 1].ends_step ? ", " : "*";
    text += is_diagonal ? "D" : "";
    text += std::to_string(factors[i].number);
  }
  return text.empty() ? "none" : text;
}

/// For bench/fit.py.
inline std::string describe_work(const work& cost) {
  std::string text = "; work";
  for (const double amount :
       {cost.start, cost.latency, cost.exposed, cost.beta, cost.dram, cost.l2, cost.math, cost.access}) {
    text += ' ' + std::to_string(static_cast<index_t>(amount));
  }
  return text;
}

template <class Plan>
std::string describe(const Plan& made) {
  std::string text;
  for (const auto& step : made.passes) {
    const arch::launch_shape& shape = step.chosen.shape;
    step.config.visit([&](const auto& config) {
      text.append(config.name).append(" (").append(name_of(config.atom)).append("): factors ");
      text.append(describe_factors(made.factors, step.factors)).append("; ").append(name_of(step.source));
      text.append(" -> ").append(name_of(step.target)).append("; tile ").append(config.describe());
    });
    text.append("; grid ").append(std::to_string(shape.blocks)).append(" x ").append(std::to_string(shape.threads));
    text.append(made.card.steer.shows_work ? describe_work(step.chosen.cost) : "").append("\n");
  }
  return text;
}

}  // namespace kronkit::detail::kron_matmul
