// Sound kernels which a compiler flag makes slow. Each twin is the same kernel in the normal build.
#include "suite.hpp"

CASE(push_particles, "unoptimised", .built_with("-G")) {
  const int n = 1 << 23;
  const Vector x = noise<Vector>("x", n), moved("moved", n);
  const auto push = KOKKOS_LAMBDA(int p) {
    moved(p) = x(p) + 0.5 * x(p);  // hot: push_particles
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), push); });
  trial.check_same(moved, filled<Vector>("expected", KOKKOS_LAMBDA(Index k) { return 1.5 * x(k); }, n));
}

CASE(small_products, "unoptimised", .built_with("-DKOKKOS_ENABLE_DEBUG_BOUNDS_CHECK")) {
  const int n = 1 << 20, size = 12;
  const auto table = filled<MatrixLeft>("table", KOKKOS_LAMBDA(Index) { return 1.0; }, size, size);
  const Vector x = noise<Vector>("x", n), out("out", n);
  const auto multiply = KOKKOS_LAMBDA(int i) {
    double sum = 0;
    for (int j = 0; j < size; ++j) {
      for (int k = 0; k < size; ++k) sum += x(i) * table(j, k) * table(k, j);  // hot: small_products
    }
    out(i) = sum;
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), multiply); });
  trial.check_same(out, filled<Vector>("expected", KOKKOS_LAMBDA(Index k) { return size * size * x(k); }, n));
}
