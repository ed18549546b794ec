// Kernels that wait for single loads.
#pragma once

#include "suite.hpp"

struct Atom {
  double x, y, z;
  float mass;
  int next;
};

inline void sum_lists(const std::string& label, const Ints& head, const Kokkos::View<Atom*>& atoms, const Vector& mass) {
  Kokkos::parallel_for(label, Range(0, head.size()), KOKKOS_LAMBDA(Index cell) {
    double sum = 0;
    for (int a = head(cell); a >= 0; a = atoms(a).next) sum += atoms(a).mass;  // hot: cell_mass
    mass(cell) = sum;
  });
}

// The atoms of a cell form a linked list. The twin's atoms are sorted by cell.
CASE(cell_mass, "memory_latency", .about("atoms")) {
  const Index n = beyond_l2(sizeof(Atom)), cells = 64, length = n / cells;
  const std::vector<int> place = shuffled(n);
  const Kokkos::View<Atom*> atoms("atoms", n), sorted("sorted_atoms", n);
  for (Index a = 0; a < n; ++a) {
    const bool last = (a + 1) % length == 0;
    sorted(a) = atoms(place[a]) = {0, 0, 0, float(uniform(a)), last ? -1 : int(a + 1)};
    if (!last) atoms(place[a]).next = place[a + 1];
  }
  const Ints head = filled<Ints>("head", [&](Index cell) { return place[cell * length]; }, cells);
  const Ints sorted_head = filled<Ints>("sorted_head", [&](Index cell) { return cell * length; }, cells);
  const Vector mass("mass", cells), mass2("mass2", cells);
  trial.run([&] { sum_lists(trial.label, head, atoms, mass); }, [&] { sum_lists(trial.twin, sorted_head, sorted, mass2); });
  trial.check_same(mass, mass2);
}

struct FacePressure {
  IntMatrix cells_of_face;
  Vector pressure, face_pressure;

  void operator()(Index f) const {
    face_pressure(f) = 0.5 * (pressure(cells_of_face(f, 0)) + pressure(cells_of_face(f, 1)));  // hot: interpolate_faces
  }
};

// A gather from a mesh that is numbered at random. The twin's is numbered in the order of its faces.
CASE(interpolate_faces, "memory_latency", .about("pressure")) {
  const Index cells = beyond_caches(8), faces = cells / 64;
  const Vector pressure = noise<Vector>("pressure", cells);
  const auto sides = filled<IntMatrix>("cells_of_face", [&](Index k) { return scramble(k) % cells; }, faces, 2);
  const auto ordered_sides = filled<IntMatrix>("ordered_cells_of_face", [](Index k) { return k; }, faces, 2);
  const auto ordered = filled<Vector>("ordered_pressure", [&](Index k) { return pressure(sides.data()[k]); }, 2 * faces);
  const Vector result("face_pressure", faces), result2("face_pressure2", faces);
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, faces), FacePressure{sides, pressure, result}); },
            [&] { Kokkos::parallel_for(trial.twin, Range(0, faces), FacePressure{ordered_sides, ordered, result2}); });
  trial.check_same(result, result2);
}

// Moves `Together` walkers at a time from cell to cell, each through a random one of four faces.
template <int Together>
void walk(const std::string& label, const IntMatrix& neighbour, const Ints& position) {
  Kokkos::parallel_for(label, Range(0, position.size() / Together), KOKKOS_LAMBDA(Index group) {
    int cell[Together];
    for (int w = 0; w < Together; ++w) cell[w] = position(group * Together + w);
    for (int step = 0; step < 512; ++step) {
      for (int w = 0; w < Together; ++w) {
        const int face = scramble((group * Together + w) * 512 + step) & 3;
        cell[w] = neighbour(cell[w], face);  // hot: track_particles
      }
    }
    for (int w = 0; w < Together; ++w) position(group * Together + w) = cell[w];
  });
}

// Each load gives the address of the next. The twin makes the same loads, eight at a time.
CASE(track_particles, "memory_latency", .about("neighbour")) {
  const Index cells = beyond_caches(4 * 4), walkers = 64 * threads();
  const auto neighbour = filled<IntMatrix>("neighbour", [&](Index k) { return uniform(k) * cells; }, cells, 4);
  const auto start = [&](Index w) { return w * (cells / walkers); };
  const Ints position = filled<Ints>("position", start, walkers), position2 = filled<Ints>("position2", start, walkers);
  // A copy, lest the twin find in the cache what the kernel has just fetched.
  const auto neighbour2 = filled<IntMatrix>("neighbour2", [&](Index k) { return neighbour.data()[k]; }, cells, 4);
  trial.run([&] { walk<1>(trial.label, neighbour, position); }, [&] { walk<8>(trial.twin, neighbour2, position2); });
  trial.check_same(position, position2, 0);
}
