// Kernels that give all their work to one thread. That thread works as fast as one can.
#pragma once

#include "tuned.hpp"

// Only the loop over species is parallel, and there is one species. The twin shares out the cells.
CASE(species_rates, "too_few_threads", .needs_two_threads()) {
  const Index species = 1, batches = 128 * threads();
  const int terms = 1000;
  const Matrix fit = noise<Matrix>("fit", species, terms), temperature = series_points("temperature", batches);
  const Grid rate("rate", species, batches, block), rate2("rate2", species, batches, block);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, species), KOKKOS_LAMBDA(Index s) {
          for (Index b = 0; b < batches; ++b) run_tuned(Series{&fit(s, 0), terms, &temperature(b, 0), &rate(s, b, 0)});
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, batches), KOKKOS_LAMBDA(Index b) {
          for (Index s = 0; s < species; ++s) run_tuned(Series{&fit(s, 0), terms, &temperature(b, 0), &rate2(s, b, 0)});
        });
      });
  trial.check_same(rate, rate2);
}

struct Blend {
  Vector old_state, new_state, blended;

  void operator()(const Team& team) const {
    const Index n = blended.size(), rank = team.league_rank(), teams = team.league_size();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, n * rank / teams, n * (rank + 1) / teams), [&](Index i) {
      blended(i) = 0.75 * old_state(i) + 0.25 * new_state(i);  // hot: blend_states
    });
  }
};

// A league of one team, for a mesh of one block. The twin cuts the block into a part for each thread.
CASE(blend_states, "too_few_threads", .needs_two_threads()) {
  const Index n = beyond_l2(3 * 8);
  const Vector before = noise<Vector>("old_state", n), after = noise<Vector>("new_state", n);
  const Vector blended("blended", n), blended2("blended2", n);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(1, 1), Blend{before, after, blended}); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(threads(), 1), Blend{before, after, blended2}); });
  trial.check_same(blended, blended2);
}
