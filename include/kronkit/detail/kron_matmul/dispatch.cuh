// Plans a problem for the current card, and launches its passes.
#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/core/workspace.hpp>
#include <kronkit/detail/kron_matmul/column_kernel.cuh>
#include <kronkit/detail/kron_matmul/column_layout.hpp>
#include <kronkit/detail/kron_matmul/fused_kernel.cuh>
#include <kronkit/detail/kron_matmul/fused_layout.hpp>
#include <kronkit/detail/kron_matmul/gemm_kernel.cuh>
#include <kronkit/detail/kron_matmul/gemm_layout.hpp>
#include <kronkit/detail/kron_matmul/odd_kernel.cuh>
#include <kronkit/detail/kron_matmul/odd_layout.hpp>
#include <kronkit/detail/kron_matmul/plan.hpp>
#include <kronkit/detail/kron_matmul/row_kernel.cuh>
#include <kronkit/detail/kron_matmul/row_layout.hpp>
#include <kronkit/detail/kron_matmul/small_kernel.cuh>
#include <kronkit/detail/kron_matmul/small_layout.hpp>
#include <kronkit/detail/kron_matmul/strip_kernel.cuh>
#include <kronkit/detail/kron_matmul/strip_layout.hpp>

#include <cassert>
#include <cstddef>
#include <type_traits>

namespace kronkit::detail::factorwise {

/// Where the spare buffers lie in the workspace, in bytes.
struct spare_offsets {
  std::size_t starts[spare_buffers] = {};
  std::size_t total = 0;

  spare_offsets(const problem& job, const plan& passes, int element_bytes) {
    for (int i = 0; i < spare_buffers; ++i) {
      const index_t bytes = saturating_product(passes.spare_elements[i], element_bytes);
      if (bytes > INT64_MAX / (spare_buffers + 1)) {
        refuse(job.operation, "the size of an intermediate result overflows 63 bits");
      }
      if (bytes > 0) {
        starts[i] = round_up(total, workspace_alignment);
        total = starts[i] + static_cast<std::size_t>(bytes);
      }
    }
  }

