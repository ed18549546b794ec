// Kernels whose threads meet in one bank of scratch memory. Each twin pads its rows by one element.
#include "suite.hpp"

static void transposed(const std::string& label, int pitch, const Floats& in, const Floats& out) {
  const auto teams = Teams(in.size() / 1024, 8, 32).set_scratch_size(0, Kokkos::PerTeam(4 * 32 * 33 + 64));
  Kokkos::parallel_for(label, teams, KOKKOS_LAMBDA(const Team& team) {
    const Scratch<float> tile(team.team_scratch(0), 32 * pitch);
    const int first = 1024 * team.league_rank();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, 32), [&](int row) {
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, 32), [&](int k) { tile(row * pitch + k) = in(first + 32 * row + k); });
    });
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, 32), [&](int row) {
      Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, 32), [&](int column) {
        float sum = 0;
        for (int k = 0; k < 32; ++k) sum += tile(row * pitch + k) * tile(column * pitch + k);  // hot: gram_matrices
        out(first + 32 * row + column) = sum;
      });
    });
  });
}

CASE(gram_matrices, "bank_conflicts") {
  const int n = 1 << 23;
  const Floats in = noise<Floats>("in", n), out("out", n), out2("out2", n);
  trial.run([&] { transposed(trial.label, 32, in, out); }, [&] { transposed(trial.twin, 33, in, out2); });
  trial.check_same(out, out2);
}

static void rotate(const std::string& label, int pitch, int length, const Vector& seed, const Vector& out) {
  const auto teams = Teams(seed.size() / 128, 128).set_scratch_size(0, Kokkos::PerTeam(8 * 128 * 17 + 64));
  Kokkos::parallel_for(label, teams, KOKKOS_LAMBDA(const Team& team) {
    const int i = 128 * team.league_rank() + team.team_rank();
    double* const history = &Scratch<double>(team.team_scratch(0), 128 * pitch)(pitch * team.team_rank());
    for (int k = 0; k < length; ++k) history[k] = seed(i) + k;
    for (int step = 0; step < 200; ++step) {
      history[step & (length - 1)] += 0.25 * history[(step + 5) & (length - 1)];  // hot: delay_lines
    }
    out(i) = history[0];
  });
}

// Each thread has 16 doubles of its own.
CASE(delay_lines, "bank_conflicts") {
  const int n = 1 << 20;
  const Vector seed = noise<Vector>("seed", n), out("out", n), out2("out2", n);
  trial.run([&] { rotate(trial.label, 16, 16, seed, out); }, [&] { rotate(trial.twin, 17, 16, seed, out2); });
  trial.check_same(out, out2);
}
