// A running product of items that fit in one lane. Each lane of a subwarp multiplies a few neighbouring items of the
// tile, and a scan across the lanes joins them. Every lane keeps a copy of the running product.
#pragma once

#include <kronkit/detail/chain/lanes.cuh>
#include <kronkit/detail/chain/move.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/tuning.hpp>

#include <cstdint>

namespace kronkit::detail::chain {

template <class Algebra>
class lane_fold {
  using image = typename Algebra::image;
  using value = typename Algebra::value;
  static constexpr int share = items_per_lane(sizeof(image));

 public:
  using parameters = Algebra;
  using items = typename Algebra::items;
  static constexpr int resident_warps = lane_fold_warps(sizeof(image));
  static constexpr bool needs_spare = false;
  static constexpr bool takes_whole_warp = false;

  KRONKIT_DEVICE lane_fold(const pass& job, const Algebra& algebra, const subwarp& group)
      : job_(job), algebra_(algebra), group_(group), product_(algebra.unit()) {}

  /// Multiplies by the first `count` items of the tile. With `replace`, each gives way to the product so far, and
  /// `record(slot, exponent)` is called for it.
  template <class Record>
  KRONKIT_DEVICE void absorb(const sequence& from, int count, bool replace, Record record) {
    const int first = group_.lane * share;
    const int owned = smaller(count - first, int{share});
    const slot_walk walk(job_, group_, from, count);
    const auto slot = [&](int k) { return walk.first + (first + k) * walk.step; };
    const auto item = [&](int k) { return algebra_.read(job_, group_.tile, slot(k), from.transposed); };
    const auto times = [&](const value& a, const value& b) { return algebra_.combine(job_, a, b); };
    const factor_lanes lanes{group_.lane, ceil_div(count, share), group_.size(), group_.size()};
    const bool continues = group_.lane == 0 && started_;

    value own = product_;
    if (owned > 0) {
      own = item(0);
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
        const value next = item(k);
        running = first + k > 0 || started_ ? times(running, next) : next;
        algebra_.write(job_, group_.tile, slot(k), running);
        record(first + k, algebra_.exponent(running));
      }
    }
    product_ = lanes.from_lane(so_far, larger(lanes.count - 1, 0));
    started_ = started_ || count > 0;
  }

  /// Leaves the product in the tile's first slot.
  template <class Record>
  KRONKIT_DEVICE void finish(Record record) {
    if (group_.lane == 0) {
      algebra_.write(job_, group_.tile, group_.start, product_);
      record(0, algebra_.exponent(product_));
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
