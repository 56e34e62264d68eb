// The one job behind kron, khatri_rao, multiply and the diagonals. The output is a tensor, and each of its elements is
// the product of one entry of every factor. A factor follows some of the output's axes and is broadcast along the rest:
// C = A (x) B has the axes (row of A, row of B, column of A, column of B).
#pragma once

#include <kronkit/detail/core/integer.hpp>
#include <kronkit/detail/core/leaf.hpp>
#include <kronkit/detail/core/tensor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace kronkit::detail::streaming {

/// The most axes that one factor may follow.
inline constexpr int max_rank = 4;

/// A diagonal factor has a gap: `gap` plus its row index minus its column index. Where some gap is not zero, the output
/// is zero and nothing is read, so that no Inf meets a structural zero.
struct source {
  const void* data = nullptr;  ///< Null for an identity.
  bool real = true;
  bool conjugate = false;
  index_t gap = 0;
  bool overhangs = false;  ///< Whether its axes run past its memory, where the gap is never zero.
};

struct axis {
  index_t extent = 1;
  index_t output_stride = 0;
  std::array<index_t, max_factors> stride{};  ///< In each factor.
  int gap_factor = -1;                        ///< The diagonal factor that this axis indexes, if any,
  int gap_sign = 0;                           ///< as its row (1) or its column (-1).
};

struct product {
  void* output = nullptr;
  index_t element_bytes = 0;
  index_t real_bytes = 0;
  std::vector<source> factors;
  std::vector<axis> axes;  ///< No axis belongs to the gaps of two factors.

  template <class T>
  explicit product(T* output) : output(output), element_bytes(sizeof(T)), real_bytes(sizeof(real_t<T>)) {}

  [[nodiscard]] int factor_count() const { return static_cast<int>(factors.size()); }
  [[nodiscard]] int stored_count() const {
    return static_cast<int>(
        std::count_if(factors.begin(), factors.end(), [](const source& f) { return f.data != nullptr; }));
  }
  [[nodiscard]] int axis_count() const { return static_cast<int>(axes.size()); }
  [[nodiscard]] index_t vector_width() const { return vector_bytes / element_bytes; }
  [[nodiscard]] index_t entry_bytes(int factor) const { return factors[factor].real ? real_bytes : element_bytes; }

  /// Returns the new axis's number.
  int add_axis(index_t extent, index_t output_stride) {
    axes.push_back({extent, output_stride});
    return axis_count() - 1;
  }

  template <class T, int Rank>
  void add_axes_of(const tensor<T, Rank>& out) {
    static_assert(Rank <= max_rank);
    for (int i = 0; i < Rank; ++i) {
      add_axis(out.extent[i], out.stride[i]);
    }
  }

  /// A factor whose indices are the first Rank axes.
  template <class T, int Rank>
  void add_factor(const tensor<const T, Rank>& in) {
    for (int i = 0; i < Rank; ++i) {
      axes[i].stride[factors.size()] = in.stride[i];
    }
    factors.push_back({in.data, !is_complex_v<T>, in.conjugate});
  }

  /// Makes the latest factor a diagonal one.
  void set_diagonal(int row_axis, int col_axis, index_t gap = 0) {
    axes[row_axis].gap_factor = axes[col_axis].gap_factor = factor_count() - 1;
    axes[row_axis].gap_sign = 1;
    axes[col_axis].gap_sign = -1;
    factors.back().gap = gap;
    factors.back().overhangs = gap != 0;
  }

  [[nodiscard]] index_t element_count() const {
    index_t count = 1;
    for (const axis& each : axes) {
      count *= each.extent;
    }
    return count;
  }

  [[nodiscard]] index_t output_bytes() const { return element_count() * element_bytes; }

  /// Of the different entries that are read.
  [[nodiscard]] index_t factor_bytes(int factor) const {
    index_t bytes = entry_bytes(factor);
    for (const axis& each : axes) {
      bytes *= each.stride[factor] == 0 ? 1 : each.extent;
    }
    return bytes;
  }

