// Kernels whose range leaves most of the GPU empty. Each twin shares the inner loop among threads too.
#include "suite.hpp"

CASE(project_modes, "too_few_threads") {
  const int modes = 1024, points = 1 << 14;
  const auto basis = noise<MatrixLeft>("basis", modes, points);
  const auto by_rows = copied<MatrixRight>("by_rows", basis);
  const Vector weight("weight", modes), weight2("weight2", modes);
  const auto a_thread_each = KOKKOS_LAMBDA(int m) {
    double sum = 0;
    for (int p = 0; p < points; ++p) sum += basis(m, p);  // hot: project_modes
    weight(m) = sum;
  };
  const auto a_team_each = KOKKOS_LAMBDA(const Team& team) {
    const int m = team.league_rank();
    Kokkos::parallel_reduce(Kokkos::TeamThreadRange(team, points), [&](int p, double& sum) { sum += by_rows(m, p); }, weight2(m));
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, modes), a_thread_each); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(modes, 256), a_team_each); });
  trial.check_same(weight, weight2);
}

static void equation_of_state(const std::string& label, int blocks, const Vector& density, const Vector& pressure) {
  const int cells = density.size() / blocks;
  Kokkos::parallel_for(label, Teams(blocks, 512), KOKKOS_LAMBDA(const Team& team) {
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, cells), [&](int k) {
      const int i = team.league_rank() * cells + k;
      double x = density(i);
      for (int step = 0; step < 200; ++step) x = 0.3 * x + 0.1;  // hot: pressure_by_block
      pressure(i) = x;
    });
  });
}

// A team for each of eight blocks of a mesh.
CASE(pressure_by_block, "too_few_threads") {
  const int n = 1 << 22;
  const Vector density = noise<Vector>("density", n), p("p", n), p2("p2", n);
  trial.run([&] { equation_of_state(trial.label, 8, density, p); }, [&] { equation_of_state(trial.twin, 2048, density, p2); });
  trial.check_same(p, p2);
}
