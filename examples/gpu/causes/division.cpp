// Kernels that divide or take roots in their innermost loops. Each twin takes that out of the loop.
#include "suite.hpp"

CASE(decay_chain, "division") {
  const int n = 1 << 22;
  const Vector lifetime = noise<Vector>("lifetime", n), left("left", n), left2("left2", n);
  const auto divides = KOKKOS_LAMBDA(int i) {
    const double tau = 2 + lifetime(i);
    double x = 1;
    for (int step = 0; step < 200; ++step) x = 1 + x / tau;  // hot: decay_chain
    left(i) = x;
  };
  const auto multiplies = KOKKOS_LAMBDA(int i) {
    const double rate = 1 / (2 + lifetime(i));
    double x = 1;
    for (int step = 0; step < 200; ++step) x = 1 + x * rate;
    left2(i) = x;
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), divides); },
            [&] { Kokkos::parallel_for(trial.twin, Range(0, n), multiplies); });
  trial.check_same(left, left2);
}

template <bool takes_root>
void count_near(const std::string& label, const Floats& x, const Floats& near) {
  Kokkos::parallel_for(label, Range(0, near.size()), KOKKOS_LAMBDA(int i) {
    const float own = x(i);
    float count = 0, other = 0.5f;
    for (int j = 0; j < 512; ++j, other += 1.0f / 512) {
      const float square = (own - other) * (own - other) + 0.01f;
      count += takes_root ? Kokkos::sqrt(square) < 0.25f : square < 0.0625f;  // hot: count_neighbours
    }
    near(i) = count;
  });
}

CASE(count_neighbours, "division") {
  const int n = 1 << 22;
  const Floats x = noise<Floats>("x", n), near("near", n), near2("near2", n);
  trial.run([&] { count_near<true>(trial.label, x, near); }, [&] { count_near<false>(trial.twin, x, near2); });
  trial.check_same(near, near2, 0.01);
}
