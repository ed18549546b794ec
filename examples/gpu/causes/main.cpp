// Kernels for each cause that `kroof explain` names on a GPU, each with a repaired twin. It takes the
// arguments of the suite for CPUs, in ../../causes/main.cpp.
#include "../../causes/driver.hpp"

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  return run_suite(argc, argv);
}
