// Sound kernels on data in the cache, which a compiler flag makes slow. Each twin is the same kernel
// in the normal build.
#pragma once

#include <numeric>

#include "suite.hpp"

CASE(push_particles, "unoptimised", .built_with("-O0")) {
  const Index n = fits_l2(3 * 8);
  const Vector x = noise<Vector>("x", n), v = noise<Vector>("v", n), moved("moved", n);
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index p) {
      moved(p) = x(p) + 0.01 * v(p);  // hot: push_particles
    });
  });
  trial.check(n, [&](Index p) { return moved.data()[p]; }, [&](Index p) { return x.data()[p] + 0.01 * v.data()[p]; });
}

struct RowSums {
  Matrix a;
  Vector sums;

  void operator()(const Team& team) const {
    const Index row = team.league_rank();
    Kokkos::parallel_reduce(Kokkos::TeamThreadRange(team, a.extent(1)), [&](Index j, double& sum) {
      sum += a(row, j);  // hot: lump_mass
    }, sums(row));
  }
};

CASE(lump_mass, "unoptimised", .built_with("-O0")) {
  const Index columns = 64, rows = fits_l2(8 * columns);
  const Matrix mass = noise<Matrix>("mass", rows, columns);
  const Vector lumped("lumped", rows);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(rows, 1), RowSums{mass, lumped}); });
  trial.check(rows, [&](Index row) { return lumped(row); }, [&](Index row) {
    const double* first = &mass(row, 0);
    return std::accumulate(first, first + columns, 0.0);
  });
}

CASE(heat_step, "unoptimised", .built_with("-DKOKKOS_ENABLE_DEBUG_BOUNDS_CHECK")) {
  const Index n = side(fits_l2(2 * 8), 3);
  const Grid u = noise<Grid>("u", n, n, n), next("next", n, n, n);
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Range(1, n - 1), KOKKOS_LAMBDA(Index i) {
      for (Index j = 1; j < n - 1; ++j) {
        for (Index k = 1; k < n - 1; ++k) {
          next(i, j, k) = 0.4 * u(i, j, k) + 0.1 * (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1));  // hot: heat_step
        }
      }
    });
  });
  trial.check(n - 2, [&](Index d) { return next(d + 1, d + 1, d + 1); }, [&](Index d) {
    const double* c = &u(d + 1, d + 1, d + 1);
    return 0.4 * *c + 0.1 * (c[-n * n] + c[n * n] + c[-n] + c[n] + c[-1] + c[1]);
  });
}
