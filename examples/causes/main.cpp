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

#include <cstdio>
#include <cstdlib>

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

static bool is_named(const Case& c, const std::string& name) { return name == c.label || name == c.cause; }

static void print_truth(const Case& c) {
  std::printf("%s cause=%s view=%s twin=%s threads=%d flag=%s\n", c.label.c_str(), c.cause.c_str(), c.view.c_str(),
              c.twin.c_str(), c.threads, c.flag.c_str());
}

// Returns whether the result is right.
static bool run(const Case& c, double seconds) {
  if (c.threads > threads()) {
    std::printf("%s left out: it needs %d threads\n", c.label.c_str(), c.threads);
    return true;
  }
  Trial trial(c.label, c.twin, seconds);
  c.run(trial);
  std::printf("%s seconds=%.4g", c.label.c_str(), trial.seconds);
  if (trial.twin_seconds > 0) std::printf(" twin_seconds=%.4g speedup=%.2f", trial.twin_seconds, trial.seconds / trial.twin_seconds);
  std::printf(" result=%s\n", trial.agrees ? "right" : "WRONG");
  return trial.agrees;
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  // A new View of a megabyte or more gets new pages, whichever cases ran before.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);

  bool list = false;
  double seconds = 0.15;
  std::vector<std::string> names;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    int length = 0;
    if (word == "--list") {
      list = true;
    } else if (std::any_of(cases().begin(), cases().end(), [&](const Case& c) { return is_named(c, word); })) {
      names.push_back(word);
    } else if (std::sscanf(word.c_str(), "--seconds=%lf%n", &seconds, &length) != 1 || word[length] || !std::isfinite(seconds)) {
      std::fprintf(stderr, "'%s' is not --list, --seconds=NUMBER, or a label or cause that --list prints\n", word.c_str());
      return 2;
    }
  }

  bool right = true;
  for (const Case& c : cases()) {
    if (!names.empty() && std::none_of(names.begin(), names.end(), [&](const std::string& name) { return is_named(c, name); })) continue;
    if (list) {
      print_truth(c);
    } else if (!run(c, seconds)) {
      right = false;
    }
  }
  return right ? 0 : 1;
}
