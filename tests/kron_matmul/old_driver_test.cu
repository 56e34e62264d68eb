// A program of its own, since a device is asked only once what it offers.
#include <kronkit/detail/kron_matmul/plan/steering.hpp>
#include <kronkit/kron_matmul.cuh>
#include <tests/kron_matmul/literals.hpp>

namespace kronkit::test {
namespace {

TEST(OldDriver, RunsSeveralPassesInALentWorkspace) {
  emulator::current_limits().driver_version = 12020;
  emulator::current_limits().has_memory_pools = false;
  detail::kron_matmul::current_steering = {"fused"};
  constexpr index_t n = 48;
  const auto ones = matrix_of(n, n, floats(n * n, 1));
  const auto K = kronecker(*ones, *ones, *ones);
  const auto x = vector_of(n * n * n, floats(n * n * n, 1));

  const std::size_t bytes = kron_matmul_workspace_bytes(1, K, *x, 1, *x);
  EXPECT_REFUSED(kron_matmul(1, K, *x, 1, *x), "no memory pools", "lend a workspace", std::to_string(bytes).c_str());
  const auto scratch = vector_of<float>(static_cast<index_t>(bytes));
  kron_matmul(1, K, *x, 1, *x, {nullptr, {scratch.data(), bytes}});
  EXPECT_TRUE(x.read() == floats(n * n * n, n * n * n + 1));
}

}  // namespace
}  // namespace kronkit::test
