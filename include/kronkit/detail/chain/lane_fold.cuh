// A running product of items that fit in one lane. Each lane of a subwarp multiplies a few neighbouring items of the
// tile, and a scan across the lanes joins them. Every lane keeps a copy of the running product.
#pragma once

#include <kronkit/detail/chain/lanes.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/tuning.hpp>

namespace kronkit::detail::chain {

template <class Algebra>
class lane_fold {
  using value = typename Algebra::value;
  static constexpr int share = Algebra::tuning.items_per_lane;

 public:
  using parameters = Algebra;
  using items = typename Algebra::items;
  static constexpr int resident_warps = Algebra::tuning.resident_warps;
  static constexpr bool needs_spare = false;
  static constexpr bool takes_whole_warp = false;

  KRONKIT_DEVICE lane_fold(const pass& job, const Algebra& algebra, const subwarp& group)
      : job_(job), algebra_(algebra), group_(group), product_(algebra.unit()) {}

  /// Multiplies by the first `count` items of the tile, which are those from `start` on. With `replace`, each gives way
  /// to the product so far.
  KRONKIT_DEVICE void absorb(const sequence& from, position start, int count, bool replace) {
    const int first = group_.lane * share;
    const int owned = smaller(count - first, int{share});
    const slot_walk walk(job_, group_, from, count);
    const auto slot = [&](int k) { return walk.first + (first + k) * walk.step; };
    const auto item = [&](int k) { return algebra_.read(job_, group_.tile, slot(k), from, start + (first + k)); };
    const auto times = [&](const value& a, const auto& b) { return algebra_.combine(a, b); };
    const factor_lanes lanes{group_.lane, ceil_div(count, share), group_.size(), group_.size()};
    const bool continues = group_.lane == 0 && started_;

    value own = product_;
    if (owned > 0) {
      own = algebra_.first(item(0));
      if (continues) {
        own = times(product_, own);
      }
      KRONKIT_NO_UNROLL
      for (int k = 1; k < owned; ++k) {
        own = times(own, item(k));
      }
    }
    const value so_far = lanes.prefix(own, times);

    if (replace) {
      const value earlier = lanes.from_earlier(so_far, 1);
      value running = group_.lane == 0 ? product_ : earlier;
      KRONKIT_NO_UNROLL
      for (int k = 0; k < owned; ++k) {
        const auto next = item(k);
        running = first + k > 0 || started_ ? times(running, next) : algebra_.first(next);
        algebra_.write(job_, group_.tile, slot(k), running, start + (first + k));
      }
    }
    product_ = lanes.from_lane(so_far, larger(lanes.count - 1, 0));
    started_ = started_ || count > 0;
  }

  /// Leaves the product in the tile's first slot.
  KRONKIT_DEVICE void finish(position where) {
    if (group_.lane == 0) {
      algebra_.write(job_, group_.tile, group_.start, product_, where);
    }
  }

 private:
  const pass& job_;
  const Algebra& algebra_;
  subwarp group_;
  value product_;
  bool started_ = false;
};

}  // namespace kronkit::detail::chain
