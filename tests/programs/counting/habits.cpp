// Kokkos kernels as people write them. Usage: habits NAME
// Each prints `NAME flops=… bytes=…`, the totals of the kernel with that label.

#include <Kokkos_Core.hpp>

#include <cstdio>
#include <stdexcept>
#include <string>

using Vector = Kokkos::View<double*>;
constexpr long n = 100000;

void expect(const char* label, long flops, long bytes) {
  std::printf("%s flops=%ld bytes=%ld\n", label, flops, bytes);
}

// The compiler reloads `alpha` from the closure on every iteration, since `y` might overlap it.
void axpy(const char* label, const Vector& y, double alpha, const Vector& x, long count) {
  Kokkos::parallel_for(label, count, KOKKOS_LAMBDA(long i) { y(i) += alpha * x(i); });
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  const std::string name = argv[1];
  const Vector x("x", n), y("y", n);
  const double alpha = argc;

  if (name == "views") {
    for (int step = 0; step < 20; ++step) axpy("views", y, alpha, x, n);
    expect("views", 20 * 2 * n, 20 * 24 * n);
  } else if (name == "single") {
    const Kokkos::View<float*> z("z", n);
    Kokkos::parallel_for("single", n, KOKKOS_LAMBDA(long i) { z(i) = z(i) * z(i) + 1; });
    expect("single", 2 * n, 8 * n);
  } else if (name == "growing") {
    for (long step = 1; step <= 1000; ++step) axpy("growing", y, alpha, x, step * 100);
    expect("growing", 2 * 100 * 500500L, 24 * 100 * 500500L);
  } else if (name == "atomics") {
    Kokkos::parallel_for("atomics", n, KOKKOS_LAMBDA(long i) { Kokkos::atomic_add(&y(i % 8), x(i)); });
  } else if (name == "throwing") {  // Only on Serial: an exception cannot leave an OpenMP region.
    try {
      Kokkos::parallel_for("thrower", n, [=](long i) {
        if (i == n / 2) throw std::runtime_error("half way");
        y(i) += alpha;
      });
    } catch (const std::exception& error) {
      std::printf("caught %s\n", error.what());
    }
    for (int step = 0; step < 100; ++step) axpy("throwing", y, alpha, x, n);
    expect("throwing", 100 * 2 * n, 100 * 24 * n);
  } else if (name == "region") {
    Kokkos::Profiling::pushRegion("region");
    for (int step = 0; step < 5; ++step) {
      axpy("inside", y, alpha, x, n);
      for (long i = 0; i < n; ++i) x(i) = x(i) * alpha * y(i) + alpha;
    }
    Kokkos::Profiling::popRegion();
    expect("inside", 5 * 2 * n, 5 * 24 * n);
    expect("region", 5 * 3 * n, 5 * 24 * n);
  }
}
