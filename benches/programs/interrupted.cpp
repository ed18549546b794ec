// Every thread reads the clock for SECONDS, and the share of their time in which they could not is printed.
#include <Kokkos_Core.hpp>
#include <chrono>
#include <cstdio>

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  const double seconds = std::atof(argv[1]), each = 0.02, shortest_gap = 1e-6;
  const int threads = Kokkos::DefaultExecutionSpace().concurrency(), calls = seconds / each;
  double lost = 0;
  for (int call = 0; call < calls; ++call) {
    double gaps = 0;
    Kokkos::parallel_reduce("watch", threads, [=](int, double& sum) {
      for (double last = now(), end = last + each; last < end;) {
        const double time = now();
        if (time - last > shortest_gap) sum += time - last;
        last = time;
      }
    }, gaps);
    lost += gaps;
  }
  std::printf("time lost=%f\n", lost / (threads * calls * each));
}
