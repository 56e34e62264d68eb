// The suites chain_reduce and chain_scan.
#include <bench/chain/baseline.cuh>
#include <bench/support/harness.cuh>
#include <kronkit/chain.cuh>
#include <tests/support/random.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace kronkit::bench {
namespace {

/// Random unitary matrices, whose products neither grow nor vanish: a reflection, with its rows rotated by one place.
template <class T>
T* random_unitary(trial& bench, index_t count, index_t n) {
  using part = test::part_t<T>;
  constexpr index_t parts = test::is_complex<T> ? 2 : 1;
  const double* normals = bench.random<double>(count * n * parts);
  T* matrices = bench.allocate<T>(count * n * n);
  for_each_index(count * n * n, [=] __device__(index_t at) {
    const double* v = normals + at / (n * n) * n * parts;
    double norm = 0;
    for (index_t k = 0; k < n * parts; ++k) {
      norm += v[k] * v[k];
    }
    const index_t i = (at / n + 1) % n;
    const index_t j = at % n;
    const detail::complex<double> a{v[i * parts], parts == 2 ? v[2 * i + 1] : 0};
    const detail::complex<double> b{v[j * parts], parts == 2 ? -v[2 * j + 1] : 0};
    const auto outer = a * b * (2 / norm);
    const double entry[] = {(i == j ? 1 : 0) - outer.re, -outer.im};
    for (index_t p = 0; p < parts; ++p) {
      reinterpret_cast<part*>(matrices)[at * parts + p] = static_cast<part>(entry[p]);
    }
  });
  return matrices;
}

template <class T>
const T* upload(trial& bench, const std::vector<T>& values) {
  T* copy = bench.allocate<T>(static_cast<index_t>(values.size()));
  check_cuda(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice), "uploading");
  return copy;
}

template <class T>
struct problem {
  const bench_case& which;
  bool is_scan = which.suite == "chain_scan";
  index_t n = which.number(0);
  index_t chains = which.number(1);
  index_t length = which.number(2);
  index_t count = chains * length;
  index_t results = is_scan ? count : chains;
  const T* matrices = nullptr;
  const T* interleaved = nullptr;
  const int* offsets = nullptr;
  const int* keys = nullptr;

  problem(const bench_case& which, trial& bench) : which(which), matrices(random_unitary<T>(bench, count, n)) {
    if (which.has("interleaved")) {
      interleave(bench);
    }
    if (which.has("segments")) {
      cut(bench);
    }
  }

  void interleave(trial& bench) {
    T* copy = bench.allocate<T>(count * n * n);
    for_each_index(count * n * n, [copy, from = matrices, area = n * n, total = count] __device__(index_t at) {
      copy[at] = from[at % total * area + at / total];
    });
    interleaved = copy;
  }

  /// The middle chain holds half of the matrices. None is empty, since the baseline would not write its product.
  void cut(trial& bench) {
    test::rng random(1);
    std::vector<int> cuts(chains + 1);
    const index_t spare = count / 2 - chains;
    std::generate(cuts.begin() + 1, cuts.end(), [&] { return static_cast<int>(random.between(0, spare)); });
    std::sort(cuts.begin(), cuts.end());
    std::vector<int> owners;
    for (index_t c = 1; c <= chains; ++c) {
      cuts[c] = static_cast<int>(c == chains ? count : cuts[c] + c + (c > chains / 2 ? count / 2 : 0));
      owners.resize(cuts[c], static_cast<int>(c - 1));
    }
    offsets = upload(bench, cuts);
    keys = upload(bench, owners);
  }
};

template <class T, class Matrices>
work call_on(const problem<T>& job, Matrices ms, T* results, std::int64_t* exponents) {
  const auto products = row_major(results, job.chains, job.n, job.n);
  if (job.is_scan) {
    return [=, ps = row_major(results, job.chains, job.length, job.n, job.n)] { chain_prefix(ms, ps, later_on_right); };
  }
  if (job.which.has("exponent")) {
    return
        [=, ps = with_exponent(products, row_major(exponents, job.chains))] { chain_reduce(ms, ps, later_on_right); };
  }
  return [=] { chain_reduce(ms, products, later_on_right); };
}

