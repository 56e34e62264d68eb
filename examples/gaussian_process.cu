// Gaussian-process regression on a 3-D grid. The covariance is K = K0 (x) K1 (x) K2, so the eigenvectors Q and the
// eigenvalues L of K are the Kronecker products of those of its small factors, and (K + noise I)^-1 y is
// Q (L + noise)^-1 Q' y. The grid is small only so that a dense Cholesky factorisation can check it.
#include <kronkit/kron.cuh>
#include <kronkit/kron_matmul.cuh>
#include <kronkit/multiply.cuh>

#include <cusolverDn.h>

#include <cmath>
#include <random>
#include <stdexcept>
#include <vector>

#include "device_vector.hpp"
#include "verdict.hpp"

namespace kk = kronkit;
using doubles = example::device_vector<double>;

namespace {

constexpr int n[3] = {12, 10, 8};  // Points per axis, on [0, 1).
constexpr int points = n[0] * n[1] * n[2];
constexpr double length_scale[3] = {0.3, 0.4, 0.5};
constexpr double noise = 0.01;  // Its variance.

double covariance(int axis, int i, int j) {
  const double distance = (i - j) / (n[axis] * length_scale[axis]);
  return std::exp(-distance * distance / 2);
}

/// The index along `axis` of grid point p.
int index_of(int axis, int p) { return axis == 0 ? p / (n[1] * n[2]) : axis == 1 ? p / n[2] % n[1] : p % n[2]; }

void require(bool succeeded) {
  if (!succeeded) {
    throw std::runtime_error("cuSOLVER failed");
  }
}

struct eigensystem {
  doubles vectors;  // By columns.
  doubles values;
};

eigensystem diagonalise(cusolverDnHandle_t solver, int axis) {
  const int m = n[axis];
  std::vector<double> factor(m * m);
  for (int i = 0; i < m * m; ++i) {
    factor[i] = covariance(axis, i / m, i % m);
  }
  eigensystem found{doubles(factor), doubles(m)};
  int work_size = 0;
  require(cusolverDnDsyevd_bufferSize(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, m, found.vectors.data(),
                                      m, found.values.data(), &work_size) == CUSOLVER_STATUS_SUCCESS);
  const doubles work(work_size);
  const example::device_vector<int> info(1);
  require(cusolverDnDsyevd(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, m, found.vectors.data(), m,
                           found.values.data(), work.data(), work_size, info.data()) == CUSOLVER_STATUS_SUCCESS);
  require(info.to_host()[0] == 0);
  return found;
}

struct fit {
  std::vector<double> weights;  // (K + noise I)^-1 y
  double log_determinant = 0;
};

fit fit_by_factors(const std::vector<double>& y) {
  cusolverDnHandle_t solver = nullptr;
  require(cusolverDnCreate(&solver) == CUSOLVER_STATUS_SUCCESS);
  const eigensystem axes[] = {diagonalise(solver, 0), diagonalise(solver, 1), diagonalise(solver, 2)};
  cusolverDnDestroy(solver);
  const auto vectors = [&](int axis) { return kk::col_major(axes[axis].vectors.data(), n[axis], n[axis]); };
  const auto values = [&](int axis) { return kk::row_major(axes[axis].values.data(), n[axis]); };

  const doubles spectrum(points);
  kk::kron(kk::kronecker(values(0), values(1), values(2)), kk::row_major(spectrum.data(), points));
  std::vector<double> inverses = spectrum.to_host();
  double log_determinant = 0;
  for (double& value : inverses) {
    log_determinant += std::log(value + noise);
    value = 1 / (value + noise);
  }

  const auto Q = kk::kronecker(vectors(0), vectors(1), vectors(2));
  const doubles scales(inverses);
  const doubles weights(y);
  const auto w = kk::row_major(weights.data(), points);
  kk::kron_matmul(kk::transposed(Q), w, w);
  kk::multiply(kk::row_major(scales.data(), points), w, w);
  kk::kron_matmul(Q, w, w);
  return {weights.to_host(), log_determinant};
}

fit fit_by_cholesky(const std::vector<double>& y) {
  std::vector<std::vector<double>> lower(points, std::vector<double>(points));
  fit result{y};
  for (int i = 0; i < points; ++i) {
    for (int j = 0; j <= i; ++j) {
      double entry = 1;
      for (int axis = 0; axis < 3; ++axis) {
        entry *= covariance(axis, index_of(axis, i), index_of(axis, j));
      }
      for (int k = 0; k < j; ++k) {
        entry -= lower[i][k] * lower[j][k];
      }
      lower[i][j] = i == j ? std::sqrt(entry + noise) : entry / lower[j][j];
      result.weights[i] =
          i == j ? result.weights[i] / lower[i][i] : result.weights[i] - lower[i][j] * result.weights[j];
    }
    result.log_determinant += 2 * std::log(lower[i][i]);
  }
  for (int i = points - 1; i >= 0; --i) {
    result.weights[i] /= lower[i][i];
    for (int j = 0; j < i; ++j) {
      result.weights[j] -= lower[i][j] * result.weights[i];
    }
  }
  return result;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  std::normal_distribution<double> jitter(0, std::sqrt(noise));
  std::vector<double> truth(points);
  std::vector<double> y(points);
  for (int p = 0; p < points; ++p) {
    truth[p] = std::sin(0.4 * index_of(0, p)) * std::cos(0.3 * index_of(1, p)) + 0.1 * index_of(2, p);
    y[p] = truth[p] + jitter(random);
  }

  const fit found = fit_by_factors(y);
  const fit expected = fit_by_cholesky(y);
  example::worst_error error;
  error.compare(found.log_determinant, expected.log_determinant);
  double squares = 0;
  for (int p = 0; p < points; ++p) {
    error.compare(found.weights[p], expected.weights[p]);
    const double mean = y[p] - noise * found.weights[p];  // The posterior mean, K w.
    squares += (mean - truth[p]) * (mean - truth[p]);
  }
  std::printf("log-determinant %.6f; noise of %.3f reduced to %.3f\n", found.log_determinant, std::sqrt(noise),
              std::sqrt(squares / points));
  return error.report("weights and log-determinant against Cholesky", 1e-7) ? 0 : 1;
}
