// What the small kernel proposes. It takes only a whole call, of dense factors on the one long index of X and Y.
#pragma once

#include <kronkit/detail/kron_matmul/plan/pass.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul::small {

inline constexpr int max_length = 8192;
inline constexpr int max_shared_bytes = 48 * 1024;
inline constexpr int max_threads = 512;

/// The terms of a sum whose loads are in flight together.
inline constexpr int unrolled_k = 8;

/// Turns a vector [in, rest] into [rest, out], so that the next factor's index is the slowest.
struct small_step {
  std::uint32_t out_reciprocal;  ///< 2^31 / out, rounded up.
  std::uint16_t out;             ///< How many of its outputs a block has.
  std::uint16_t in;
  std::uint16_t rest;
  std::uint16_t factor_offset;  ///< In entries.
  std::uint16_t parts;          ///< Blocks that share out its outputs,
  std::uint16_t part_stride;    ///< and how far apart their numbers are.

  /// Returns n % out and leaves the quotient in n, for n below 2^16. It is a shorter fast_divisor.
  KRONKIT_HOST_DEVICE std::uint32_t take_output(std::uint32_t& n) const {
    const auto quotient = static_cast<std::uint32_t>(std::uint64_t{2 * n} * out_reciprocal >> 32U);
    const std::uint32_t output = n - quotient * out;
    n = quotient;
    return output;
  }
};

struct parameters {
  struct strides {
    index_t element;
    index_t vector;
    index_t batch;
  };

  strides x_strides;
  strides y_strides;
  fast_divisor parts;  ///< The digits of a block's number: the part of a vector, the vector, and then the batch.
  fast_divisor vectors;
  fast_divisor last_parts;  ///< Of the last factor that is shared out. They may be uneven.
  unsigned y_span;          ///< The results of those parts together.
  fast_divisor warps_each;  ///< That stage one factor.
  int x_length;
  int buffer_offsets[2];  ///< In bytes.
  fixed_list<small_step, max_pass_leaves> steps;
};

struct config : proposal {
  static constexpr std::string_view name = "small";

  parameters kernel;

  static std::optional<config> propose(const request& step, const target& card) {
    std::optional<config> made;
    if (is_whole_call(step) && !made.emplace().lay_out(step, card)) {
      made.reset();
    }
    return made;
  }

  [[nodiscard]] std::string describe() const {
    return std::to_string(kernel.x_length) + " in " + std::to_string(kernel.parts.divisor) + " parts";
  }

 private:
  /// Of one block.
  struct amounts {
    index_t longest = 0;  ///< Of its results, over all steps.
    index_t results = 0;
    index_t entries = 0;
    index_t multiply_adds = 0;
  };

  static bool is_whole_call(const request& step) {
    const problem& job = step.job;
    int leaves = 0;
    for (const mode* m : step.dense) {
      leaves += m->leaves;
    }
    return !job.is_grid && !job.is_sum && leaves > 0 && leaves == job.leaf_count && step.source == buffer::x &&
           step.target == buffer::y && larger(job.indices[0].x_extent, job.indices[0].y_extent) <= max_length &&
           job.indices[1].y_extent * job.indices[2].y_extent <= INT32_MAX;
  }

  /// Idle multiprocessors each take some outputs of the first factors, in up to `most_parts` parts of a vector.
  amounts add_steps(const problem& job, index_t most_parts) {
    const auto narrow = [](index_t n) { return static_cast<std::uint16_t>(n); };  // What it cuts is refused later.
    amounts each;
    index_t parts = 1;
    index_t length = job.indices[0].x_extent;
    kernel.y_span = static_cast<unsigned>(job.indices[0].y_extent);
    for (int i = 0; i < job.leaf_count; ++i) {
      const leaf factor = job.acting(i);
      const index_t out = ceil_div(factor.rows, most_parts);
      const index_t own_parts = ceil_div(factor.rows, out);
      if (own_parts > 1) {
        kernel.y_span = static_cast<unsigned>(job.indices[0].y_extent / parts);
        kernel.last_parts = fast_divisor(own_parts);
      }
      parts *= own_parts;
      most_parts = out == 1 ? most_parts / own_parts : 1;
      const index_t rest = length / factor.cols;
      kernel.steps.push_back({ceil_div(1U << 31U, static_cast<unsigned>(out)), narrow(out), narrow(factor.cols),
                              narrow(rest), narrow(each.entries), narrow(own_parts), 1});
      order.push_back({i, 1});
      length = rest * out;
      each = {larger(each.longest, length), each.results + length, each.entries + out * factor.cols,
              each.multiply_adds + length * factor.cols};
    }
    for (int i = kernel.steps.size - 1; i > 0; --i) {
      kernel.steps[i - 1].part_stride = narrow(index_t{kernel.steps[i].part_stride} * kernel.steps[i].parts);
    }
    kernel.parts = fast_divisor(parts);
    return each;
  }

