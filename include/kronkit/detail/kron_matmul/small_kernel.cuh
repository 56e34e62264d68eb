// For calls so small that only latency counts: the shortest path from the launch to the last store.
//
// A block owns one vector of X, or if blocks are few, the part of its result that some outputs of the first factors
// give. It fetches the vector and all factors at once, and then passes the vector between two buffers in shared memory,
// one factor at a time, with a thread for each result.
#pragma once

#include <kronkit/detail/kron_matmul/factor_entries.cuh>
#include <kronkit/detail/kron_matmul/transfer.cuh>
#include <kronkit/detail/kron_matmul/tuning.hpp>

namespace kronkit::detail::factorwise {

/// Starts loading the factors, output index fastest. Each has its own warps, so that none waits for another.
template <class T>
KRONKIT_DEVICE void fetch_small_factors(const small_pass& pass, index_t batch, unsigned part, T* shared) {
  std::uint32_t number = threadIdx.x;
  const std::uint32_t first = pass.threads_each.take_digit(number);
  if (number >= static_cast<unsigned>(pass.steps.size)) {
    return;
  }
  const small_step& step = pass.steps[static_cast<int>(number)];
  take_small_digit(part, step.part_stride);
  const unsigned first_output = take_small_digit(part, step.parts) * step.out.divisor;
  KRONKIT_NO_UNROLL
  for (unsigned entry = first; entry < step.in * step.out.divisor; entry += pass.threads_each.divisor) {
    std::uint32_t k = entry;
    const std::uint32_t n = smaller(first_output + step.out.take_digit(k), step.all_out - 1U);
    fetch_entry(shared + step.factor_offset + entry, step.data,
                batch * step.batch_stride + n * step.out_stride + k * step.in_stride, step.real);
  }
}

/// Result `i` of one factor on the vector in `input`.
template <class T>
KRONKIT_DEVICE accumulator_t<T> small_result(const small_step& step, const T* factor, const T* input, std::uint32_t i) {
  using scalar = accumulator_t<T>;
  const std::uint32_t inner = step.inner.take_digit(i);
  factor += step.out.take_digit(i);
  input += i * step.in * step.inner.divisor + inner;
  scalar sum{};
  KRONKIT_UNROLL_BY(4)
  for (int k = 0; k < step.in; ++k, factor += step.out.divisor, input += step.inner.divisor) {
    sum = multiply_add(conjugate_if(step.conjugate, convert<scalar>(*factor)), convert<scalar>(*input), sum);
  }
  return sum;
}

inline namespace KRONKIT_TARGET {

template <class T>
__global__ void __launch_bounds__(max_small_threads)
    small_kernel(const operands<T> data, const __grid_constant__ small_pass pass) {
  using scalar = accumulator_t<T>;
  T* const shared = reinterpret_cast<T*>(arch::dynamic_shared());
  T* input = shared + pass.buffer_offsets[0];
  T* output = shared + pass.buffer_offsets[1];
  std::uint32_t batch = blockIdx.x;
  const std::uint32_t part = pass.parts.take_digit(batch);
  const std::uint32_t vector = pass.vectors.take_digit(batch);

  const T* const x = data.source + batch * pass.x_strides.batch + vector * pass.x_strides.vector;
  KRONKIT_NO_UNROLL
  for (auto i = static_cast<int>(threadIdx.x); i < pass.x_length; i += static_cast<int>(blockDim.x)) {
    fetch_element(input + i, x + i * pass.x_strides.element);
  }
  fetch_small_factors(pass, batch, part, shared);
  arch::commit_copies();
  arch::wait_for_copies<0>();

  std::uint32_t stretch = part;
  const std::uint32_t last_part = pass.last_parts.take_digit(stretch);
  T* const y = data.target + batch * pass.y_strides.batch + vector * pass.y_strides.vector +
               stretch * pass.y_stretch * pass.y_strides.element;
  KRONKIT_NO_UNROLL
  for (int s = 0; s < pass.steps.size; ++s) {
    const small_step& step = pass.steps[s];
    __syncthreads();
    KRONKIT_NO_UNROLL
    for (unsigned i = threadIdx.x; i < step.results; i += blockDim.x) {
      const scalar sum = small_result(step, shared + step.factor_offset, input, i);
      if (s + 1 < pass.steps.size) {
        output[i] = convert<T>(sum);
      } else if (const auto position = static_cast<int>(last_part * step.results + i); position < pass.y_stretch) {
        T* const at = y + position * pass.y_strides.element;
        const scalar old = pass.reads_target ? convert<scalar>(load_element(at)) : scalar{};
        store_element(at, convert<T>(multiply_add(data.beta, old, data.alpha * conjugate_if(pass.conjugate, sum))));
      }
    }
    T* const spent = input;
    input = output;
    output = spent;
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
