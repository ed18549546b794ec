// Kernels that update a few places atomically. Each twin first sums within a team.
#include "suite.hpp"

CASE(total_charge, "atomics", .about("total")) {
  const int n = 1 << 21;
  const Vector charge = noise<Vector>("charge", n), total("total", 1), total2("total2", 1);
  const auto add = KOKKOS_LAMBDA(int i) {
    Kokkos::atomic_add(&total(0), charge(i));  // hot: total_charge
  };
  const auto reduce = KOKKOS_LAMBDA(int i, double& sum) { sum += charge(i); };
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), add); },
            [&] { Kokkos::parallel_reduce(trial.twin, Range(0, n), reduce, Kokkos::subview(total2, 0)); },
            [&] { Kokkos::deep_copy(total, 0); });
  trial.check_same(total, total2);
}

CASE(speed_histogram, "atomics", .about("bins")) {
  constexpr int n = 1 << 24, count = 128, each = 1 << 13;
  const Floats speed = noise<Floats>("speed", n);
  const Ints bins("bins", count), bins2("bins2", count);
  const auto directly = KOKKOS_LAMBDA(int i) {
    Kokkos::atomic_add(&bins(int(speed(i) * 64)), 1);  // hot: speed_histogram
  };
  const auto by_team = KOKKOS_LAMBDA(const Team& team) {
    const Scratch<int> own(team.team_scratch(0), count);
    own(team.team_rank()) = 0;
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, each), [&](int k) {
      Kokkos::atomic_add(&own(int(speed(team.league_rank() * each + k) * 64)), 1);
    });
    team.team_barrier();
    Kokkos::atomic_add(&bins2(team.team_rank()), own(team.team_rank()));
  };
  const auto teams = Teams(n / each, count).set_scratch_size(0, Kokkos::PerTeam(1024));
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), directly); },
            [&] { Kokkos::deep_copy(bins2, 0), Kokkos::parallel_for(trial.twin, teams, by_team); },
            [&] { Kokkos::deep_copy(bins, 0); });
  trial.check_same(bins, bins2);
}
