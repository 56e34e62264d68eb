// Seven instantiations of the sweep kernel, and the sum kernel, serve every streaming operation of an element type.
#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/streaming/entry.hpp>
#include <kronkit/detail/streaming/plan.hpp>
#include <kronkit/detail/streaming/sum_kernel.cuh>
#include <kronkit/detail/streaming/sweep_kernel.cuh>

#include <algorithm>
#include <utility>
#include <vector>

namespace kronkit::detail::streaming {
inline namespace KRONKIT_TARGET {

template <class Policy, class T>
void launch_sweep(const full_plan& full, const scale<T>& alpha, cudaStream_t stream) {
  sweep_plan<Policy::capacity> plan{full, {}};
  std::copy_n(full.factors, full.factor_count, plan.factors);
  arch::launch(sweep_kernel<Policy>, {plan.blocks(), block_threads}, stream, plan, alpha);
}

template <class T, bool Watched>
void choose_sweep_kernel(const full_plan& plan, const scale<T>& alpha, cudaStream_t stream) {
  const bool has_few = plan.factor_count <= few_factors;
  if (has_few && !plan.masked && plan.moving_count == 1) {
    launch_sweep<sweep_policy<T, 1, false, Watched>>(plan, alpha, stream);
  } else if (has_few && !plan.masked && plan.moving_count == 2) {
    launch_sweep<sweep_policy<T, 2, false, Watched>>(plan, alpha, stream);
  } else if (has_few && plan.moving_count <= 1) {
    launch_sweep<sweep_policy<T, 1, true, Watched>>(plan, alpha, stream);
  } else {
    launch_sweep<sweep_policy<T, max_moving, true, has_range<T>>>(plan, alpha, stream);
  }
}

template <class T>
void write_product(product job, const scale<T>& alpha, cudaStream_t stream) {
  const arch::device_info& device = arch::current_device();
  const bool is_watched = job.stored_count() + (alpha.given ? 1 : 0) >= 3;
  const auto run = is_watched ? choose_sweep_kernel<T, has_range<T>> : choose_sweep_kernel<T, false>;
  for_each_part(std::move(job), max_launch_offset, [&](const product& part) {
    run(plan_sweep(part, {device.multiprocessors, device.l2_bytes}), alpha, stream);
  });
}

template <class T>
void write_sum(const std::vector<leaf>& leaves, const tensor<T, 3>& out, cudaStream_t stream) {
  write_product<T>(zeros(out), {}, stream);
  const sum_plan plan(leaves);
  const index_t entries = out.extent[0] * out.extent[1] * plan.row_entries;
  arch::launch(sum_kernel<T>, {ceil_div(entries, block_threads), block_threads}, stream, plan, out);
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::streaming

/// Compiles kron, khatri_rao, multiply, diag_embed and diag_extract for one element type.
#define KRONKIT_INSTANTIATE_STREAMING(type)                                                         \
  KRONKIT_INSTANTIATION(void kronkit::detail::streaming::write_product(                             \
      kronkit::detail::streaming::product,                                                          \
      const kronkit::detail::streaming::scale<kronkit::detail::canonical_t<type>>&, cudaStream_t)); \
  KRONKIT_INSTANTIATION(void kronkit::detail::streaming::write_sum(                                 \
      const std::vector<kronkit::detail::leaf>&,                                                    \
      const kronkit::detail::tensor<kronkit::detail::canonical_t<type>, 3>&, cudaStream_t))
