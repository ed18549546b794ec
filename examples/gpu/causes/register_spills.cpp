// Kernels whose variables live in local memory. In each twin they fit in registers.
#include "suite.hpp"

template <class Bounds>
void mix(const std::string& label, const Vector& x, const Vector& out) {
  Kokkos::parallel_for(label, Kokkos::RangePolicy<Bounds>(0, x.size()), KOKKOS_LAMBDA(int i) {
    constexpr int count = 40;
    double mode[count];
#pragma unroll
    for (int k = 0; k < count; ++k) mode[k] = x(i) + k;
    for (int step = 0; step < 50; ++step) {
#pragma unroll
      for (int k = 0; k < count; ++k) mode[k] = 0.5 * mode[k] + mode[(k + 7) % count];  // hot: couple_modes
    }
    double sum = 0;
#pragma unroll
    for (int k = 0; k < count; ++k) sum += mode[k];
    out(i) = sum;
  });
}

// Launch bounds leave a thread 32 registers for 40 doubles.
CASE(couple_modes, "register_spills") {
  const int n = 1 << 20;
  const Vector x = noise<Vector>("x", n), out("out", n), out2("out2", n);
  trial.run([&] { mix<Kokkos::LaunchBounds<256, 8>>(trial.label, x, out); },
            [&] { mix<Kokkos::LaunchBounds<256, 1>>(trial.twin, x, out2); });
  trial.check_same(out, out2);
}

template <class Size>
void smooth(const std::string& label, Size levels, const Floats& top, const Floats& out) {
  Kokkos::parallel_for(label, Range(0, top.size()), KOKKOS_LAMBDA(int i) {
    float column[48];
    for (int k = 0; k < levels; ++k) column[k] = top(i) * k;
    for (int sweep = 0; sweep < 20; ++sweep) {
      for (int k = 1; k < levels; ++k) column[k] = 0.5f * (column[k] + column[k - 1]);  // hot: smooth_column
    }
    out(i) = column[levels - 1];
  });
}

// An array whose length is known only at run time cannot be kept in registers.
CASE(smooth_column, "register_spills") {
  const int n = 1 << 21;
  const Floats top = noise<Floats>("top", n), out("out", n), out2("out2", n);
  trial.run([&] { smooth(trial.label, 48, top, out); }, [&] { smooth(trial.twin, std::integral_constant<int, 48>(), top, out2); });
  trial.check_same(out, out2, 1e-5);
}
