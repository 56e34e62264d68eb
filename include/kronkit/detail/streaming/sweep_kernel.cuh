// Writes a product of broadcast factors in one pass; sweep.hpp defines lines, periods and the swept axis.
//
// A thread owns one 16-byte vector in each of several periods. It finds its elements' digits once, and multiplies up
// the factors that the swept axis leaves alone. A step then costs no division: only the loads of the moving factors,
// the multiplies and one vector store. The few elements at a line's ends that fill no vector are done one by one.
// Each element is read before it is written, and by the same thread, so the output may be a factor.
#pragma once

#include <kronkit/detail/arch/cache_hints.cuh>
#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/streaming/entry.hpp>
#include <kronkit/detail/streaming/plan.hpp>
#include <kronkit/detail/streaming/running_product.cuh>

#include <cstdint>

namespace kronkit::detail::streaming {

/// fast_divisor::quotient, spelled so that a divisor from a table still takes only two instructions.
KRONKIT_DEVICE std::uint32_t quotient_at(const digit& place, std::uint32_t element) {
  return __umulhi(2 * element, place.below.multiplier) >> place.below.shift;
}

KRONKIT_DEVICE std::uint32_t digit_of(const sweep_geometry& plan, int i, std::uint32_t element) {
  return quotient_at(plan.digits[i], element) - quotient_at(plan.digits[i + 1], element) * plan.digits[i].extent;
}

template <int Width>
KRONKIT_DEVICE void find_offsets(const sweep_geometry& plan, const factor_plan& factor, std::uint32_t first,
                                 std::uint32_t (&offsets)[Width]) {
  KRONKIT_UNROLL
  for (int e = 0; e < Width; ++e) {
    offsets[e] = (first + e) * factor.unit_weight;
  }
  KRONKIT_NO_UNROLL
  for (int i = 0; i < factor.term_count; ++i) {
    KRONKIT_UNROLL
    for (int e = 0; e < Width; ++e) {
      offsets[e] += quotient_at(plan.digits[factor.digits[i]], first + e) * factor.weights[i];
    }
  }
}

/// In each round of blocks, the first few fetch what a later round will read.
KRONKIT_DEVICE void fetch_ahead(const read_ahead& ahead) {
  std::uint32_t round = blockIdx.x + ahead.lead;
  const std::uint32_t turn = ahead.round_blocks.take_digit(round);
  if (turn >= fetching_blocks || threadIdx.x != 0) {
    return;
  }
  const index_t piece = index_t{round} * fetching_blocks + turn;
  KRONKIT_NO_UNROLL
  for (int i = 0; i < ahead.count; ++i) {
    const read_ahead::stream& stream = ahead.streams[i];
    const index_t first = piece * stream.piece_256ths / 256;
    const index_t end = smaller((piece + 1) * stream.piece_256ths / 256, stream.vectors);
    if (first < end) {
      arch::prefetch_range(stream.data + first * vector_bytes,
                           static_cast<std::uint32_t>((end - first) * vector_bytes));
    }
  }
}

/// Which of a thread's neighbouring elements are structural zeros, at each step.
template <int Width, bool Masked>
class zero_pattern {
 public:
  template <class Plan>
  KRONKIT_DEVICE zero_pattern(const Plan& plan, std::uint32_t first, int moving_gap) : step_(plan.gap_step) {
    KRONKIT_NO_UNROLL
    for (int f = 0; Masked && f < plan.factor_count; ++f) {
      const factor_plan& factor = plan.factors[f];
      if (!factor.has_gap()) {
        continue;
      }
      KRONKIT_UNROLL
      for (int e = 0; e < Width; ++e) {
        const std::uint32_t gap =
            factor.gap + digit_of(plan, factor.row_digit, first + e) - digit_of(plan, factor.col_digit, first + e);
        if (gap != 0 && gaps_[e] != never_closes) {
          gaps_[e] = f == moving_gap ? gap : never_closes;
        }
      }
    }
  }

  /// Whether the element is a structural zero at every step.
  [[nodiscard]] KRONKIT_DEVICE bool stays_zero(int e) const { return Masked && gaps_[e] == never_closes; }
  [[nodiscard]] KRONKIT_DEVICE bool is_zero(int e, std::uint32_t step) const {
    return Masked && gaps_[e] + step * step_ != 0;
  }

 private:
  static constexpr std::uint32_t never_closes = 1U << 31U;

