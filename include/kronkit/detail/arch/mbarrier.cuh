// Barriers in shared memory, and the bulk copies that complete on them. They are called only in code for sm_90 or
// later. cuda::ptx has these too, but its header adds half a second to every file.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <cstdint>

namespace kronkit::detail::arch {

/// Orders this thread's writes to shared memory before reads by bulk copies or wgmma, which follow a barrier.
KRONKIT_DEVICE void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// It goes through phases of alternating parity, from 0. Each ends with the last of a fixed number of arrivals.
class mbarrier {
 public:
  KRONKIT_DEVICE void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_of(&state_)), "r"(arrivals) : "memory");
  }

  /// It has no branch, so it may stand between a wgmma and its wait.
  KRONKIT_DEVICE void arrive(bool counts) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(
                     address_of(&state_)),
                 "r"(counts ? 1 : 0)
                 : "memory");
  }

  /// Starts a copy, which arrives when it is done. All three arguments are multiples of 16.
  KRONKIT_DEVICE void arrive_after_bulk_copy(void* shared, const void* global, int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %3;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];" ::"r"(
            address_of(&state_)),
        "r"(address_of(shared)), "l"(global), "r"(bytes)
        : "memory");
  }

  /// Returns once the current phase has not this parity.
  KRONKIT_DEVICE void wait(int parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(
                     address_of(&state_)),
                 "r"(parity)
                 : "memory");
  }

 private:
  KRONKIT_DEVICE static std::uint32_t address_of(const void* shared) {
    return static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  }

  std::uint64_t state_;
};

}  // namespace kronkit::detail::arch
