// Two small, long kernels on two streams, which the GPU runs at the same time.
//
// --threads 1   launch them from two host threads
#include <thread>

#include "common.hpp"

void spin(const char* label, const Kokkos::Cuda& stream, Kokkos::View<double*> x, int repeats) {
  for (int repeat = 0; repeat < repeats; ++repeat)
    Kokkos::parallel_for(
        label, Kokkos::RangePolicy<Kokkos::Cuda>(stream, 0, x.size()), KOKKOS_LAMBDA(int i) {
          double value = x(i);
          for (int step = 0; step < 1000000; ++step) value = fma(value, 0.5, 1.0);
          x(i) = value;
        });
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  const auto streams = Kokkos::Experimental::partition_space(Kokkos::Cuda(), 1, 1);
  Kokkos::View<double*> left("left", 256), right("right", 256);
  spin("warm_up", streams[0], left, 1);
  Kokkos::fence();
  Kokkos::Timer timer;
  if (option(argc, argv, "--threads", 0)) {
    std::thread other([&] { spin("left", streams[0], left, 20); });
    spin("right", streams[1], right, 20);
    other.join();
  } else {
    spin("left", streams[0], left, 20);
    spin("right", streams[1], right, 20);
  }
  Kokkos::fence();
  std::printf("seconds %.6f\n", timer.seconds());
  print_hash(left), print_hash(right);
}
