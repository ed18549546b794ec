// Teams of two threads that meet after every little piece of work.
#pragma once

#include "suite.hpp"

template <bool Meet>
void relax_moments(const std::string& label, const Matrix& moments, const Vector& equilibrium) {
  const Index length = moments.extent(1);
  Kokkos::parallel_for(label, Teams(moments.extent(0) / 2, 2), KOKKOS_LAMBDA(const Team& team) {
    const Index cell = 2 * team.league_rank() + team.team_rank();
    for (int step = 0; step < 200; ++step) {
      for (Index m = 0; m < length; ++m) moments(cell, m) += 1e-6 * (equilibrium(m) - moments(cell, m));
      if (Meet) team.team_barrier();  // hot: collide
    }
  });
}

// A barrier after each step, though the threads share no data. The twin has none.
CASE(collide, "barriers", .needs_two_threads()) {
  const Index cells = 16 * threads(), length = 32;
  const Vector equilibrium = noise<Vector>("equilibrium", length);
  const Matrix moments("moments", cells, length), moments2("moments2", cells, length);
  trial.run([&] { relax_moments<true>(trial.label, moments, equilibrium); }, [&] { relax_moments<false>(trial.twin, moments2, equilibrium); });
  trial.check_same(moments, moments2);
}

struct TeamSpmv {
  IntMatrix column;
  Matrix value;
  Vector x, y;

  void operator()(const Team& team) const {
    const Index row = team.league_rank(), entries = column.extent(1);
    double total = 0;
    Kokkos::parallel_reduce(Kokkos::TeamThreadRange(team, entries), [&](Index k, double& sum) {  // hot: team_spmv
      sum += value(row, k) * x(column(row, k));
    }, total);  // hot: team_spmv
    if (team.team_rank() == 0) y(row) = total;
  }
};

// A team reduces each short row of a sparse matrix, as on a GPU. The twin's teams have one thread.
CASE(team_spmv, "barriers", .needs_two_threads()) {
  const Index entries = 27, rows = fits_l2(12 * entries);
  const auto column = filled<IntMatrix>("column", [&](Index k) { return (k / entries + k % entries) % rows; }, rows, entries);
  const Matrix value = noise<Matrix>("value", rows, entries);
  const Vector x = noise<Vector>("x", rows), y("y", rows), y2("y2", rows);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(rows, 2), TeamSpmv{column, value, x, y}); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(rows, 1), TeamSpmv{column, value, x, y2}); });
  trial.check_same(y, y2);
}
