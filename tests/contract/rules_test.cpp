// The rules that every operation keeps, as far as the emulator can show them too.
#include <kronkit/detail/arch/device.hpp>
#include <tests/contract/trial.hpp>

#include <algorithm>
#include <future>
#include <string>
#include <vector>

namespace kronkit::test::contract {
namespace {

class Contract : public EachOperation {
 protected:
  void check(const sizes& size, const variation& how = {}) const {
    const trial call(op, size, how);
    call.run();
    EXPECT_TRUE(call.is_right()) << "\n  seed " << how.seed;
    EXPECT_TRUE(call.inputs_are_unchanged());
  }

  /// Spoils operand i of a good call, and expects a refusal that names the operation, the operand and the cause.
  template <class Spoil>
  void expect_refusal(const trial& call, std::size_t i, const char* cause, Spoil spoil) const {
    arguments bad = call.given;
    spoil(bad.tensors[i]);
    const std::string operand = op.shapes(call.size)[i].name + std::string(" (");
    EXPECT_REFUSED(op.call.run(bad, {}), op.call.name, operand.c_str(), cause);
  }
};

// Any shape, any layout.

TEST_P(Contract, TakesAnyLayout) {
  rng random(GTEST_FLAG_GET(random_seed));
  for (index_t round = 0; round < scaled(12, 100); ++round) {
    check({random.between(1, 4), random.between(1, 40), random.between(1, 9)}, {random.bits(), true});
  }
  check(large, {random.bits(), true});
}

TEST_P(Contract, RepeatsAnInputWhoseStrideIsZero) {
  rng random(GTEST_FLAG_GET(random_seed));
  variation how;
  how.any_layout = how.whole_numbers = how.repeats = true;
  for (index_t round = 0; round < scaled(24, 100); ++round) {
    how.seed = random.bits();
    check({random.between(1, 3), random.between(1, 7), random.between(1, 9)}, how);
  }
  const trial call(op, small);
  expect_refusal(call, call.given.tensors.size() - 1, "overlap itself",
                 [](device_tensor& t) { t.where.strides[0] = 0; });
}

// Outputs start as NaN, so this also shows that none is read, that an empty sum is 0 and an empty product 1.
TEST_P(Contract, TakesSizesOfZeroAndOne) {
  for (const index_t batch : {0, 1, 2}) {
    for (const index_t count : {0, 1, 2}) {
      for (const index_t n : {0, 1, 2}) {
        check({batch, count, n});
      }
    }
  }
}

TEST_P(Contract, TakesABatchPastAShortGridAxis) { check({scaled(300, 70'000), 3, 2}); }

// Asynchronous, and the same bits on every run.

TEST_P(Contract, GivesEightThreadsOnTheirOwnStreamsTheSameBits) {
  const sizes size = is_slow_device() ? sizes{1, op.long_count, 2} : large;
  const trial alone(op, size, demanding());
  alone.run();
  ASSERT_TRUE(alone.is_right());
  const floats expected = alone.result();

  std::vector<std::future<bool>> threads(8);
  for (std::future<bool>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const trial call(op, size, demanding());
      const owned_stream stream = make_stream();
      bool same = true;
      for (index_t round = 0; round < scaled(1, 10); ++round) {
        call.reset();
        call.run(stream.get());
        same = same_bits(call.result(), expected) && same;
      }
      return same;
    });
  }
  for (std::future<bool>& thread : threads) {
    EXPECT_TRUE(thread.get());
  }
}

TEST_P(Contract, MayBeTheFirstCudaCallOfAThread) {
  const trial call(op, small);
  // Driver 580 can hang a thread that exits while its own stream still waits for a busy card.
  const auto run_and_wait = [&] {
    call.run(cudaStreamPerThread);
    return cudaStreamSynchronize(cudaStreamPerThread);
  };
  EXPECT_EQ(std::async(std::launch::async, run_and_wait).get(), cudaSuccess);
  EXPECT_TRUE(call.is_right());
}

// Errors name their cause.

TEST_P(Contract, RefusesBadArgumentsAndThenWorks) {
  const trial call(op, small);
  const std::size_t last = call.given.tensors.size() - 1;
  floats on_host(10'000);
  for (std::size_t i = 0; i <= last; ++i) {
    expect_refusal(call, i, "null", [](device_tensor& t) { t.data = nullptr; });
    expect_refusal(call, i, "overflows", [](device_tensor& t) { t.where.strides[0] = index_t{1} << 61; });
    expect_refusal(call, i, "aligned",
                   [](device_tensor& t) { t.data = reinterpret_cast<float*>(reinterpret_cast<char*>(t.data) + 2); });
    if (!detail::arch::current_device().reads_pageable_memory) {
      expect_refusal(call, i, "cannot reach", [&](device_tensor& t) { t.data = on_host.data(); });
    }
    if (i != last) {
      expect_refusal(call, i, "overlaps", [&](device_tensor& t) { t.data = call.given[last].data + 1; });
    }
  }
  const std::string shorter = std::to_string(call.given[last].where.extents.back() - 1) + ")";
  expect_refusal(call, last, shorter.c_str(), [](device_tensor& t) { --t.where.extents.back(); });
  if (call.given[last].where.extents.size() > 1) {
    expect_refusal(call, last, "overlap itself", [](device_tensor& t) { t.where.strides[0] = 1; });
  }
  EXPECT_TRUE(call.nothing_was_written());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  call.run();
  EXPECT_TRUE(call.is_right());
}

TEST_P(Contract, ReportsAFailedAllocationAndThenWorks) {
  const trial call(op, large, demanding());
  if (call.workspace_bytes() != 0) {
    allocations::fail_the_next();
    EXPECT_TRUE(throws<cuda_error>([&] { call.run(); }, {"workspace"}));
    EXPECT_TRUE(call.nothing_was_written());
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
  call.run();
  EXPECT_TRUE(call.is_right());
  EXPECT_EQ(allocations::live(), 0U);
}

// In place.

TEST_P(Contract, WorksInPlaceWherePromised) {
  if (!op.is(in_place)) {
    const trial call(op, small);
    const std::size_t last = call.given.tensors.size() - 1;
    expect_refusal(call, last, "overlaps", [&](device_tensor& t) { t.data = call.given[last - 1].data; });
    return;
  }
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    check(seed == 0 ? large : small, {seed, true, true});
  }
}

TEST_P(Contract, TakesDisjointBlocksOfOneMatrix) {
  trial call(op, small);
  index_t pitch = 0;
  index_t rows = 0;
  for (const device_tensor& t : call.given.tensors) {
    pitch += t.where.extents.back();
    rows = std::max(rows, element_count(t.where.extents) / t.where.extents.back());
  }
  floats image(rows * pitch);
  index_t column = 0;
  for (std::size_t i = 0; i < call.values.size(); ++i) {
    layout& block = call.given.tensors[i].where;
    shape padded = block.extents;
    padded.back() = pitch;
    block = {block.extents, packed(padded).strides, column};
    const std::vector<index_t> places = block.places();
    for (std::size_t k = 0; k < call.values[i].size(); ++k) {
      image[column + places[k]] = call.values[i][k];
    }
    column += block.extents.back();
  }
  const auto matrix = output(packed({rows, pitch}), image);
  for (device_tensor& t : call.given.tensors) {
    t.data = matrix.data() + t.where.offset;
  }

  call.run();
  const floats after = matrix.read();
  const layout& block = call.given.tensors.back().where;
  floats found;
  for (const index_t place : block.places()) {
    found.push_back(image[block.offset + place] = after[block.offset + place]);
  }
  EXPECT_TRUE(call.is_right(found));
  EXPECT_TRUE(same_bits(after, image)) << "a neighbouring block was changed";
}

// Full precision. Every check above holds the result to the bound of IEEE multiply-adds.

TEST_P(Contract, KeepsAnInfinityToTheResultsThatDependOnIt) {
  variation how;
  how.any_layout = how.one_infinity = true;
  for (how.seed = 0; how.seed < 8; ++how.seed) {
    check({3, how.seed % 2 == 0 ? 2 : 11, how.seed < 4 ? 3 : 5}, how);
  }
}

// Little memory.

TEST_P(Contract, NeedsNoWorkspaceForWhatFitsOnChip) {
  const trial call(op, {3, 4, 4}, demanding());
  const std::size_t before = allocations::made();
  call.run();
  EXPECT_EQ(call.workspace_bytes(), 0U);
  EXPECT_EQ(allocations::made(), before);
}

TEST_P(Contract, TakesNoMoreWorkspaceThanItSaysAndRunsInALentOne) {
  const trial call(op, large, demanding());
  const std::size_t bytes = call.workspace_bytes();
  index_t largest = 0;
  for (const operand_shape& operand : op.shapes(large)) {
    largest = std::max(largest, element_count(operand.extents));
  }
  EXPECT_LE(bytes, 2 * largest * sizeof(float) + 1024);
  EXPECT_TRUE(bytes != 0 || !op.is(chained)) << "the table's long chain is too short";

  const auto lent = output<char>({{static_cast<index_t>(bytes)}, {1}, 1});
  const std::size_t before = allocations::made();
  if (bytes != 0) {
    EXPECT_REFUSED(call.run({nullptr, {lent.data(), bytes - 1}}), op.call.name, std::to_string(bytes).c_str());
    for (const device_tensor& t : call.given.tensors) {
      EXPECT_REFUSED(call.run({nullptr, {t.data, bytes}}), op.call.name, "workspace overlaps");
    }
    EXPECT_TRUE(call.nothing_was_written() && lent.is_untouched());
  }
  call.run({nullptr, {lent.data(), bytes}});
  EXPECT_EQ(allocations::made(), before);
  EXPECT_TRUE(call.is_right());
  static_cast<void>(lent.read());

  const floats with_lent = call.result();
  call.reset();
  call.run();
  EXPECT_TRUE(same_bits(call.result(), with_lent));
  EXPECT_EQ(allocations::made() - before, bytes == 0 ? 0U : 1U);
  EXPECT_TRUE(bytes == 0 || allocations::last_bytes() <= bytes);
}

// Any target. The emulator's devices are four generations of cards.

TEST_P(Contract, RunsOnEachDeviceOfAProcess) {
  int first = 0;
  int devices = 0;
  check_cuda(cudaGetDevice(&first), "finding the device");
  check_cuda(cudaGetDeviceCount(&devices), "counting the devices");
  for (int step = 1; step <= devices; ++step) {
    check_cuda(cudaSetDevice((first + step) % devices), "changing the device");
    check(small);
    check({1, op.long_count, static_n}, demanding());
  }
}

INSTANTIATE_TEST_SUITE_P(, Contract, testing::ValuesIn(linked_table().operations), testing::PrintToStringParamName());

}  // namespace
}  // namespace kronkit::test::contract
