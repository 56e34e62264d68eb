// One trip through memory, as the planner asks the kernels for it; and what they answer.
#pragma once

#include <kronkit/detail/arch/launch_shape.hpp>
#include <kronkit/detail/kron_matmul/plan/modes.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace kronkit::detail::kron_matmul {

/// Spare buffers are packed in the order of the modes.
enum class buffer : std::uint8_t { spare_0, spare_1, spare_2, x, y };
inline constexpr int spare_buffers = 3;

// A pass has at most so many dense factors. They and its diagonals lie in runs of neighbouring modes, and each gap
// between two runs is an axis of its grid.
inline constexpr int max_pass_leaves = tile::max_tile_axes - 2;
inline constexpr int max_dense_runs = 5;
inline constexpr int max_diagonal_runs = 4;
static_assert((max_dense_runs + max_diagonal_runs + 1) + max_diagonal_runs + 2 <= tile::max_grid_axes);

/// target = [alpha] (the product or sum of some factors) source + [beta or 1] target.
struct pass {
  enum class old_values : std::uint8_t { dropped, times_beta, kept };

  mode_set applies = 0;
  mode_set applied = 0;  ///< By the passes before it.
  buffer source = buffer::x;
  buffer target = buffer::y;
  bool in_place = false;  ///< The kernel must allow the two to be the same memory.
  bool is_sum = false;
  int identities = 0;  ///< Terms of the sum that are the identity.
  bool ends_term = false;
  old_values old = old_values::dropped;

  [[nodiscard]] bool reads_target() const { return old != old_values::dropped; }
};

/// A mode, or several that a pass treats alike, with the extents and strides that it has in the two buffers.
struct axis {
  index_t in;
  index_t out;
  index_t source_stride;
  index_t target_stride;
  index_t diagonal_stride;  ///< In the joint index of the pass's diagonal factors.
  const mode* factor;       ///< Null unless the pass applies a dense factor here.
  bool selects_factors;     ///< The batch index, when this pass's factors differ through it.
};

using axis_list = fixed_list<axis, max_modes>;

/// Walks through the modes, and gives the stride of each in one buffer.
class stride_walk {
 public:
  stride_walk(const problem& job, buffer where) : job_(job), where_(where) {}

  index_t next(const mode& m, index_t extent) {
    if (m.index != index_ && (where_ == buffer::x || where_ == buffer::y)) {
      stride_ = where_ == buffer::x ? job_.indices[m.index].x_stride : job_.indices[m.index].y_stride;
    }
    index_ = m.index;
    return std::exchange(stride_, saturating_product(stride_, extent));
  }

 private:
  const problem& job_;
  buffer where_;
  int index_ = -1;
  index_t stride_ = 1;
};

/// All that a kernel's `propose` knows of a pass. Addresses may shape its parameters but not its cost: the size of the
/// workspace must not depend on them.
struct request : pass {
  const problem& job;
  const mode_list& modes;
  axis_list axes;
  fixed_list<const mode*, max_factors> dense;  ///< Fastest first.
  tile::fused_diagonals diagonals;
  bool is_batched = false;
  bool only_prices = false;  ///< The kernel may leave its parameters out.

  request(const problem& job, const mode_list& modes, const pass& step) : pass(step), job(job), modes(modes) {
    diagonals.identities = identities;
    diagonals.is_sum = is_sum;
    for (const mode& m : modes) {
      is_batched = is_batched || (m.batched && (m.bit & applies) != 0);
      if (m.is(leaf_kind::dense, applies)) {
        dense.push_back(&m);
      } else if (m.is(leaf_kind::diagonal, applies)) {
        diagonals.sizes.push_back(tile::radix::of(m.in));
      }
    }
    find_axes();
  }

