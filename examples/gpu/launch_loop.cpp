// A loop bound by the cost of launching, and the GPU's nominal peaks.
//
// --launches N   kernels in the loop
// --exit 1       leave through exit(), without Kokkos::finalize
// --leave M      then allocate all but M MiB of the GPU's memory
// --wait 1       then print "waiting", and keep the GPU until standard input ends
#include <sys/resource.h>

#include "common.hpp"

int attribute(cudaDeviceAttr which) {
  int value = 0;
  require(cudaDeviceGetAttribute(&value, which, Kokkos::Cuda().cuda_device()));
  return value;
}

void print_nominal_peaks() {
  const int capability =
      10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  const double lanes = capability <= 80 ? 64 : 128;
  const double fp32 = 2 * lanes * attribute(cudaDevAttrMultiProcessorCount) * attribute(cudaDevAttrClockRate) * 1e3;
  std::printf("nominal fp32 %.0f\n", fp32);
  std::printf("nominal fp64 %.0f\n", fp32 / attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio));
  std::printf("nominal DRAM %.0f\n",
              2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8);
}

void launch(Kokkos::View<double*> x, long launches) {
  for (long n = 0; n < launches; ++n)
    Kokkos::parallel_for("tiny", x.size(), KOKKOS_LAMBDA(int i) { x(i) += 1.0; });
  Kokkos::fence();
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  const long launches = option(argc, argv, "--launches", 100000);
  Kokkos::View<double*> x("x", 1024);
  launch(x, launches / 10);
  Kokkos::Timer timer;
  launch(x, launches - launches / 10);
  std::printf("seconds_per_launch %.4e\n", timer.seconds() / (launches - launches / 10));
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf("peak_kib %ld\n", usage.ru_maxrss);
  print_nominal_peaks();
  leave_free(option(argc, argv, "--leave", -1));
  if (option(argc, argv, "--wait", 0)) {
    std::puts("waiting");
    std::fflush(stdout);
    std::getchar();
  }
  if (option(argc, argv, "--exit", 0)) std::exit(0);
}
