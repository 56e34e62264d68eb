// Copies a panel of the GEMM kernel into a stage. Past the end of K it holds zeros, so that no Inf meets a padding
// zero. Rows past an edge are left as they are, since only their own results depend on them.
#pragma once

#include <kronkit/detail/kron_matmul/kernels/gemm/parameters.hpp>
#include <kronkit/detail/tile/copy.cuh>
#include <kronkit/detail/tile/operands.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::kron_matmul::gemm {

/// Where each of a block's rows starts in global memory.
KRONKIT_DEVICE const std::byte** row_sources() { return tile::shared_at<const std::byte*>(tile::scaling_bytes); }

/// The part of K that one stage gets.
struct k_span {
  index_t first;
  int length;
  int padded;
};

/// A thread has one k, and looks up where each of its rows starts.
template <class Copy>
KRONKIT_DEVICE void copy_along_k(const panel& from, int rows, const k_span& span, int k, int row, std::byte* to,
                                 Copy copy) {
  constexpr int together = 4;  // A look-up cannot pass the copy before it.
  const int step = from.threads.lines;
  const int shared_step = step * from.row_pitch;
  const index_t offset = (span.first + k) * from.k_stride;
  const bool valid = k < span.length;
  const std::byte* const* starts = row_sources() + from.first_row + row;
  int left = k < span.padded ? rows - row : 0;
  to += row * from.row_pitch + k * from.k_pitch;
  KRONKIT_NO_UNROLL
  for (; left > (together - 1) * step; left -= together * step, starts += together * step) {
    const std::byte* found[together];
    KRONKIT_UNROLL
    for (int i = 0; i < together; ++i) {
      found[i] = starts[i * step];
    }
    KRONKIT_UNROLL
    for (int i = 0; i < together; ++i, to += shared_step) {
      copy(to, found[i] + offset, valid);
    }
  }
  KRONKIT_NO_UNROLL
  for (; left > 0; left -= step, starts += step, to += shared_step) {
    copy(to, *starts + offset, valid);
  }
}

/// A thread has one row, and steps along it.
template <class Copy>
KRONKIT_DEVICE void copy_along_rows(const panel& from, int rows, const k_span& span, int k, int row, std::byte* to,
                                    Copy copy) {
  if (row >= rows) {
    return;
  }
  const int step = from.threads.lines;
  const int shared_step = step * from.k_pitch;
  const index_t global_step = step * from.k_stride;
  const std::byte* global = row_sources()[from.first_row + row] + (span.first + k) * from.k_stride;
  to += row * from.row_pitch + k * from.k_pitch;
  const auto copy_next = [&](bool valid) {
    copy(to, global, valid);
    to += shared_step;
    global += global_step;
    k += step;
  };
  KRONKIT_NO_UNROLL
  while (k + 3 * step < span.length) {
    copy_next(true), copy_next(true), copy_next(true), copy_next(true);
  }
  KRONKIT_NO_UNROLL
  while (k < span.padded) {
    copy_next(k < span.length);
  }
}

template <class T>
KRONKIT_DEVICE void start_loading(const panel& from, int thread, int rows, const k_span& span, std::byte* stage) {
  auto line = static_cast<std::uint32_t>(thread);
  const auto position = static_cast<int>(from.threads.line.take_digit(line)) * from.width;
  const auto copy_with = [&](auto copy) {
    from.copies_along_k
        ? copy_along_k(from, rows, span, position, static_cast<int>(line), stage + from.offset, copy)
        : copy_along_rows(from, rows, span, static_cast<int>(line), position, stage + from.offset, copy);
  };
  if (static_cast<int>(line) >= from.threads.lines) {
    return;
  }
  if (from.unit == copy_unit::vector) {
    copy_with(
        [](std::byte* to, const std::byte* global, bool valid) { arch::cp_async<vector_bytes>(to, global, valid); });
    return;
  }
  if constexpr (is_complex_v<T> && sizeof(T) < vector_bytes) {
    if (from.unit == copy_unit::element) {
      copy_with([](std::byte* to, const std::byte* global, bool valid) {
        arch::cp_async<sizeof(T), cache_line_bytes>(to, global, valid);
      });
      return;
    }
  }
  copy_with([&](std::byte* to, const std::byte* global, bool valid) {
    tile::fetch_entry(reinterpret_cast<T*>(to), global, 0, from.real, valid);
  });
}

/// The same copies for one whole stage after another, a few at a time and with no branches, so that they fit between
/// the multiplications. Each other instruction there takes a third of the time that it takes in a block of its own.
template <class T>
class panel_stream {
 public:
  KRONKIT_DEVICE panel_stream(const panel& from, int rows, int stage_k) : from_(from) {
    std::uint32_t rest = threadIdx.x;
    const auto position = static_cast<int>(from.threads.line.take_digit(rest)) * from.width;
    const auto line = static_cast<int>(rest);
    const int row = from.copies_along_k ? line : position;
    const int k = from.copies_along_k ? position : line;
    const bool takes_part = line < from.threads.lines && row < rows;
    const auto lines_left = static_cast<std::uint32_t>((from.copies_along_k ? rows : stage_k) - line);
    copies_ = takes_part ? static_cast<int>(from.lines.quotient(lines_left + from.threads.lines - 1)) : 0;
    global_ = row_sources()[from.first_row + (takes_part ? row : 0)] + k * from.k_stride;
    shared_ = tile::opaque(from.offset + row * from.row_pitch + k * from.k_pitch);
  }

  template <int Width, int Count>
  KRONKIT_DEVICE void copy_some(std::byte* stage, int trip) {
    constexpr int bytes = Width * sizeof(T);
    std::byte* const to = stage + (shared_ + trip * Count * from_.shared_step);
    const int left = copies_ - trip * Count;
    KRONKIT_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i < left) {
        arch::cp_async<bytes, bytes == vector_bytes ? 0 : cache_line_bytes>(
            to + i * from_.shared_step, global_ + std::uint64_t{from_.global_step} * i);
      }
    }
    global_ += std::uint64_t{from_.global_step} * Count;
  }

  KRONKIT_DEVICE void next_stage() { global_ += from_.stage_skip; }

 private:
  const panel& from_;
  const std::byte* global_;
  int shared_;
  int copies_;
};

}  // namespace kronkit::detail::kron_matmul::gemm
