// Turns a plan into launches.
#pragma once

#include <kronkit/detail/arch/launch.cuh>
#include <kronkit/detail/chain/fold_kernel.cuh>
#include <kronkit/detail/chain/pass.hpp>
#include <kronkit/detail/chain/plan.hpp>
#include <kronkit/detail/chain/tile.hpp>
#include <kronkit/detail/core/workspace.hpp>

#include <cstddef>

namespace kronkit::detail::chain {

/// The passes of one call, and the workspace that they share.
class schedule {
 public:
  schedule(const call& request, bool needs_spare, const options& settings)
      : request_(request),
        tile_(make_tile(request)),
        plan_(make_plan(request, tile_, arch::current_device().multiprocessors)),
        scratch_(request.operation, settings, plan_.workspace_bytes),
        warp_bytes_(round_up(tile_.bytes + (needs_spare ? spare_bytes(request.item) : 0), bank_row_bytes)) {}

  [[nodiscard]] int passes() const { return plan_.top + 1; }

  [[nodiscard]] pass pass_at(int i) const {
    if (i < plan_.top) {
      pass job = runs_of(i, plan_.levels[i + 1].run, partials(i + 1));
      job.writes_partials = true;
      return job;
    }
    const sequence output = make_sequence(request_.output, request_.exponents, request_.item, tile_);
    pass last = request_.kind == task::reduce ? runs_of(plan_.top, plan_.levels[plan_.top].length, output)
                                              : through_tree(output);
    last.conjugate = request_.conjugate;
    return last;
  }

  [[nodiscard]] arch::launch_shape grid_for(const pass& job) const {
    const index_t warps = ceil_div(job.jobs, warp_size >> job.subwarp_shift);
    const int fitting = 1 << floor_log2(max_shared_bytes_per_block / warp_bytes_);
    const auto per_block = static_cast<int>(smaller<index_t>(warps, smaller(fitting, max_warps_per_block)));
    return {ceil_div(warps, per_block), per_block * warp_size, per_block * warp_bytes_};
  }

 private:
  [[nodiscard]] sequence partials(int i) const {
    const level& nodes = plan_.levels[i];
    const auto grid = [&](std::size_t at, index_t bytes) {
      return item_grid{scratch_.at<std::byte>(at), plan_.chains == 1 ? 0 : nodes.length * bytes, bytes};
    };
    const item_shape item = request_.item;
    return make_sequence({grid(nodes.items_at, item.bytes()), item.line_bytes(), item.element_bytes},
                         request_.has_exponents ? grid(nodes.exponents_at, request_.exponent_bytes()) : item_grid{},
                         item, tile_);
  }

  [[nodiscard]] sequence items_of(int i) const {
    return i > 0 ? partials(i) : make_sequence(request_.input, {}, request_.item, tile_);
  }

  void size_subwarps(pass& job, index_t typical_length) const {
    const int lanes = subwarp_size(tile_, typical_length);
    job.subwarp_shift = floor_log2(lanes);
    job.subwarp_slots = tile_.slot_count * lanes / warp_size;
  }

  /// Reduces each run of level i to one item of `output`.
  [[nodiscard]] pass runs_of(int i, index_t run, const sequence& output) const {
    pass job;
    job.length = plan_.levels[i].length;
    job.run = run;
    job.runs = run < job.length ? ceil_div(job.length, run) : 1;
    job.jobs = plan_.chains * job.runs;
    job.size = request_.item.size;
    job.tile = tile_;
    job.warp_bytes = warp_bytes_;
    job.levels[0] = items_of(i);
    job.output = output;
    size_subwarps(job, run);
    return job;
  }

  /// The last pass of a scan or of segments, which reads every level.
  [[nodiscard]] pass through_tree(const sequence& output) const {
    pass job = runs_of(0, plan_.top > 0 ? plan_.levels[1].run : request_.length, output);
    job.kind = request_.kind;
    job.top = plan_.top;
    for (int i = 1; i <= plan_.top; ++i) {
      job.levels[i] = partials(i);
      job.node_shift[i] =
          i == 1 && job.kind == task::scan ? 0 : job.node_shift[i - 1] + floor_log2(plan_.levels[i].run);
    }
    if (job.kind == task::reduce_segments) {
      job.jobs = request_.chains;
      job.offsets = request_.offsets;
      size_subwarps(job, ceil_div(request_.length, request_.chains));
    }
    return job;
  }

  call request_;
  tile_layout tile_;
  plan plan_;
  workspace scratch_;
  int warp_bytes_;
};

inline namespace KRONKIT_TARGET {

template <class Fold>
void run_passes(const call& request, const typename Fold::parameters& parameters, const options& settings) {
  const schedule work(request, Fold::needs_spare, settings);
  for (int i = 0; i < work.passes(); ++i) {
    const pass job = work.pass_at(i);
    arch::launch(fold_kernel<Fold>, work.grid_for(job), settings.stream, job, parameters);
  }
}

}  // namespace KRONKIT_TARGET
}  // namespace kronkit::detail::chain
