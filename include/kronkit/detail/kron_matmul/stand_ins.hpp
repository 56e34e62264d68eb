// What the strip and odd kernels both ask of a pass, before one of them stands in for the fused kernel.
#pragma once

#include <kronkit/detail/kron_matmul/modes.hpp>
#include <kronkit/detail/kron_matmul/parameters.hpp>

#include <cstdint>

namespace kronkit::detail::factorwise {

/// Whether the pass is a product of dense factors that the batch shares, on the kind of card that both are tuned for.
inline bool allows_stand_in(const machine& card, const mode_list& modes, const pass& step) {
  bool plain = card.unit == unit_kind::fp64 && !step.is_sum;
  for (const mode& m : modes) {
    plain = plain && ((m.bit & step.applies) == 0 || (m.kind == leaf_kind::dense && !m.batched));
  }
  return plain;
}

/// The axes of a pass's factors. Each value of all their indices is a plane.
struct factor_axes {
  fixed_list<const axis*, max_pass_leaves> axes;
  index_t planes_in = 1;

  explicit factor_axes(const axis_list& all) {
    for (const axis& a : all) {
      if (a.factor != nullptr) {
        axes.push_back(&a);
        planes_in *= a.in;
      }
    }
  }

  /// Whether one 32-bit pitch leads from each plane to the next, in either buffer.
  [[nodiscard]] bool are_evenly_spaced() const {
    bool even = larger(axes[0]->source_stride, axes[0]->target_stride) <= UINT32_MAX;
    for (int s = 1; even && s < axes.size; ++s) {
      even = axes[s]->source_stride == axes[s - 1]->source_stride * axes[s - 1]->in &&
             axes[s]->target_stride == axes[s - 1]->target_stride * axes[s - 1]->out;
    }
    return even;
  }
};

/// Whether the last strip of so many rows wastes little.
inline bool fills_strips(index_t rows, int width) { return round_up(rows, width) - rows <= rows / 8; }

/// Numbers all that the factors leave alone. If that includes the first axis, it goes in strips of `width`.
inline void add_strips(const axis_list& axes, int width, grid& strips) {
  for (int i = 0; i < axes.size; ++i) {
    if (const axis& a = axes[i]; a.factor == nullptr) {
      const int step = i == 0 ? width : 1;
      strips.add(ceil_div(a.in, step), a.source_stride * step, a.target_stride * step, 0);
    }
  }
}

/// Whether each multiprocessor gets a tile, and 31 bits can number them.
inline bool suits_card(const machine& card, const grid& tiles) {
  return tiles.size >= card.multiprocessors && tiles.size <= INT32_MAX;
}

/// How far the planes of a strip lie apart, and how wide they are at the end of the first axis.
template <class Kernel>
void describe_planes(const axis_list& axes, const factor_axes& factors, int width, Kernel& kernel) {
  kernel.last_width = static_cast<int>((axes[0].in - 1) % width + 1);
  kernel.source_pitch = static_cast<unsigned>(factors.axes[0]->source_stride);
  kernel.target_pitch = static_cast<unsigned>(factors.axes[0]->target_stride);
}

}  // namespace kronkit::detail::factorwise
