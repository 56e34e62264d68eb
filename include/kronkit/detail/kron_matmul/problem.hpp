// A checked call, as the planner sees it. Either side, any layout and any batch are one job: X and Y are tensors with
// the same indices, and the operator's leaves act on some of them.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/options.hpp>

#include <cstddef>

namespace kronkit::detail::factorwise {

/// The highest rank of X and Y in kron_apply.
inline constexpr int max_view_rank = 15;

/// An index of X and Y. It is the joint index of the leaves [first_leaf, end_leaf), the last of which varies fastest.
struct view_index {
  index_t x_extent;
  index_t y_extent;
  index_t x_stride;
  index_t y_stride;
  int first_leaf;
  int end_leaf;
  bool is_batch;
};

struct problem {
  const char* operation = "";
  fixed_list<view_index, max_view_rank> indices;
  const leaf* leaves = nullptr;
  bool is_grid = false;  ///< Otherwise the indices are: the one that is acted on, the other one, and the batch.
  bool is_sum = false;
  bool transposed = false;  ///< X K is the transpose of K applied to the last index of X.
  bool conjugate_x = false;
  bool in_place = false;
  bool reads_x = true;   ///< False when alpha is 0 or the sum is empty.
  bool reads_y = false;  ///< False when beta is 0.

  /// Leaf `i` as it acts: it takes `cols` values and gives `rows`.
  [[nodiscard]] leaf acting(int i) const {
    leaf factor = leaves[i];
    if (transposed) {
      factor.transpose();
    }
    return factor;
  }
};

/// The pointers and scalars of a call, or of one pass.
template <class T>
struct operands {
  const T* source;
  T* target;
  accumulator_t<T> alpha;
  accumulator_t<T> beta;
};

inline namespace KRONKIT_TARGET {

// Defined in dispatch.cuh. Y is not empty.
template <class T>
void run(const problem& job, const operands<T>& data, const options& settings);
template <class T>
std::size_t scratch_bytes(const problem& job);

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::factorwise
