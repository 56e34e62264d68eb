// Chooses how the row kernel holds a row: in how many blocks, and where in their shared memory.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/row/parameters.hpp>

#include <cmath>
#include <string_view>

namespace kronkit::detail::kron_matmul::row {

inline constexpr std::string_view kernel_name = "row";

/// Clusters of more than two leave a tenth of the card idle. With nothing to overlap besides, two passes are as fast.
constexpr int least_resident_blocks(int cluster_blocks) { return cluster_blocks > 2 ? 2 : 1; }

/// A cluster lies within a group of about 16 multiprocessors. Those outside the groups take only pairs of blocks.
inline double usable_share(int cluster_blocks, int blocks) {
  return cluster_blocks <= 2 ? 1 : 0.91 * (1 - 16 * blocks % cluster_blocks / (16.0 * blocks));
}

class row_shaper {
 public:
  row_shaper(const request& step, const target& card) : step_(step), card_(card) {
    if (!find_modes()) {
      return;
    }
    lay_out_slice();
    double least = 0;
    for (int cluster = 1; cluster <= card.max_cluster_blocks; ++cluster) {
      const int slices = ceil_div(extent(modes.size - 1), cluster);
      const int blocks = blocks_that_fit(slices);
      if (blocks < least_resident_blocks(cluster) || slices * (cluster - 1) >= extent(modes.size - 1)) {
        continue;
      }
      const work counted = count_work(cluster, slices, blocks);
      if (const double clocks = card.price(kernel_name, card.atom, counted); cluster_blocks == 0 || clocks < least) {
        least = clocks;
        cost = counted;
        cluster_blocks = cluster;
        slices_each = slices;
        warps = warps_of(blocks);
      }
    }
  }

  [[nodiscard]] int in(int s) const { return static_cast<int>(modes[s]->in); }
  [[nodiscard]] int out(int s) const { return static_cast<int>(modes[s]->out); }

  [[nodiscard]] bool has_simt_steps() const { return is_simt(card_.element_bytes, size); }

  /// The planes of one slice at which the columns of step s start.
  [[nodiscard]] int planes(int s) const {
    int product = s > 0 ? 1 : 0;
    for (int i = plane_steps; i + 1 < modes.size; ++i) {
      product *= i < s ? out(i) : i > s ? in(i) : 1;
    }
    return product;
  }

  [[nodiscard]] int factor_bytes(int s) const {
    return s >= plane_steps && has_simt_steps() ? size * size * card_.element_bytes
                                                : staged_rows(card_.is_complex, size) * size * int{sizeof(double)};
  }

  [[nodiscard]] int table_bytes(int s, int slices) const {
    return round_up(planes(s) * (s + 1 < modes.size ? slices : 1), max_planes_at_once) * int{sizeof(int)};
  }

  [[nodiscard]] int plane_units() const { return ceil_div(round_up(out(0), 2) * out(1), columns_in_unit()); }

  fixed_list<const mode*, max_steps> modes{};  ///< Fastest first.
  work cost;
  int size = 0;                 ///< That of the largest factor, in whole MMA tiles.
  int strides[max_steps] = {};  ///< In bytes, from the third mode on.
  int cluster_blocks = 0;       ///< 0 if the kernel cannot take the pass.
  int slices_each = 0;
  int warps = 0;

 private:
  [[nodiscard]] int extent(int s) const { return larger(in(s), out(s)); }

  [[nodiscard]] int columns_in_unit() const { return unit_columns(card_.element_bytes, card_.is_complex, size); }
  static int warps_of(int blocks) { return larger(least_block_warps, multiprocessor_warps / blocks); }

  /// Whether the modes are the fastest of both X and Y, and leave no gaps there.
  bool find_modes() {
    stride_walk x(step_.job, buffer::x);
    stride_walk y(step_.job, buffer::y);
    mode_set set = step_.applies;
    index_t most_rows = 1;
    for (const mode& m : step_.modes) {
      const bool x_is_packed = x.next(m, m.in) == length_in_ || m.in == 1;
      const bool y_is_packed = y.next(m, m.out) == length_out_ || m.out == 1;
      const index_t widest = larger(m.in, m.out);
      if ((m.bit & set) == 0) {
        rows_ = saturating_product(rows_, (m.bit & step_.applied) != 0 ? m.out : m.in);
        most_rows = saturating_product(most_rows, widest);
        if (set != 0 && widest > 1) {
          return false;
        }
        continue;
      }
      if (!x_is_packed || !y_is_packed || m.batched || m.leaves > 1 || widest > max_size(card_.is_complex) ||
          modes.size == max_steps) {
        return false;
      }
      modes.push_back(&m);
      set &= ~m.bit;
      length_in_ *= m.in;
      length_out_ *= m.out;
      size = larger(size, instantiated_size(card_.element_bytes, static_cast<int>(widest)));
    }
    return modes.size > plane_steps && most_rows <= INT32_MAX / arch::max_cluster_blocks;
  }

