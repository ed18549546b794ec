// Kernels that spend their time in the C library.
#pragma once

#include "suite.hpp"

// `pow` with a whole exponent. The twin multiplies.
CASE(radiate, "library_calls") {
  const Index n = fits_l2(2 * 8);
  const Vector temperature = noise<Vector>("temperature", n), loss("loss", n), loss2("loss2", n);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i) {
          loss(i) = 5.67e-8 * std::pow(temperature(i), 4);  // hot: radiate
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
          const double square = temperature(i) * temperature(i);
          loss2(i) = 5.67e-8 * square * square;
        });
      });
  trial.check_same(loss, loss2);
}

// A sine and an exponential at each point. The twin takes them once for each row and column.
CASE(apply_forcing, "library_calls") {
  const Index n = side(fits_l2(2 * 8), 2);
  const double h = 3.0 / n;
  const Matrix u = noise<Matrix>("u", n, n), forced("forced", n, n), forced2("forced2", n, n);
  const Vector decay("decay", n), wave("wave", n);
  const Range2 all({0, 0}, {n, n});
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, all, KOKKOS_LAMBDA(Index i, Index j) {
          forced(i, j) = u(i, j) + std::exp(-h * i) * std::sin(h * j);  // hot: apply_forcing
        });
      },
      [&] {
        for (Index i = 0; i < n; ++i) decay(i) = std::exp(-h * i), wave(i) = std::sin(h * i);
        Kokkos::parallel_for(trial.twin, all, KOKKOS_LAMBDA(Index i, Index j) { forced2(i, j) = u(i, j) + decay(i) * wave(j); });
      });
  trial.check_same(forced, forced2);
}

// A std::vector grows anew for each cell. The twin has an array on the stack.
CASE(limit_slopes, "library_calls") {
  const Index n = fits_l2(2 * 8) / 4;
  const Vector u = noise<Vector>("u", n + 4), slope("slope", n), slope2("slope2", n);
  const auto least = [](const double* d) { return std::min(std::min(d[0], d[1]), std::min(d[2], d[3])); };
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, n), KOKKOS_LAMBDA(Index i) {
          std::vector<double> jumps;                                             // hot: limit_slopes
          for (Index k = 0; k < 4; ++k) jumps.push_back(u(i + k + 1) - u(i + k));  // hot: limit_slopes
          slope(i) = least(jumps.data());
        });  // hot: limit_slopes
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
          double jumps[4];
          for (Index k = 0; k < 4; ++k) jumps[k] = u(i + k + 1) - u(i + k);
          slope2(i) = least(jumps);
        });
      });
  trial.check_same(slope, slope2);
}