template <class T, int N>
work library_call(const problem<T>& job, T* results, std::int64_t* exponents) {
  if constexpr (N == 2 && std::is_same_v<T, f32>) {
    if (job.which.has("generic")) {
      return [items = row_major(reinterpret_cast<const item<T, N>*>(job.matrices), job.chains, job.length),
              out = row_major(reinterpret_cast<item<T, N>*>(results), job.chains)] {
        ordered_reduce(items, out, times{}, {small_matrix<T, N>::identity()});
      };
    }
  }
  if (job.which.has("generic")) {
    throw case_skipped("ordered_reduce is built for 2x2 floats alone");
  }
  if (job.offsets != nullptr) {
    return
        [ms = row_major(job.matrices, job.count, job.n, job.n), cuts = segments(row_major(job.offsets, job.chains + 1)),
         ps = row_major(results, job.chains, job.n, job.n)] { chain_reduce(ms, cuts, ps, later_on_right); };
  }
  if (job.interleaved != nullptr) {
    const auto ms =
        strided(job.interleaved, {job.chains, job.length, job.n, job.n}, {job.length, 1, job.n * job.count, job.count});
    return call_on(job, ms, results, exponents);
  }
  if constexpr (N != 0) {
    if (!job.which.has("dynamic")) {
      return call_on(job, matrices<N>(job.matrices, job.chains, job.length), results, exponents);
    }
  }
  return call_on(job, row_major(job.matrices, job.chains, job.length, job.n, job.n), results, exponents);
}

/// CUB's scans are slow to compile, so batches and interleaved storage have them at the sizes that the cases use.
/// No baseline carries an exponent, which only favours it.
template <class T, int N>
work baseline_call(trial& bench, const problem<T>& job, T* results) {
  if constexpr (N != 0) {
    using matrix = item<T, N>;
    const auto* items = reinterpret_cast<const matrix*>(job.matrices);
    const keep_results<matrix> keep{reinterpret_cast<matrix*>(results),
                                    {job.keys, static_cast<int>(job.length)},
                                    static_cast<int>(job.count),
                                    job.is_scan};
    if constexpr (N == 6) {
      if (job.interleaved != nullptr && job.chains == 1) {
        const read_interleaved<T, N> read{interleaved<N>(job.interleaved, job.count)};
        return cub_scan(bench, read_with(read), keep);
      }
    }
    if (job.chains == 1) {
      return cub_scan(bench, items, keep);
    }
    if constexpr (N == 6 || (N == 4 && std::is_same_v<T, f32>)) {
      return cub_scan(bench, read_with(read_marked<matrix>{items, keep.chain}), keep);
    }
  }
  if (job.chains != 1) {
    throw case_skipped("it has no baseline to be checked against");
  }
  T* scratch = bench.allocate<T>((job.count + 64) * job.n * job.n);
  return [=, tree = gemm_tree<T>(job.n)] {
    job.is_scan ? tree.scan(job.matrices, job.count, results, 1, scratch)
                : tree.reduce(job.matrices, job.count, results, scratch);
  };
}

template <class T>
void apply_exponents(T* products, const std::int64_t* exponents, index_t count, index_t n) {
  using part = test::part_t<T>;
  const index_t parts = n * n * (test::is_complex<T> ? 2 : 1);
  for_each_index(count * parts, [=] __device__(index_t at) {
    const std::int64_t exponent = exponents[at / parts];
    reinterpret_cast<part*>(products)[at] *= static_cast<part>(exp2(static_cast<double>(exponent)));
  });
}

/// N is the size of the matrices, or 0 for one that is not compiled in.
template <class T, int N>
void run(const bench_case& which, trial& bench) {
  const problem<T> job(which, bench);
  const index_t area = job.n * job.n;
  T* got = bench.allocate<T>(job.results * area);
  T* expected = bench.allocate<T>(job.results * area);
  auto* exponents = bench.allocate<std::int64_t>(job.chains);
  const work call = library_call<T, N>(job, got, exponents);
  const work baseline = baseline_call<T, N>(bench, job, expected);

  call();
  baseline();
  if (which.has("exponent")) {
    apply_exponents(got, exponents, job.chains, job.n);
  }
  // Under unitary factors, rounding errors add up like a random walk.
  const auto steps = static_cast<double>((job.offsets != nullptr ? job.count : job.length) * job.n);
  bench.check(got, expected, job.results * area, 16 * std::sqrt(steps) * test::unit_roundoff<T>());

  bench.time(call);
  bench.time_baseline(baseline);
  bench.set_floor<T>(static_cast<double>((job.count + job.results) * area) * sizeof(T),
                     static_cast<double>((test::is_complex<T> ? 8 : 2) * (job.count - job.chains) * area * job.n));
}

template <class T, int... Sizes>
void run_at_size(const bench_case& which, trial& bench) {
  if (!((which.number(0) == Sizes && (run<T, Sizes>(which, bench), true)) || ...)) {
    run<T, 0>(which, bench);
  }
}

void run_case(const bench_case& which, trial& bench) {
  with_type<f32, f64, c128>(which, [&](auto zero) {
    using type = decltype(zero);
    if constexpr (std::is_same_v<type, f32>) {
      run_at_size<type, 2, 3, 4>(which, bench);
    } else if constexpr (std::is_same_v<type, f64>) {
      run_at_size<type, 6, 7>(which, bench);
    } else {
      run_at_size<type, 2, 4>(which, bench);
    }
  });
}

const suite reductions("chain_reduce", run_case);
const suite scans("chain_scan", run_case);

}  // namespace
}  // namespace kronkit::bench
