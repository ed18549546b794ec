// Kernels that keep the fp64 units busy. Only doing less helps, so each twin is in single precision.
#include "suite.hpp"

template <class T>
void logistic(const std::string& label, const Kokkos::View<T*>& state) {
  Kokkos::parallel_for(label, Range(0, state.size()), KOKKOS_LAMBDA(int i) {
    T x = T(0.25) + T(1e-8) * i;
    for (int step = 0; step < 2000; ++step) x = T(0.2) - x * x;  // hot: iterate_map
    state(i) = x;
  });
}

CASE(iterate_map, "compute_peak") {
  const Vector x("x", 1 << 22);
  const Floats y("y", 1 << 22);
  trial.run([&] { logistic(trial.label, x); }, [&] { logistic(trial.twin, y); });
  trial.check_same(x, y, 1e-5);
}

template <class T>
void springs(const std::string& label, const Kokkos::View<T*>& position, const Kokkos::View<T*>& energy) {
  Kokkos::parallel_for(label, Range(0, energy.size()), KOKKOS_LAMBDA(int i) {
    const T x = position(i);
    T sum = 0;
    for (int j = 0; j < 512; ++j) {
      const T d = x - position(j), r = d * d;
      sum += r * (T(0.5) + r * (T(0.25) + r * (T(0.1) + r * (T(0.05) + r * (T(0.02) + r * T(0.01))))));  // hot: pair_energy
    }
    energy(i) = sum;
  });
}

CASE(pair_energy, "compute_peak") {
  const int n = 1 << 21;
  const Vector x = noise<Vector>("x", n), e("e", n);
  const Floats y = noise<Floats>("y", n), f("f", n);
  trial.run([&] { springs(trial.label, x, e); }, [&] { springs(trial.twin, y, f); });
  trial.check_same(e, f, 1e-4);
}
