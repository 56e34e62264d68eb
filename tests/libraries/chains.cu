// A shared library of nothing but kernels, for other files to call.
#include <kronkit/detail/chain/dispatch.cuh>

KRONKIT_INSTANTIATE_CHAIN(int);
