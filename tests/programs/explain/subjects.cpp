// Kernels whose lines, Views and times are known from this source. Each argument names one to run.
#include <Kokkos_Core.hpp>

#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

using Vector = Kokkos::View<double*>;
using Matrix = Kokkos::View<double**, Kokkos::LayoutRight>;

// Runs `step` until this thread has had a processor for `seconds`, and prints how often.
template <class Step>
void repeat(const char* name, double seconds, const Step& step) {
  const auto now = [] {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
  };
  int calls = 0;
  for (const double start = now(); calls < 20 || now() - start < seconds; ++calls) step();
  std::printf("%s calls=%d\n", name, calls);
}

template <class In>
void transpose_of(const In& in) {
  const long n = in.extent(0);
  const Matrix out("out", n, n);
  repeat("transpose", 0.2, [&] {
    Kokkos::parallel_for("transpose", n, KOKKOS_LAMBDA(long i) {
      for (long j = 0; j < n; ++j)
        out(i, j) = in(j, i) < 5 ? 2 * in(j, i) : 0;  // <b>transposes</b>
    });
  });
}

void patterns() {
  const long n = 1 << 17;
  const Matrix particles("particles", n, 12);
  const auto speed = Kokkos::subview(particles, Kokkos::ALL, 3);
  const Vector table("table", n), result("result", n), factor("factor", 1);
  const Kokkos::View<int*> index("index", n);
  for (long i = 0; i < n; ++i) index(i) = (i * i * 2654435761u >> 7) % n;
  repeat("patterns", 0.1, [&] {
    Kokkos::parallel_for("patterns", n, KOKKOS_LAMBDA(long i) { result(i) = factor(0) * speed(i) + table(index(i)); });
  });
}

void unnamed() {
  const Vector x("x", 1 << 14);
  repeat("unnamed", 0.1, [&] {
    Kokkos::parallel_for(x.size(), KOKKOS_LAMBDA(long i) {
      x(i) = 1 / (x(i) + 1.5);  // has no name
    });
  });
}

// A quarter of the products have a subnormal operand, and another quarter a subnormal result.
void subnormal() {
  const Vector x("x", 24000), y("y", 24000);  // enough for the first call to have a burst
  for (long i = 0; i < long(x.size()); ++i) x(i) = i % 2 ? 1 : i % 4 ? 1e-300 : 1e-310;
  repeat("subnormal", 0.05, [&] {
    Kokkos::parallel_for("subnormal", x.size(), KOKKOS_LAMBDA(long i) { y(i) = x(i) * 1e-10; });
  });
}

void sleeps() {
  for (int call = 0; call < 20; ++call)
    Kokkos::parallel_for("sleeps", 1, [](long) {
      usleep(10000);  // sleeps
    });
}

// One label for launches of nine sizes.
void uneven() {
  const Vector v("v", 200000);
  double flops = 0;
  for (int sweep = 0; sweep < 300; ++sweep)
    for (long n : {200000, 200000, 200000, 200000, 200000, 190000, 60000, 10000, 1000}) {
      Kokkos::parallel_for("uneven", n, KOKKOS_LAMBDA(long i) { v(i) = v(i) * 0.5 + 1; });
      flops += 2 * n;
    }
  std::printf("uneven flops=%.0f\n", flops);
}

volatile std::sig_atomic_t ticks = 0;

// Waits that must not be interrupted, and then a profiling timer of the program's own.
void signals() {
  int interrupted = 0;
  for (int wait = 0; wait < 50; ++wait) interrupted += poll(nullptr, 0, 2) != 0;
  std::signal(SIGPROF, [](int) { ticks = ticks + 1; });
  itimerval timer{{0, 10000}, {0, 10000}};
  setitimer(ITIMER_PROF, &timer, nullptr);
  transpose_of(Matrix("in", 1024, 1024));
  timer = {};
  setitimer(ITIMER_PROF, &timer, nullptr);
  std::printf("signals interrupted=%d ticks=%d\n", interrupted, int(ticks));
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  for (int nth = 1; nth < argc; ++nth) {
    const std::string name = argv[nth];
    if (name == "transpose") transpose_of(Matrix("in", 1024, 1024));
    if (name == "repaired") transpose_of(Kokkos::View<double**, Kokkos::LayoutLeft>("in", 1024, 1024));
    if (name == "patterns") patterns();
    if (name == "unnamed") unnamed();
    if (name == "subnormal") subnormal();
    if (name == "sleeps") sleeps();
    if (name == "uneven") uneven();
    if (name == "signals") signals();
  }
}
