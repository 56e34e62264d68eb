// The Jacobian of a layer y = tanh(W x) is diag(1 - y^2) W, and differs from sample to sample. diag_embed writes the
// activation's Jacobians out, for code that wants matrices. multiply gets the same product without storing a zero.
#include <kronkit/diag.cuh>
#include <kronkit/kron_matmul.cuh>
#include <kronkit/multiply.cuh>

#include <cmath>
#include <random>
#include <vector>

#include "device_vector.hpp"
#include "verdict.hpp"

namespace kk = kronkit;
using doubles = example::device_vector<double>;

constexpr int samples = 100;
constexpr int inputs = 20;
constexpr int outputs = 30;

/// Output i for one sample, whose input j is moved by `step`.
static double layer(const std::vector<double>& w, const double* x, int i, int j = 0, double step = 0) {
  double sum = 0;
  for (int k = 0; k < inputs; ++k) {
    sum += w[i * inputs + k] * (x[k] + (k == j ? step : 0));
  }
  return std::tanh(sum);
}

int main() {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(0, 0.5);
  std::vector<double> w(outputs * inputs);
  std::vector<double> x(samples * inputs);
  for (std::vector<double>* values : {&w, &x}) {
    for (double& value : *values) {
      value = normal(random);
    }
  }
  std::vector<double> host_slopes(samples * outputs);
  for (int k = 0; k < samples * outputs; ++k) {
    host_slopes[k] = 1 - std::pow(layer(w, &x[k / outputs * inputs], k % outputs), 2);
  }
  const doubles weights(w);
  const doubles slopes(host_slopes);
  const auto W = kk::row_major(weights.data(), outputs, inputs);

  const doubles diagonals(samples * outputs * outputs);
  const doubles with_zeros(samples * outputs * inputs);
  const auto D = kk::row_major(diagonals.data(), samples, outputs, outputs);
  kk::diag_embed(kk::row_major(slopes.data(), samples, outputs), D);
  kk::matmul(D, W, kk::row_major(with_zeros.data(), samples, outputs, inputs));

  // A column of slopes broadcasts along each row of W, and W over the samples.
  const doubles without_zeros(samples * outputs * inputs);
  kk::multiply(kk::row_major(slopes.data(), samples, outputs, 1), W,
               kk::row_major(without_zeros.data(), samples, outputs, inputs));

  constexpr double step = 1e-5;
  example::worst_error error;
  for (const std::vector<double>& jacobians : {with_zeros.to_host(), without_zeros.to_host()}) {
    for (int k = 0; k < samples * outputs * inputs; ++k) {
      const double* sample = &x[k / (outputs * inputs) * inputs];
      const int i = k / inputs % outputs;
      const int j = k % inputs;
      error.compare(jacobians[k], (layer(w, sample, i, j, step) - layer(w, sample, i, j, -step)) / (2 * step));
    }
  }
  std::printf("%d Jacobians of %d x %d, with and without the zeros\n", samples, outputs, inputs);
  return error.report("against central differences", 1e-8) ? 0 : 1;
}
