// The types, sizes and inputs that the cases share.
#pragma once
#include <unistd.h>

#include "trial.hpp"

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
