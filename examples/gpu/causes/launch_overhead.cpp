// Kernels that take less time than their launch. Each twin is one launch for them all.
#include "suite.hpp"

CASE(scale_column, "launch_overhead") {
  const int rows = 2000, columns = 500;
  const auto a = noise<MatrixLeft>("a", rows, columns);
  const MatrixLeft out("out", rows, columns), out2("out2", rows, columns);
  const auto each = [&] {
    for (int j = 0; j < columns; ++j) {
      Kokkos::parallel_for(trial.label, Range(0, rows), KOKKOS_LAMBDA(int i) { out(i, j) = j * a(i, j); });  // hot: scale_column
    }
  };
  const auto all = KOKKOS_LAMBDA(int i, int j) { out2(i, j) = j * a(i, j); };
  trial.run(each, [&] { Kokkos::parallel_for(trial.twin, Kokkos::MDRangePolicy<Kokkos::Rank<2>>({0, 0}, {rows, columns}), all); });
  trial.check_same(out, out2);
}

static void advance(const std::string& label, int steps, const Vector& x) {
  Kokkos::parallel_for(label, Range(0, x.size()), KOKKOS_LAMBDA(int i) {
    for (int step = 0; step < steps; ++step) x(i) = 0.9 * x(i) + 1;  // hot: small_time_step
  });
}

// Here the GPU is full, but only for a moment.
CASE(small_time_step, "launch_overhead") {
  const int n = 100000, steps = 300;
  const Vector x("x", n), x2("x2", n);
  const auto each = [&] {
    for (int step = 0; step < steps; ++step) advance(trial.label, 1, x);
  };
  trial.run(each, [&] { advance(trial.twin, steps, x2); });
  trial.check_same(x, x2);
}
