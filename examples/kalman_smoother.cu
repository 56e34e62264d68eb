// Smooths noisy positions of a moving body, in parallel over time. The Kalman filter is a prefix scan, and the
// Rauch-Tung-Striebel smoother a suffix scan, as Särkkä and García-Fernández showed.
#include <kronkit/block/small_matrix.cuh>
#include <kronkit/chain.cuh>

#include "device_vector.hpp"
#include "verdict.hpp"

#include <cmath>
#include <cstdio>
#include <exception>
#include <vector>

namespace kk = kronkit;

namespace {

using matrix = kk::small_matrix<double, 2>;
using vector = kk::small_vector<double, 2>;  // Position and velocity.
using number = kk::small_matrix<double, 1>;

/// x -> F x + noise of covariance Q, seen as H x + noise of variance R.
struct model {
  matrix F{{{1, 0.1}, {0, 1}}};
  matrix Q{{{3e-4, 5e-3}, {5e-3, 0.1}}};
  kk::small_matrix<double, 1, 2> H{{{1, 0}}};
  number R{{{0.25}}};
  matrix prior = matrix::identity();  // The covariance of the first state, whose mean is 0.
};

/// A state is A x + b + noise of covariance C, given the state x at the other end of a run of steps.
struct transition {
  matrix A;
  vector b;
  matrix C;
};

/// With it goes what the run's measurements say about x, in information form.
struct filter_step {
  transition state;
  vector eta;
  matrix J;
};

__host__ __device__ transition after(const transition& outer, const transition& inner) {
  return {outer.A * inner.A, outer.A * inner.b + outer.b, outer.A * inner.C * outer.A.transposed() + outer.C};
}

struct filter_through {
  __device__ filter_step operator()(const filter_step& i, const filter_step& j) const {
    const transition& s = i.state;
    const matrix M = matrix::identity() + s.C * j.J;
    const transition informed{M.solve(s.A), M.solve(s.b + s.C * j.eta), M.solve(s.C)};
    const matrix back = informed.A.transposed();
    return {after(j.state, informed), back * (j.eta - j.J * s.b) + i.eta, back * j.J * s.A + i.J};
  }
};

struct smooth_through {
  __device__ transition operator()(const transition& i, const transition& j) const { return after(i, j); }
};

__global__ void make_filter_steps(model m, const double* positions, int count, filter_step* steps) {
  if (const auto k = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); k < count) {
    const matrix F = k == 0 ? matrix{} : m.F;
    const matrix Q = k == 0 ? m.prior : m.Q;
    const vector seen = (m.H * Q * m.H.transposed() + m.R).solve(m.H).transposed();
    const matrix kept = matrix::identity() - Q * seen * m.H;
    steps[k] = {{kept * F, Q * seen * positions[k], kept * Q},
                F.transposed() * seen * positions[k],
                F.transposed() * seen * m.H * F};
  }
}

__host__ __device__ matrix smoother_gain(const model& m, const matrix& P) {
  return (m.F * P * m.F.transposed() + m.Q).solve(m.F * P).transposed();
}

__global__ void make_smoother_steps(model m, const filter_step* filtered, int count, transition* steps) {
  if (const auto k = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); k < count) {
    const transition& known = filtered[k].state;
    const matrix gain = k + 1 < count ? smoother_gain(m, known.C) : matrix{};
    steps[k] = {gain, known.b - gain * m.F * known.b, known.C - gain * m.F * known.C};
  }
}

/// The textbook's two loops.
std::vector<vector> smooth_in_turn(const model& m, const std::vector<double>& positions) {
  std::vector<vector> means;
  std::vector<matrix> covariances;
  vector mean{};
  matrix P = m.prior;
  for (const double position : positions) {
    const vector gain = P * m.H.transposed() * (1 / (m.H * P * m.H.transposed() + m.R)(0));
    means.push_back(mean + gain * (position - (m.H * mean)(0)));
    covariances.push_back(P - gain * m.H * P);
    mean = m.F * means.back();
    P = m.F * covariances.back() * m.F.transposed() + m.Q;
  }
  for (std::size_t k = means.size() - 1; k-- > 0;) {
    means[k] = means[k] + smoother_gain(m, covariances[k]) * (means[k + 1] - m.F * means[k]);
  }
  return means;
}

}  // namespace

int main() try {
  constexpr int count = 3000;
  constexpr int threads = 128;
  const model body;
  std::vector<double> positions(count);
  for (int k = 0; k < count; ++k) {
    positions[k] = 5 * std::sin(0.01 * k) + 0.5 * std::sin(1.0 * k * k);
  }

  const example::device_vector<double> measured(positions);
  const example::device_vector<filter_step> filtered(count);
  const example::device_vector<transition> smoothed(count);
  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3((count + threads - 1) / threads);
  launch.blockDim = dim3(threads);
  example::check(cudaLaunchKernelEx(&launch, make_filter_steps, body, measured.data(), count, filtered.data()));
  kk::ordered_scan(kk::row_major(filtered.data(), count), kk::row_major(filtered.data(), count), filter_through{});
  example::check(cudaLaunchKernelEx(&launch, make_smoother_steps, body, filtered.data(), count, smoothed.data()));
  kk::ordered_suffix(kk::row_major(smoothed.data(), count), kk::row_major(smoothed.data(), count), smooth_through{});

  const std::vector<transition> found = smoothed.to_host();
  const std::vector<vector> expected = smooth_in_turn(body, positions);
  example::worst_error error;
  for (int k = 0; k < count; ++k) {
    error.compare(found[k].b(0), expected[k](0));
    error.compare(found[k].b(1), expected[k](1));
  }
  return error.report("smoothed states", 1e-11) ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
