// Kernels whose time goes to atomic updates. They need threads: the Serial back end's atomics are plain updates.
#pragma once

#include <Kokkos_ScatterView.hpp>

#include "suite.hpp"

// All threads add to a small grid. The twin gives each a copy, with a ScatterView.
CASE(deposit_charge, "atomics", .about("charge").needs_two_threads()) {
  const Index n = fits_l2(4 + 8), cells = 512;
  const Ints cell = filled<Ints>("cell", [&](Index p) { return scramble(p) % cells; }, n);
  const Vector weight = noise<Vector>("weight", n), charge("charge", cells);
  Vector charge2("charge2", cells);
  Kokkos::Experimental::ScatterView<double*> copies(charge2);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index p) {
          Kokkos::atomic_add(&charge(cell(p)), weight(p));  // hot: deposit_charge
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n / 64), KOKKOS_LAMBDA(Index chunk) {
          auto mine = copies.access();
          for (Index p = chunk * 64; p < (chunk + 1) * 64; ++p) mine(cell(p)) += weight(p);
        });
      });
  Kokkos::Experimental::contribute(charge2, copies);
  trial.check_same(charge, charge2, 1e-9);
}

// Each element adds to its four nodes, where threads hardly ever meet. In the twin each node gathers.
CASE(assemble_load, "atomics", .about("load").needs_two_threads()) {
  const Index n = side(fits_l2(2 * 8), 2);
  const Matrix source("source", n + 1, n + 1), load("load", n, n), load2("load2", n, n);
  for (Index i = 1; i < n; ++i) {
    for (Index j = 1; j < n; ++j) source(i, j) = uniform(i * n + j);
  }
  const Kokkos::View<double**, Kokkos::LayoutRight, Kokkos::MemoryTraits<Kokkos::Atomic>> shared_load = load;
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range2({1, 1}, {n, n}), KOKKOS_LAMBDA(Index i, Index j) {
          const double part = 0.25 * source(i, j);
          shared_load(i - 1, j - 1) += part;  // hot: assemble_load
          shared_load(i - 1, j) += part;      // hot: assemble_load
          shared_load(i, j - 1) += part;      // hot: assemble_load
          shared_load(i, j) += part;          // hot: assemble_load
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
          for (Index j = 0; j < n; ++j) load2(i, j) += 0.25 * (source(i, j) + source(i, j + 1) + source(i + 1, j) + source(i + 1, j + 1));
        });
      });
  trial.check_same(load, load2);
}

// One integer counter for all. The twin is a reduction.
CASE(count_contacts, "atomics", .about("contacts").needs_two_threads()) {
  const Index n = fits_l2(4);
  const Ints touching = filled<Ints>("touching", [](Index p) { return scramble(p) % 7; }, n), contacts("contacts", 1);
  int total = 0;
  trial.run(
      [&] {
        contacts(0) = 0;
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index p) {
          Kokkos::atomic_add(&contacts(0), touching(p));  // hot: count_contacts
        });
      },
      [&] { Kokkos::parallel_reduce(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index p, int& sum) { sum += touching(p); }, total); });
  trial.check(1, [&](Index) { return contacts(0); }, [&](Index) { return total; }, 0);
}
