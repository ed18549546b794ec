// Kernels whose threads write to different numbers in one cache line. Each twin runs the same code
// with those numbers apart.
#pragma once

#include "suite.hpp"

template <class Counts>
void count_by_thread(const std::string& label, const IntMatrix& group, const Counts& counts) {
  const Index length = group.extent(1);
  Kokkos::parallel_for(label, Range(0, threads()), KOKKOS_LAMBDA(Index thread) {
    for (Index p = 0; p < length; ++p) counts(group(thread, p), thread) += 1;  // hot: energy_spectrum
  });
}

// A histogram for each thread, with the thread as the last index.
CASE(energy_spectrum, "false_sharing", .about("counts").needs_two_threads()) {
  const Index groups = 64, n = threads();
  const auto group = filled<IntMatrix>("group", [&](Index p) { return scramble(p) % groups; }, n, fits_l2(4) / n);
  const Matrix counts("counts", groups, n);
  const MatrixLeft counts2("counts2", 8 * groups, n);
  trial.run([&] { count_by_thread(trial.label, group, counts); }, [&] { count_by_thread(trial.twin, group, counts2); });
  trial.check(groups * n, [&](Index k) { return counts(k / n, k % n); }, [&](Index k) { return counts2(k / n, k % n); }, 0);
}

// Thread t takes the elements from t times `offset`, in steps of `step`.
struct Relax {
  Vector target, field;
  Index offset, step;

  void operator()(const Team& team) const {
    const Index first = team.league_rank() * offset, end = first + field.size() / team.league_size() * step;
    for (int sweep = 0; sweep < 500; ++sweep) {
      for (Index i = first; i < end; i += step) field(i) += 1e-6 * (target(i) - field(i));  // hot: nudge_field
    }
  }
};

// Threads take the elements of a small array in turn, as on a GPU. In the twin each takes a block.
CASE(nudge_field, "false_sharing", .about("field").needs_two_threads()) {
  const Index each = 512, n = threads();
  const Vector target = noise<Vector>("target", n * each), field("field", n * each), field2("field2", n * each);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(n, 1), Relax{target, field, 1, n}); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(n, 1), Relax{target, field2, each, 1}); });
  trial.check_same(field, field2);
}
