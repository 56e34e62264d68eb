// The suites kron_matmul, operators and sweep.
#include <bench/kron_matmul/baseline.cuh>
#include <bench/kron_matmul/other_plans.hpp>
#include <bench/kron_matmul/problem.hpp>
#include <bench/support/harness.cuh>
#include <kronkit/cublas.cuh>
#include <kronkit/kron_matmul.cuh>

#include <cmath>
#include <string>
#include <vector>

namespace kronkit::bench {
namespace {

/// The same random factors for the library and for the baseline.
template <class T>
struct factor_lists {
  std::vector<factor<T>> ours;
  std::vector<gemm_factor<T>> baseline;
};

template <class T>
T* complex_copy(trial& bench, const test::part_t<T>* real, index_t count) {
  T* copy = bench.allocate<T>(count);
  if constexpr (test::is_complex<T>) {
    for_each_index(count, [=] __device__(index_t i) { copy[i] = {real[i], 0}; });
  }
  return copy;
}

template <class T>
T* dense_copy(trial& bench, const T* diagonal, index_t n, index_t pitch) {
  T* copy = bench.allocate<T>(n * pitch);
  for_each_index(n * pitch,
                 [=] __device__(index_t i) { copy[i] = i / pitch == i % pitch ? diagonal[i / pitch] : T{}; });
  return copy;
}

/// Row-major, and scaled to keep the size of X, since some cases feed on their own result.
template <class T>
void add_factor(trial& bench, const problem& job, const factor_shape& size, factor_lists<T>& lists) {
  using part = test::part_t<T>;
  const index_t pitch = size.cols + job.padding;
  const index_t batch = job.has_own_factors ? job.vectors : 1;
  const index_t count = batch * size.rows * pitch;
  const double scale = std::sqrt((test::is_complex<T> ? 1.5 : 3) / static_cast<double>(size.in));
  const T* matrix = nullptr;
  const part* real = nullptr;
  const auto add = [&](const auto* data) {
    if (job.has_own_factors) {
      lists.ours.emplace_back(row_major(data, batch, size.rows, size.cols, ld{pitch}));
    } else {
      lists.ours.emplace_back(row_major(data, size.rows, size.cols, ld{pitch}));
    }
  };

  if (size.kind == factor_kind::identity) {
    lists.ours.push_back(identity<T>(size.rows));
  } else if (size.kind == factor_kind::diagonal) {
    const T* entries = bench.random<T>(size.rows);
    lists.ours.push_back(diagonal(row_major(entries, size.rows)));
    matrix = dense_copy(bench, entries, size.rows, pitch);
  } else if (job.has_real_factors) {
    real = bench.random<part>(count, scale);
    add(real);
    matrix = complex_copy<T>(bench, real, count);
  } else {
    matrix = bench.random<T>(count, scale);
    add(matrix);
  }
  const index_t stride = job.has_own_factors ? size.rows * pitch : 0;
  lists.baseline.push_back(
      {{matrix, pitch, stride, !job.operator_on_left}, {real, pitch, stride, !job.operator_on_left}});
}

/// The cells of a batch of 3-D grids that are not ghosts.
template <class T>
auto interior(T* grids, const problem& job, index_t factor_shape::* side) {
  const index_t depth = job.factors.at(0).*side;
  const index_t height = job.factors.at(1).*side;
  const index_t width = job.factors.at(2).*side;
  const index_t line = width + 2 * job.ghosts;
  const index_t plane = line * (height + 2 * job.ghosts);
  return strided(grids + job.ghosts * (plane + line + 1), {job.vectors, depth, height, width},
                 {plane * (depth + 2 * job.ghosts), plane, line, 1});
}

template <class T>
const T* without_ghosts(trial& bench, const problem& job, const T* y) {
  const auto cells = interior(y, job, &factor_shape::out);
  const index_t width = cells.extent(3);
  const index_t area = width * cells.extent(2);
  const index_t volume = job.out;
  T* packed = bench.allocate<T>(job.vectors * volume);
  for_each_index(job.vectors * volume, [=] __device__(index_t i) {
    packed[i] = cells(i / volume, i % volume / area, i % area / width, i % width);
  });
  return packed;
}

template <class T, class Operator>
library_call make_call(const problem& job, const Operator& K, const T* x, double beta, T* y) {
  options settings;
  settings.math = job.math;
  if (job.lends_cublas) {
    settings.blas = use_cublas(cublas());
  }
  const auto product = [&](const auto& left, const auto& right, auto Y) -> library_call {
    return {[=] { kron_matmul(1, left, right, beta, Y, settings); },
            [=] { return kron_matmul_plan(1, left, right, beta, Y, settings); }};
  };
  const auto on_left = [&](auto X, auto Y) { return product(K, X, Y); };
  if (job.ghosts != 0) {
    const auto X = interior(x, job, &factor_shape::in);
    const auto Y = interior(y, job, &factor_shape::out);
    return {[=] { kron_apply(K, X, Y, settings); }, [=] { return kron_apply_plan(K, X, Y, settings); }};
  }
  if (job.has_own_factors) {
    return on_left(row_major(x, job.vectors, job.in, 1), row_major(y, job.vectors, job.out, 1));
  }
  if (job.vectors_are_inner) {
    const ld pitch{job.vectors + job.padding};
    return on_left(row_major(x, job.in, job.vectors, pitch), row_major(y, job.out, job.vectors, pitch));
  }
  const auto X = row_major(x, job.vectors, job.in, ld{job.in + job.padding});
  const auto Y = row_major(y, job.vectors, job.out, ld{job.out + job.padding});
  if (job.operator_on_left) {
    return on_left(transposed(X), transposed(Y));
  }
  return product(X, K, Y);
}

/// Relative to the largest result.
template <class T>
double tolerance(const problem& job) {
  index_t roundings = 1;
  for (const factor_shape& each : job.factors) {
    roundings += sizeof(T) == 2 ? 1 : 2 * problem::terms_per_result(each);
    roundings += job.math == math_mode::bf16x3 ? 256 : 0;  // That mode keeps 16 bits.
  }
  return 2 * static_cast<double>(roundings) * test::unit_roundoff<T>();
}

template <class T>
void copy(T* to, const T* from, index_t count) {
  check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(count) * sizeof(T), cudaMemcpyDeviceToDevice),
             "copying");
}