  [[nodiscard]] index_t input_bytes() const {
    index_t bytes = 0;
    for (int f = 0; f < factor_count(); ++f) {
      bytes += factor_bytes(f);
    }
    return bytes;
  }

  /// Whether a factor's entries fill the memory that its axes span.
  [[nodiscard]] bool is_packed(int factor) const {
    index_t span = 1;
    for (const axis& each : axes) {
      span += (each.extent - 1) * each.stride[factor];
    }
    return !factors[factor].overhangs && span * entry_bytes(factor) == factor_bytes(factor);
  }
};

template <class T, int Rank>
product zeros(const tensor<T, Rank>& out) {
  product job(out.data);
  job.add_axes_of(out);
  job.factors.emplace_back().gap = 1;
  return job;
}

/// Whether `outer` continues `inner` in the output and in every factor.
inline bool continues(const axis& inner, const axis& outer, int factor_count) {
  bool same = inner.gap_sign == 0 && outer.gap_sign == 0 &&
              outer.output_stride == saturating_product(inner.output_stride, inner.extent);
  for (int f = 0; f < factor_count; ++f) {
    same = same && outer.stride[f] == saturating_product(inner.stride[f], inner.extent);
  }
  return same;
}

/// Leaves the fewest axes, but at least one, with the output's fastest first. All layouts look alike from here on.
inline void simplify(product& job) {
  std::vector<axis>& axes = job.axes;
  axes.erase(std::remove_if(axes.begin(), axes.end(), [](const axis& each) { return each.extent == 1; }), axes.end());
  if (axes.empty()) {
    axes.push_back({1, 1});
  }
  std::sort(axes.begin(), axes.end(), [](const axis& a, const axis& b) { return a.output_stride < b.output_stride; });
  for (std::size_t i = axes.size() - 1; i > 0; --i) {
    if (continues(axes[i - 1], axes[i], job.factor_count())) {
      axes[i - 1].extent *= axes[i].extent;
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
}

/// Shortens an axis to `kept`, and returns the rest of the job.
inline product split(product& job, int which, index_t kept) {
  product rest = job;
  const axis& cut = job.axes[which];
  rest.axes[which].extent -= kept;
  rest.output = static_cast<std::byte*>(job.output) + kept * cut.output_stride * job.element_bytes;
  for (int f = 0; f < job.factor_count(); ++f) {
    source& factor = rest.factors[f];
    factor.data = static_cast<const std::byte*>(factor.data) + kept * cut.stride[f] * job.entry_bytes(f);
    factor.gap += cut.gap_factor == f ? kept * cut.gap_sign : 0;
  }
  job.axes[which].extent = kept;
  return rest;
}

/// The axis that reaches furthest in any operand, if some offset or the element count passes `limit`; or else -1.
inline int axis_to_split(const product& job, index_t limit) {
  int furthest = -1;
  index_t furthest_reach = 0;
  index_t total_reach = 0;
  for (int i = 0; i < job.axis_count(); ++i) {
    const axis& each = job.axes[i];
    index_t stride = each.output_stride;
    for (int f = 0; f < job.factor_count(); ++f) {
      stride = larger(stride, each.stride[f]);
    }
    const index_t reach = (each.extent - 1) * stride;
    total_reach += smaller(reach, limit);
    if (reach > furthest_reach) {
      furthest = i;
      furthest_reach = reach;
    }
  }
  return total_reach < limit ? -1 : furthest;
}

/// Calls `visit` on simplified parts of a job that is not empty. Their offsets and element counts stay within `limit`.
template <class Visit>
void for_each_part(product job, index_t limit, const Visit& visit) {
  std::vector<product> later;
  for (;;) {
    simplify(job);
    if (const int which = axis_to_split(job, limit); which >= 0) {
      later.push_back(split(job, which, job.axes[which].extent / 2));
      continue;
    }
    visit(job);
    if (later.empty()) {
      return;
    }
    job = std::move(later.back());
    later.pop_back();
  }
}

}  // namespace kronkit::detail::streaming
