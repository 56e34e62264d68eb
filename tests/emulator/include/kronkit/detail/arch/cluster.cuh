// Stands in for clusters. Every write shows at once.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/threads.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

using emulator::cluster_rank;
using emulator::cluster_wait;
using emulator::map_shared_rank;

enum class release : std::uint8_t { nothing, own_shared_memory, everything };

template <release Writes>
void cluster_arrive() {
  emulator::cluster_arrive();
}

}  // namespace kronkit::detail::arch
