#pragma once

#include <kronkit/detail/core/config.hpp>

namespace kronkit::detail::tile {

/// Where a ring of pipeline.cuh lies in shared memory, in bytes.
struct ring_layout {
  static constexpr int barrier_bytes = 16;  ///< For each stage.

  int barriers_offset;
  int stages_offset;
  int stage_bytes;
  int stages;
};

}  // namespace kronkit::detail::tile
