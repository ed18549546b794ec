// A mistake for each of kroof's findings, and its correction.
//
//   kroof run -- ./findings copies          triggers the finding "copies"
//   kroof run -- ./findings copies fixed    does the same work without it
//
// below_roof and scalar_loop need `kroof roofline`, which as a rule names their cause instead.
// rank_imbalance needs `mpirun -n 2`.

#include <Kokkos_Core.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

using Index = std::int64_t;
using Range = Kokkos::RangePolicy<Kokkos::IndexType<Index>>;
using Vector = Kokkos::View<double*>;

// One step of an iteration that stays between 0 and 1.
KOKKOS_INLINE_FUNCTION double step(double x) { return 0.5 * x + 0.25; }

KOKKOS_INLINE_FUNCTION double iterate(double x, Index steps) {
  for (Index k = 0; k < steps; ++k) x = step(x);
  return x;
}

void relax(const Vector& x, Index steps) {
  Kokkos::parallel_for("relax", Range(0, x.size()), KOKKOS_LAMBDA(Index i) { x(i) = iterate(x(i), steps); });
}

// A launch for each step of a tiny problem, or one for all steps.
void launch_bound(bool fixed) {
  const Vector x("x", 8);
  const Index steps = 200000;
  for (Index done = 0; done < steps; done += fixed ? steps : 1) relax(x, fixed ? steps : 1);
}

// Each step copies the new values over the old ones, or swaps the Views.
void copies(bool fixed) {
  Vector old_values("old", 1 << 19), new_values("new", 1 << 19);
  for (int time = 0; time < 200; ++time) {
    Kokkos::parallel_for("advance_boundary", Range(0, 1 << 14), KOKKOS_LAMBDA(Index i) { new_values(i) = step(old_values(i)); });
    if (fixed) {
      std::swap(old_values, new_values);
    } else {
      Kokkos::deep_copy(old_values, new_values);
    }
  }
}

// A fence before each read of a result, or one before all of them.
void fences(bool fixed) {
  const Vector x("x", 1 << 18);
  relax(x, 1);
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), x);
  double sum = 0;
  for (std::size_t i = 0; i < host.size(); ++i) {
    if (!fixed || i == 0) Kokkos::fence();
    sum += host(i);
  }
  std::printf("sum=%g\n", sum);
}

// One call in a hundred catches up on all the work that was put off, or each does its part.
void outliers(bool fixed) {
  const Vector x("x", 1 << 10);
  for (int time = 1; time <= 100; ++time) relax(x, fixed ? 1000 : time == 100 ? 90100 : 100);
}

// The input is prepared by a loop on the host, or by a kernel.
void outside_kernels(bool fixed) {
  const Vector x("x", 1 << 10);
  Kokkos::Profiling::pushRegion("prepare");
  if (fixed) {
    relax(x, 50000);
  } else {
    const auto host = Kokkos::create_mirror_view(x);
    for (std::size_t i = 0; i < host.size(); ++i) host(i) = iterate(host(i), 50000);
    Kokkos::deep_copy(x, host);
  }
  Kokkos::Profiling::popRegion();
  relax(x, 5000);
}

int from_launcher(const char* open_mpi, const char* mpich, int otherwise) {
  const char* value = std::getenv(open_mpi) ? std::getenv(open_mpi) : std::getenv(mpich);
  return value ? std::atoi(value) : otherwise;
}

// Row i of a triangle costs i: each rank takes a block of the rows, or every n-th row.
void rank_imbalance(bool fixed) {
  const Index rank = from_launcher("OMPI_COMM_WORLD_RANK", "PMI_RANK", 0);
  const Index ranks = from_launcher("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", 1);
  const Index rows = 1000;
  const Vector x("x", rows);
  Kokkos::parallel_for("triangle", Range(0, rows), KOKKOS_LAMBDA(Index i) {
    const Index row = fixed ? i * ranks + rank : rank * rows + i;
    x(i) = iterate(x(i), row * row / 30);
  });
}

// A test after every step keeps a loop scalar; without it, 16 values step together in vectors.
void scalar_loop(bool fixed) {
  const Vector x("x", 1 << 9);
  for (int time = 0; time < 50; ++time) {
    Kokkos::parallel_for("chains", Range(0, x.size() / 16), KOKKOS_LAMBDA(Index block) {
      double values[16];
      for (int lane = 0; lane < 16; ++lane) values[lane] = x(16 * block + lane);
      if (fixed) {
        for (int k = 0; k < 1000; ++k) {
          for (double& value : values) value = step(value);
        }
      } else {
        for (double& value : values) {
          for (int k = 0; k < 1000 && value < 1; ++k) value = step(value);
        }
      }
      for (int lane = 0; lane < 16; ++lane) x(16 * block + lane) = values[lane];
    });
  }
}

// A matrix is walked across its memory layout, or along it.
void below_roof(bool fixed) {
  const Index n = 512;
  const Vector matrix("matrix", n * n);
  const Index outer = fixed ? n : 1, inner = fixed ? 1 : n;
  for (int time = 0; time < 100; ++time) {
    Kokkos::parallel_for("scale", Range(0, n), KOKKOS_LAMBDA(Index i) {
      for (Index j = 0; j < n; ++j) matrix(i * outer + j * inner) *= 0.5;
    });
  }
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const std::pair<const char*, void (*)(bool)> examples[] = {
      {"launch_bound", launch_bound}, {"copies", copies},
      {"fences", fences},             {"outliers", outliers},
      {"outside_kernels", outside_kernels}, {"rank_imbalance", rank_imbalance},
      {"scalar_loop", scalar_loop},   {"below_roof", below_roof},
  };
  const bool fixed = argc == 3 && std::strcmp(argv[2], "fixed") == 0;
  for (const auto& example : examples) {
    if ((argc == 2 || fixed) && std::strcmp(argv[1], example.first) == 0) {
      example.second(fixed);
      return 0;
    }
  }
  std::fprintf(stderr, "usage: %s FINDING [fixed], where FINDING is one of:\n", argv[0]);
  for (const auto& example : examples) std::fprintf(stderr, "  %s\n", example.first);
  return 2;
}
