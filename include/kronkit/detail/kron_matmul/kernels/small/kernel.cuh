// For calls so small that only latency counts: the shortest path from the launch to the last store.
//
// A block owns one vector of X, or if blocks are few, the part of its result that some outputs of the first factors
// give. It fetches the vector and all factors at once, and then passes the vector between two buffers in shared memory,
// one factor at a time, with a thread for each result.
#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/kron_matmul/kernels/small/config.hpp>
#include <kronkit/detail/tile/epilogue.cuh>

#include <cstdint>

namespace kronkit::detail::kron_matmul::small {

template <class T>
using small_operands = tile::operands<T, max_pass_leaves>;

template <class T>
KRONKIT_DEVICE accumulator_t<T>* staged_factor(const small_step& step) {
  return tile::shared_at<accumulator_t<T>>(tile::scaling_bytes) + step.factor_offset;
}

/// Stages the factors, output index fastest, and waits for the vector too. Each factor has its own warps, so that none
/// waits for another.
template <class T>
KRONKIT_DEVICE void stage_factors(const parameters& pass, const small_operands<T>& data, index_t batch, unsigned part,
                                  tile::scaling<accumulator_t<T>>& scales) {
  std::uint32_t number = threadIdx.x / warp_size;
  const tile::team us{0, static_cast<int>(pass.warps_each.divisor),
                      static_cast<int>(pass.warps_each.take_digit(number))};
  const int s = smaller(static_cast<int>(number), pass.steps.size - 1);
  const small_step& step = pass.steps[s];
  const tile::factor_stager<T, accumulator_t<T>> stager{data.factors + s,
                                                        1,
                                                        step.in,
                                                        batch,
                                                        staged_factor<T>(step),
                                                        static_cast<int>(number) == s ? step.in * step.out : 0};
  tile::take_small_digit(part, step.part_stride);
  const unsigned first_output = tile::take_small_digit(part, step.parts) * step.out;
  stager.start(us, [&](std::uint32_t k) {
    const std::uint32_t n = smaller(first_output + step.take_output(k), data.factors[s].out - 1U);
    return tile::entry_index{n, k};
  });
  arch::cp_async_commit();
  arch::cp_async_wait<0>();
  int log = 0;
  if constexpr (!std::is_integral_v<T>) {
    KRONKIT_NO_UNROLL
    for (int i = us.thread(); i < stager.entries; i += us.threads()) {
      log = larger(log, tile::biased_log2(convert<accumulator_t<T>>(stager.landed(i))));
    }
  }
  int shift = 0;
  if (KRONKIT_RARELY(!tile::is_balanced_as_staged(data, log, scales))) {
    tile::balance_block(data, data.factors, batch, scales);
    shift = tile::step_shift(data, scales, s, 1);
  }
  stager.finish_lone(us, shift);
}

/// Result `i` of one factor on the vector in `input`. A branch takes as long as a load, so there are few.
template <class T>
KRONKIT_DEVICE accumulator_t<T> result_of(const small_step& step, const T* input, std::uint32_t i) {
  using scalar = accumulator_t<T>;
  const scalar* const factor = staged_factor<T>(step) + step.take_output(i);
  input += i;
  scalar sum{};
  const auto add_term = [&](int k) {
    sum = multiply_add(factor[k * step.out], convert<scalar>(input[k * step.rest]), sum);
  };
  int k = 0;
  KRONKIT_NO_UNROLL
  for (; k + unrolled_k <= step.in; k += unrolled_k) {
    KRONKIT_UNROLL
    for (int j = 0; j < unrolled_k; ++j) {
      add_term(k + j);
    }
  }
  KRONKIT_NO_UNROLL
  for (; k < step.in; k += 2) {
    add_term(k);
    if (k + 1 < step.in) {
      add_term(k + 1);
    }
  }
  return sum;
}

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(max_threads)
    small_kernel(const __grid_constant__ parameters pass, const __grid_constant__ small_operands<T> data) {
  auto& scales = *tile::shared_at<tile::scaling<accumulator_t<T>>>(0);
  T* input = tile::shared_at<T>(pass.buffer_offsets[0]);
  T* output = tile::shared_at<T>(pass.buffer_offsets[1]);
  std::uint32_t batch = blockIdx.x;
  const std::uint32_t part = pass.parts.take_digit(batch);
  const std::uint32_t vector = pass.vectors.take_digit(batch);

  const T* const x = data.source + batch * pass.x_strides.batch + vector * pass.x_strides.vector;
  KRONKIT_NO_UNROLL
  for (auto i = static_cast<int>(threadIdx.x); i < pass.x_length; i += static_cast<int>(blockDim.x)) {
    tile::fetch_element(input + i, x + i * pass.x_strides.element);
  }
  stage_factors(pass, data, batch, part, scales);

  KRONKIT_NO_UNROLL
  for (int s = 0; s + 1 < pass.steps.size; ++s) {
    const small_step step = pass.steps[s];
    __syncthreads();
    KRONKIT_NO_UNROLL
    for (unsigned i = threadIdx.x; i < unsigned{step.rest} * step.out; i += blockDim.x) {
      output[i] = convert<T>(result_of(step, input, i));
    }
    T* const spent = input;
    input = output;
    output = spent;
  }

  std::uint32_t span = part;
  const small_step& last = pass.steps[pass.steps.size - 1];
  const unsigned first_result = pass.last_parts.take_digit(span) * last.rest * last.out;
  const unsigned results = smaller(unsigned{last.rest} * last.out, pass.y_span - first_result);
  T* const y = data.target + batch * pass.y_strides.batch + vector * pass.y_strides.vector +
               (span * pass.y_span + first_result) * pass.y_strides.element;
  __syncthreads();
  KRONKIT_NO_UNROLL
  for (unsigned i = threadIdx.x; i < results; i += blockDim.x) {
    T* const at = y + i * pass.y_strides.element;
    const T old = data.reads_target ? load_element(at) : T{};
    store_element(at, tile::epilogue(data, scales.last_multiplier, result_of(last, input, i), old));
  }
}

template <class T>
void launch(const config& chosen, const tile::operands<T>& data, const arch::queue& queue) {
  queue.launch(small_kernel<T>, chosen.shape, chosen.kernel, tile::shrunk<max_pass_leaves>(data));
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul::small
