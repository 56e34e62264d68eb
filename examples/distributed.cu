// kronkit on several GPUs or machines, with MPI: a chain that is split over the ranks, and a Kronecker product on a
// vector that is split over them. Messages go through host memory; a CUDA-aware MPI can take the device pointers.
#include <kronkit/chain.cuh>
#include <kronkit/kron_matmul.cuh>

#include <mpi.h>

#include <array>
#include <cmath>
#include <vector>

#include "device_vector.hpp"
#include "verdict.hpp"

namespace kk = kronkit;
using doubles = example::device_vector<double>;

/// Irregular numbers that every rank can compute.
static double datum(int array, int i) { return std::sin(array + 0.37 * i * i); }

static std::vector<double> data(int array, int first, int count) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) {
    values[i] = datum(array, first + i);
  }
  return values;
}

/// Rotation k of the chain. The three axes take turns, so neighbours do not commute.
static std::array<double, 9> rotation(int k) {
  const int i = (k + 1) % 3;
  const int j = (k + 2) % 3;
  std::array<double, 9> r{1, 0, 0, 0, 1, 0, 0, 0, 1};
  r[3 * i + i] = r[3 * j + j] = std::cos(datum(0, k));
  r[3 * j + i] = std::sin(datum(0, k));
  r[3 * i + j] = -r[3 * j + i];
  return r;
}

static std::vector<double> chain_product(const std::vector<double>& matrices) {
  const doubles chain(matrices);
  const doubles product(9);
  kk::chain_reduce(kk::matrices<3>(chain.data(), matrices.size() / 9), kk::row_major(product.data(), 3, 3),
                   kk::later_on_left);
  return product.to_host();
}

/// Each rank multiplies its stretch of the chain. Gathered in the order of the ranks, the products are a short chain.
static void multiply_chain(int rank, int ranks, example::worst_error& error) {
  constexpr int count = 10'001;
  std::vector<double> stretch;
  for (int k = count * rank / ranks; k < count * (rank + 1) / ranks; ++k) {
    const std::array<double, 9> r = rotation(k);
    stretch.insert(stretch.end(), r.begin(), r.end());
  }
  std::vector<double> products(9 * ranks);
  MPI_Allgather(chain_product(stretch).data(), 9, MPI_DOUBLE, products.data(), 9, MPI_DOUBLE, MPI_COMM_WORLD);
  const std::vector<double> total = chain_product(products);

  std::array<double, 3> v{1, 2, 3};
  const auto times = [](const double* m, const std::array<double, 3>& u) {
    return std::array{m[0] * u[0] + m[1] * u[1] + m[2] * u[2], m[3] * u[0] + m[4] * u[1] + m[5] * u[2],
                      m[6] * u[0] + m[7] * u[1] + m[8] * u[2]};
  };
  const std::array<double, 3> at_once = times(total.data(), v);
  for (int k = 0; k < count; ++k) {
    v = times(rotation(k).data(), v);
  }
  for (int i = 0; i < 3; ++i) {
    error.compare(at_once[i], v[i]);
  }
}

constexpr int n = 24;  // The size of each factor. The number of ranks must divide it.

/// y = (A (x) B (x) C) x. As n x n x n grids, x is split along its first index and y along its second.
static void apply_product(int rank, int ranks, example::worst_error& error) {
  const int share = n / ranks;
  const int local = share * n * n;
  const std::vector<double> a = data(1, 0, n * n);
  const std::vector<double> b = data(2, 0, n * n);
  const std::vector<double> c = data(3, 0, n * n);
  const doubles A(a);
  const doubles B(b);
  const doubles C(c);
  const doubles x(data(4, rank * local, local));

  // B and C act within a rank. As a batch, B's blocks of rows put the result in the order in which it is sent.
  const doubles outgoing(local);
  kk::kron_apply(kk::kronecker(kk::identity<double>(share), kk::row_major(B.data(), ranks, share, n),
                               kk::row_major(C.data(), n, n)),
                 kk::row_major(x.data(), share, n, n), kk::row_major(outgoing.data(), ranks, share, share, n));
  std::vector<double> incoming(local);
  MPI_Alltoall(outgoing.to_host().data(), local / ranks, MPI_DOUBLE, incoming.data(), local / ranks, MPI_DOUBLE,
               MPI_COMM_WORLD);
  const doubles y(incoming);
  const auto Y = kk::row_major(y.data(), local);
  kk::kron_matmul(kk::kronecker(kk::row_major(A.data(), n, n), kk::identity<double>(share * n)), Y, Y);

  const std::vector<double> result = y.to_host();
  const std::vector<double> whole_x = data(4, 0, n * n * n);
  for (int at = 0; at < local; at += 13) {
    const int i = at / (share * n);
    const int j = rank * share + at / n % share;
    double sum = 0;
    for (int p = 0; p < n * n * n; ++p) {
      sum += a[i * n + p / (n * n)] * b[j * n + p / n % n] * c[at % n * n + p % n] * whole_x[p];
    }
    error.compare(result[at], sum);
  }
}

/// The ranks of one machine take its GPUs in turn.
static void choose_device() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int place = 0;
  int devices = 0;
  MPI_Comm_rank(machine, &place);
  MPI_Comm_free(&machine);
  example::check(cudaGetDeviceCount(&devices));
  example::check(cudaSetDevice(place % devices));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (n % ranks != 0) {
    std::printf("The number of ranks must divide %d.\n", n);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  choose_device();

  example::worst_error error;
  multiply_chain(rank, ranks, error);
  apply_product(rank, ranks, error);
  std::printf("rank %d of %d, ", rank, ranks);
  const bool agrees = error.report("against one rotation at a time and rows of the explicit matrix", 1e-10);
  MPI_Finalize();
  return agrees ? 0 : 1;
}
