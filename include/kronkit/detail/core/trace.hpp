// Names each public call in a profiler, where the toolkit has NVTX 3. Defining NVTX_DISABLE compiles it out.
#pragma once

#include <kronkit/detail/core/config.hpp>

// NVTX 3 refuses to follow an older NVTX into a file.
#if __has_include(<nvtx3/nvToolsExt.h>) && !defined(NVTX_DISABLE) && (!defined(NVTX_VERSION) || NVTX_VERSION >= 3)
#define KRONKIT_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace kronkit::detail {

#ifdef KRONKIT_HAS_NVTX

/// A range in the domain "kronkit", while it lives. With no profiler attached, each end tests a null pointer.
class traced_call {
 public:
  explicit traced_call(const char* operation) {
    nvtxEventAttributes_t event{};
    event.version = NVTX_VERSION;
    event.size = sizeof(event);
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = operation;
    nvtxDomainRangePushEx(domain(), &event);
  }
  traced_call(const traced_call&) = delete;
  traced_call& operator=(const traced_call&) = delete;
  ~traced_call() { nvtxDomainRangePop(domain()); }

 private:
  static nvtxDomainHandle_t domain() {
    static auto* const handle = nvtxDomainCreateA("kronkit");
    return handle;
  }
};

#else

// A name of its own, so that the linker cannot mix it up with the class above from another file.
struct untraced_call {
  explicit untraced_call(const char* /*operation*/) {}
};
using traced_call = untraced_call;

#endif

}  // namespace kronkit::detail
