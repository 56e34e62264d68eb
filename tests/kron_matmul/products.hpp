// The fixture of the tests that run products of every element type against the reference.
#pragma once

#include <kronkit/detail/arch/device.hpp>
#include <tests/kron_matmul/product_case.hpp>
#include <tests/support/testing.hpp>

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kronkit::test {

using factor_list = std::vector<factor_spec>;

inline factor_list squares(index_t n, std::size_t count) { return {count, square(n)}; }

/// Often one of the sizes at which kernels change what they do.
inline index_t draw_size(rng& random, index_t most) {
  const index_t size = random.pick({random.between(1, 6), random.between(2, 12), random.between(7, 40),
                                    random.pick({2, 4, 8}), random.pick({8, 16, 32}), 4 * random.between(1, 16),
                                    random.pick({16, 32, 64, 128}) + random.between(-1, 1), random.between(1, 160)});
  return size <= most ? size : random.between(1, std::max<index_t>(most, 1));
}

class Products : public testing::TestWithParam<std::string> {
 protected:
  Products() : random(seed()) {}

  static std::uint64_t seed() {
    std::uint64_t hash = 0;
    for (const char letter : std::string(testing::UnitTest::GetInstance()->current_test_info()->name())) {
      hash = hash * 131 + static_cast<std::uint64_t>(letter);
    }
#ifdef KRONKIT_EMULATOR
    hash += static_cast<std::uint64_t>(emulator::played_architecture());  // Four cards see four times the cases.
#endif
    return hash + static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
  }

  /// Dense factors, square or not, and as many vectors as bring X to at most about `elements`.
  product_case draw_shape(index_t elements, bool is_square, index_t most_factors = 6) {
    product_case job;
    const index_t budget = random.pick({elements / 32, elements / 4, elements});
    const bool all_alike = random.one_in(3);
    index_t room = budget;
    for (index_t left = random.between(1, most_factors); left > 0 && (room > 1 || job.factors.empty()); --left) {
      const index_t in = draw_size(random, room);
      factor_spec next = dense(is_square || random.one_in(3) ? in : draw_size(random, room), in);
      if (all_alike && !job.factors.empty() && std::max(job.factors[0].in, job.factors[0].out) <= room) {
        next = job.factors[0];
      }
      job.factors.push_back(next);
      room /= std::max(next.in, next.out);
    }
    std::swap(job.factors.front(), job.factors[random.bits() % job.factors.size()]);
    job.vectors = random.one_in(2) ? draw_size(random, room) : random.between(1, std::max<index_t>(room, 1));
    return job;
  }

  /// Moves some of the vectors into a batch, in which factors may be each entry's own.
  void draw_batch(product_case& job, index_t own_one_in) {
    job.batch = random.between(1, std::min<index_t>(job.vectors + 1, 20));
    job.vectors = random.one_in(3) ? 1 : (job.vectors + job.batch - 1) / job.batch;
    for (factor_spec& f : job.factors) {
      f.batched = f.kind != factor_kind::identity && random.one_in(own_one_in);
      job.shared_x = job.shared_x || (f.batched && random.one_in(6));
    }
  }

  void draw_kinds(product_case& job) {
    for (factor_spec& f : job.factors) {
      if (random.one_in(2)) {
        f = random.one_in(2) ? identity_of(f.in) : diagonal_of(f.in);
      }
    }
  }

  /// Draws all that leaves the shape alone.
  void draw_form(product_case& job) {
    const bool all_real = random.one_in(5);
    for (factor_spec& f : job.factors) {
      f.conjugated = random.one_in(4);
      f.real = all_real || random.one_in(8);
    }
    job.layout = static_cast<storage>(random.pick({0, 1, 2, 2, 2, 3}));
    job.on_left = job.as_grid || random.one_in(2);
    job.shared_x = job.shared_x && !job.as_grid;
    job.conjugated_x = !job.shared_x && !job.as_grid && random.one_in(5);
    job.transposed_operator = random.one_in(4);
    job.conjugated_operator = random.one_in(4);
    job.has_alpha = random.one_in(2);
    job.has_beta = random.one_in(3);
    const index_t length = job.in();
    job.in_place = !job.shared_x && !job.as_grid && length == job.out() && random.one_in(3);
    job.lends_workspace = random.one_in(3);
    job.sparse = is_16_bit() && random.one_in(2);
  }

  /// Half of the cases take the planner's own choice, and the others any kernels and tiles that accept them.
  virtual void check(product_case job) {
    if (random.one_in(2)) {
      constexpr std::string_view kernels[] = {"", "fused", "gemm", "small", "direct"};
      job.steer = {kernels[random.between(0, 4)], random.bits(), 200};
      job.math = random.one_in(4) ? math_mode::ffma : math_mode::ieee;
    }
    EXPECT_TRUE(run_case(GetParam(), job, random).is_right);
  }

  [[nodiscard]] static bool is_complex() { return GetParam().front() == 'c'; }
  [[nodiscard]] static bool is_integer() { return GetParam().front() == 'i'; }
  [[nodiscard]] static bool is_16_bit() { return GetParam().find("16") != std::string::npos; }

  /// Stops at the first failure.
  void check_drawn(index_t count, const std::function<product_case()>& draw) {
    for (index_t i = 0; i < count && !HasFailure(); ++i) {
      product_case job = draw();
      draw_form(job);
      check(job);
    }
  }

  /// On a GPU in both packed layouts and in two drawn forms; on a slow device in one of these.
  void check_forms(product_case job) {
    const index_t only = random.between(0, 3);
    for (index_t form = 0; form < 4; ++form) {
      job.layout = form == 0 ? storage::contiguous_vectors : storage::interleaved_vectors;
      if (form >= 2) {
        draw_form(job);
      }
      if (!is_slow_device() || form == only) {
        check(job);
      }
    }
  }

  void check_forms(const factor_list& factors, index_t vectors) { check_forms({factors, vectors}); }

  rng random;
  const index_t cases = scaled(10, 40);
  const index_t typical = scaled(8192, 65536);
};

inline std::string name_of_type(const testing::TestParamInfo<std::string>& type) { return type.param; }

}  // namespace kronkit::test
