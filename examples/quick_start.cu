// Heat spreads through a 3-D block that conducts differently along each axis. One time step is a dense matrix on all
// grid points, but it is also the Kronecker product of three small 1-D steps, and kronkit applies it as that.
#include <kronkit/kron_matmul.cuh>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

namespace kk = kronkit;

constexpr std::size_t n = 64;  // Grid points per axis, on [-1, 1).
constexpr std::size_t points = n * n * n;
constexpr double spacing = 2.0 / n;
constexpr double conductivity[3] = {1.0, 0.85, 0.7};
constexpr double start_time = 0.004;
constexpr double time_step = 0.00125;
constexpr int steps = 3;

// The temperature at `distance` from where a unit of heat was set free `time` ago, in one dimension.
static double heat_kernel(std::size_t axis, double distance, double time) {
  const double spread = 4 * conductivity[axis] * time;
  return std::exp(-distance * distance / spread) / std::sqrt(M_PI * spread);
}

static double position(std::size_t i) { return static_cast<double>(i % n) * spacing - 1; }

static std::vector<double> exact_solution(double time) {
  std::vector<double> u(points);
  for (std::size_t i = 0; i < points; ++i) {
    u[i] = heat_kernel(0, position(i / n / n), time) * heat_kernel(1, position(i / n), time) *
           heat_kernel(2, position(i), time);
  }
  return u;
}

static double* to_device(const std::vector<double>& values) {
  double* data = nullptr;  // If this fails, kronkit refuses the null pointer.
  cudaMalloc(&data, values.size() * sizeof(double));
  cudaMemcpy(data, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice);
  return data;
}

int main() {
  std::vector<double> axis_steps(3 * n * n);
  for (std::size_t i = 0; i < axis_steps.size(); ++i) {
    axis_steps[i] = spacing * heat_kernel(i / (n * n), position(i / n) - position(i), time_step);
  }
  double* factors = to_device(axis_steps);
  const auto along = [&](std::size_t axis) { return kk::row_major(factors + axis * n * n, n, n); };
  const auto step = kk::kronecker(along(0), along(1), along(2));
  const auto u = kk::row_major(to_device(exact_solution(start_time)), points);
  std::chrono::duration<double, std::milli> elapsed{};
  for (int i = 0; i < steps; ++i) {
    const auto start = std::chrono::steady_clock::now();
    kk::kron_matmul(step, u, u);
    cudaDeviceSynchronize();
    elapsed = std::chrono::steady_clock::now() - start;
  }

  std::vector<double> result(points);
  cudaMemcpy(result.data(), u.data_handle(), points * sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(u.data_handle());
  cudaFree(factors);
  const std::vector<double> exact = exact_solution(start_time + steps * time_step);
  double squared_error = 0;
  for (std::size_t i = 0; i < points; ++i) {
    squared_error += (result[i] - exact[i]) * (result[i] - exact[i]);
  }
  const double error = std::sqrt(squared_error) / *std::max_element(exact.begin(), exact.end());
  std::printf("%d steps on a %zu^3 grid; the last took %.3f ms\n", steps, n, elapsed.count());
  std::printf("error against the exact solution: %.1e of the peak\n", error);
  std::printf("matrix not formed: %zu x %zu, %.0f GB\n", points, points, 1e-9 * points * points * sizeof(double));
  return error < 1e-9 ? 0 : 1;
}
