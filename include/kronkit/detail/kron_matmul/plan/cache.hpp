// The plans of the latest calls, so that a repeated one is not planned again.
#pragma once

#include <kronkit/detail/kron_matmul/plan/target.hpp>
#include <kronkit/detail/kron_matmul/problem.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace kronkit::detail::kron_matmul {

/// All that a plan depends on, for one element type and build. That includes no address, only their alignments.
class plan_key {
 public:
  plan_key(const problem& job, int device, const target& card) {
    add({device, static_cast<index_t>(card.atom), static_cast<index_t>(card.split_atom), card.max_cluster_blocks,
         job.x_misalignment, job.y_misalignment, job.leaf_count, job.indices.size,
         bits({job.is_grid, job.is_sum, job.transposed, job.conjugate_x, job.in_place, job.reads_x, job.reads_y,
               card.has_blas, card.steer.shows_work}),
         reinterpret_cast<std::intptr_t>(card.steer.kernel.data()), static_cast<index_t>(card.steer.seed),
         card.steer.spread_percent});
    for (const view_index& index : job.indices) {
      add({index.x_extent, index.y_extent, index.x_stride, index.y_stride});
    }
    for (int i = 0; i < job.leaf_count; ++i) {
      const leaf& factor = job.leaves[i];
      const index_t traits = misalignment_of(factor.data) * 4 + static_cast<index_t>(factor.kind);
      add({factor.batch, factor.rows, factor.cols, factor.batch_stride, factor.row_stride, factor.col_stride,
           traits * 8 + bits({factor.real, factor.conjugate, factor.starts_term})});
    }
  }

  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.items), words_.size * sizeof(index_t)};
  }

 private:
  static index_t bits(std::initializer_list<bool> flags) {
    index_t word = 0;
    for (const bool flag : flags) {
      word = 2 * word + (flag ? 1 : 0);
    }
    return word;
  }

  void add(std::initializer_list<index_t> words) {
    for (const index_t word : words) {
      words_.push_back(word);
      hash_ = hash_ * 0x9e3779b97f4a7c15U + static_cast<std::uint64_t>(word);
    }
  }

  fixed_list<index_t, 12 + 4 * max_indices + 7 * max_factors> words_;
  std::uint64_t hash_ = 0;
};

/// Many threads may use it at once. When it is full, the plan that has been unused for longest makes way.
template <class Plan>
class plan_cache {
 public:
  static constexpr int capacity = 256;

  /// `make()` runs without the lock, so two threads may both plan a new shape. Their plans are the same.
  template <class Make>
  std::shared_ptr<const Plan> find(const plan_key& key, Make make) {
    std::unique_lock<std::mutex> lock(mutex_);
    for (int i = 0; i < size_; ++i) {
      if (hashes_[i] == key.hash() && key.bytes() == entries_[i].key) {
        entries_[i].last_use = ++uses_;
        return entries_[i].plan;
      }
    }
    lock.unlock();
    entry made{std::string(key.bytes()), make(), 0};
    lock.lock();
    const int place = size_ < capacity ? size_++ : oldest();
    made.last_use = ++uses_;
    hashes_[place] = key.hash();
    return (entries_[place] = std::move(made)).plan;
  }

 private:
  struct entry {
    std::string key;
    std::shared_ptr<const Plan> plan;
    std::uint64_t last_use = 0;
  };

  [[nodiscard]] int oldest() const {
    int found = 0;
    for (int i = 1; i < size_; ++i) {
      found = entries_[i].last_use < entries_[found].last_use ? i : found;
    }
    return found;
  }

  std::mutex mutex_;
  int size_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t hashes_[capacity] = {};
  entry entries_[capacity];
};

}  // namespace kronkit::detail::kron_matmul
