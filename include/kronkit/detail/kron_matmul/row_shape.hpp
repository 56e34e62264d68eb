// Chooses how the row kernel holds a row: in how many blocks, and where in their shared memory.
#pragma once

#include <kronkit/detail/kron_matmul/modes.hpp>
#include <kronkit/detail/kron_matmul/parameters.hpp>

#include <limits>

namespace kronkit::detail::factorwise {

class row_shaper {
 public:
  /// For a pass that applies the dense modes in `set`.
  row_shaper(const problem& job, const machine& card, const mode_list& all, mode_set set) : card_(card) {
    if (!card.has_clusters || card.unit != unit_kind::fp64 || !find_modes(job, all, set)) {
      return;
    }
    lay_out_slice();
    for (int cluster = 1; cluster <= max_cluster_blocks; ++cluster) {
      const int slices = ceil_div(slot_count(modes.size - 1), cluster);
      const int blocks = blocks_that_fit(slices);
      if (blocks < least_row_blocks(cluster) || slices * (cluster - 1) >= slot_count(modes.size - 1)) {
        continue;
      }
      if (const double estimated = estimate(cluster, slices, blocks); estimated < clocks) {
        clocks = estimated;
        cluster_blocks = cluster;
        slices_each = slices;
        warps = warps_of(blocks);
      }
    }
  }

  [[nodiscard]] int in(int s) const { return static_cast<int>(modes[s]->in); }
  [[nodiscard]] int out(int s) const { return static_cast<int>(modes[s]->out); }

  [[nodiscard]] bool goes_by_lanes() const { return row_goes_by_lanes(card_.element_bytes, size); }

  /// The planes of one slice at which the columns of step s start.
  [[nodiscard]] int planes(int s) const {
    int product = s > 0 ? 1 : 0;
    for (int i = plane_steps; i + 1 < modes.size; ++i) {
      product *= i < s ? out(i) : i > s ? in(i) : 1;
    }
    return product;
  }

  [[nodiscard]] int factor_bytes(int s) const {
    return row_factor_bytes(card_, size, s >= plane_steps && goes_by_lanes());
  }

  [[nodiscard]] int table_bytes(int s, int slices) const {
    return round_up(planes(s) * (s + 1 < modes.size ? slices : 1), max_planes_at_once) * int{sizeof(int)};
  }

  [[nodiscard]] int plane_units() const { return ceil_div(round_up(out(0), 2) * out(1), unit_columns()); }

  fixed_list<const mode*, max_row_steps> modes{};           ///< Fastest first.
  double clocks = std::numeric_limits<double>::infinity();  ///< If the kernel cannot take the pass.
  int size = 0;                                             ///< That of the largest factor, in whole patches.
  int strides[max_row_steps] = {};                          ///< In bytes, from the third mode on.
  int cluster_blocks = 0;
  int slices_each = 0;
  int warps = 0;

 private:
  [[nodiscard]] int slot_count(int s) const { return larger(in(s), out(s)); }

  [[nodiscard]] int unit_columns() const { return row_unit_columns(card_.element_bytes, card_.is_complex, size); }
  static int warps_of(int blocks) { return larger(least_row_warps, row_warps / blocks); }

  /// Whether the modes are the fastest of both X and Y, and leave no gaps there.
  bool find_modes(const problem& job, const mode_list& all, mode_set set) {
    stride_walk x(job, buffer::x);
    stride_walk y(job, buffer::y);
    index_t most_rows = 1;
    int leaves = 0;
    for (const mode& m : all) {
      const bool x_is_packed = x.next(m, m.in) == length_in_ || m.in == 1;
      const bool y_is_packed = y.next(m, m.out) == length_out_ || m.out == 1;
      const index_t widest = larger(m.in, m.out);
      if ((m.bit & set) == 0) {
        rows_ = saturating_product(rows_, m.in);
        most_rows = saturating_product(most_rows, widest);
        if (set != 0 && widest > 1) {
          return false;
        }
        continue;
      }
      leaves += m.leaves;
      if (!x_is_packed || !y_is_packed || m.batched || widest > max_row_size(card_.is_complex) ||
          modes.size == max_row_steps || leaves > max_pass_leaves) {
        return false;
      }
      modes.push_back(&m);
      set &= ~m.bit;
      length_in_ *= m.in;
      length_out_ *= m.out;
      size = larger(size, row_size_for(card_.element_bytes, static_cast<int>(widest)));
    }
    return modes.size > plane_steps && most_rows <= INT32_MAX / max_cluster_blocks;
  }

  void lay_out_slice() {
    strides[plane_steps] = row_stride(plane_units() * unit_columns() * card_.element_bytes, goes_by_lanes());
    for (int s = plane_steps + 1; s < modes.size; ++s) {
      strides[s] = row_stride(smaller(strides[s - 1] * slot_count(s - 1), card_.shared_bytes), goes_by_lanes());
    }
  }

  [[nodiscard]] int blocks_that_fit(int slices) const {
    int bytes = int{sizeof(row_header)} + bank_row_bytes + slices * strides[modes.size - 1];
    for (int s = 0; s < modes.size; ++s) {
      bytes += factor_bytes(s) + table_bytes(s, slices);
    }
    const int blocks = smaller(card_.blocks_that_fit(bytes), resident_row_warps(size) / least_row_warps);
    return blocks == 3 ? 2 : blocks;
  }

  [[nodiscard]] double estimate(int cluster, int slices, int blocks) const {
    const int last = modes.size - 1;
    const int busiest = smaller(slices, in(last));
    const int at_once = planes_at_once(card_.is_complex, size);
    double arithmetic = round_up(planes(1) * busiest, at_once) * 2 * size * row_column_clocks(card_, size, size, true);
    int rounds = ceil_div(planes(1) * busiest, at_once * warps_of(blocks));
    const int units_at_once = goes_by_lanes() ? warp_size : 1;
    for (int s = plane_steps; s <= last; ++s) {
      const int units = plane_units() * planes(s);
      const int groups = ceil_div(s < last ? units * busiest : ceil_div(units, cluster), units_at_once);
      arithmetic += groups * units_at_once * unit_columns() * row_column_clocks(card_, size, in(s), false);
      rounds += ceil_div(groups, warps_of(blocks));
    }
    const bool vectorized = out(0) % 2 == 0 && out(0) * out(1) % card_.vector_width() == 0;
    arithmetic += static_cast<double>(length_out_) / cluster * row_result_clocks(card_, cluster, vectorized);

    const double share = usable_share(cluster, blocks);
    const double bytes = static_cast<double>((length_in_ + length_out_) * card_.element_bytes) / cluster;
    const double turns = static_cast<double>(rows_) * cluster / (card_.multiprocessors * share * blocks);
    const double turn = row_clocks(card_, size, bytes / bytes_per_clock * share, arithmetic, blocks, rounds);
    return launch_clocks + row_caution * larger(1.0, turns) * turn;
  }

  const machine& card_;
  index_t length_in_ = 1;
  index_t length_out_ = 1;
  index_t rows_ = 1;
};

}  // namespace kronkit::detail::factorwise
