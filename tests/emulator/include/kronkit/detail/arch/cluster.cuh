// Stands in for clusters. Every write shows at once.
#pragma once

#include <emulator/threads.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

using emulator::cluster_rank;
using emulator::in_block;
using emulator::wait_for_cluster;

enum class shows : std::uint8_t { nothing, own_shared_memory, everything };

template <shows Writes>
void arrive_in_cluster() {
  emulator::arrive_in_cluster();
}

}  // namespace kronkit::detail::arch
