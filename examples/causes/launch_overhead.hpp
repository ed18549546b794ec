// A loop on the host launches a tiny kernel for each item. Each twin is one launch for all items.
#pragma once

#include "suite.hpp"

// The ghost cells of each patch of a mesh.
CASE(fill_ghosts, "launch_overhead") {
  const Index patches = 1000, ghosts = 4;
  const Matrix edge = noise<Matrix>("edge", patches, ghosts), halo("halo", patches, ghosts), halo2("halo2", patches, ghosts);
  trial.run(
      [&] {
        for (Index p = 0; p < patches; ++p) {
          Kokkos::parallel_for(trial.label, Range(0, ghosts), KOKKOS_LAMBDA(Index g) { halo(p, g) = -edge(p, g); });  // hot: fill_ghosts
        }
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, patches), KOKKOS_LAMBDA(Index p) {
          for (Index g = 0; g < ghosts; ++g) halo2(p, g) = -edge(p, g);
        });
      });
  trial.check_same(halo, halo2);
}

// A reduction over the six degrees of freedom of each rigid body.
CASE(body_norms, "launch_overhead") {
  const Index bodies = 1000, freedoms = 6;
  const Matrix state = noise<Matrix>("state", bodies, freedoms);
  const Vector norm("norm", bodies), norm2("norm2", bodies);
  trial.run(
      [&] {
        for (Index b = 0; b < bodies; ++b) {
          const auto q = Kokkos::subview(state, b, Kokkos::ALL);
          Kokkos::parallel_reduce(trial.label, Range(0, freedoms), KOKKOS_LAMBDA(Index f, double& sum) { sum += q(f) * q(f); }, norm(b));  // hot: body_norms
        }
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, bodies), KOKKOS_LAMBDA(Index b) {
          double sum = 0;
          for (Index f = 0; f < freedoms; ++f) sum += state(b, f) * state(b, f);
          norm2(b) = sum;
        });
      });
  trial.check_same(norm, norm2);
}
