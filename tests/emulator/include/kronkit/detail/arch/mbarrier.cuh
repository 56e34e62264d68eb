// Stands in for barriers in shared memory. A bulk copy poisons its target, and completes when a thread waits for it.
#pragma once

#include <kronkit/detail/core/config.hpp>

#include <emulator/control.hpp>
#include <emulator/threads.hpp>

#include <cstdint>
#include <cstring>
#include <map>

namespace kronkit::detail::arch {

inline void fence_proxy_async() {}

class mbarrier {
 public:
  void init(int arrivals) {
    missing_ = arrivals_ = static_cast<std::uint16_t>(arrivals);
    parity_ = 0;
  }

  void arrive(bool counts) {
    if (counts && --missing_ == 0) {
      missing_ = arrivals_;
      parity_ ^= 1;
    }
  }

  void arrive_after_bulk_copy(void* shared, const void* global, int bytes) {
    if ((reinterpret_cast<std::uintptr_t>(shared) | reinterpret_cast<std::uintptr_t>(global) | bytes) % 16 != 0) {
      emulator::fault("misaligned bulk copy");
    }
    std::memset(shared, emulator::poison, bytes);
    if (!copies().insert({this, {shared, global, bytes}}).second) {
      emulator::fault("no thread has waited for this barrier's last bulk copy");
    }
  }

  void wait(int parity) {
    while (parity_ == parity) {
      if (const auto copy = copies().extract(this)) {
        std::memcpy(copy.mapped().shared, copy.mapped().global, copy.mapped().bytes);
        arrive(true);
      } else {
        emulator::pause();
      }
    }
  }

 private:
  struct bulk_copy {
    void* shared;
    const void* global;
    int bytes;
  };

  static std::map<const mbarrier*, bulk_copy>& copies() {
    static std::map<const mbarrier*, bulk_copy> pending;
    return pending;
  }

  std::uint16_t arrivals_;
  std::uint16_t missing_;
  std::int32_t parity_;
};

}  // namespace kronkit::detail::arch
