// Filters a batch of signals through the FFT. Between the two transforms, one call multiplies every spectrum by the
// filter's and normalises it, in place on cuFFT's buffer.
#include <kronkit/multiply.cuh>

#include <cufft.h>

#include <cmath>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "device_vector.hpp"
#include "verdict.hpp"

namespace kk = kronkit;

constexpr int batch = 256;
constexpr int samples = 4000;
constexpr int taps = 97;
constexpr int n = samples + taps - 1;  // Padded with zeros, so that the convolution does not wrap around.
constexpr int frequencies = n / 2 + 1;

static void check(cufftResult code) {
  if (code != CUFFT_SUCCESS) {
    throw std::runtime_error("cuFFT failed with code " + std::to_string(code));
  }
}

/// `rows` holds the signals, and then the filter.
static std::vector<float> convolve(const std::vector<float>& rows) {
  const example::device_vector<float> signals(rows);
  const example::device_vector<cufftComplex> spectra((batch + 1) * frequencies);
  const example::device_vector<float> filtered(batch * n);
  cufftHandle forward = 0;
  cufftHandle backward = 0;
  check(cufftPlan1d(&forward, n, CUFFT_R2C, batch + 1));
  check(cufftPlan1d(&backward, n, CUFFT_C2R, batch));

  check(cufftExecR2C(forward, signals.data(), spectra.data()));
  const auto X = kk::row_major(spectra.data(), batch, frequencies);
  const auto filter = kk::row_major(spectra.data() + X.size(), frequencies);
  kk::multiply(1.0 / n, X, filter, X);  // With kk::conjugated(filter) it would be a correlation.
  check(cufftExecC2R(backward, spectra.data(), filtered.data()));

  std::vector<float> result = filtered.to_host();
  check(cufftDestroy(forward));
  check(cufftDestroy(backward));
  return result;
}

int main() {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> sample(-1, 1);
  std::vector<float> rows((batch + 1) * n);
  for (int i = 0; i < batch * n; ++i) {
    rows[i] = i % n < samples ? sample(random) : 0;
  }
  float* const filter = &rows[batch * n];
  for (int t = 0; t < taps; ++t) {
    filter[t] = static_cast<float>(std::exp(-t / 30.0) * std::cos(0.4 * t) / 4);  // A damped resonance.
  }

  const std::vector<float> filtered = convolve(rows);
  example::worst_error error;
  for (int i = 0; i < batch * n; ++i) {
    double sum = 0;
    for (int t = 0; t < taps && t <= i % n; ++t) {
      sum += double{filter[t]} * rows[i - t];
    }
    error.compare(filtered[i], sum);
  }
  std::printf("%d signals of %d samples, %d taps\n", batch, samples, taps);
  return error.report("against the direct sums", 1e-5) ? 0 : 1;
}