  std::uint32_t gaps_[Width] = {};
  std::uint32_t step_;
};

/// `result` times the factors from `first_factor` on, for the elements from `first` on.
template <class T, class Plan, class Product, int Width, bool Masked>
KRONKIT_DEVICE Product times_fixed(const Plan& plan, Product result, int first_factor, std::uint32_t first,
                                   const zero_pattern<Width, Masked>& zeros) {
  KRONKIT_NO_UNROLL
  for (int f = first_factor; f < plan.factor_count; ++f) {
    const factor_plan& factor = plan.factors[f];
    if (factor.data == nullptr) {
      continue;
    }
    std::uint32_t offsets[Width];
    find_offsets(plan, factor, first, offsets);
    aligned_vector<T, Width> entries;
    KRONKIT_UNROLL
    for (int e = 0; e < Width; ++e) {
      entries[e] = zeros.stays_zero(e) ? T{} : load_entry<T>(factor.data, offsets[e], factor.real, false);
    }
    result.multiply(entries, factor.conjugate, false);
  }
  return result;
}

/// A thread's entries of a factor that changes from step to step.
template <class Policy, int Unroll>
class moving_factor {
  using T = typename Policy::element;
  static constexpr int width = Policy::width;

 public:
  KRONKIT_DEVICE void locate(const sweep_plan<Policy::capacity>& plan, int f, std::uint32_t first) {
    const factor_plan& factor = plan.factors[f];
    find_offsets(plan, factor, first, offsets_);
    is_wide_ = !Policy::masked && !(is_complex_v<T> && factor.real) && plan.entry_steps[f] % width == 0 &&
               (reinterpret_cast<std::uintptr_t>(factor.data) + offsets_[0] * sizeof(T)) % vector_bytes == 0;
    KRONKIT_UNROLL
    for (int e = 1; e < width; ++e) {
      is_wide_ = is_wide_ && offsets_[e] == offsets_[0] + e;
    }
  }

  /// Starts the loads of several steps, and uses none of them, so that all are in flight together.
  KRONKIT_DEVICE void load(const sweep_plan<Policy::capacity>& plan, int f, const std::uint32_t (&steps)[Unroll],
                           const zero_pattern<width, Policy::masked>& zeros) {
    const factor_plan& factor = plan.factors[f];
    if (is_wide_) {
      KRONKIT_UNROLL
      for (int u = 0; u < Unroll; ++u) {
        entries[u] = aligned_vector<T>::load(static_cast<const T*>(factor.data) +
                                             (offsets_[0] + steps[u] * plan.entry_steps[f]));
      }
    } else if (is_complex_v<T> && factor.real) {
      gather<real_t<T>>(factor.data, plan.entry_steps[f], steps, zeros);
    } else {
      gather<T>(factor.data, plan.entry_steps[f], steps, zeros);
    }
  }

  aligned_vector<T> entries[Unroll];

 private:
  template <class Stored>
  KRONKIT_DEVICE void gather(const void* data, std::uint32_t entry_step, const std::uint32_t (&steps)[Unroll],
                             const zero_pattern<width, Policy::masked>& zeros) {
    KRONKIT_UNROLL
    for (int u = 0; u < Unroll; ++u) {
      KRONKIT_UNROLL
      for (int e = 0; e < width; ++e) {
        const std::uint32_t offset = offsets_[e] + steps[u] * entry_step;
        entries[u][e] =
            zeros.is_zero(e, steps[u]) ? T{} : convert<T>(load_element(static_cast<const Stored*>(data) + offset));
      }
    }
  }

