// Kernels that sleep, queue for a lock or write to a file.
#pragma once

#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>

#include "suite.hpp"

// Asks a slow source for `together` rows at a time. A sleep stands for the delay of each answer.
inline void request_rows(const std::string& label, const Matrix& remote, const Matrix& local, Index together) {
  Kokkos::parallel_for(label, Range(0, local.extent(0) / together), KOKKOS_LAMBDA(Index request) {
    std::this_thread::sleep_for(std::chrono::microseconds(300));  // hot: fetch_boundary
    std::copy_n(&remote(request * together, 0), together * local.extent(1), &local(request * together, 0));
  });
}

// A request for each row. The twin makes one for each thread.
CASE(fetch_boundary, "waiting") {
  const Index together = 16, rows = together * threads(), length = 2048;
  const Matrix remote = noise<Matrix>("remote", rows, length), local("local", rows, length), local2("local2", rows, length);
  trial.run([&] { request_rows(trial.label, remote, local, 1); }, [&] { request_rows(trial.twin, remote, local2, together); });
  trial.check_same(local, local2);
}

// Adds the sum of `together` values at a time to a total that a mutex guards.
struct LockedSum {
  Vector values;
  Index together;
  std::mutex* mutex;
  double* total;

  void operator()(Index chunk) const {
    double sum = 0;
    for (Index i = chunk * together; i < (chunk + 1) * together; ++i) sum += values(i);
    const std::lock_guard<std::mutex> lock(*mutex);  // hot: score_events
    *total += sum;
  }  // hot: score_events
};

// The lock is taken for every few events. The twin takes it once for each thread.
CASE(score_events, "waiting", .needs_two_threads()) {
  const Index n = fits_l2(8), few = 8;
  const Vector score = noise<Vector>("score", n);
  std::mutex mutex;
  double total = 0, total2 = 0;
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n / few), LockedSum{score, few, &mutex, &total}); },
            [&] { Kokkos::parallel_for(trial.twin, Range(0, threads()), LockedSum{score, n / threads(), &mutex, &total2}); });
  trial.check(1, [&](Index) { return total; }, [&](Index) { return total2; }, 1e-8);
}

inline void write_rows(const std::string& label, const Matrix& rows, int file, Index together) {
  const Index bytes = together * rows.extent(1) * sizeof(double);
  Kokkos::parallel_for(label, Range(0, rows.extent(0) / together), KOKKOS_LAMBDA(Index part) {
    if (pwrite(file, &rows(part * together, 0), bytes, part * bytes) != bytes) Kokkos::abort("cannot write");  // hot: dump_particles
  });
}

// A system call for each particle. The twin writes 64 at a time.
CASE(dump_particles, "waiting") {
  const Index n = 2048, together = 64;
  const Matrix particles = noise<Matrix>("particles", n, 6);
  std::FILE *file = std::tmpfile(), *file2 = std::tmpfile();
  if (!file || !file2) Kokkos::abort("cannot make a temporary file");
  trial.run([&] { write_rows(trial.label, particles, fileno(file), 1); }, [&] { write_rows(trial.twin, particles, fileno(file2), together); });
  const auto next_of = [](std::FILE* from) {
    return [from](Index) {
      double value;
      return std::fread(&value, sizeof value, 1, from) == 1 ? value : NAN;
    };
  };
  trial.check(particles.size(), next_of(file), next_of(file2), 0);
  std::fclose(file);
  std::fclose(file2);
}
