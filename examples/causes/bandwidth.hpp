// Kernels that stream through more memory than the caches hold, and use every byte. They have no twin.
#pragma once

#include "suite.hpp"

CASE(update_solution, "bandwidth", .at_its_limit()) {
  const Index n = beyond_caches(3 * 8);
  const Vector x = noise<Vector>("x", n), step = noise<Vector>("step", n), next("next", n);
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i) {
      next(i) = x(i) + 0.25 * step(i);  // hot: update_solution
    });
  });
  trial.check(n, [&](Index i) { return next(i); }, [&](Index i) { return x(i) + 0.25 * step(i); });
}

// A Jacobi sweep, a row to each team. Two of the three rows come from the cache.
CASE(jacobi_sweep, "bandwidth", .at_its_limit()) {
  const Index columns = 1000, rows = beyond_caches(2 * 8 * columns);
  const Matrix u = noise<Matrix>("u", rows + 2, columns + 2), next("next", rows, columns);
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Teams(rows, 1), KOKKOS_LAMBDA(const Team& team) {
      const Index i = team.league_rank();
      const double *above = &u(i, 1), *here = &u(i + 1, 1), *below = &u(i + 2, 1);
      double* out = &next(i, 0);
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, columns), [&](Index j) {
        out[j] = 0.25 * (above[j] + below[j] + here[j - 1] + here[j + 1]);  // hot: jacobi_sweep
      });
    });
  });
  const Index j = columns / 2;
  trial.check(rows, [&](Index i) { return next(i, j); },
              [&](Index i) { return 0.25 * (u(i, j + 1) + u(i + 2, j + 1) + u(i + 1, j) + u(i + 1, j + 2)); });
}

struct Rescale {
  Vector values;

  void operator()(Index i) const {
    values(i) *= 0.999;  // hot: damp_interior
  }
};

// One View is updated in place, through a subview that leaves out its ghost cells.
CASE(damp_interior, "bandwidth", .about("field").at_its_limit()) {
  const Index n = beyond_caches(8), ghosts = 8;
  const Vector field = filled<Vector>("field", uniform, n);
  const Vector interior = Kokkos::subview(field, std::make_pair(ghosts, n - ghosts));
  double factor = 1;
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Range(0, interior.size()), Rescale{interior});
    factor *= 0.999;
  });
  trial.check(interior.size(), [&](Index i) { return interior(i); }, [&](Index i) { return factor * uniform(i + ghosts); });
}
