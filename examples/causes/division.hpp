// Kernels that keep the divider busy. Their data are in the cache.
#pragma once

#include "suite.hpp"

// A flat index is taken apart with integer divisions. The twin has nested loops.
CASE(periodic_shift, "division") {
  const Index n = side(fits_l2(2 * 8), 3);
  const Grid u = noise<Grid>("u", n, n, n), shifted("shifted", n, n, n), shifted2("shifted2", n, n, n);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n * n * n), KOKKOS_LAMBDA(Index cell) {
          const Index i = cell / (n * n), j = cell / n % n, k = cell % n;  // hot: periodic_shift
          shifted(i, j, k) = u((i + 1) % n, (j + 1) % n, (k + 1) % n);     // hot: periodic_shift
        });
      },
      [&] {
        const auto after = [n](Index i) { return i + 1 == n ? 0 : i + 1; };
        Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
          for (Index j = 0; j < n; ++j) {
            for (Index k = 0; k < n; ++k) shifted2(i, j, k) = u(after(i), after(j), after(k));
          }
        });
      });
  trial.check_same(shifted, shifted2);
}

// A stencil divides by the spacings. The twin multiplies by their reciprocals.
CASE(laplacian, "division") {
  const Index n = side(fits_l2(2 * 8), 2);
  const double dx = 1.0 / n, dy = 3.0 / n, over_dx2 = 1 / (dx * dx), over_dy2 = 1 / (dy * dy);
  const Matrix u = noise<Matrix>("u", n, n), curvature("curvature", n, n), curvature2("curvature2", n, n);
  const Range2 interior({1, 1}, {n - 1, n - 1});
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, interior, KOKKOS_LAMBDA(Index i, Index j) {
          const double along_x = ((u(i + 1, j) - u(i, j)) / dx - (u(i, j) - u(i - 1, j)) / dx) / dx;  // hot: laplacian
          const double along_y = ((u(i, j + 1) - u(i, j)) / dy - (u(i, j) - u(i, j - 1)) / dy) / dy;  // hot: laplacian
          curvature(i, j) = along_x + along_y;
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, interior, KOKKOS_LAMBDA(Index i, Index j) {
          const double along_x = (u(i + 1, j) - 2 * u(i, j) + u(i - 1, j)) * over_dx2;
          const double along_y = (u(i, j + 1) - 2 * u(i, j) + u(i, j - 1)) * over_dy2;
          curvature2(i, j) = along_x + along_y;
        });
      });
  trial.check_same(curvature, curvature2);
}

// The force between two vortices, as a textbook writes it. The twin has one division and no root.
CASE(pair_forces, "division") {
  const Index n = 256 * threads(), sources = 512;
  const Matrix at = noise<Matrix>("position", n, 2), source = noise<Matrix>("source", sources, 3);
  const Matrix force("force", n, 2), force2("force2", n, 2);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i) {
          double fx = 0, fy = 0;
          for (Index j = 0; j < sources; ++j) {
            const double dx = at(i, 0) - source(j, 0), dy = at(i, 1) - source(j, 1);
            const double r = std::sqrt(dx * dx + dy * dy + 0.01);  // hot: pair_forces
            const double strength = source(j, 2) / r;              // hot: pair_forces
            fx += strength * (dx / r), fy += strength * (dy / r);  // hot: pair_forces
          }
          force(i, 0) = fx, force(i, 1) = fy;
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
          double fx = 0, fy = 0;
          for (Index j = 0; j < sources; ++j) {
            const double dx = at(i, 0) - source(j, 0), dy = at(i, 1) - source(j, 1);
            const double scale = source(j, 2) / (dx * dx + dy * dy + 0.01);
            fx += scale * dx, fy += scale * dy;
          }
          force2(i, 0) = fx, force2(i, 1) = fy;
        });
      });
  trial.check_same(force, force2);
}