  /// How far into a 16-byte vector a buffer starts.
  [[nodiscard]] int misalignment(buffer which) const {
    return which == buffer::x ? job.x_misalignment : which == buffer::y ? job.y_misalignment : 0;
  }
  [[nodiscard]] bool is_aligned(buffer which, int bytes = vector_bytes) const {
    return misalignment(which) % bytes == 0;
  }

  [[nodiscard]] double elements_in() const { return static_cast<double>(elements_after(modes, applied)); }
  [[nodiscard]] double elements_out() const { return static_cast<double>(elements_after(modes, applied | applies)); }

  [[nodiscard]] bool is_square() const { return are_square(modes, applies); }

  /// The product of one dense factor, which is not merged, and perhaps of diagonals.
  [[nodiscard]] bool is_matrix_product() const { return dense.size == 1 && dense[0]->leaves == 1 && !is_sum; }

 private:
  /// Neighbours that the pass treats alike, and that are contiguous in both buffers, become one axis.
  void find_axes() {
    stride_walk from(job, source);
    stride_walk to(job, target);
    index_t diagonal_stride = 1;
    for (const mode& m : modes) {
      const bool acts = (m.bit & applies) != 0;
      const index_t in = (m.bit & applied) != 0 ? m.out : m.in;
      const index_t out = acts ? m.out : in;
      axis next{in, out, from.next(m, in), to.next(m, out), 0, nullptr, is_batched && job.indices[m.index].is_batch};
      if (acts && m.kind == leaf_kind::diagonal) {
        next.diagonal_stride = std::exchange(diagonal_stride, diagonal_stride * in);
      } else if (acts) {
        next.factor = &m;
      }
      const auto continues = [&](const axis& last) {
        return last.factor == nullptr && !last.selects_factors && !next.selects_factors &&
               next.source_stride == saturating_product(last.source_stride, last.in) &&
               next.target_stride == saturating_product(last.target_stride, last.in) &&
               next.diagonal_stride == last.diagonal_stride * last.in;
      };
      if (next.factor == nullptr && axes.size > 0 && continues(axes.back())) {
        axes.back().in = axes.back().out = axes.back().in * in;
      } else if (next.factor != nullptr || in > 1) {
        axes.push_back(next);
      }
    }
  }
};

/// The axes of a pass that `is_matrix_product`.
struct matrix_axes {
  axis summed{};
  axis batch{1, 1, 0, 0, 0, nullptr, true};       ///< Longer only if factors differ through it.
  fixed_list<axis, tile::max_grid_axes> columns;  ///< Fastest in the source first.

  explicit matrix_axes(const axis_list& axes) {
    for (const axis& a : axes) {
      if (a.factor != nullptr) {
        summed = a;
      } else if (a.selects_factors) {
        batch = a;
      } else {
        columns.insert_sorted(a, [](const axis& x, const axis& y) {
          return x.source_stride != 0 && (y.source_stride == 0 || x.source_stride < y.source_stride);
        });
      }
    }
  }

  [[nodiscard]] tile::grid column_grid() const {
    tile::grid made;
    for (const axis& a : columns) {
      made.add(a.in, a.source_stride, a.target_stride, a.diagonal_stride);
    }
    return made;
  }
};

/// What every kernel's config tells the planner.
struct proposal {
  struct step {
    int leaf;  ///< The fastest. It is merged with the `leaves - 1` before it.
    int leaves;
  };

  work cost;
  arch::launch_shape shape;
  fixed_list<step, max_pass_leaves> order;  ///< In which it applies the dense factors.
  std::size_t scratch_bytes = 0;
  atom_kind atom = atom_kind::ffma;
  bool works_in_place = false;
  bool is_foreign = false;  ///< It neither calls tile::balance nor keeps our rules for starting early.

  /// Appends a mode to the order, and returns where its factors start among the kernel's own.
  int add_step(const mode& m) {
    int first = 0;
    for (const step& earlier : order) {
      first += earlier.leaves;
    }
    order.push_back({m.leaf, m.leaves});
    return first;
  }
};

}  // namespace kronkit::detail::kron_matmul
