// Stands in for the named barriers, and for the pause in a loop that waits.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/threads.hpp>

namespace kronkit::detail::arch {

using emulator::named_barrier;
using emulator::pause;

}  // namespace kronkit::detail::arch
