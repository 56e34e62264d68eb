#include <emulator/control.hpp>
#include <emulator/tensor_cores.hpp>
#include <emulator/threads.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

namespace kronkit::emulator {
namespace {

template <class Sum, class Word>
struct fragments {
  Sum* c;
  const Word* a;
  const Word* b;
};

/// Gathers A and B from the lanes and adds their product to each lane's part of C. A Word packs Values along k.
template <int Depth, class Value, class Sum, class Word>
void multiply(void* const* records) {
  constexpr int per_word = sizeof(Word) == sizeof(Value) ? 1 : 2;
  Sum a[16][Depth];
  Sum b[Depth][8];
  const auto unpack = [](const Word& word, int i) {
    Value values[per_word];
    std::memcpy(static_cast<void*>(values), &word, sizeof(Word));
    return static_cast<Sum>(values[i]);
  };
  for (int lane = 0; lane < warpSize; ++lane) {
    if (records[lane] == nullptr) {
      fault("a matrix instruction needs the whole warp");
    }
    const auto& mine = *static_cast<const fragments<Sum, Word>*>(records[lane]);
    for (int word = 0; word < Depth / 4 / per_word; ++word) {
      for (int i = 0; i < per_word; ++i) {
        const int k = (4 * word + lane % 4) * per_word + i;
        a[lane / 4][k] = unpack(mine.a[2 * word], i);
        a[lane / 4 + 8][k] = unpack(mine.a[2 * word + 1], i);
        b[k][lane / 4] = unpack(mine.b[word], i);
      }
    }
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    Sum* c = static_cast<const fragments<Sum, Word>*>(records[lane])->c;
    Sum sums[4] = {c[0], c[1], c[2], c[3]};
    for (int k = 0; k < Depth; ++k) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        sums[i] += a[lane / 4 + i / 2 * 8][k] * b[k][lane % 4 * 2 + i % 2];
      }
    }
    std::memcpy(c, sums, sizeof(sums));
  }
}

template <int Depth, class Value, class Sum, class Word>
void issue(fragments<Sum, Word> mine) {
  if (lane() == 0 && played_architecture() < 80) {
    fault("this matrix instruction needs sm_80");
  }
  warp_rendezvous(~0U, multiply<Depth, Value, Sum, Word>, &mine);
}

struct block_lane {
  std::uint16_t* row;
  std::uint16_t values[8];
  bool transposed;
};

template <bool Stores>
void move_blocks(void* const* records) {
  const auto of = [&](int lane) -> block_lane& {
    if (records[lane] == nullptr) {
      fault("a matrix instruction needs the whole warp");
    }
    return *static_cast<block_lane*>(records[lane]);
  };
  for (int lane = 0; lane < warpSize; ++lane) {
    block_lane& mine = of(lane);
    if (reinterpret_cast<std::uintptr_t>(mine.row) % 16 != 0) {
      fault("the row of a block is not aligned to 16 bytes");
    }
    for (int i = 0; i < 8; ++i) {
      const int g = lane / 4;
      const int along = lane % 4 * 2 + i % 2;
      std::uint16_t& shared = mine.transposed ? of(i / 2 * 8 + along).row[g] : of(i / 2 * 8 + g).row[along];
      (Stores ? shared : mine.values[i]) = Stores ? mine.values[i] : shared;
    }
  }
}

}  // namespace

void ldmatrix(std::uint32_t (&words)[4], const void* row, bool transposed) {
  block_lane mine{static_cast<std::uint16_t*>(const_cast<void*>(row)), {}, transposed};
  warp_rendezvous(~0U, move_blocks<false>, &mine);
  std::memcpy(words, mine.values, sizeof(words));
}

void stmatrix(void* row, const std::uint32_t (&words)[4], bool transposed) {
  block_lane mine{static_cast<std::uint16_t*>(row), {}, transposed};
  std::memcpy(mine.values, words, sizeof(words));
  warp_rendezvous(~0U, move_blocks<true>, &mine);
}

template <int Depth>
void mma_double(double* c, const double* a, const double* b) {
  issue<Depth, double, double, double>({c, a, b});
}
template void mma_double<4>(double*, const double*, const double*);
template void mma_double<8>(double*, const double*, const double*);

template <class Half>
void mma_half(float* c, const std::uint32_t* a, const std::uint32_t* b) {
  issue<16, Half, float, std::uint32_t>({c, a, b});
}
template void mma_half<__half>(float*, const std::uint32_t*, const std::uint32_t*);
template void mma_half<__nv_bfloat16>(float*, const std::uint32_t*, const std::uint32_t*);

}  // namespace kronkit::emulator
