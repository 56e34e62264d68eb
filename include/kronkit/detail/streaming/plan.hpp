// From a simplified product and its sweep to the parameters of one launch. Plain C++.
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/streaming/product.hpp>
#include <kronkit/detail/streaming/sweep.hpp>
#include <kronkit/detail/streaming/tuning.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::streaming {

/// Every axis has an extent of two or more. Two more digits, of extent 1, close the list.
inline constexpr int max_digits = 32;
static_assert(max_launch_offset <= index_t{1} << (max_digits - 2));

struct digit {
  fast_divisor below;  ///< The product of the lower digits' extents.
  std::uint32_t extent = 1;
  std::uint32_t output_stride = 0;
};

/// A factor follows at most three axes that are not neighbours, and each gives two terms.
inline constexpr int max_terms = 6;

/// Digit i of element n is q(i) - extent * q(i + 1), where q(i) = n / below. Collecting terms, an entry's offset is a
/// weighted sum of such quotients, modulo 2^32. That halves the arithmetic, and q(0) = n needs no division.
struct factor_plan {
  const void* data = nullptr;
  std::uint32_t unit_weight = 0;
  std::uint32_t weights[max_terms] = {};
  std::uint8_t digits[max_terms] = {};
  std::uint8_t term_count = 0;
  std::uint8_t row_digit = 0;
  std::uint8_t col_digit = 0;
  bool real = true;
  bool conjugate = false;
  std::uint32_t gap = 0;  ///< Gaps wrap around, since only zero matters.

  [[nodiscard]] KRONKIT_HOST_DEVICE bool has_gap() const { return gap != 0 || row_digit != col_digit; }
};

/// The factors that the blocks read from front to back, and that are fetched into L2 ahead of them.
struct read_ahead {
  struct stream {
    const std::byte* data = nullptr;
    index_t vectors = 0;
    index_t piece_256ths = 0;  ///< What one block fetches, in 256ths of a 16-byte vector.
  };

  int count = 0;
  std::uint32_t lead = 0;        ///< In blocks.
  fast_divisor round_blocks{1};  ///< So many blocks are served by one burst.
  stream streams[max_moving];
};

enum class store_kind : std::uint8_t {
  elements,
  vectors,
  evicted_vectors,  ///< They leave L2 first, and so do not push out the inputs.
};

/// All of a plan but its factors.
struct sweep_geometry {
  void* output = nullptr;
  store_kind stores = store_kind::elements;
  std::uint32_t alignment = 1;  ///< In elements. A line's 16-byte vectors start at its first such boundary.
  std::uint32_t line_length = 0;
  std::uint32_t steps = 1;  ///< Of each thread.
  std::uint32_t line_threads = 0;
  fast_divisor period;
  fast_divisor period_vectors;
  fast_divisor lines;
  fast_divisor piece;  ///< So many neighbouring threads share a line, before the next take the same part of the next.

  int factor_count = 0;
  bool masked = false;                         ///< Whether any factor has a gap.
  int moving_count = 0;                        ///< The first factors, whose entries change from step to step,
  std::uint32_t entry_steps[max_moving] = {};  ///< and by how much their offsets do.
  int moving_gap = -1;                         ///< The factor whose gap changes,
  std::uint32_t gap_step = 0;                  ///< and by how much.

  read_ahead ahead;

  int line_digits = 0;
  int digit_count = 0;
  digit digits[max_digits];

  [[nodiscard]] index_t blocks() const {
    return ceil_div(index_t{lines.divisor} * round_up(line_threads, piece.divisor), block_threads);
  }
};

template <int Capacity>
struct sweep_plan : sweep_geometry {
  factor_plan factors[Capacity];
};
using full_plan = sweep_plan<max_factors>;

inline void plan_digits(const product& job, const sweep& chosen, sweep_geometry& plan) {
  plan.line_digits = chosen.axis + 1;
  plan.digit_count = job.axis_count();
  index_t below = 1;
  for (int i = 0; i < plan.digit_count; ++i) {
    const axis& each = job.axes[i];
    plan.digits[i] = {fast_divisor(below), static_cast<std::uint32_t>(each.extent),
                      static_cast<std::uint32_t>(each.output_stride)};
    below *= each.extent;
  }
  plan.digits[plan.digit_count] = plan.digits[plan.digit_count + 1] = {fast_divisor(below)};
}

inline factor_plan plan_factor(const product& job, int f) {
  const source& from = job.factors[f];
  factor_plan made{from.data, static_cast<std::uint32_t>(job.axes[0].stride[f])};
  made.gap = static_cast<std::uint32_t>(from.gap);
  made.row_digit = made.col_digit = static_cast<std::uint8_t>(job.axis_count());
  made.real = from.real;
  made.conjugate = from.conjugate;
  for (int i = 0; i < job.axis_count(); ++i) {
    const axis& each = job.axes[i];
    const index_t weight = i == 0 ? 0 : each.stride[f] - job.axes[i - 1].stride[f] * job.axes[i - 1].extent;
    if (weight != 0) {
      made.weights[made.term_count] = static_cast<std::uint32_t>(weight);
      made.digits[made.term_count++] = static_cast<std::uint8_t>(i);
    }
    if (each.gap_factor == f) {
      (each.gap_sign > 0 ? made.row_digit : made.col_digit) = static_cast<std::uint8_t>(i);
    }
  }
  return made;
}

