// Stands in for dynamic shared memory and asynchronous copies. A copy poisons its target, and completes at its wait.
#pragma once

#include <kronkit/detail/core/access.hpp>
#include <kronkit/detail/core/config.hpp>

#include <emulator/threads.hpp>

#include <cstddef>
#include <cstdint>

namespace kronkit::detail::arch {

using emulator::cp_async_commit;
using emulator::dynamic_shared;

template <int Bytes, int Around = 0>
void cp_async(void* shared, const void* global, bool valid = true) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16);
  static_assert(Around == 0 || Around == 128 || Around == 256);
  emulator::start_copy(shared, global, Bytes, valid);
}

template <int Pending>
void cp_async_wait() {
  emulator::cp_async_wait(Pending);
}

}  // namespace kronkit::detail::arch
