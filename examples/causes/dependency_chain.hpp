// Kernels whose arithmetic waits for its own last result. Each twin keeps four chains going at once.
#pragma once

#include "suite.hpp"

// A dot product of vectors that are in the cache.
CASE(residual_dot, "dependency_chain") {
  const Index n = fits_l2(2 * 8), chunk = 64;
  const Vector r = noise<Vector>("r", n), z = noise<Vector>("z", n);
  double dot = 0, dot2 = 0;
  trial.run(
      [&] {
        Kokkos::parallel_reduce(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i, double& sum) {
          sum += r(i) * z(i);  // hot: residual_dot
        }, dot);
      },
      [&] {
        Kokkos::parallel_reduce(trial.twin, Range(0, n / chunk), KOKKOS_LAMBDA(Index c, double& sum) {
          double a = 0, b = 0, d = 0, e = 0;
          for (Index i = c * chunk; i < (c + 1) * chunk; i += 4) {
            a += r(i) * z(i), b += r(i + 1) * z(i + 1), d += r(i + 2) * z(i + 2), e += r(i + 3) * z(i + 3);
          }
          sum += (a + b) + (d + e);
        }, dot2);
      });
  trial.check(1, [&](Index) { return dot; }, [&](Index) { return dot2; });
}

template <int Together>
struct Leapfrog {
  Vector start, end;
  int steps;

  void operator()(Index group) const {
    double x[Together], v[Together];
    for (int p = 0; p < Together; ++p) x[p] = start(group * Together + p), v[p] = 0;
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 4
      for (int p = 0; p < Together; ++p) {
        v[p] -= 0.01 * x[p];  // hot: advance_springs
        x[p] += 0.01 * v[p];  // hot: advance_springs
      }
    }
    for (int p = 0; p < Together; ++p) end(group * Together + p) = x[p];
  }
};

// Many time steps of one oscillator after another.
CASE(advance_springs, "dependency_chain") {
  const Index n = 256 * threads();
  const int steps = 1000;
  const Vector start = noise<Vector>("start", n), end("end", n), end2("end2", n);
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), Leapfrog<1>{start, end, steps}); },
            [&] { Kokkos::parallel_for(trial.twin, Range(0, n / 4), Leapfrog<4>{start, end2, steps}); });
  trial.check_same(end, end2);
}

template <int Together>
void substitute(const std::string& label, const Vector& lower, const Vector& over_pivot, const Matrix& right, const Matrix& x) {
  const Index levels = x.extent(1);
  Kokkos::parallel_for(label, Teams(x.extent(0) / Together, 1), KOKKOS_LAMBDA(const Team& team) {
    const double* b = &right(team.league_rank() * Together, 0);
    double* y = &x(team.league_rank() * Together, 0);
    double last[Together] = {};
    for (Index k = 0; k < levels; ++k) {
#pragma GCC unroll 4
      for (int c = 0; c < Together; ++c) y[c * levels + k] = last[c] = (b[c * levels + k] - lower(k) * last[c]) * over_pivot(k);  // hot: forward_sweep
    }
  });
}

// The forward sweep of a tridiagonal solver, up each column of the atmosphere.
CASE(forward_sweep, "dependency_chain") {
  const Index levels = 400, columns = fits_l2(2 * 8 * levels / 8) / 8;
  const Vector lower = filled<Vector>("lower", uniform, levels), over_pivot = noise<Vector>("over_pivot", levels);
  const Matrix right = noise<Matrix>("right", columns, levels), x("x", columns, levels), x2("x2", columns, levels);
  trial.run([&] { substitute<1>(trial.label, lower, over_pivot, right, x); }, [&] { substitute<4>(trial.twin, lower, over_pivot, right, x2); });
  trial.check_same(x, x2);
}
