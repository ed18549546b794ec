// Kernels that write to a View which is allocated anew for each launch. Each twin keeps its View.
#pragma once

#include "suite.hpp"

inline void face_fluxes(const std::string& label, const Vector& u, const Vector& flux) {
  Kokkos::parallel_for(label, Range(0, flux.size()), KOKKOS_LAMBDA(Index i) {
    flux(i) = 0.25 * (u(i) * u(i) + u(i + 1) * u(i + 1));  // hot: burgers_flux
  });
}

// A temporary of each time step.
CASE(burgers_flux, "page_faults", .about("flux")) {
  const Index n = beyond_l2(8);
  const Vector u = noise<Vector>("u", n + 1), kept("kept_flux", n);
  Vector flux;
  trial.run([&] { face_fluxes(trial.label, u, flux); }, [&] { face_fluxes(trial.twin, u, kept); },
            [&] { flux = Vector(Kokkos::view_alloc(Kokkos::WithoutInitializing, "flux"), n); });
  trial.check_same(flux, kept);
}

struct ListNeighbours {
  IntMatrix neighbours;
  int count;

  void operator()(const Team& team) const {
    const int atom = team.league_rank();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, count), [&](int k) {
      neighbours(atom, k) = atom + k + 1;  // hot: build_neighbours
    });
  }
};

// A neighbour list with room to spare, rebuilt from nothing.
CASE(build_neighbours, "page_faults", .about("neighbours")) {
  const Index room = 300, atoms = beyond_l2(4 * room);
  const int count = 120;
  const IntMatrix kept("kept_neighbours", atoms, room);
  IntMatrix neighbours;
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(atoms, 1), ListNeighbours{neighbours, count}); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(atoms, 1), ListNeighbours{kept, count}); },
            [&] { neighbours = IntMatrix(Kokkos::view_alloc(Kokkos::WithoutInitializing, "neighbours"), atoms, room); });
  trial.check(atoms * count, [&](Index k) { return neighbours(k / count, k % count); }, [&](Index k) { return kept(k / count, k % count); }, 0);
}
