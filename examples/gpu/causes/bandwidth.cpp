// Kernels that stream through DRAM. Only moving less helps, so each twin is in single precision.
#include "suite.hpp"

template <class View>
void triad(const std::string& label, const View& a, const View& b, const View& c) {
  Kokkos::parallel_for(label, Range(0, a.size()), KOKKOS_LAMBDA(int i) {
    a(i) = b(i) + 3 * c(i);  // hot: stream_triad
  });
}

CASE(stream_triad, "bandwidth", .about("a,b,c")) {
  const int n = 1 << 25;
  const Vector a("a", n), b = noise<Vector>("b", n), c = noise<Vector>("c", n);
  const Floats x("x", n), y = noise<Floats>("y", n), z = noise<Floats>("z", n);
  trial.run([&] { triad(trial.label, a, b, c); }, [&] { triad(trial.twin, x, y, z); });
  trial.check_same(a, x, 1e-6);
}

template <class Matrix>
void sum_columns(const std::string& label, const Matrix& fields, const Vector& total) {
  Kokkos::parallel_for(label, Range(0, total.size()), KOKKOS_LAMBDA(int cell) {
    double sum = 0;
    for (int k = 0; k < 24; ++k) sum += fields(cell, k);  // hot: mixture_density
    total(cell) = sum;
  });
}

CASE(mixture_density, "bandwidth", .about("species")) {
  const int n = 1 << 22;
  const auto species = noise<MatrixLeft>("species", n, 24);
  const auto single = noise<Kokkos::View<float**, Kokkos::LayoutLeft>>("single", n, 24);
  const Vector total("total", n), total2("total2", n);
  trial.run([&] { sum_columns(trial.label, species, total); }, [&] { sum_columns(trial.twin, single, total2); });
  trial.check_same(total, total2, 1e-6);
}
