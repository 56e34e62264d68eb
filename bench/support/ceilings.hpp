// What this card can do at best. Each rate is measured once, when it is first needed, in the arena.
#pragma once

#include <bench/support/trial.hpp>

namespace kronkit::bench {

/// The best of a large copy, read and write.
double bytes_per_ms();

/// Of a large cuBLAS GEMM.
double flops_per_ms(precision type);

/// An empty kernel, timed as a trial of latency. Each call measures anew, since the host has slow spells.
double empty_launch_ms();

}  // namespace kronkit::bench
