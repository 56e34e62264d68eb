// A tile on its way out to the target, through the epilogue.
#pragma once

#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/kron_matmul/kernels/fused/parameters.hpp>
#include <kronkit/detail/tile/epilogue.cuh>
#include <kronkit/detail/tile/mode_product/columns.cuh>
#include <kronkit/detail/tile/tile_copy.cuh>

namespace kronkit::detail::kron_matmul::fused {

/// A 16-byte vector, or a single element at any legal address.
template <class T, bool Vectorized>
struct item {
  static constexpr int width = Vectorized ? aligned_vector<T>::size : 1;
  using values = aligned_vector<T, width>;

  KRONKIT_DEVICE static values load(const T* global) {
    if constexpr (Vectorized) {
      return values::load(global);
    } else {
      return {{load_element(global)}};
    }
  }

  KRONKIT_DEVICE static void store(T* global, const values& v) {
    if constexpr (Vectorized) {
      arch::store_vector(global, v);
    } else {
      store_element(global, v[0]);
    }
  }
};

/// In a product with diagonals, alpha goes with those.
template <class T>
KRONKIT_DEVICE bool steps_apply_alpha(const parameters& pass) {
  return tile::steps_scale<T> && pass.steps.size > 0 && (pass.diagonals.is_sum || !pass.diagonals.any());
}

/// What a team stores. For a sum, `result` holds the terms of the dense factors, if there are any, and `input` still
/// holds X for the identities and diagonals.
template <class T, bool MayHaveDiagonals>
struct finished_tile {
  using scalar = accumulator_t<T>;

  const parameters& pass;
  const tile::operands<T>& data;
  const tile::scaling<scalar>& scales;
  origin at;
  const T* input;
  const T* result;

  KRONKIT_DEVICE void store(tile::team us) const {
    if ((scales.is_one || steps_apply_alpha<T>(pass)) && !data.conjugate && !reads_target() && !has_diagonals() &&
        has_result()) {
      tile::copy_tile(
          pass.store, us, at.edges, true, data.target + at.target, result,
          [](T* global, const T* shared) { arch::store_vector(global, aligned_vector<T>::load(shared)); },
          [](T* global, const T* shared) { store_element(global, *shared); });
    } else if (pass.store.vectorized) {
      store_through_epilogue<item<T, true>>(us);
    } else {
      store_through_epilogue<item<T, false>>(us);
    }
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE bool has_diagonals() const { return MayHaveDiagonals && pass.diagonals.any(); }
  [[nodiscard]] KRONKIT_DEVICE bool has_result() const { return !pass.diagonals.is_sum || pass.steps.size > 0; }
  [[nodiscard]] KRONKIT_DEVICE bool reads_target() const {
    return data.reads_target && !(tile::steps_scale<T> && pass.preloads);
  }

  template <class Item>
  KRONKIT_DEVICE void store_through_epilogue(tile::team us) const {
    using values = typename Item::values;
    T* const target = data.target + at.target;
    const tile::line step = tile::step_along(pass.store);
    for (int number = us.thread(); number < pass.store.lines; number += us.threads()) {
      tile::line here = tile::find_line(pass.store, number, at.edges);
      // Old values are loaded two items ahead, since a load cannot pass the store before it.
      const auto load_old = [&](int ahead) {
        return reads_target() && ahead < here.count ? Item::load(target + here.global + ahead * step.global) : values{};
      };
      values old = load_old(0);
      values next = load_old(1);
      KRONKIT_NO_UNROLL
      for (; here.count > 0;
           --here.count, here.global += step.global, here.diagonal += step.diagonal, here.shared += step.shared) {
        const values after = load_old(2);
        Item::store(target + here.global, finished(here, old));
        old = next;
        next = after;
      }
    }
  }

  template <int Width>
  [[nodiscard]] KRONKIT_DEVICE aligned_vector<T, Width> finished(const tile::line& here,
                                                                 aligned_vector<T, Width> old) const {
    const auto read = [&](const T* from, bool exists, scalar(&to)[Width]) {
      const auto stored = exists ? aligned_vector<T, Width>::load(from + here.shared) : aligned_vector<T, Width>{};
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        to[i] = conjugate_if(data.conjugate, convert<scalar>(stored[i]));
      }
    };
    scalar sums[Width];
    read(result, has_result(), sums);
    const tile::diagonal_entries<T, Width> entries{pass.diagonals, data, at.batch, at.diagonal + here.diagonal,
                                                   pass.store.axes[0].diagonal_stride != 0};
    const bool is_scaled = steps_apply_alpha<T>(pass);
    if (has_diagonals() && pass.diagonals.is_sum) {
      scalar x[Width];
      scalar terms[Width] = {};
      read(input, true, x);
      entries.add_terms(x, terms);
      KRONKIT_UNROLL
      for (int i = 0; i < Width; ++i) {
        sums[i] = is_scaled ? sums[i] + scales.last_multiplier(terms[i]) : scales.last_multiplier(sums[i] + terms[i]);
      }
    } else if (has_diagonals()) {
      entries.apply(scales, sums);
    } else if (!is_scaled && !scales.is_one) {
      KRONKIT_UNROLL
      for (scalar& sum : sums) {
        sum = scales.last_multiplier(sum);
      }
    }
    KRONKIT_UNROLL
    for (int i = 0; i < Width; ++i) {
      old[i] = reads_target() ? tile::plus_beta(data, sums[i], old[i]) : convert<T>(sums[i]);
    }
    return old;
  }
};

}  // namespace kronkit::detail::kron_matmul::fused
