// Kernels that multiply subnormal numbers, which many processors do in microcode.
#pragma once

#include <limits>

#include "suite.hpp"

inline void diffuse(const std::string& label, const Vector& c, const Vector& next) {
  Kokkos::parallel_for(label, Range(1, c.size() - 1), KOKKOS_LAMBDA(Index i) {
    next(i) = 0.8 * c(i) + 0.1 * (c(i - 1) + c(i + 1));  // hot: diffuse_tracer
  });
}

// Ahead of a front the tracer is all but zero. In the twin those values are flushed to zero.
CASE(diffuse_tracer, "denormals") {
  const Index n = fits_l2(2 * 8);
  const auto front = [](Index i) { return (0.5 + uniform(i)) * (i % 1024 < 512 ? 1 : 1e-312); };
  const auto flushed = [&](Index i) { return front(i) < std::numeric_limits<double>::min() ? 0 : front(i); };
  const Vector tracer = filled<Vector>("tracer", front, n), tracer2 = filled<Vector>("tracer2", flushed, n);
  const Vector next("next", n), next2("next2", n);
  trial.run([&] { diffuse(trial.label, tracer, next); }, [&] { diffuse(trial.twin, tracer2, next2); });
  trial.check_same(next, next2);
}

template <class Real>
struct Attenuate {
  FloatMatrix transmission;

  void operator()(Index ray, double& total) const {
    Real intensity = 1, dose = 0;
    for (Index layer = 0, layers = transmission.extent(1); layer < layers; ++layer) {
      intensity *= transmission(ray, layer);  // hot: attenuate_rays
      dose += intensity;
    }
    total += dose;
  }
};

// No input is subnormal, but a running product of floats becomes so. The twin's is a double.
CASE(attenuate_rays, "denormals") {
  const Index layers = 600, rays = 64 * threads();
  const auto transmission = filled<FloatMatrix>("transmission", [](Index k) { return 0.55 + 0.2 * uniform(k); }, rays, layers);
  double dose = 0, dose2 = 0;
  trial.run([&] { Kokkos::parallel_reduce(trial.label, Range(0, rays), Attenuate<float>{transmission}, dose); },
            [&] { Kokkos::parallel_reduce(trial.twin, Range(0, rays), Attenuate<double>{transmission}, dose2); });
  trial.check(1, [&](Index) { return dose; }, [&](Index) { return dose2; }, 1e-5);
}
