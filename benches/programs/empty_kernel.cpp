// Prints the nanoseconds that launching an empty kernel takes, in the fastest of several batches.
#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstdio>
#include <string>

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  constexpr int batches = 10, launches = 10000;
  const std::string label = "empty";
  double fastest = 1e9;
  for (int batch = 0; batch < batches; ++batch) {
    Kokkos::Timer timer;
    for (int launch = 0; launch < launches; ++launch) Kokkos::parallel_for(label, 1, KOKKOS_LAMBDA(int){});
    fastest = std::min(fastest, timer.seconds());
  }
  std::printf("\nlaunch nanoseconds=%f\n", fastest / launches * 1e9);
}
