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
  const unsigned first_output = take_small_digit(part, step.parts) * step.out;
  KRONKIT_NO_UNROLL
  for (unsigned entry = first; entry < unsigned{step.in} * step.out; entry += pass.threads_each.divisor) {
    std::uint32_t k = entry;
    const std::uint32_t n = smaller(first_output + step.take_output(k), step.all_out - 1U);
    fetch_entry(shared + step.factor_offset + entry, step.data,
                batch * step.batch_stride + index_t{n} * step.out_stride + index_t{k} * step.in_stride, step.real);
  }
}

/// Result `i` of one factor on the vector in `input`. A branch takes as long as a load, so there are few.
template <class T>
KRONKIT_DEVICE accumulator_t<T> small_result(const small_step& step, const T* factor, const T* input, std::uint32_t i) {
  using scalar = accumulator_t<T>;
  factor += step.take_output(i);
  input += i;
  scalar sum{};
  const auto add_term = [&](int k) {
    sum = multiply_add(conjugate_if(step.conjugate, convert<scalar>(factor[k * step.out])),
                       convert<scalar>(input[k * step.rest]), sum);
  };
  int k = 0;
  KRONKIT_NO_UNROLL
  for (; k + small_depth <= step.in; k += small_depth) {
    KRONKIT_UNROLL
    for (int j = 0; j < small_depth; ++j) {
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
  arch::cp_async_commit();

  std::uint32_t stretch = part;
  const small_step& last = pass.steps[pass.steps.size - 1];
  const unsigned first_result = pass.last_parts.take_digit(stretch) * last.rest * last.out;
  const unsigned results = smaller(unsigned{last.rest} * last.out, pass.y_stretch - first_result);
  T* const y = data.target + batch * pass.y_strides.batch + vector * pass.y_strides.vector +
               (stretch * pass.y_stretch + first_result) * pass.y_strides.element;
  arch::cp_async_wait<0>();

  KRONKIT_NO_UNROLL
  for (int s = 0; s + 1 < pass.steps.size; ++s) {
    const small_step step = pass.steps[s];
    __syncthreads();
    KRONKIT_NO_UNROLL
    for (unsigned i = threadIdx.x; i < unsigned{step.rest} * step.out; i += blockDim.x) {
      output[i] = convert<T>(small_result(step, shared + step.factor_offset, input, i));
    }
    T* const spent = input;
    input = output;
    output = spent;
  }
  __syncthreads();
  KRONKIT_NO_UNROLL
  for (unsigned i = threadIdx.x; i < results; i += blockDim.x) {
    T* const at = y + i * pass.y_strides.element;
    const scalar old = pass.reads_target ? convert<scalar>(load_element(at)) : scalar{};
    const scalar sum = conjugate_if(pass.conjugate, small_result(last, shared + last.factor_offset, input, i));
    store_element(at, convert<T>(multiply_add(data.beta, old, data.alpha * sum)));
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
