// A tile on its way out to the target, through the epilogue.
#pragma once

#include <kronkit/detail/arch/global_memory.cuh>
#include <kronkit/detail/kron_matmul/tile_copy.cuh>

namespace kronkit::detail::factorwise {

/// A vector, or a single element at any legal address.
template <class T, bool InPackets>
struct item {
  static constexpr int width = InPackets ? aligned_vector<T>::size : 1;
  using values = aligned_vector<T, width>;

  KRONKIT_DEVICE static values load(const T* global) {
    if constexpr (InPackets) {
      return values::load(global);
    } else {
      return {{load_element(global)}};
    }
  }

  KRONKIT_DEVICE static void store(T* global, const values& v) {
    if constexpr (InPackets) {
      arch::store_vector(global, v);
    } else {
      store_element(global, v[0]);
    }
  }
};

/// 16-bit results take alpha and beta before they are rounded into the tile: once, and within range if the result is.
template <class T>
inline constexpr bool steps_scale = is_half_v<T>;

template <class T>
KRONKIT_DEVICE bool steps_have_scaled(const fused_pass& pass) {
  return steps_scale<T> && pass.steps.size > 0;
}

KRONKIT_DEVICE bool has_result(const fused_pass& pass) { return !pass.finish.is_sum || pass.steps.size > 0; }
KRONKIT_DEVICE bool has_weights(const epilogue& finish) { return finish.diagonals.size > 0 || finish.identities > 0; }

/// Stores a tile that needs arithmetic on the way.
template <class T, bool InPackets>
class finishing_store {
  using scalar = accumulator_t<T>;
  using access = item<T, InPackets>;
  using values = typename access::values;

 public:
  KRONKIT_DEVICE finishing_store(const fused_pass& pass, const operands<T>& data, const origin& at, const T* input,
                                 const T* result)
      : map_(pass.store),
        finish_(pass.finish),
        data_(data),
        at_(at),
        input_(input),
        result_(result),
        has_result_(has_result(pass)),
        steps_have_scaled_(steps_have_scaled<T>(pass)) {}

  KRONKIT_DEVICE void run(team us) const {
    T* const target = data_.target + at_.target;
    const line step = step_along(map_);
    for (int number = us.thread(); number < map_.lines; number += us.threads()) {
      line at = find_line(map_, number, at_.edges);
      // Old values are loaded two items ahead, since a load cannot pass the store before it.
      const auto load_old = [&](int ahead) {
        return finish_.reads_target && ahead < at.count ? access::load(target + at.global + ahead * step.global)
                                                        : values{};
      };
      values old = load_old(0);
      values next = load_old(1);
      KRONKIT_NO_UNROLL
      for (; at.count > 0;
           --at.count, at.global += step.global, at.diagonal += step.diagonal, at.shared += step.shared) {
        const values after = load_old(2);
        access::store(target + at.global, finished(at, old));
        old = next;
        next = after;
      }
    }
  }

 private:
  [[nodiscard]] KRONKIT_DEVICE values finished(const line& at, values old) const {
    const auto read = [&](const values& v, int i) { return conjugate_if(finish_.conjugate, convert<scalar>(v[i])); };
    const auto scaled = [&](scalar x) { return finish_.scales ? data_.alpha * x : x; };
    const values result = has_result_ ? values::load(result_ + at.shared) : values{};
    scalar sums[access::width];
    KRONKIT_UNROLL
    for (int i = 0; i < access::width; ++i) {
      sums[i] = steps_have_scaled_ ? read(result, i) : scaled(read(result, i));
    }
    if (has_weights(finish_)) {
      scalar weights[access::width];
      find_weights<T>(finish_, at_.batch, at_.diagonal + at.diagonal, map_.axes[0].diagonal_stride != 0, weights);
      const values input = values::load(input_ + at.shared);
      KRONKIT_UNROLL
      for (int i = 0; i < access::width; ++i) {
        sums[i] = finish_.is_sum ? multiply_add(weights[i], scaled(read(input, i)), sums[i]) : weights[i] * sums[i];
      }
    }
    KRONKIT_UNROLL
    for (int i = 0; i < access::width; ++i) {
      old[i] = convert<T>(finish_.reads_target ? multiply_add(data_.beta, convert<scalar>(old[i]), sums[i]) : sums[i]);
    }
    return old;
  }

  const copy_map& map_;
  const epilogue& finish_;
  const operands<T>& data_;
  const origin& at_;
  const T* input_;
  const T* result_;
  bool has_result_;
  bool steps_have_scaled_;
};

/// For a sum `result` holds the terms of the dense factors, if there are any, and `input` still holds X for the
/// identities and diagonals.
template <class T>
KRONKIT_DEVICE void store_tile(const fused_pass& pass, const operands<T>& data, team us, const origin& at,
                               const T* input, const T* result) {
  const epilogue& finish = pass.finish;
  if ((!finish.scales || steps_have_scaled<T>(pass)) && !finish.conjugate && !finish.reads_target &&
      !has_weights(finish) && has_result(pass)) {
    copy_tile(
        pass.store, us, at.edges, true, data.target + at.target, result,
        [](T* global, const T* shared) { arch::store_vector(global, aligned_vector<T>::load(shared)); },
        [](T* global, const T* shared) { store_element(global, *shared); });
  } else if (pass.store.vectorized) {
    finishing_store<T, true>(pass, data, at, input, result).run(us);
  } else {
    finishing_store<T, false>(pass, data, at, input, result).run(us);
  }
}

}  // namespace kronkit::detail::factorwise