  [[nodiscard]] std::size_t of(buffer spare) const { return starts[static_cast<int>(spare)]; }
};

/// A later pass may stage its factors while the one before it finishes. The first cannot: the user's kernel before it
/// may be writing them.
constexpr bool starts_early(int pass_number) { return pass_number > 0; }

/// Every other pass runs backwards, so that each starts on what the one before it has left in L2.
constexpr bool runs_backwards(int pass_number) { return pass_number % 2 == 1; }

template <class T, class Kernel>
void set_scaling_and_direction(const operands<T>& data, int pass_number, Kernel& kernel) {
  kernel.finish.scales = data.alpha != convert<accumulator_t<T>>(1);
  kernel.backwards = runs_backwards(pass_number);
}

inline namespace KRONKIT_TARGET {

/// Calls `use` with the unit that multiplies T fastest, in the code that was built and on the card that runs it.
template <class T, class Use>
auto with_unit(Use use) {
  const arch::device_info& device = arch::current_device();
  const bool has_unit = arch::built_architecture() >= 80 && (is_half_v<T> || device.has_fast_fp64);
  const auto describe = [&](auto unit) {
    using Unit = decltype(unit);
    return machine{
        device.multiprocessors,          device.shared_bytes_per_block, Unit::kind,      sizeof(T),
        sizeof(typename Unit::operand),  sizeof(typename Unit::sum),    is_complex_v<T>, !std::is_same_v<T, __half>,
        arch::built_architecture() >= 90};
  };
  return has_unit ? use(best_unit<T>{}, describe(best_unit<T>{})) : use(plain_unit<T>{}, describe(plain_unit<T>{}));
}

template <class Unit, class Data>
void launch_fused(const problem& job, const machine& card, const plan& passes, int number, const Data& data,
                  cudaStream_t stream) {
  fused_pass kernel;
  const fused_launch shape =
      describe_fused(job, card, passes.modes, passes.passes[number], data.source, data.target, kernel);
  set_scaling_and_direction(data, number, kernel);
  kernel.follows = starts_early(number);
  arch::launch(shape.is_narrow ? fused_kernel<fused_policy<Unit, has_narrow_build(Unit::kind)>>
                               : fused_kernel<fused_policy<Unit, false>>,
               {shape.blocks, shape.threads, shape.shared_bytes, starts_early(number), 0, true}, stream, kernel, data);
}

template <class T, int Size = max_row_size(is_complex_v<T>)>
auto row_kernel_for(int size) {
  if constexpr (Size > patch_size) {
    if (size < Size) {
      return row_kernel_for<T, Size - patch_size>(size);
    }
  }
  return row_kernel<T, row_size_for(sizeof(T), Size)>;
}

template <class T>
void launch_row(const problem& job, const machine& card, const plan& passes, int number, const operands<T>& data,
                cudaStream_t stream) {
  if constexpr (best_unit<T>::kind == unit_kind::fp64) {
    row_pass kernel;
    const row_launch rows =
        describe_row(job, card, passes.modes, passes.passes[number], data.source, data.target, kernel);
    set_scaling_and_direction(data, number, kernel);
    arch::launch_shape shape{rows.cluster_blocks, rows.threads, rows.shared_bytes, starts_early(number),
                             rows.cluster_blocks};
    const int resident = larger(1, arch::resident_clusters(row_kernel_for<T>(rows.size), shape));
    shape.blocks *= workers_in_waves(kernel.rows.size, resident, max_cluster_rows);
    arch::launch(row_kernel_for<T>(rows.size), shape, stream, kernel, data);
  }
}

template <class T>
bool launch_strip(const problem& job, const machine& card, const pass& step, const axis_list& axes, int number,
                  const operands<T>& data, cudaStream_t stream) {
  strip_pass kernel;
  const strip_launch shape = describe_strip(job, card, step, axes, data.source, data.target, kernel);
  if (shape.blocks > 0) {
    set_scaling_and_direction(data, number, kernel);
    arch::launch(strip_kernel<T>, {shape.blocks, shape.threads, shape.shared_bytes, starts_early(number)}, stream,
                 kernel, data);
  }
  return shape.blocks > 0;
}

/// It has too little to set up to gain by starting early.
template <class T>
bool launch_odd(const problem& job, const machine& card, const pass& step, const axis_list& axes, int number,
                const operands<T>& data, cudaStream_t stream) {
  if constexpr (std::is_same_v<T, float>) {
    odd_pass kernel;
    if (const odd_launch shape = describe_odd(job, card, step, axes, kernel); shape.blocks > 0) {
      kernel.backwards = runs_backwards(number);
      arch::launch(shape.is_large ? odd_kernel<odd_policy<T, true>> : odd_kernel<odd_policy<T, false>>,
                   {shape.blocks, shape.threads, shape.shared_bytes}, stream, kernel, data);
      return true;
    }
  }
  return false;
}

/// Stands in for the fused kernel where another is faster, which depends on the pointers too. Returns whether it did.
template <class T>
bool launch_stand_in(const problem& job, const machine& card, const plan& passes, int number, const operands<T>& data,
                     cudaStream_t stream) {
  if constexpr (best_unit<T>::kind == unit_kind::fp64) {
    if (const pass& step = passes.passes[number]; allows_stand_in(card, passes.modes, step)) {
      axis_list axes;
      find_axes(job, passes.modes, step, axes);
      return launch_strip(job, card, step, axes, number, data, stream) ||
             launch_odd(job, card, step, axes, number, data, stream);
    }
  }
  return false;
}

template <class T, bool Large>
auto column_kernel_for(pairing pairs) {
  return pairs == pairing::none ? column_kernel<column_policy<T, Large, false>>
                                : column_kernel<column_policy<T, Large, true>>;
}

template <class T>
void launch_column(const problem& job, const machine& card, const plan& passes, int number, const operands<T>& data,
                   cudaStream_t stream) {
  if constexpr (std::is_floating_point_v<T>) {
    column_pass kernel;
    describe_column(job, card, passes.modes, passes.passes[number], data.source, data.target, kernel);
    set_scaling_and_direction(data, number, kernel);
    const bool large = kernel.fragments > column_tuning_for(false).most_fragments;
    const arch::launch_shape shape{
        smaller<index_t>(ceil_div(kernel.tiles, column_warps), card.multiprocessors), column_warps * warp_size,
        static_cast<int>(column_factor_bytes(kernel.source.length, kernel.target.length)), starts_early(number)};
    arch::launch(large ? column_kernel_for<T, true>(kernel.pairs) : column_kernel_for<T, false>(kernel.pairs), shape,
                 stream, kernel, data);
  }
}

template <class Unit, class Data>
void launch_gemm(const problem& job, const machine& card, const plan& passes, int number, const Data& data,
                 cudaStream_t stream) {
  using policy = gemm_policy<Unit>;
  gemm_pass kernel;
  describe_gemm(job, card, passes.modes, passes.passes[number], data.source, kernel);
  assert(kernel.blocks <= arch::max_blocks);  // More would take operands of 500 GB.
  arch::launch(gemm_kernel<policy>,
               {kernel.blocks, policy::threads, sizeof(typename policy::storage), starts_early(number)}, stream, kernel,
               data);
}

template <class T>
void run(const problem& job, const operands<T>& data, const options& settings) {
  using scalar = accumulator_t<T>;
  with_unit<T>([&](auto unit, const machine& card) {
    small_pass whole;
    if (const small_launch shape = describe_small(job, card, whole); shape.blocks > 0) {
      arch::launch(small_kernel<T>, {shape.blocks, shape.threads, shape.shared_bytes}, settings.stream, data, whole);
      return;
    }
    const plan passes(job, card);
    const spare_offsets spares(job, passes, sizeof(T));
    const workspace scratch(job.operation, settings, spares.total);
    const auto writable = [&](buffer b) { return b == buffer::y ? data.target : scratch.at<T>(spares.of(b)); };

    for (int number = 0; number < passes.passes.size; ++number) {
      const pass& step = passes.passes[number];
      const auto one = convert<scalar>(1);
      const scalar old = step.old == pass::old_values::kept ? one : scalar{};
      const operands<T> arguments{step.source == buffer::x ? data.source : writable(step.source), writable(step.target),
                                  step.times_alpha ? data.alpha : one,
                                  step.old == pass::old_values::times_beta ? data.beta : old};
      if (step.kernel == kernel_kind::gemm) {
        launch_gemm<decltype(unit)>(job, card, passes, number, arguments, settings.stream);
      } else if (step.kernel == kernel_kind::column) {
        launch_column(job, card, passes, number, arguments, settings.stream);
      } else if (step.kernel == kernel_kind::row) {
        launch_row(job, card, passes, number, arguments, settings.stream);
      } else if (!launch_stand_in(job, card, passes, number, arguments, settings.stream)) {
        launch_fused<decltype(unit)>(job, card, passes, number, arguments, settings.stream);
      }
    }
  });
}

template <class T>
std::size_t scratch_bytes(const problem& job) {
  return with_unit<T>([&](auto /*unit*/, const machine& card) {
    small_pass whole;
    return describe_small(job, card, whole).blocks > 0 ? 0 : spare_offsets(job, plan(job, card), sizeof(T)).total;
  });
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise

/// Compiles kron_matmul, matmul and kron_apply for one element type, for files with KRONKIT_SEPARATE_COMPILATION.
#define KRONKIT_INSTANTIATE_KRON_MATMUL(U)                                                                          \
  template std::size_t kronkit::detail::factorwise::scratch_bytes<kronkit::detail::canonical_t<U>>(const problem&); \
  template void kronkit::detail::factorwise::run<kronkit::detail::canonical_t<U>>(                                  \
      const problem&, const operands<kronkit::detail::canonical_t<U>>&, const options&)