/// Lists the moving factors first.
inline void plan_factors(const product& job, const sweep& chosen, full_plan& plan) {
  const axis& swept = job.axes[chosen.axis];
  const bool steps = can_step(job, chosen.axis);
  for (const bool moving : {true, false}) {
    for (int f = 0; f < job.factor_count(); ++f) {
      if (moving != (steps && is_moving(job, chosen.axis, f))) {
        continue;
      }
      if (moving) {
        plan.entry_steps[plan.moving_count++] = static_cast<std::uint32_t>(chosen.stride * swept.stride[f]);
      }
      if (steps && swept.gap_factor == f) {
        plan.moving_gap = plan.factor_count;
        plan.gap_step = static_cast<std::uint32_t>(chosen.stride * swept.gap_sign);
      }
      const factor_plan& made = plan.factors[plan.factor_count++] = plan_factor(job, f);
      plan.masked = plan.masked || made.has_gap();
    }
  }
}

/// Whether a factor is read at every step, and is too large to stay in an L2 that the output passes through.
inline bool is_streamed(const product& job, const sweep& chosen, int f, const card& device) {
  return is_moving(job, chosen.axis, f) && job.factor_bytes(f) > device.l2_bytes / 64;
}

inline bool lines_share_a_stream(const product& job, const sweep& chosen, const card& device) {
  for (int f = 0; f < job.factor_count(); ++f) {
    for (int i = chosen.axis + 1; i < job.axis_count(); ++i) {
      if (job.axes[i].stride[f] == 0 && is_streamed(job, chosen, f, device)) {
        return true;
      }
    }
  }
  return false;
}

/// Reads that trickle in among many writes cost the memory far more than their bytes, so they are gathered into bursts.
/// That takes a factor whose slices along the swept axis are packed, and lines that advance together.
inline read_ahead plan_read_ahead(const product& job, const sweep& chosen, index_t blocks, const card& device) {
  const axis& swept = job.axes[chosen.axis];
  const index_t relay_blocks = blocks / chosen.relays;  // They read the same slices, all at once.
  const index_t round_blocks = 12 * job.input_bytes() < job.output_bytes() ? long_round_blocks : short_round_blocks;
  read_ahead made;
  if (relay_blocks > long_round_blocks || !can_step(job, chosen.axis)) {
    return made;
  }
  made.lead = static_cast<std::uint32_t>(lead_blocks + relay_blocks);
  made.round_blocks = fast_divisor(round_blocks);
  for (int f = 0; f < job.factor_count(); ++f) {
    const index_t slice_bytes = swept.stride[f] * job.entry_bytes(f);
    if (is_streamed(job, chosen, f, device) && job.is_packed(f) && slice_bytes * swept.extent == job.factor_bytes(f)) {
      const auto* data = static_cast<const std::byte*>(job.factors[f].data);
      const auto unaligned = static_cast<index_t>((0 - reinterpret_cast<std::uintptr_t>(data)) % vector_bytes);
      const index_t swept_vectors = slice_bytes * chosen.stride * chosen.steps * chosen.relays / vector_bytes;
      made.streams[made.count++] = {data + unaligned, (job.factor_bytes(f) - unaligned) / vector_bytes,
                                    256 * swept_vectors * round_blocks / (fetching_blocks * blocks)};
    }
  }
  return made;
}

inline full_plan plan_sweep(const product& job, const card& device) {
  const sweep chosen = choose_sweep(job, device);
  const bool mostly_writes = job.output_bytes() > device.l2_bytes && job.output_bytes() >= 3 * job.input_bytes();
  full_plan plan;
  plan.output = job.output;
  if (job.axes[0].output_stride == 1 && is_aligned(job.output, job.element_bytes)) {
    plan.stores = mostly_writes ? store_kind::evicted_vectors : store_kind::vectors;
    plan.alignment = static_cast<std::uint32_t>(chosen.alignment);
  }
  plan.line_length = static_cast<std::uint32_t>(chosen.line_length);
  plan.steps = static_cast<std::uint32_t>(chosen.steps);
  plan.period = fast_divisor(chosen.period);
  plan.period_vectors = fast_divisor(chosen.period / job.vector_width());
  plan.line_threads = static_cast<std::uint32_t>(plan.period_vectors.divisor * chosen.relays);
  plan.lines = fast_divisor(job.element_count() / chosen.line_length);

  // Lines that advance side by side fetch their common entries from memory once. Short ones would idle many threads.
  const bool side_by_side = plan.line_threads >= 16 * side_by_side_threads && lines_share_a_stream(job, chosen, device);
  plan.piece = fast_divisor(side_by_side ? side_by_side_threads : plan.line_threads);
  if (mostly_writes && (side_by_side || plan.lines.divisor == 1)) {
    plan.ahead = plan_read_ahead(job, chosen, plan.blocks(), device);
  }
  plan_digits(job, chosen, plan);
  plan_factors(job, chosen, plan);
  return plan;
}

}  // namespace kronkit::detail::streaming
