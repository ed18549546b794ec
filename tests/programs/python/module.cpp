// A library with a Kokkos of its own, for Python to load.
#include <Kokkos_Core.hpp>

extern "C" void start() { Kokkos::initialize(); }

extern "C" void finish() { Kokkos::finalize(); }

// Each call does 2 * size FLOPs.
extern "C" void axpy(const char* label, int size, int calls) {
  Kokkos::View<double*> x("x", size), y("y", size);
  for (int call = 0; call < calls; ++call) {
    Kokkos::parallel_for(label, size, KOKKOS_LAMBDA(int i) { y(i) += 3 * x(i); });
  }
}
