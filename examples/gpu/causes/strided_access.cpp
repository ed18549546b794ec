// Kernels whose neighbouring threads touch distant addresses. Each twin has the layout that suits it.
#include "suite.hpp"

template <class Matrix>
void multiply(const std::string& label, const Matrix& matrix, const Vector& x, const Vector& y) {
  Kokkos::parallel_for(label, Range(0, y.size()), KOKKOS_LAMBDA(int row) {
    double sum = 0;
    for (int k = 0; k < x.extent_int(0); ++k) sum += matrix(row, k) * x(k);  // hot: dense_matvec
    y(row) = sum;
  });
}

// A thread for each row of a matrix that lies in rows.
CASE(dense_matvec, "strided_access", .about("matrix")) {
  const int rows = 1 << 19, columns = 128;
  const auto matrix = noise<MatrixRight>("matrix", rows, columns);
  const auto left = copied<MatrixLeft>("left", matrix);
  const Vector x = noise<Vector>("x", columns), y("y", rows), y2("y2", rows);
  trial.run([&] { multiply(trial.label, matrix, x, y); }, [&] { multiply(trial.twin, left, x, y2); });
  trial.check_same(y, y2);
}

template <class Particles>
void energy_from_speed(const std::string& label, const Vector& mass, const Particles& particles, const Vector& energy) {
  const auto speed = Kokkos::subview(particles, Kokkos::ALL, 3);
  Kokkos::parallel_for(label, Range(0, energy.size()), KOKKOS_LAMBDA(int p) {
    energy(p) = 0.5 * mass(p) * speed(p) * speed(p);  // hot: kinetic_energy
  });
}

// One of twelve properties of each particle, through a subview.
CASE(kinetic_energy, "strided_access", .about("particles")) {
  const int n = 1 << 24;
  const auto particles = noise<MatrixRight>("particles", n, 12);
  const auto left = copied<MatrixLeft>("left", particles);
  const Vector mass = noise<Vector>("mass", n), energy("energy", n), energy2("energy2", n);
  trial.run([&] { energy_from_speed(trial.label, mass, particles, energy); },
            [&] { energy_from_speed(trial.twin, mass, left, energy2); });
  trial.check_same(energy, energy2);
}

template <class Table>
void tabulate(const std::string& label, const Vector& x, const Table& basis) {
  Kokkos::parallel_for(label, Range(0, x.size()), KOKKOS_LAMBDA(int i) {
    const double value = x(i);
    for (int k = 0; k < basis.extent_int(1); ++k) basis(i, k) = value * (k + 1);  // hot: tabulate_basis
  });
}

// Here it is the stores.
CASE(tabulate_basis, "strided_access", .about("basis")) {
  const int n = 1 << 21;
  const Vector x = noise<Vector>("x", n);
  const MatrixRight basis("basis", n, 20);
  const MatrixLeft left("left", n, 20);
  trial.run([&] { tabulate(trial.label, x, basis); }, [&] { tabulate(trial.twin, x, left); });
  trial.check_same(basis, copied<MatrixRight>("right", left));
}
