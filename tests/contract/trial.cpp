#include <tests/contract/references.hpp>
#include <tests/contract/trial.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace kronkit::test::contract {
namespace {

/// n x n matrices with one entry near 1 or -1 in each row and column. They do not commute, and their products neither
/// leave the range nor cancel, so that the error bound of a long chain stays tight.
floats scaled_permutations(rng& random, index_t elements, index_t n) {
  floats entries(elements);
  std::vector<index_t> columns(n);
  std::iota(columns.begin(), columns.end(), 0);
  for (index_t at = 0; at < elements; at += n * n) {
    for (index_t i = 0; i < n; ++i) {
      std::swap(columns[i], columns[random.between(i, n - 1)]);
      entries[at + i * n + columns[i]] = static_cast<float>((random.one_in(2) ? 1 : -1) + random.uniform() / 64);
    }
  }
  return entries;
}

floats draw(rng& random, const operation& op, const shape& extents, bool whole_numbers) {
  const index_t elements = element_count(extents);
  floats drawn = op.is(chained) ? scaled_permutations(random, elements, extents.size() > 2 ? extents.back() : 1)
                                : random_values<float>(random, elements, 3);
  if (whole_numbers) {
    std::transform(drawn.begin(), drawn.end(), drawn.begin(), [](float x) { return std::round(x); });
  }
  return drawn;
}

}  // namespace

device_array<std::int64_t> integers_for(const operation& op, const sizes& size) {
  return op.is(has_offsets) ? input(packed({2 * size.batch + 1}), offsets_for(size))
                            : output<std::int64_t>(packed({op.is(has_exponents) ? size.batch : 0}));
}

trial::trial(const operation& op, const sizes& size, const variation& how)
    : op(op), size(size), given{}, integers_(integers_for(op, size)) {
  rng random(how.seed);
  const operand_shapes shapes = op.shapes(size);
  const std::size_t count = shapes.size() - (how.in_place ? 1 : 0);
  for (std::size_t i = 0; i < count; ++i) {
    const shape& extents = shapes[i].extents;
    const bool is_read = i + 1 < shapes.size() || op.is(reads_output);
    values.push_back(is_read ? draw(random, op, extents, how.whole_numbers) : floats{});
    if (how.one_infinity && i + 2 == shapes.size()) {
      values[i][random.bits() % values[i].size()] = std::numeric_limits<float>::infinity();
    }
    layout where = how.any_layout ? random_layout(random, extents) : packed(extents);
    if (how.repeats && i + 1 < count) {
      repeat_some(random, extents.size(), where, values[i]);
    }
    arrays_.push_back(i + 1 < count ? input(where, values[i]) : output(where, values[i]));
    given.tensors.push_back({arrays_[i].data(), where});
  }
  if (how.in_place) {
    values.push_back(values.back());
    given.tensors.push_back(given.tensors.back());
  }
  given.integers = integers_.data();
}

testing::AssertionResult trial::is_right(floats found) const {
  if (op.is(has_exponents)) {
    const std::vector<std::int64_t> exponents = integers_.read();
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i] = std::ldexp(found[i], static_cast<int>(exponents[i / (size.n * size.n)]));
    }
  }
  host_tensors operands;
  for (const floats& each : values) {
    operands.push_back(to_reference(each));
  }
  const index_t roundings = op.is(sums) ? size.count + size.n + 2 : op.is(chained) ? size.count : 2;
  testing::AssertionResult verdict = matches(found, op.reference(size, operands), rounding_bound<float>(roundings));
  for (const device_tensor& each : given.tensors) {
    verdict << "\n  " << each.where.describe();
  }
  return verdict;
}

testing::AssertionResult trial::inputs_are_unchanged() const {
  for (std::size_t i = 0; i + 1 < arrays_.size(); ++i) {
    if (!same_bits(arrays_[i].read(), values[i])) {
      return testing::AssertionFailure() << "input " << i << " was changed";
    }
  }
  return testing::AssertionSuccess();
}

bool trial::nothing_was_written() const {
  return inputs_are_unchanged() && (op.is(has_offsets) || integers_.is_untouched()) &&
         (values.back().empty() ? arrays_.back().is_untouched() : same_bits(result(), values.back()));
}

void trial::reset() const {
  const device_array<float> fresh = output(arrays_.back().where(), values.back());
  const auto bytes = static_cast<std::size_t>(fresh.where().places().back() + 1) * sizeof(float);
  check_cuda(cudaMemcpy(arrays_.back().data(), fresh.data(), bytes, cudaMemcpyDeviceToDevice), "resetting an output");
  check_cuda(cudaDeviceSynchronize(), "resetting an output");
}

owned_stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, cudaStreamDestroy};
}

}  // namespace kronkit::test::contract
