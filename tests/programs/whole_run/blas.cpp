// A kernel that calls dgemm, and prints its FLOPs and a checksum.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <vector>

extern "C" void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
                       const int*, const double*, const int*, const double*, double*, const int*);

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  const int n = 512, calls = 6;
  const double one = 1;
  std::vector<double> a(n * n), c(n * n);
  for (int i = 0; i < n * n; ++i) a[i] = 1.0 / (i % 97 + 1);
  for (int call = 0; call < calls; ++call) {
    Kokkos::parallel_for("dgemm", 1, [&](int) { dgemm_("N", "N", &n, &n, &n, &one, a.data(), &n, a.data(), &n, &one, c.data(), &n); });
  }
  double sum = 0;
  for (double value : c) sum += value;
  std::printf("dgemm flops=%.0f checksum=%a\n", 2.0 * n * n * n * calls, sum);
}
