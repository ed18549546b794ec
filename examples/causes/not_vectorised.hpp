// Kernels with much independent arithmetic on data in the cache, done one number at a time. Each
// twin uses the vectors of the build, as Kokkos::Experimental::simd would; Kokkos 3 lacks that.
#pragma once

#include <cstring>

#include "suite.hpp"

#ifdef __AVX__
constexpr Index lanes = 8;
#else
constexpr Index lanes = 4;
#endif
typedef float Simd __attribute__((vector_size(4 * lanes)));

inline Simd load(const float& first) {
  Simd values;
  std::memcpy(&values, &first, sizeof values);
  return values;
}

inline void store(float& first, Simd values) { std::memcpy(&first, &values, sizeof values); }

template <class Real>
Real fitted_pressure(Real d, Real e) {
  return (0.1f + 0.9f * d) * (0.4f + 0.3f * e) + (0.2f + 0.7f * d) * (d * d) + (0.6f + 0.8f * e) * (e * e) + (0.5f * d - 0.15f * e) * (d * e);  // hot: equation_of_state
}

// A check that may end the program keeps the loop scalar. The twin checks a chunk at a time.
CASE(equation_of_state, "not_vectorised") {
  const Index n = fits_l2(3 * 4), chunk = 64;
  const Floats density = noise<Floats>("density", n), energy = noise<Floats>("energy", n);
  const Floats pressure("pressure", n), pressure2("pressure2", n);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i) {
          if (density(i) < 0) Kokkos::abort("negative density");
          pressure(i) = fitted_pressure(density(i), energy(i));  // hot: equation_of_state
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n / chunk), KOKKOS_LAMBDA(Index c) {
          decltype(Simd{} < Simd{}) negative = {};
          for (Index i = c * chunk; i < (c + 1) * chunk; i += lanes) {
            negative |= load(density(i)) < Simd{};
            store(pressure2(i), fitted_pressure(load(density(i)), load(energy(i))));
          }
          int any = 0;
          for (Index lane = 0; lane < lanes; ++lane) any |= negative[lane];
          if (any) Kokkos::abort("negative density");
        });
      });
  trial.check_same(pressure, pressure2, 1e-5);
}

template <class Real>
Real yield_function(Real a, Real b, Real c) {
  return 0.6f * (a - b) * (a - b) + 0.5f * (b - c) * (b - c) + 0.4f * (c - a) * (c - a) + (0.1f * a + 0.2f * b + 0.3f * c) * (a + b + c) + 0.05f * (a * b) * (c * c);  // hot: peak_stress
}

// Compilers keep a maximum of floats in order, and so scalar. The twin has a maximum for each lane.
CASE(peak_stress, "not_vectorised") {
  const Index chunk = 256, n = fits_l2(3 * 4) / chunk * chunk;
  const Floats s1 = noise<Floats>("s1", n), s2 = noise<Floats>("s2", n), s3 = noise<Floats>("s3", n);
  float peak = 0, peak2 = 0;
  trial.run(
      [&] {
        Kokkos::parallel_reduce(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i, float& most) {
          const float stress = yield_function(s1(i), s2(i), s3(i));  // hot: peak_stress
          most = stress > most ? stress : most;
        }, Kokkos::Max<float>(peak));
      },
      [&] {
        Kokkos::parallel_reduce(trial.twin, Range(0, n / chunk), KOKKOS_LAMBDA(Index c, float& most) {
          Simd best = {};
          for (Index i = c * chunk; i < (c + 1) * chunk; i += lanes) {
            const Simd stress = yield_function(load(s1(i)), load(s2(i)), load(s3(i)));
            best = stress > best ? stress : best;
          }
          for (Index lane = 0; lane < lanes; ++lane) most = best[lane] > most ? best[lane] : most;
        }, Kokkos::Max<float>(peak2));
      });
  trial.check(1, [&](Index) { return peak; }, [&](Index) { return peak2; }, 1e-5);
}

// A plain stencil, which GCC leaves scalar at -O2. In a build that vectorises it, it has no fault.
CASE(smooth_wave, "not_vectorised") {
  const Index length = 512, rows = fits_l2(2 * 4 * length);
  const FloatMatrix u = noise<FloatMatrix>("u", rows, length + 8), smooth("smooth", rows, length), smooth2("smooth2", rows, length);
  const auto filter = [](auto at) {
    return 0.3f * at(4) + 0.2f * (at(3) + at(5)) + 0.1f * (at(2) + at(6)) + 0.04f * (at(1) + at(7)) + 0.01f * (at(0) + at(8));  // hot: smooth_wave
  };
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Teams(rows, 1), KOKKOS_LAMBDA(const Team& team) {
          const Index i = team.league_rank();
          Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, smooth.extent(1)), [&](Index j) {
            smooth(i, j) = filter([&](Index k) { return u(i, j + k); });  // hot: smooth_wave
          });
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, rows), KOKKOS_LAMBDA(Index i) {
          const float* from = &u(i, 0);
          float* to = &smooth2(i, 0);
          for (Index j = 0; j < length; j += lanes) store(to[j], filter([&](Index k) { return load(from[j + k]); }));
        });
      });
  trial.check_same(smooth, smooth2, 1e-5);
}
