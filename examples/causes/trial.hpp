// What a suite of causes needs on any device: the registration of cases, their timing, and the check of their results.
#pragma once
#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

using Index = std::int64_t;

// One run of a case: it times the kernel against its twin, and checks their results.
class Trial {
 public:
  using Step = std::function<void()>;
  using Values = std::function<double(Index)>;

  Trial(const std::string& label, const std::string& twin, double budget) : label(label), twin(twin), budget_(budget) {}

  // The labels to launch with.
  const std::string label, twin;
  // The median times of a step.
  double seconds = 0, twin_seconds = 0;
  bool agrees = false;

  // Runs both steps equally often, in turns, so that they meet the same noise. `prepare` runs
  // before each of the kernel's steps, and is not timed.
  void run(const Step& kernel, const Step& repaired = nullptr, const Step& prepare = nullptr) {
    constexpr int turns = 5, least_steps_a_turn = 2;
    std::vector<double> times, twin_times;
    for (int turn = 0; turn < turns; ++turn) {
      const Kokkos::Timer clock;
      for (int step = 0; step < least_steps_a_turn || clock.seconds() < budget_ / turns; ++step) {
        if (prepare) prepare();
        times.push_back(time(kernel));
      }
      while (repaired && twin_times.size() < times.size()) twin_times.push_back(time(repaired));
    }
    seconds = median(times);
    if (repaired) twin_seconds = median(twin_times);
  }

  // The two series must agree to `tolerance` times the largest expected value, which must not be 0.
  void check(Index count, const Values& actual, const Values& expected, double tolerance = 1e-10) {
    double largest = 0, worst = 0;
    bool finite = true;
    for (Index i = 0; i < count; ++i) {
      const double value = expected(i), error = std::abs(actual(i) - value);
      finite = finite && std::isfinite(error);
      largest = std::max(largest, std::abs(value));
      worst = std::max(worst, error);
    }
    agrees = finite && largest > 0 && worst <= tolerance * largest;
  }

  // The same for two whole Views.
  template <class View, class Other>
  void check_same(const View& actual, const Other& expected, double tolerance = 1e-10) {
    const auto a = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), actual);
    const auto b = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), expected);
    check(a.span(), [&](Index i) { return a.data()[i]; }, [&](Index i) { return b.data()[i]; }, tolerance);
  }

 private:
  static double time(const Step& step) {
    const Kokkos::Timer clock;
    step();
#ifdef KOKKOS_ENABLE_CUDA
    Kokkos::fence();
#endif
    return clock.seconds();
  }

  static double median(std::vector<double>& values) {
    const auto middle = values.begin() + values.size() / 2;
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
  }

  const double budget_;
};

// What is true of a kernel. Its right lines are those that end in a comment of "hot:" and its label.
struct Case {
  std::string label, cause;
  void (*run)(Trial&);
  // The View that the cause is about. Where several are equally right, commas part them.
  std::string view = "none";
  int threads = 1;
  std::string twin = label + "_repaired";
  // The compiler flag that gives the kernel its cause. The twin is then the build without it.
  std::string flag = "none";

  Case& about(const char* views) { return view = views, *this; }
  Case& needs_two_threads() { return threads = 2, *this; }
  Case& at_its_limit() { return twin = "none", *this; }
  Case& built_with(const char* slow_flag) { return flag = slow_flag, twin = label, *this; }
};

inline std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

inline Case& add_case(const char* label, const char* cause, void (*run)(Trial&)) {
  cases().push_back({label, cause, run});
  return cases().back();
}

// Defines a case, whose label is `name`. A function body follows, which is given `trial`.
#define CASE(name, cause, ...)                                              \
  static void name(Trial&);                                                 \
  static const Case name##_case = add_case(#name, cause, name) __VA_ARGS__; \
  static void name(Trial& trial)

inline Index threads() { return Kokkos::DefaultExecutionSpace().concurrency(); }

// A random number that depends on `key` alone.
KOKKOS_INLINE_FUNCTION std::uint64_t scramble(std::uint64_t key) {
  for (int round = 0; round < 2; ++round) {
    key = (key + 1) * 0x9e3779b97f4a7c15u;
    key ^= key >> 32;
  }
  return key;
}

// The same, from 0 up to 1.
KOKKOS_INLINE_FUNCTION double uniform(std::uint64_t key) { return static_cast<Index>(scramble(key) >> 11) / 9007199254740992.0; }
