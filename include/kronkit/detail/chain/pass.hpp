// The parameters of one launch.
#pragma once

#include <kronkit/detail/chain/call.hpp>
#include <kronkit/detail/chain/plan.hpp>
#include <kronkit/detail/chain/sequence.hpp>
#include <kronkit/detail/chain/tile.hpp>

namespace kronkit::detail::chain {

/// A job is one run of one chain, or one segment.
struct pass {
  task kind = task::reduce;
  index_t jobs = 0;
  index_t runs = 1;  ///< In each chain.
  index_t run = 0;
  index_t length = 0;
  offset_vector offsets;

  int size = 0;
  int subwarp_shift = 0;
  int subwarp_slots = 0;
  int warp_bytes = 0;  ///< Of shared memory.
  tile_layout tile;

  bool conjugate = false;  ///< Applied to the output alone: a product of conjugates is the conjugate of the product.
  bool writes_partials = false;  ///< They keep an exponent for each row, where a result has one.
  sequence output;

  int top = 0;
  sequence levels[max_levels];      ///< The input, then the partial products that jobs may use.
  int node_shift[max_levels] = {};  ///< A node covers 2^node_shift items, or in a scan that many runs.
};

}  // namespace kronkit::detail::chain
