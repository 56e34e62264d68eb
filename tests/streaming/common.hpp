// What the tests of the streaming operations share.
#pragma once

#include <tests/support/testing.hpp>

#include <cstddef>
#include <cstdlib>
#include <limits>
#include <utility>
#include <vector>

namespace kronkit::test {

/// The types whose products can leave the range in a few factors.
using wide_range_types = types<f32, f64, c64, c128, bf16>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// Powers of two that multiply to 1, and of which all but one are so large that two on the same side leave the range.
template <class T>
std::vector<index_t> wild_powers(rng& random, index_t count) {
  const index_t limit = sizeof(part_t<T>) == 8 ? 990 : 100;
  for (;;) {
    std::vector<index_t> powers{0};
    for (index_t i = 1; i < count; ++i) {
      powers.push_back(random.pick({-1, 1}) * random.between(2 * limit / 3, limit));
      powers[0] -= powers.back();
    }
    if (std::abs(powers[0]) <= limit) {
      std::swap(powers[0], powers[random.between(0, count - 1)]);
      return powers;
    }
  }
}

/// Random values as references, and the same times 2^power on the device.
template <class T>
struct random_input {
  random_input(rng& random, const shape& extents, index_t power = 0)
      : random_input{random_values<T>(random, element_count(extents)), random_layout(random, extents), power} {}
  random_input(const std::vector<T>& values, const layout& where, index_t power = 0)
      : exact(to_reference(values)), stored(input(where, times_power_of_two(values, power))) {}

  std::vector<reference_t<T>> exact;
  device_array<T> stored;
};

/// Device memory that is too large to copy to the host whole. It starts as zeros.
template <class T>
class huge_array {
 public:
  explicit huge_array(index_t count) {
    detail::check_cuda(cudaMalloc(&data_, static_cast<std::size_t>(count) * sizeof(T)), "allocating");
    detail::check_cuda(cudaMemset(data_, 0, static_cast<std::size_t>(count) * sizeof(T)), "clearing");
  }
  huge_array(const huge_array&) = delete;
  huge_array& operator=(const huge_array&) = delete;
  ~huge_array() { static_cast<void>(cudaFree(data_)); }

  [[nodiscard]] T* data() const { return static_cast<T*>(data_); }

  [[nodiscard]] std::vector<T> read(index_t first, index_t count) const {
    std::vector<T> values(static_cast<std::size_t>(count));
    detail::check_cuda(cudaMemcpy(values.data(), data() + first, values.size() * sizeof(T), cudaMemcpyDeviceToHost),
                       "reading back");
    return values;
  }

 private:
  void* data_ = nullptr;
};

}  // namespace kronkit::test