  /// Returns whether a block has room.
  bool lay_out(const request& step, const target& card) {
    const view_index& acted = step.job.indices[0];
    const view_index& other = step.job.indices[1];
    const view_index& batch = step.job.indices[2];
    const index_t vectors = other.y_extent * batch.y_extent;
    // In place, one part would overwrite another's input.
    const amounts each = add_steps(step.job, step.in_place ? 1 : larger<index_t>(1, card.multiprocessors / vectors));
    const index_t first_buffer = tile::scaling_bytes + each.entries * card.scalar_bytes();
    const index_t second_buffer = first_buffer + larger(acted.x_extent, each.longest) * card.element_bytes;
    const index_t shared_bytes = second_buffer + each.longest * card.element_bytes;
    if (each.longest > max_length || shared_bytes > max_shared_bytes) {
      return false;
    }

    kernel.x_strides = {acted.x_stride, other.x_stride, batch.x_stride};
    kernel.y_strides = {acted.y_stride, other.y_stride, batch.y_stride};
    kernel.vectors = fast_divisor(other.y_extent);
    kernel.x_length = static_cast<int>(acted.x_extent);
    kernel.buffer_offsets[0] = static_cast<int>(first_buffer);
    kernel.buffer_offsets[1] = static_cast<int>(second_buffer);
    // Every factor is staged by warps of its own.
    const auto wanted = larger<index_t>(kernel.steps.size, ceil_div(larger(each.longest, each.entries / 4), warp_size));
    const auto warps = static_cast<int>(smaller<index_t>(wanted, max_threads / warp_size));
    kernel.warps_each = fast_divisor(warps / kernel.steps.size);
    shape = {vectors * kernel.parts.divisor, warps * warp_size, static_cast<int>(shared_bytes)};
    works_in_place = step.in_place;
    count_work(step, card, each);
    return true;
  }

  void count_work(const request& step, const target& card, const amounts& each) {
    const auto blocks = static_cast<double>(ceil_div(shape.blocks, card.multiprocessors));
    const int resident = smaller(card.blocks_that_fit(shape.shared_bytes), smaller(32, 1536 / shape.threads));
    const auto moved = [&](index_t elements, index_t stride) {
      return static_cast<double>(elements) *
             (stride > 1 ? larger<int>(card.element_bytes, sector_bytes) : card.element_bytes);
    };
    const double bytes = (step.elements_in() + step.elements_out()) * card.element_bytes;
    const auto multiply_adds = static_cast<double>(each.multiply_adds);
    cost.start = card.rates->launch_clocks;
    const double waves = std::ceil(blocks / resident);
    cost.latency = waves * card.rates->memory_latency * (1 + 0.15 * kernel.steps.size);
    for (const small_step& of : kernel.steps) {
      const int fetches = ceil_div(of.in * of.out, static_cast<int>(kernel.warps_each.divisor) * warp_size);
      cost.exposed += waves * (10.0 * of.in * ceil_div(of.rest * of.out, shape.threads) + 20.0 * fetches);
    }
    cost.dram = card.miss_rate(bytes) * bytes / card.multiprocessors / card.rates->dram_bytes;
    cost.l2 = blocks *
              (moved(kernel.x_length, kernel.x_strides.element) + moved(each.entries, 1) +
               moved(step.job.indices[0].y_extent / kernel.parts.divisor, kernel.y_strides.element)) /
              card.rates->l2_bytes;
    // Each multiply-add reads two operands from shared memory.
    cost.math = blocks * multiply_adds * 2 * card.scalar_bytes() / bank_row_bytes;
    cost.access = blocks * (static_cast<double>(each.results + each.entries) / 4 + 3.0 * shape.threads);
  }
};

}  // namespace kronkit::detail::kron_matmul::small
