// Programs that spend time outside kernels, or want part of it left out.
// Usage: scenes NAME [COUNT]. A line of output gives the seconds that a part took, or its FLOPs.
#include <fcntl.h>
#include <unistd.h>

#include <Kokkos_Core.hpp>
#if KOKKOS_VERSION >= 50000
#include <Kokkos_Graph.hpp>
#endif
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

using Kokkos::Profiling::popRegion;
using Kokkos::Profiling::pushRegion;

int count;
volatile double sink;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// 2 FLOPs a turn.
__attribute__((noipa)) void grind(long turns) {
  double x = sink;
  for (long turn = 0; turn < turns; ++turn) x = x * 0.5 + 1;  // grinds
  sink = x;
}

void kernel(const char* label, long turns) {
  Kokkos::parallel_for(label, 1, [=](int) { grind(turns); });
}

// Repeats `body` for a fifth of a second, or for PHASE_SECONDS.
template <class Body>
void phase(const char* name, Body body) {
  const char* given = std::getenv("PHASE_SECONDS");
  const double length = given ? std::atof(given) : 0.2, start = now();
  while (now() < start + length) body();
  std::printf("%s seconds=%f\n", name, now() - start);
}

void phases() {
  phase("compute", [] { grind(100000); });
  phase("sleep", [] {
    usleep(20000);  // sleeps
  });
  phase("thread_wait", [] { std::thread(usleep, 20000).join(); });
  const std::vector<char> data(1 << 20, 'x');
  const int file = open("written", O_WRONLY | O_CREAT, 0600);
  phase("io", [&] {
    if (pwrite(file, data.data(), data.size(), 0) < 0) std::abort();
  });
  phase("allocation", [] {
    void* volatile blocks[100];
    for (int i = 0; i < 100; ++i) blocks[i] = std::malloc(200 + 8 * i);
    for (void* block : blocks) std::free(block);
  });
}

void activities() { pushRegion("work"), phases(), popRegion(); }

void own_flops() {
  pushRegion("solve");
  for (int step = 0; step < 200; ++step) {
    pushRegion("product");
    grind(300000), kernel("update", 50000), grind(100000);
    popRegion();
    grind(20000);
  }
  popRegion();
  std::printf("product flops=%d\nupdate flops=%d\nsolve flops=%d\n", 400 * 400000, 400 * 50000, 400 * 20000);
}

void parts() {
  pushRegion("setup"), kernel("fill", 1000), usleep(300000), popRegion();
  for (int step = 1; step <= 10; ++step) {
    pushRegion("solve");
    pushRegion("solve " + std::to_string(step));
    for (int launch = 0; launch < step; ++launch) kernel("update", 500000);
    popRegion(), popRegion();
    kernel("output", 1000);
  }
}

void paused() {
  Kokkos::Tools::Experimental::pause_tools();
  phase("paused", [] { kernel("advance", 100000); });
  Kokkos::Tools::Experimental::resume_tools();
  phase("measured", [] { kernel("advance", 1000000); });
}

void graph() {
#if KOKKOS_VERSION >= 50000
  const auto work = Kokkos::Experimental::create_graph([](auto root) {
    root.then_parallel_for("node", Kokkos::RangePolicy<>(0, 1), [](int) { grind(1000000); });
  });
  phase("graph", [&] { work.submit(), Kokkos::fence(); });
  pushRegion("prepare"), grind(1000000), work.submit(), Kokkos::fence(), popRegion();
  phase("measured", [] { kernel("advance", 1000000); });
#endif
}

void steps() {
  for (int step = 0; step < count; ++step) {
    pushRegion("step " + std::to_string(step));
    for (int level = 0; level < 3; ++level) pushRegion("level " + std::to_string(level)), kernel("smooth", 10), popRegion();
    popRegion();
  }
}

void slowing() {
  for (int step = 0; step < 100; ++step) {
    pushRegion("step " + std::to_string(step));
    kernel("grows", 60000 * step), kernel("steady", 1000000);
    popRegion();
  }
}

int main(int argc, char** argv) {
  const std::string name = argv[1];
  count = argc > 2 ? std::atoi(argv[2]) : 0;
  if (name == "no_regions") usleep(300000);
  Kokkos::ScopeGuard kokkos(argc, argv);
  const std::map<std::string, void (*)()> scenes = {
      {"activities", activities}, {"no_regions", phases}, {"own_flops", own_flops}, {"parts", parts},
      {"paused", paused},         {"graph", graph},       {"steps", steps},         {"slowing", slowing},
  };
  scenes.at(name)();
}
