// Kernels for each cause that `kroof explain` names on a CPU, each with a repaired twin.
//
//   ./causes --list                        what is true of each case
//   ./causes                               runs all, and prints the speed-up of each twin
//   ./causes division heat_flux            runs the cases of a cause, or with a label
//   ./causes --seconds=1 heat_flux         gives each kernel this long, in place of 0.15 s
//   kroof explain -- ./causes heat_flux
//
// The status is 1 if a result is wrong, and 2 for a wrong argument.

#include <malloc.h>

#include "driver.hpp"
#include "unoptimised.hpp"

// The builds that are slow on purpose need none of the others.
#ifndef SLOW_BUILD
#include "atomics.hpp"
#include "bandwidth.hpp"
#include "barriers.hpp"
#include "branch_misses.hpp"
#include "compute_peak.hpp"
#include "denormals.hpp"
#include "dependency_chain.hpp"
#include "division.hpp"
#include "false_sharing.hpp"
#include "launch_overhead.hpp"
#include "library_calls.hpp"
#include "memory_latency.hpp"
#include "not_vectorised.hpp"
#include "page_faults.hpp"
#include "register_spills.hpp"
#include "strided_access.hpp"
#include "thread_imbalance.hpp"
#include "too_few_threads.hpp"
#include "waiting.hpp"
#endif

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  // A new View of a megabyte or more gets new pages, whichever cases ran before.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  return run_suite(argc, argv);
}
