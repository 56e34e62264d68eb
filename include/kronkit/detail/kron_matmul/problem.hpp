// A checked call, as the planner sees it. Either side, any layout and any batch are one job: X and Y are tensors with
// the same indices, and the operator's leaves act on some of them.
#pragma once

#include <kronkit/detail/core/fixed_list.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/scalar.hpp>
#include <kronkit/options.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

namespace kronkit::detail::kron_matmul {

/// The highest rank of X and Y in kron_apply.
inline constexpr int max_view_rank = 15;

/// A call without a batch index is given one.
inline constexpr int max_indices = max_view_rank + 1;

inline int misalignment_of(const void* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % vector_bytes);
}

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
  fixed_list<view_index, max_indices> indices;
  const leaf* leaves = nullptr;
  int leaf_count = 0;
  int x_misalignment = 0;
  int y_misalignment = 0;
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

/// What may change between calls that have one plan, besides the addresses of the factors.
template <class T>
struct call_data {
  const T* x;
  T* y;
  accumulator_t<T> alpha;
  accumulator_t<T> beta;
};

inline namespace KRONKIT_TARGET {

// Defined in dispatch.cuh. Y is not empty.
template <class T>
KRONKIT_ENTRY_POINT void run(const problem& job, const call_data<T>& call, const options& settings);

template <class T>
KRONKIT_ENTRY_POINT std::size_t planned_workspace(const problem& job, const options& settings);

template <class T>
KRONKIT_ENTRY_POINT std::string describe_plan(const problem& job, const options& settings);

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::kron_matmul
