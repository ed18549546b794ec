// What the cases share: their registration, their timing, the check of their results, and inputs.
#pragma once

#include <Kokkos_Core.hpp>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

using Index = std::int64_t;
using Range = Kokkos::RangePolicy<Kokkos::IndexType<Index>>;
using Range2 = Kokkos::MDRangePolicy<Kokkos::Rank<2>, Kokkos::IndexType<Index>>;
using Teams = Kokkos::TeamPolicy<>;
using Team = Teams::member_type;

using Vector = Kokkos::View<double*>;
using Matrix = Kokkos::View<double**, Kokkos::LayoutRight>;
using MatrixLeft = Kokkos::View<double**, Kokkos::LayoutLeft>;
using Grid = Kokkos::View<double***, Kokkos::LayoutRight>;
using Floats = Kokkos::View<float*>;
using FloatMatrix = Kokkos::View<float**, Kokkos::LayoutRight>;
using Ints = Kokkos::View<int*>;
using IntMatrix = Kokkos::View<int**, Kokkos::LayoutRight>;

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
  template <class View>
  void check_same(const View& actual, const View& expected, double tolerance = 1e-10) {
    check(actual.span(), [&](Index i) { return actual.data()[i]; }, [&](Index i) { return expected.data()[i]; }, tolerance);
  }

 private:
  static double time(const Step& step) {
    const Kokkos::Timer clock;
    step();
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

inline Index cache_bytes(int level, Index if_unknown) {
  const long bytes = sysconf(level);
  return bytes > 0 ? bytes : if_unknown;
}

inline Index l2_bytes() { return cache_bytes(_SC_LEVEL2_CACHE_SIZE, 1 << 20); }

// How many items of this size fill half of each thread's L2: a multiple of 64.
inline Index fits_l2(Index item_bytes) { return threads() * std::max<Index>(l2_bytes() / 2 / item_bytes / 64, 1) * 64; }

// How many overflow the L2 of each thread four times, or of two threads if there is one.
inline Index beyond_l2(Index item_bytes) { return std::max<Index>(threads(), 2) * 4 * l2_bytes() / item_bytes / 64 * 64; }

// How many overflow the last level three times.
inline Index beyond_caches(Index item_bytes) { return 3 * cache_bytes(_SC_LEVEL3_CACHE_SIZE, 64 << 20) / item_bytes / 64 * 64; }

// The side of a square or cube of about `count` cells.
inline Index side(Index count, int dimensions) { return std::lround(std::pow(count, 1.0 / dimensions)); }

// A random number that depends on `key` alone.
inline std::uint64_t scramble(std::uint64_t key) {
  for (int round = 0; round < 2; ++round) {
    key = (key + 1) * 0x9e3779b97f4a7c15u;
    key ^= key >> 32;
  }
  return key;
}

// The same, from 0 up to 1.
inline double uniform(std::uint64_t key) { return static_cast<Index>(scramble(key) >> 11) / 9007199254740992.0; }

// A View whose k-th element in memory is `value(k)`.
template <class View, class Value, class... Extents>
View filled(const char* label, const Value& value, Extents... extents) {
  const View view(std::string(label), extents...);
  for (Index k = 0, span = view.span(); k < span; ++k) view.data()[k] = value(k);
  return view;
}

// A View of random values between 0.5 and 1.5.
template <class View, class... Extents>
View noise(const char* label, Extents... extents) {
  const std::uint64_t seed = std::hash<std::string>()(label);
  return filled<View>(label, [=](Index k) { return 0.5 + uniform(seed + k); }, extents...);
}

// The numbers below `count`, in random order.
inline std::vector<int> shuffled(Index count) {
  std::vector<int> order(count);
  for (Index i = 0; i < count; ++i) {
    order[i] = i;
    std::swap(order[i], order[scramble(i) % (i + 1)]);
  }
  return order;
}