template <class T>
void run(const bench_case& which, trial& bench) {
  const problem job(which);
  factor_lists<T> lists;
  for (const factor_shape& size : job.factors) {
    add_factor(bench, job, size, lists);
  }
  const double beta = job.has_beta ? 0.5 : 0;
  const index_t y_count = job.stored_elements(&factor_shape::out);
  const T* x = bench.random<T>(job.stored_elements(&factor_shape::in));
  const T* old_y = job.has_beta || job.padding != 0 ? bench.random<T>(y_count) : nullptr;
  T* y = bench.allocate<T>(y_count);
  T* expected = bench.allocate<T>(y_count);

  const T* source = job.in_place ? y : x;
  const library_call call = job.is_sum ? make_call(job, kronecker_sum(lists.ours), source, beta, y)
                                       : make_call(job, kronecker(lists.ours), source, beta, y);
  const auto run_afresh = [&] {
    if (job.in_place || old_y != nullptr) {
      copy(y, job.in_place ? x : old_y, y_count);
    }
    call.run();
  };
  run_afresh();
  const T* got = job.ghosts != 0 ? without_ghosts(bench, job, y) : y;

  const gemm_baseline<T> baseline(bench, job, lists.baseline, x, beta, expected);
  std::vector<work> arrangements = baseline.arrangements();
  if (arrangements.empty()) {
    throw case_skipped("it has no baseline to be checked against");
  }
  if (which.suite == "sweep") {
    bench.use_fewest_repeats();
  }
  if (which.suite == "sweep" || !bench.settings().baselines) {
    arrangements.resize(1);
  }
  for (const work& arrangement : arrangements) {
    if (old_y != nullptr) {
      copy(expected, old_y, y_count);
    }
    arrangement();
    bench.check(got, expected, job.ghosts != 0 ? job.vectors * job.out : y_count, tolerance<T>(job));
  }

  bench.time(call.run);
  time_other_plans(which, bench, call, [&] {
    run_afresh();
    if (job.ghosts == 0) {
      bench.check(y, expected, y_count, tolerance<T>(job));
    }
  });
  for (const work& arrangement : arrangements) {
    bench.time_baseline(arrangement);
  }
  const index_t elements = job.vectors * (job.in + (job.has_beta ? 2 : 1) * job.out) + job.factor_elements();
  const int flops_per_term = 2 * (test::is_complex<T> ? 2 : 1) * (test::is_complex<T> && !job.has_real_factors ? 2 : 1);
  bench.set_floor<T>(static_cast<double>(elements) * sizeof(T), flops_per_term * job.multiply_adds());
}

void run_case(const bench_case& which, trial& bench) {
  if (which.has("static")) {
    throw case_skipped("kronkit has no static yet");
  }
  with_type<f32, f64, c64, c128, f16, bf16>(which, [&](auto zero) { run<decltype(zero)>(which, bench); });
}

const suite products("kron_matmul", run_case);
const suite operators("operators", run_case);
const suite sweep("sweep", run_case);

}  // namespace
}  // namespace kronkit::bench
