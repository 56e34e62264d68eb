// A Heisenberg chain in a rotating magnetic field, with one spin flipped at the start. chain_prefix gives a spin's
// time-ordered propagator at every step. Each round, kron_matmul applies the last one to all spins of the state, and
// then exchange gates to the even and to the odd bonds.
//
// The field commutes with the exchange, which gives the check: the flip hops as a single particle would, while every
// spin turns as Rabi's formula says.
#include <kronkit/chain.cuh>
#include <kronkit/kron_matmul.cuh>

#include <cmath>
#include <complex>
#include <vector>

#include "device_vector.hpp"
#include "verdict.hpp"

namespace kk = kronkit;
using complex = std::complex<double>;
using complexes = example::device_vector<complex>;

constexpr int spins = 16;  // Spin 0 is the highest bit of a state's index.
constexpr int states = 1 << spins;
constexpr int flipped = 7;
constexpr int rounds = 3;
constexpr int steps = 1000;  // In each round.
constexpr double dt = 1e-3;
constexpr double static_field = 3;
constexpr double rotating_field = 1.5;
constexpr double frequency = 2.5;
constexpr complex stay(0.2, 0.4);  // The amplitudes of an exchange gate.
constexpr complex hop(0.8, -0.4);

/// exp(-i H dt) for H = B . sigma / 2, with the field B in the middle of each step.
static std::vector<complex> step_propagators() {
  const double field = std::hypot(static_field, rotating_field);
  const double sine = std::sin(field * dt / 2) / field;
  const complex along(std::cos(field * dt / 2), -sine * static_field);
  std::vector<complex> entries;
  for (int k = 0; k < rounds * steps; ++k) {
    const complex across = std::polar(sine * rotating_field, frequency * (k + 0.5) * dt - M_PI / 2);
    entries.insert(entries.end(), {along, -std::conj(across), across, std::conj(along)});
  }
  return entries;
}

static double rabi_probability(double time) {
  const double rate = std::hypot(static_field - frequency, rotating_field);
  return std::pow(rotating_field / rate * std::sin(rate * time / 2), 2);
}

/// The amplitude of the flip at each site, after all rounds without the field.
static std::vector<complex> single_particle() {
  std::vector<complex> site(spins);
  site[flipped] = 1;
  for (int layer = 0; layer < 2 * rounds; ++layer) {
    for (int i = layer % 2; i + 1 < spins; i += 2) {
      const complex left = site[i];
      site[i] = stay * left + hop * site[i + 1];
      site[i + 1] = hop * left + stay * site[i + 1];
    }
  }
  return site;
}

int main() {
  const complexes propagators(step_propagators());
  const auto Us = kk::matrices<2>(propagators.data(), rounds, steps);
  kk::chain_prefix(Us, Us, kk::later_on_left);

  const complexes exchange({1, 0, 0, 0, 0, stay, hop, 0, 0, hop, stay, 0, 0, 0, 0, 1});
  const auto gate = kk::row_major(exchange.data(), 4, 4);
  const auto idle = kk::identity<complex>(2);
  const auto even_bonds = kk::kronecker(std::vector(spins / 2, gate));
  const auto odd_bonds = kk::kronecker(idle, kk::kronecker(std::vector(spins / 2 - 1, gate)), idle);

  std::vector<complex> amplitudes(states);
  amplitudes[states / 2 >> flipped] = 1;
  const complexes state(amplitudes);
  const auto psi = kk::row_major(state.data(), states);
  for (int round = 1; round <= rounds; ++round) {
    const auto U = kk::row_major(propagators.data() + 4 * (round * steps - 1), 2, 2);
    kk::kron_matmul(kk::kronecker(std::vector(spins, U)), psi, psi);
    kk::kron_matmul(even_bonds, psi, psi);
    kk::kron_matmul(odd_bonds, psi, psi);
  }

  example::worst_error error;
  const std::vector<complex> so_far = propagators.to_host();
  for (int k = 0; k < rounds * steps; ++k) {
    error.compare(std::norm(so_far[4 * k + 2]), rabi_probability((k % steps + 1) * dt));
  }
  amplitudes = state.to_host();
  const std::vector<complex> site = single_particle();
  std::printf("magnetisation:");
  for (int i = 0; i < spins; ++i) {
    double magnetisation = 0;
    for (int s = 0; s < states; ++s) {
      magnetisation += (s & (states / 2 >> i)) == 0 ? std::norm(amplitudes[s]) : -std::norm(amplitudes[s]);
    }
    std::printf(" %.2f%s", magnetisation, i + 1 == spins ? "\n" : "");
    error.compare(magnetisation, (1 - 2 * std::norm(site[i])) * (1 - 2 * rabi_probability(rounds * steps * dt)));
  }
  return error.report("against the exact solution", 10 * dt * dt) ? 0 : 1;  // The midpoint rule is of second order.
}
