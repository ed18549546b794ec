// Kernels with work for the whole GPU, of which only a few warps fit on a multiprocessor at once.
#include "suite.hpp"

static void stage(const std::string& label, int scratch_bytes, const Vector& in, const Vector& out) {
  const auto teams = Teams(in.size() / 64, 64).set_scratch_size(0, Kokkos::PerTeam(scratch_bytes));
  Kokkos::parallel_for(label, teams, KOKKOS_LAMBDA(const Team& team) {
    const Scratch<double> tile(team.team_scratch(0), 64);
    const int own = team.team_rank(), i = team.league_rank() * 64 + own;
    tile(own) = in(i);  // hot: reverse_tiles
    team.team_barrier();
    out(i) = tile(63 - own);
  });
}

// It asks for far more scratch memory than it uses.
CASE(reverse_tiles, "low_occupancy") {
  const int n = 1 << 24;
  const Vector in = noise<Vector>("in", n), out("out", n), out2("out2", n);
  trial.run([&] { stage(trial.label, 44000, in, out); }, [&] { stage(trial.twin, 1024, in, out2); });
  trial.check_same(out, out2);
}

template <int together>
void transport(const std::string& label, const Ints& next, const Vector& source, const MatrixLeft& flux) {
  const int n = source.size(), groups = flux.extent(1);
  const auto policy = Kokkos::RangePolicy<Kokkos::LaunchBounds<128, 1>>(0, n * (groups / together));
  Kokkos::parallel_for(label, policy, KOKKOS_LAMBDA(int work) {
    const int i = work % n, first = work / n * together;
    double sum[together];
#pragma unroll
    for (int g = 0; g < together; ++g) sum[g] = first + g;
    int cell = i;
    for (int hop = 0; hop < 5 * together; ++hop) cell = next(cell);  // hot: sweep_groups
#pragma unroll 1
    for (int pass = 0; pass < groups / 48; ++pass) {
#pragma unroll
      for (int g = 0; g < together; ++g) sum[g] = 0.5 * sum[g] + source(cell);
    }
#pragma unroll
    for (int g = 0; g < together; ++g) flux(i, first + g) = sum[g];
  });
}

// A thread holds all energy groups in registers; in the twin it has eight.
CASE(sweep_groups, "low_occupancy") {
  const int n = 1 << 19, groups = 96;
  const auto next = filled<Ints>("next", KOKKOS_LAMBDA(Index k) { return (k + 4096) % n; }, n);
  const auto source = filled<Vector>("source", KOKKOS_LAMBDA(Index k) { return k % 4096; }, n);
  const MatrixLeft flux("flux", n, groups), flux2("flux2", n, groups);
  trial.run([&] { transport<96>(trial.label, next, source, flux); }, [&] { transport<8>(trial.twin, next, source, flux2); });
  trial.check_same(flux, flux2);
}
