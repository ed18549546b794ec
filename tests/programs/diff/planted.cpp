// Kernels to compare with themselves, and with a build that has -DPLANTED.
//
//   planted STEPS [larger] [spinning] [uneven]
//
// `smooth`, `axpy` and `dot` always run, and `larger` gives `smooth` 10% more elements. `spinning`
// adds a kernel with team barriers and one with contended atomics. `uneven` adds one whose size is
// drawn afresh for each launch, alike in every run.

#include <Kokkos_Core.hpp>

#include <cstdlib>
#include <set>
#include <string>

constexpr int size = 20000;

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  const int steps = std::atoi(argv[1]);
  const std::set<std::string> with(argv + 2, argv + argc);
  const Kokkos::View<double*> a("a", 2 * size), b("b", 2 * size), c("c", 2 * size);
  const int smoothed = with.count("larger") ? size + size / 10 : size;
  Kokkos::deep_copy(a, 1.0);
  unsigned random = 1;
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for("smooth", smoothed, KOKKOS_LAMBDA(int i) {
      double x = a(i);
#pragma GCC unroll 1
      for (int k = 0; k < 16; ++k) x = 0.5 * x + a(i + k);
#ifdef PLANTED
      x = (x + 0.25) * 0.75;  // planted
#endif
      b(i) = x;
    });
    Kokkos::parallel_for("axpy", size, KOKKOS_LAMBDA(int i) { c(i) += 1e-3 * b(i); });
    double dot = 0;
    Kokkos::parallel_reduce("dot", size, KOKKOS_LAMBDA(int i, double& sum) { sum += b(i) * c(i); }, dot);
    if (with.count("spinning")) {
      using Teams = Kokkos::TeamPolicy<>;
      const Teams teams(8, Kokkos::DefaultExecutionSpace().concurrency());
      Kokkos::parallel_for("barriers", teams, KOKKOS_LAMBDA(const Teams::member_type& team) {
        if (team.team_rank() == 0) {
          for (int i = 0; i < size; ++i) c(i) = 0.5 * c(i) + b(i);
        }
        team.team_barrier();
      });
      Kokkos::parallel_for("atomics", size, KOKKOS_LAMBDA(int i) { Kokkos::atomic_add(&c(size), b(i)); });
    }
    if (with.count("uneven")) {
      random = random * 1664525 + 1013904223;
      Kokkos::parallel_for("uneven", size >> (random >> 29), KOKKOS_LAMBDA(int i) { c(i) = Kokkos::sqrt(b(i)); });
    }
  }
}
