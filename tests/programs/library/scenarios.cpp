// What real Kokkos programs do, well and badly: `scenarios NAME`.
#include <Kokkos_Core.hpp>

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

namespace {
using Kokkos::Profiling::popRegion;
using Kokkos::Profiling::pushRegion;
using Vector = Kokkos::View<double*>;
constexpr int length = 1000;

void fill(const Vector& x, const std::string& label = "fill") {
  Kokkos::parallel_for(label, x.extent(0), KOKKOS_LAMBDA(int i) { x(i) = x(i) * 0.5 + 1.0 / (i + 3); });
}

// A kernel of one iteration.
template <class Body>
void serial(const std::string& label, Body body) {
  Kokkos::parallel_for(label, 1, [=](int) { body(); });
}

void nap(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

void announce(const char* text) {
  std::puts(text);
  std::fflush(stdout);
}

void every_event() {
  Vector x("x", length), y("y", length);
  uint32_t section;
  Kokkos::Tools::declareMetadata("mesh", "coarse");
  Kokkos::Profiling::createProfileSection("phase", &section);
  pushRegion("outer");
  for (int step = 0; step < 5; ++step) {
    Kokkos::Profiling::startSection(section);
    pushRegion("inner");
    fill(x);
    popRegion();
    double sum = 0;
    Kokkos::parallel_reduce("sum", length, KOKKOS_LAMBDA(int i, double& part) { part += x(i); }, sum);
    Kokkos::Profiling::stopSection(section);
  }
  Kokkos::parallel_scan("prefix", length, KOKKOS_LAMBDA(int i, double& part, bool) { part += x(i); });
  Kokkos::deep_copy(y, x);
  Kokkos::Profiling::markEvent("halfway");
#if KOKKOS_VERSION >= 30500
  Kokkos::fence("my fence");
#endif
  Kokkos::Timer timer;
  serial("nap", [] { nap(50); });
  std::printf("nap seconds=%.9f\n", timer.seconds());
  popRegion();
  Kokkos::Profiling::destroyProfileSection(section);
}

void tiny_steps() {
  Vector x("x", 1), y("y", 1);
  for (int step = 0; step < 100000; ++step) {
    pushRegion("step");
    serial("tiny", [=] { step == 90000 ? nap(200) : void(); });
    Kokkos::deep_copy(y, x);
    popRegion();
  }
}

// An exception may not leave an OpenMP region, so there it comes from copying the functor.
struct Thrower {
#ifdef KOKKOS_ENABLE_OPENMP
  Thrower() = default;
  Thrower(const Thrower&) { throw std::runtime_error("no"); }
#endif
  void operator()(int) const { throw std::runtime_error("no"); }
};

void throwing() {
  Vector x("x", length);
  pushRegion("retry");
  for (int attempt = 0; attempt < 100; ++attempt) {
    try {
      Kokkos::parallel_for("thrower", 1, Thrower());
    } catch (const std::runtime_error&) {
    }
  }
  fill(x);
  popRegion();
}

void unbalanced() {
  Vector x("x", length);
  popRegion();
  popRegion();
  pushRegion("leaked");
  fill(x);
}

// A kernel whose every iteration launches another, on an instance of its own.
void nested() {
#ifdef KOKKOS_ENABLE_OPENMP
  const Kokkos::OpenMP instances[] = {Kokkos::OpenMP(1), Kokkos::OpenMP(1)};
  Kokkos::parallel_for("outer", 2, [&](int i) {
    Kokkos::parallel_for("inner", Kokkos::RangePolicy<>(instances[i], 0, 1), [](int) {});
  });
#endif
}

void launching_threads() {
  auto launch = [] {
    for (int step = 0; step < 200; ++step) serial("shared", [] {});
  };
  std::thread first(launch), second(launch);
  first.join();
  second.join();
}

// Prints everything about the process that a profiler might have changed.
void state() {
  Vector x("x", length);
  std::feclearexcept(FE_ALL_EXCEPT);
  errno = 12345;
  pushRegion("first visit");
  popRegion();
  std::printf("errno %d flags %d\n", errno, std::fetestexcept(FE_ALL_EXCEPT));
  std::fesetround(FE_DOWNWARD);
  for (int step = 0; step < 20; ++step) fill(x);
  std::printf("rounding %d result %a %a\n", std::fegetround(), x(0), x(length - 1));
  std::fesetround(FE_TONEAREST);

  cpu_set_t cpus;
  sigset_t blocked;
  rlimit files;
  sched_getaffinity(0, sizeof cpus, &cpus);
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  getrlimit(RLIMIT_NOFILE, &files);
  std::printf("cpus %d files %ld blocked", CPU_COUNT(&cpus), static_cast<long>(files.rlim_cur));
  for (int number = 1; number < 32; ++number) std::printf(" %d", sigismember(&blocked, number));
  std::printf("\nchildren %d\n", static_cast<int>(waitpid(-1, nullptr, WNOHANG)));
  std::fflush(stdout);
  std::printf("shell %d\n", std::system("ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; env | sort | grep -v KOKKOS_; exit 3"));
}

// Kernels without end, in which a signal may land anywhere.
void busy() {
  Vector x("x", length);
  pushRegion("loop");
  announce("ready");
  for (long step = 0;; ++step) fill(x, "fill " + std::to_string(step % 50));
}

// Three unlabelled kernels whose types GCC spells alike, launched 10, 20 and 5 times.
void unnamed() {
  Vector x("x", 1);
  for (int step = 0; step < 20; ++step) {
    if (step % 2 == 0 && !std::getenv("SKIP_FIRST")) Kokkos::parallel_for(1, KOKKOS_LAMBDA(int i) { x(i) += 1; });
    Kokkos::parallel_for(1, KOKKOS_LAMBDA(int i) { x(i) = 3 * x(i) + 1; });
    if (step % 4 == 3) Kokkos::parallel_for(1, KOKKOS_LAMBDA(int i) { x(i) -= 2; });
  }
}

int recurse(volatile char* above) {
  volatile char here[1024] = {*above};
  return here[0] ? 0 : recurse(here) + here[1];
}

void overflow_on_worker() {
  const auto launcher = std::this_thread::get_id();
  fill(Vector("x", length));
  Kokkos::parallel_for("last", 2, [=](int) {
    volatile char zero = 0;
    if (std::this_thread::get_id() != launcher) recurse(&zero);
  });
}

template <class Body>
void inside_kernel(Body body) {
  Vector x("x", length);
  pushRegion("solve");
  fill(x);
  serial("last", body);
}
}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  Kokkos::initialize(argc, argv);
  const std::map<std::string, void (*)()> scenarios = {
      {"events", every_event},
      {"throw", throwing},
      {"unbalanced", unbalanced},
      {"nested", nested},
      {"threads", launching_threads},
      {"state", state},
      {"busy", busy},
      {"tiny", tiny_steps},
      {"unnamed", unnamed},
      {"overflow", overflow_on_worker},
      {"exit", [] { inside_kernel([] { std::exit(7); }); }},
      {"crash", [] { inside_kernel([] { *static_cast<volatile int*>(nullptr) = 1; }); }},
      {"wait", [] { inside_kernel([] { announce("ready"), nap(600000); }); }},
  };
  scenarios.at(argv[1])();
  Kokkos::finalize();
}
