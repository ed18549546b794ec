// Kernels whose arithmetic runs near the peak. No twin could be much faster.
#pragma once

#include "tuned.hpp"

// A dense operator on each element of a high-order mesh.
CASE(apply_operator, "compute_peak", .at_its_limit()) {
  const Index elements = 4 * threads();
  const Grid u = noise<Grid>("u", elements, block, block), du("du", elements, block, block);
  const Matrix derivative = noise<Matrix>("derivative", block, block);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(elements, 1), BatchedProduct<4, 3>{u, derivative, du}); });
  trial.check(du.span(), [&](Index n) { return du.data()[n]; }, [&](Index n) {
    double sum = 0;
    for (int k = 0; k < block; ++k) sum += u.data()[n / block * block + k] * derivative(k, n % block);
    return sum;
  });
}

// A long power series at many points.
CASE(evaluate_series, "compute_peak", .at_its_limit()) {
  const Index batches = fits_l2(2 * 8 * block);
  const int terms = 200;
  const Vector coefficients = noise<Vector>("coefficients", terms);
  const Matrix x = series_points("x", batches), y("y", batches, block);
  trial.run([&] {
    Kokkos::parallel_for(trial.label, Range(0, batches), KOKKOS_LAMBDA(Index b) {
      run_tuned(Series{coefficients.data(), terms, &x(b, 0), &y(b, 0)});
    });
  });
  trial.check(y.span(), [&](Index n) { return y.data()[n]; }, [&](Index n) {
    double sum = 0;
    for (int k = 0; k < terms; ++k) sum = sum * x.data()[n] + coefficients(k);
    return sum;
  });
}
