// Kernels with a warp or two for each scheduler, whose arithmetic waits for its own last result.
#include "suite.hpp"

// Enough threads to give every scheduler a warp.
static int one_warp_each() { return Kokkos::DefaultExecutionSpace().concurrency() / 16; }

CASE(geometric_series, "dependency_chain") {
  const int n = one_warp_each(), terms = 1 << 17;
  const Vector x = noise<Vector>("x", n), sum("sum", n), sum2("sum2", n);
  const auto serial = KOKKOS_LAMBDA(int i) {
    const double ratio = 0.5 * x(i);
    double value = 0;
    for (int k = 0; k < terms; ++k) value = value * ratio + 1;  // hot: geometric_series
    sum(i) = value;
  };
  const auto in_four_parts = KOKKOS_LAMBDA(int i) {
    const double r = 0.5 * x(i), r4 = r * r * r * r;
    double a = 0, b = 0, c = 0, d = 0;
    for (int k = 0; k < terms / 4; ++k) a = a * r4 + 1, b = b * r4 + r, c = c * r4 + r * r, d = d * r4 + r * r * r;
    sum2(i) = a + b + c + d;
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), serial); },
            [&] { Kokkos::parallel_for(trial.twin, Range(0, n), in_four_parts); });
  trial.check_same(sum, sum2);
}

template <int together>
void relax(const std::string& label, const Floats& rate, const Floats& level) {
  Kokkos::parallel_for(label, Range(0, level.size() / 8), KOKKOS_LAMBDA(int i) {
#pragma unroll 1
    for (int first = 8 * i; first < 8 * i + 8; first += together) {
      float x[together], k[together];
      for (int s = 0; s < together; ++s) x[s] = 0, k[s] = 0.5f * rate(first + s);
      for (int step = 0; step < 1 << 15; ++step) {
        for (int s = 0; s < together; ++s) x[s] = x[s] * k[s] + 0.25f;  // hot: relax_species
      }
      for (int s = 0; s < together; ++s) level(first + s) = x[s];
    }
  });
}

// A thread takes its eight species one after another; the twin takes them together.
CASE(relax_species, "dependency_chain") {
  const int n = 8 * one_warp_each();
  const Floats rate = noise<Floats>("rate", n), level("level", n), level2("level2", n);
  trial.run([&] { relax<1>(trial.label, rate, level); }, [&] { relax<8>(trial.twin, rate, level2); });
  trial.check_same(level, level2);
}
