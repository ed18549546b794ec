// Kernels that use little of each cache line. Each twin runs the same code on a layout that suits it.
#pragma once

#include "suite.hpp"

template <class Temperature>
void transposed_flux(const std::string& label, const Temperature& temperature, const Matrix& flux) {
  const Index n = flux.extent(0);
  Kokkos::parallel_for(label, Range(0, n), KOKKOS_LAMBDA(Index i) {
    for (Index j = 0; j < n; ++j) flux(i, j) = 0.3 * temperature(j, i);  // hot: heat_flux
  });
}

// A square matrix, with a side that is a power of two, is read down its columns.
CASE(heat_flux, "strided_access", .about("temperature")) {
  const Index n = Index(1) << std::lround(std::log2(side(beyond_l2(8), 2)));
  const Matrix temperature = noise<Matrix>("temperature", n, n), flux("flux", n, n), flux2("flux2", n, n);
  const auto left = filled<MatrixLeft>("temperature_left", [&](Index k) { return temperature(k % n, k / n); }, n, n);
  trial.run([&] { transposed_flux(trial.label, temperature, flux); }, [&] { transposed_flux(trial.twin, left, flux2); });
  trial.check_same(flux, flux2);
}

template <class Particles>
void energy_from_speed(const std::string& label, const Particles& particles, const Vector& energy) {
  const auto speed = Kokkos::subview(particles, Kokkos::ALL, 3);
  Kokkos::parallel_for(label, Range(0, energy.size()), KOKKOS_LAMBDA(Index p) {
    energy(p) = 0.5 * speed(p) * speed(p);  // hot: kinetic_energy
  });
}

// One of twelve properties of each particle, through a subview.
CASE(kinetic_energy, "strided_access", .about("particles")) {
  const Index properties = 12, n = beyond_caches(8 * properties);
  const Matrix particles = noise<Matrix>("particles", n, properties);
  const MatrixLeft left(Kokkos::view_alloc(Kokkos::WithoutInitializing, "particles_left"), n, properties);
  for (Index p = 0; p < n; ++p) left(p, 3) = particles(p, 3);
  const Vector energy("energy", n), energy2("energy2", n);
  trial.run([&] { energy_from_speed(trial.label, particles, energy); }, [&] { energy_from_speed(trial.twin, left, energy2); });
  trial.check_same(energy, energy2);
}

using FortranGrid = Kokkos::View<double***, Kokkos::LayoutLeft>;

struct Momentum {
  FortranGrid density, velocity, momentum;

  void operator()(Index i, Index j, Index k) const {
    momentum(i, j, k) = density(i, j, k) * velocity(i, j, k);  // hot: cell_momentum
  }
};

template <Kokkos::Iterate Order>
using Range3 = Kokkos::MDRangePolicy<Kokkos::Rank<3, Order, Order>, Kokkos::IndexType<Index>>;

// Arrays from Fortran, swept in the order of C.
CASE(cell_momentum, "strided_access", .about("density,velocity,momentum")) {
  const Index n = side(beyond_l2(8), 3);
  const auto density = noise<FortranGrid>("density", n, n, n), velocity = noise<FortranGrid>("velocity", n, n, n);
  const FortranGrid momentum("momentum", n, n, n), momentum2("momentum2", n, n, n);
  trial.run([&] { Kokkos::parallel_for(trial.label, Range3<Kokkos::Iterate::Right>({0, 0, 0}, {n, n, n}), Momentum{density, velocity, momentum}); },
            [&] { Kokkos::parallel_for(trial.twin, Range3<Kokkos::Iterate::Left>({0, 0, 0}, {n, n, n}), Momentum{density, velocity, momentum2}); });
  trial.check_same(momentum, momentum2);
}
