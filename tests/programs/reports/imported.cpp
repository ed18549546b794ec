// The program that kokkos-tools measured for tests/fixtures/import.
#include <Kokkos_Core.hpp>

struct Scale {
  Kokkos::View<double*> x;
  KOKKOS_FUNCTION void operator()(int i) const { x(i) *= 1.0001; }
};

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  const int n = 1 << 20;
  Kokkos::View<double*> x("x", n), y("y", n);
  Kokkos::Profiling::pushRegion("solve");
  for (int step = 0; step < 20; ++step) {
    Kokkos::Profiling::pushRegion("step");
    Kokkos::parallel_for("axpy", n, KOKKOS_LAMBDA(int i) { y(i) += 2 * x(i) + 1; });
    double sum;
    Kokkos::parallel_reduce(
        "dot \"x\" [y]", n, KOKKOS_LAMBDA(int i, double& s) { s += x(i) * y(i); }, sum);
    Kokkos::parallel_for(n, Scale{x});
    Kokkos::Profiling::popRegion();
  }
  Kokkos::parallel_scan(
      "prefix", n, KOKKOS_LAMBDA(int i, double& s, bool last) {
        s += y(i);
        if (last) x(i) = s;
      });
  Kokkos::deep_copy(y, x);
  Kokkos::Profiling::popRegion();
}
