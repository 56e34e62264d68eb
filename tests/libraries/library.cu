// A user's shared library. Each copy has other flags, and names its one function SQUARE.
#include <kronkit/multiply.cuh>

#ifdef KRONKIT_SEPARATE_COMPILATION
#include <kronkit/detail/streaming/dispatch.cuh>

KRONKIT_INSTANTIATE_STREAMING(float);
#endif

extern "C" void SQUARE(float* x, int count) {  // NOLINT(readability-identifier-naming): it is a macro.
  const auto view = kronkit::row_major(x, count);
  kronkit::multiply(view, view, view);
}
