// `empty_kernel LAUNCHES` prints the nanoseconds that an empty kernel takes in the fastest of ten
// batches, then the seconds from initialize to finalize, and the peak memory.
#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <string>

int main(int argc, char** argv) {
  const int launches = std::stoi(argv[1]);
  Kokkos::Timer whole;
  Kokkos::initialize(argc, argv);
  const std::string label = "empty";
  double fastest = 1e9;
  for (int batch = 0; batch < 10; ++batch) {
    Kokkos::Timer timer;
    for (int launch = 0; launch < launches; ++launch) Kokkos::parallel_for(label, 1, KOKKOS_LAMBDA(int){});
    fastest = std::min(fastest, timer.seconds());
  }
  Kokkos::finalize();
  const double seconds = whole.seconds();

  long peak_kb = 0;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) std::sscanf(line.c_str(), "VmHWM: %ld", &peak_kb);
  std::printf("\nlaunch nanoseconds=%f seconds=%f peak_kb=%ld\n", fastest / launches * 1e9, seconds, peak_kb);
}