  std::uint32_t offsets_[width];
  bool is_wide_;
};

template <class T>
KRONKIT_DEVICE void write_vector(const sweep_geometry& plan, T* line, std::uint32_t position,
                                 const aligned_vector<T>& values) {
  if (plan.stores == store_kind::elements) {
    KRONKIT_UNROLL
    for (int e = 0; e < aligned_vector<T>::size; ++e) {
      store_element(line + (position + e) * plan.digits[0].output_stride, values[e]);
    }
  } else if (plan.stores == store_kind::vectors) {
    values.store(line + position);
  } else {
    arch::store_evicted(line + position, values);
  }
}

/// Writes `step_count` vectors of a line, the first at `position`, which is element number `first`. It stops where its
/// Product is not sound, and returns how many it wrote.
template <class Policy, class Product, int Unroll, class T>
KRONKIT_DEVICE std::uint32_t sweep_vectors(const sweep_plan<Policy::capacity>& plan, const scale<T>& alpha, T* line,
                                           std::uint32_t position, std::uint32_t first, std::uint32_t step_count) {
  const auto is_used = [&](int f) { return !Policy::masked || f < plan.moving_count; };
  const zero_pattern<Policy::width, Policy::masked> zeros(plan, first, plan.moving_gap);
  moving_factor<Policy, Unroll> moving[Policy::moving];
  KRONKIT_UNROLL
  for (int f = 0; f < Policy::moving; ++f) {
    moving[f].locate(plan, f, first);
  }
  const Product fixed = times_fixed<T>(plan, Product(alpha), plan.moving_count, first, zeros);
  if (KRONKIT_RARELY(!fixed.is_sound())) {
    return 0;
  }

  KRONKIT_NO_UNROLL
  for (std::uint32_t done = 0; done < step_count; done += Unroll) {
    std::uint32_t steps[Unroll];  // Past the end, the last step is loaded again but not stored.
    KRONKIT_UNROLL
    for (int u = 0; u < Unroll; ++u) {
      steps[u] = smaller(done + u, step_count - 1);
    }
    KRONKIT_UNROLL
    for (int f = 0; f < Policy::moving && is_used(f); ++f) {
      moving[f].load(plan, f, steps, zeros);
    }
    KRONKIT_UNROLL
    for (int u = 0; u < Unroll && done + u < step_count; ++u) {
      auto result = fixed;
      KRONKIT_UNROLL
      for (int f = 0; f < Policy::moving && is_used(f); ++f) {
        result.multiply(moving[f].entries[u], plan.factors[f].conjugate, f + 1 == Policy::moving || !is_used(f + 1));
      }
      if (KRONKIT_RARELY(!result.is_sound())) {
        return done + u;
      }
      aligned_vector<T> values;
      KRONKIT_UNROLL
      for (int e = 0; e < Policy::width; ++e) {
        values[e] = zeros.is_zero(e, steps[u]) ? T{} : convert<T>(result[e]);
      }
      write_vector(plan, line, position + steps[u] * plan.period.divisor, values);
    }
  }
  return step_count;
}

/// Plainly as far as that is sound, and the rest with exponents. What is not yet written can be read again.
template <class Policy, class T>
KRONKIT_DEVICE void write_vectors(const sweep_plan<Policy::capacity>& plan, const scale<T>& alpha, T* line,
                                  std::uint32_t position, std::uint32_t first, std::uint32_t step_count) {
  using plain = plain_product<T, Policy::width, Policy::watched>;
  [[maybe_unused]] const std::uint32_t done =
      sweep_vectors<Policy, plain, Policy::unroll>(plan, alpha, line, position, first, step_count);
  if constexpr (Policy::watched) {
    if (KRONKIT_RARELY(done < step_count)) {
      const std::uint32_t skipped = done * plan.period.divisor;
      sweep_vectors<Policy, scaled_product<T, Policy::width>, 1>(plan, alpha, line, position + skipped, first + skipped,
                                                                 step_count - done);
    }
  }
}

template <class Policy, class T>
KRONKIT_DEVICE T single_element(const sweep_plan<Policy::capacity>& plan, const scale<T>& alpha,
                                std::uint32_t element) {
  const zero_pattern<1, Policy::masked> zeros(plan, element, -1);
  const auto multiply_up = [&](auto product) { return times_fixed<T>(plan, product, 0, element, zeros); };
  return zeros.stays_zero(0) ? T{} : convert<T>(product_in_range<Policy::watched>(alpha, multiply_up));
}

inline namespace KRONKIT_TARGET {

template <class Policy, class T = typename Policy::element>
__global__ void __launch_bounds__(block_threads)
    sweep_kernel(const __grid_constant__ sweep_plan<Policy::capacity> plan, const scale<T> alpha) {
  if (plan.ahead.count > 0) {
    fetch_ahead(plan.ahead);
  }

  // Which line, and which of its threads?
  std::uint32_t number = blockIdx.x * block_threads + threadIdx.x;
  std::uint32_t thread = plan.piece.take_digit(number);
  const std::uint32_t line_start = plan.lines.take_digit(number) * plan.line_length;
  thread += number * plan.piece.divisor;
  if (thread >= plan.line_threads) {
    return;
  }
  T* line = static_cast<T*>(plan.output);
  KRONKIT_NO_UNROLL
  for (int i = plan.line_digits; i < plan.digit_count; ++i) {
    line += digit_of(plan, i, line_start) * plan.digits[i].output_stride;
  }

  // Whole vectors cover the line from `head` to `tail`.
  const auto address = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(line) / sizeof(T));
  const std::uint32_t head = smaller((0 - address) & (plan.alignment - 1), plan.line_length);
  const std::uint32_t tail = plan.line_length - (plan.line_length - head) % Policy::width;

  KRONKIT_NO_UNROLL
  for (std::uint32_t i = thread; i < head + (plan.line_length - tail); i += plan.line_threads) {
    const std::uint32_t position = i < head ? i : tail + (i - head);
    store_element(line + position * plan.digits[0].output_stride,
                  single_element<Policy>(plan, alpha, line_start + position));
  }

  std::uint32_t relay = thread;
  std::uint32_t position = head + plan.period_vectors.take_digit(relay) * Policy::width;
  position += relay * plan.steps * plan.period.divisor;
  if (position < tail) {
    const std::uint32_t steps = smaller(plan.period.quotient(tail - position - 1) + 1, plan.steps);
    write_vectors<Policy>(plan, alpha, line, position, line_start + position, steps);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::streaming
