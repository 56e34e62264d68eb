// Finds the plan for a problem, and launches its passes. It decides nothing.
#pragma once

#include <kronkit/detail/core/workspace.hpp>
#include <kronkit/detail/kron_matmul/kernels.cuh>
#include <kronkit/detail/kron_matmul/pass_queue.cuh>
#include <kronkit/detail/kron_matmul/plan/cache.hpp>
#include <kronkit/detail/kron_matmul/plan/printing.hpp>
#include <kronkit/detail/kron_matmul/tuning/cards.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

namespace kronkit::detail::kron_matmul {

/// Whether a lone factor could be out of range by itself, with an alpha that makes up for it.
template <class T>
bool is_far_from_one(accumulator_t<T> alpha) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return exponent_of(alpha) < -tile::balance_slack<T>;
  }
}

/// Fills in what pass `number` works on.
template <class T>
void find_operands(const problem& job, const plan& made, int number, const call_data<T>& call, std::byte* scratch,
                   tile::operands<T>& data) {
  using scalar = accumulator_t<T>;
  const plan::planned_pass& step = made.passes[number];
  const factor_range& range = step.factors;
  const auto writable = [&](buffer which) {
    return which == buffer::y ? call.y : reinterpret_cast<T*>(scratch + made.spare_offsets[static_cast<int>(which)]);
  };
  const auto place = [&](int i) { return static_cast<std::uint8_t>(i - range.begin); };
  data.source = step.source == buffer::x ? call.x : writable(step.source);
  data.target = writable(step.target);
  data.scratch = scratch + made.scratch_offset;
  data.alpha = range.has_alpha ? call.alpha : convert<scalar>(1);
  data.beta = step.old == pass::old_values::times_beta ? call.beta : convert<scalar>(step.reads_target() ? 1 : 0);
  data.first_dense = place(range.first_dense);
  data.first_diagonal = place(range.first_diagonal);
  data.end = place(range.own_end);
  data.factor_count = place(range.end);
  data.balances =
      !std::is_integral_v<T> && !step.is_sum && data.factor_count > (is_far_from_one<T>(data.alpha) ? 0 : 1);
  data.conjugate = is_complex_v<T> && conjugates(job, step);
  data.reads_target = step.reads_target();
  data.is_dependent = number > 0 && !made.passes[number - 1].chosen.is_foreign;
  data.backwards = number % 2 == 1;
  for (int i = range.begin; i < range.end; ++i) {
    data.factors[place(i)] = made.factors[i];
    data.factors[place(i)].data = job.leaves[made.factors[i].number].data;
  }
}

inline namespace KRONKIT_TARGET {

/// A later pass may stage its factors while the one before it finishes. The first may not: the user's kernel before it
/// may be writing them.
template <class T>
[[gnu::noinline]] void launch_passes(const problem& job, const plan& made, const call_data<T>& call, std::byte* scratch,
                                     pass_queue queue) {
  tile::operands<T> data;
  for (int number = 0; number < static_cast<int>(made.passes.size()); ++number) {
    find_operands(job, made, number, call, scratch, data);
    queue.is_dependent = data.is_dependent;
    made.passes[number].config.visit([&](const auto& config) { launch(config, data, queue); });
  }
}

/// A new plan is rehearsed, so that no launch of it can fail for a kernel that does not load.
template <class T>
std::shared_ptr<const plan> find_plan(const problem& job, const options& settings) {
  static auto& cache = *new plan_cache<plan>;  // Never destroyed, since a static object's destructor may call.
  const arch::device_info& device = arch::current_device();
  target card{tile::arithmetic::of<T>(tile::choose_atom<T>(device, arch::built_architecture(), settings.math)),
              &tuning_for(device),
              device.multiprocessors,
              device.shared_bytes_per_block,
              device.l2_bytes,
              arch::built_architecture() >= 90 ? arch::max_cluster_blocks : 0,
              settings.blas.gemm != nullptr && !std::is_integral_v<T>,
              current_steering,
              warpgroup::split_atom<T>(settings.math)};
  for (;;) {
    auto found = cache.find(plan_key(job, device.ordinal, card), [&] {
      auto made = std::make_shared<const plan>(job, card);
      std::byte nothing{};
      launch_passes<T>(job, *made, {}, &nothing, {{settings.stream, false, true}, {}});
      return made;
    });
    // A short call would notice this question to the driver, so only a plan with clusters asks it.
    card.max_cluster_blocks = found->cluster_blocks > 0 ? arch::largest_cluster(settings.stream) : 0;
    if (found->cluster_blocks <= card.max_cluster_blocks) {
      return found;
    }
  }
}

template <class T>
void run(const problem& job, const call_data<T>& call, const options& settings) {
  const std::shared_ptr<const plan> made = find_plan<T>(job, settings);
  const workspace scratch(job.operation, settings, made->workspace_bytes);
  launch_passes(job, *made, call, scratch.at<std::byte>(), {{settings.stream}, settings.blas});
}

template <class T>
std::size_t planned_workspace(const problem& job, const options& settings) {
  return find_plan<T>(job, settings)->workspace_bytes;
}

template <class T>
std::string describe_plan(const problem& job, const options& settings) {
  return describe(*find_plan<T>(job, settings));
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul

/// Compiles kron_matmul, matmul and kron_apply for one element type, for files with KRONKIT_SEPARATE_COMPILATION.
#define KRONKIT_INSTANTIATE_KRON_MATMUL(U)                                                                            \
  KRONKIT_INSTANTIATION(std::size_t kronkit::detail::kron_matmul::planned_workspace<kronkit::detail::canonical_t<U>>( \
      const problem&, const options&));                                                                               \
  KRONKIT_INSTANTIATION(std::string kronkit::detail::kron_matmul::describe_plan<kronkit::detail::canonical_t<U>>(     \
      const problem&, const options&));                                                                               \
  KRONKIT_INSTANTIATION(void kronkit::detail::kron_matmul::run<kronkit::detail::canonical_t<U>>(                      \
      const problem&, const call_data<kronkit::detail::canonical_t<U>>&, const options&))