  /// An MMA tile reads four values of k together, and an odd number of sectors puts those in different banks. Whole
  /// sectors, since that is how distributed shared memory is read.
  [[nodiscard]] int padded(int bytes) const {
    return has_simt_steps() ? bytes : bytes | static_cast<int>(sector_bytes);
  }

  void lay_out_slice() {
    strides[plane_steps] = padded(plane_units() * columns_in_unit() * card_.element_bytes);
    for (int s = plane_steps + 1; s < modes.size; ++s) {
      strides[s] = padded(smaller(strides[s - 1] * extent(s - 1), card_.shared_bytes));
    }
  }

  [[nodiscard]] int blocks_that_fit(int slices) const {
    int bytes = int{sizeof(header)} + tile::scaling_bytes + bank_row_bytes + slices * strides[modes.size - 1];
    for (int s = 0; s < modes.size; ++s) {
      bytes += factor_bytes(s) + table_bytes(s, slices);
    }
    const int blocks = smaller(card_.blocks_that_fit(bytes), resident_warps(size) / least_block_warps);
    return blocks == 3 ? 2 : blocks;
  }

  /// For one column. A plane counts as 2 `size` of them.
  [[nodiscard]] tile::column_cost column_clocks(int length, bool of_plane) const {
    if (!of_plane && has_simt_steps()) {
      return {0, size * round_up(length, simt_k(size)) / 128.0};
    }
    return {size * staged_rows(card_.is_complex, size) * (card_.is_complex ? 2 : 1) / 128.0,
            size * (card_.is_complex ? 0.085 : 0.024) / (of_plane ? 2 : 1)};
  }

  /// What a result costs more because other blocks hold most of its column, and if it does not leave in a vector.
  [[nodiscard]] double result_clocks(int cluster) const {
    const double remote_bytes = card_.element_bytes * (1 - 1.0 / cluster);
    const bool vectorized = out(0) % 2 == 0 && out(0) * out(1) % card_.vector_width() == 0;
    return vectorized ? 0.034 * remote_bytes : 0.058 * remote_bytes + 0.45;
  }

  [[nodiscard]] work count_work(int cluster, int slices, int blocks) const {
    const double share = usable_share(cluster, blocks);
    const double turns = larger(1.0, static_cast<double>(rows_) * cluster / (card_.multiprocessors * share * blocks));
    const double parts =
        smaller(turns * blocks, std::ceil(static_cast<double>(rows_) * cluster / (card_.multiprocessors * share)));
    work counted;
    const auto add_columns = [&](int columns, tile::column_cost each) {
      counted.math += parts * columns * each.math;
      counted.access += parts * columns * each.access;
    };

    const int last = modes.size - 1;
    const int busiest = smaller(slices, in(last));
    const int at_once = planes_at_once(card_.is_complex, size);
    add_columns(round_up(planes(1) * busiest, at_once) * 2 * size, column_clocks(size, true));
    int rounds = ceil_div(planes(1) * busiest, at_once * warps_of(blocks));  // In which a warp waits for memory.
    const int units_at_once = has_simt_steps() ? warp_size : 1;
    for (int s = plane_steps; s <= last; ++s) {
      const int units = plane_units() * planes(s);
      const int groups = ceil_div(s < last ? units * busiest : ceil_div(units, cluster), units_at_once);
      add_columns(groups * units_at_once * columns_in_unit(), column_clocks(in(s), false));
      rounds += ceil_div(groups, warps_of(blocks));
    }
    counted.access += parts * static_cast<double>(length_out_) / cluster * result_clocks(cluster);

    const index_t moved = length_in_ + length_out_ * (step_.reads_target() ? 2 : 1);
    const double bytes = static_cast<double>(moved) * card_.element_bytes;
    card_.add_transfer(counted, parts * bytes / cluster / card_.rates->dram_bytes * share,
                       bytes * static_cast<double>(rows_));
    const double transfer = counted.dram + counted.l2;
    const double arithmetic = counted.math + counted.access;
    const double busy = overlapped(transfer, arithmetic);
    counted.start = card_.rates->launch_clocks;
    counted.latency = overlapped(busy, turns * (0.5 + 1.2 * rounds) * card_.rates->memory_latency) - busy;
    // The larger sizes are bound by the tensor cores, and lose least if a block is alone.
    counted.exposed = (has_simt_steps() ? 0.55 : size <= 16 ? 0.27 : 0.1) * smaller(transfer, arithmetic) / blocks;
    counted.beta = step_.reads_target() ? 0.3 * arithmetic : 0;
    return counted;
  }

  const request& step_;
  const target& card_;
  index_t length_in_ = 1;
  index_t length_out_ = 1;
  index_t rows_ = 1;
};

}  // namespace kronkit::detail::kron_matmul::row
