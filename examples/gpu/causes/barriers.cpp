// Kernels whose threads wait at team barriers. Each twin needs none, or few.
#include "suite.hpp"

// One thread sums for the whole team.
CASE(normalise_rows, "barriers") {
  constexpr int rows = 1 << 16, width = 512;
  const Vector a = noise<Vector>("a", rows * width), out("out", rows * width), out2("out2", rows * width);
  const auto alone = KOKKOS_LAMBDA(const Team& team) {
    const Scratch<double> row(team.team_scratch(0), width + 1);
    const int own = team.team_rank(), i = team.league_rank() * width + own;
    row(own) = a(i);
    team.team_barrier();
    if (own == 0) {
      double sum = 0;
      for (int k = 0; k < width; ++k) sum += row(k);
      row(width) = 1 / sum;
    }
    team.team_barrier();  // hot: normalise_rows
    out(i) = row(own) * row(width);
  };
  const auto together = KOKKOS_LAMBDA(const Team& team) {
    const int first = team.league_rank() * width;
    double sum = 0;
    Kokkos::parallel_reduce(Kokkos::TeamThreadRange(team, width), [&](int k, double& part) { part += a(first + k); }, sum);
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, width), [&](int k) { out2(first + k) = a(first + k) * (1 / sum); });
  };
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(rows, width).set_scratch_size(0, Kokkos::PerTeam(8 * width + 64)), alone); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(rows, 64), together); });
  trial.check_same(out, out2);
}

template <bool waits>
void react(const std::string& label, const Floats& rate, const Floats& out) {
  Kokkos::parallel_for(label, Teams(rate.size() / 1024, 1024), KOKKOS_LAMBDA(const Team& team) {
    const int own = team.team_rank(), i = team.league_rank() * 1024 + own;
    const float k = 0.5f * rate(i);
    float x = 0;
    for (int stage = 0; stage < 32; ++stage) {
      if (own / 32 == stage) {
        for (int step = 0; step < 400; ++step) x = x * k + 1;
      }
      if (waits) team.team_barrier();  // hot: staged_reactions
    }
    out(i) = x;
  });
}

// The warps take turns, although they need nothing of each other.
CASE(staged_reactions, "barriers") {
  const int n = 1 << 22;
  const Floats rate = noise<Floats>("rate", n), out("out", n), out2("out2", n);
  trial.run([&] { react<true>(trial.label, rate, out); }, [&] { react<false>(trial.twin, rate, out2); });
  trial.check_same(out, out2);
}
