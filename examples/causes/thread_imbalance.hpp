// Kernels whose iterations differ in cost, so that one thread gets most of the work. Each twin is
// the same functor with a dynamic schedule.
#pragma once

#include "tuned.hpp"

using Dynamic = Kokkos::Schedule<Kokkos::Dynamic>;

struct React {
  Vector fit;
  Ints terms;
  Matrix temperature, rate;

  void operator()(const Team& team) const {
    const Index b = team.league_rank();
    run_tuned(Series{fit.data(), terms(b), &temperature(b, 0), &rate(b, 0)});
  }
};

// The cells in the flame, which lie together, need a far longer series than the others.
CASE(react_cells, "thread_imbalance", .needs_two_threads()) {
  const Index batches = 256 * threads();
  const int most = 2000;
  const Vector fit = noise<Vector>("fit", most);
  const Ints terms = filled<Ints>("terms", [&](Index b) { return b < batches / 3 ? most : most / 50; }, batches);
  const Matrix temperature = series_points("temperature", batches), rate("rate", batches, block), rate2("rate2", batches, block);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(batches, 1), React{fit, terms, temperature, rate}); },
            [&] { Kokkos::parallel_for(trial.twin, Kokkos::TeamPolicy<Dynamic>(batches, 1).set_chunk_size(4), React{fit, terms, temperature, rate2}); });
  trial.check_same(rate, rate2);
}

struct ScaleRows {
  Ints row_start;
  Vector scale, value, scaled;

  void operator()(Index row) const {
    const double factor = scale(row);
    for (Index k = row_start(row), end = row_start(row + 1); k < end; ++k) scaled(k) = factor * value(k);  // hot: scale_rows
  }
};

// The rows of a graph's matrix, sorted by degree: the last ones hold most of the entries. With Clang,
// Kokkos deals out a plain range in small chunks, and then this kernel has no fault.
CASE(scale_rows, "thread_imbalance", .needs_two_threads()) {
  const Index entries = 2 * beyond_l2(2 * 8), rows = 512 * threads();
  const Ints row_start = filled<Ints>("row_start", [&](Index row) { return entries * std::pow(double(row) / rows, 5); }, rows + 1);
  const Vector scale = noise<Vector>("scale", rows), value = noise<Vector>("value", entries);
  const Vector scaled("scaled", entries), scaled2("scaled2", entries);
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, rows), ScaleRows{row_start, scale, value, scaled}); },
            [&] { Kokkos::parallel_for(trial.twin, Kokkos::RangePolicy<Dynamic>(0, rows, Kokkos::ChunkSize(8)), ScaleRows{row_start, scale, value, scaled2}); });
  trial.check_same(scaled, scaled2);
}
