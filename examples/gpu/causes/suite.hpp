// The types and inputs that the cases share. Sizes suit a GPU of about a hundred multiprocessors.
#pragma once
#include "../../causes/trial.hpp"

using Range = Kokkos::RangePolicy<Kokkos::IndexType<int>>;
using Teams = Kokkos::TeamPolicy<>;
using Team = Teams::member_type;
using Vector = Kokkos::View<double*>;
using Floats = Kokkos::View<float*>;
using Ints = Kokkos::View<int*>;
using MatrixLeft = Kokkos::View<double**, Kokkos::LayoutLeft>;
using MatrixRight = Kokkos::View<double**, Kokkos::LayoutRight>;
template <class T>
using Scratch = Kokkos::View<T*, Kokkos::DefaultExecutionSpace::scratch_memory_space, Kokkos::MemoryUnmanaged>;

// A lambda would not do: nvcc crashes on one that several files share.
template <class T, class Value>
struct Fill {
  T* data;
  Value value;
  KOKKOS_FUNCTION void operator()(Index k) const { data[k] = value(k); }
};

// A View whose k-th element in memory is `value(k)`.
template <class View, class Value, class... Extents>
View filled(const char* label, const Value& value, Extents... extents) {
  const View view(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)), extents...);
  Kokkos::parallel_for("fill", view.span(), Fill<typename View::value_type, Value>{view.data(), value});
  return view;
}

struct Noise {
  KOKKOS_FUNCTION double operator()(Index k) const { return 0.5 + uniform(k); }
};

// A View of random values between 0.5 and 1.5.
template <class View, class... Extents>
View noise(const char* label, Extents... extents) {
  return filled<View>(label, Noise(), extents...);
}

// The same values in another layout or type.
template <class To, class From>
To copied(const char* label, const From& from) {
  const To to(std::string(label), from.extent(0), from.extent(1));
  Kokkos::deep_copy(to, from);
  return to;
}

// A permutation of the numbers below 2^`bits` that looks random.
KOKKOS_INLINE_FUNCTION int shuffled(unsigned k, int bits) {
  for (int round = 0; round < 3; ++round) {
    k = (k * 0x9e3779b1u + 12345) & ((1u << bits) - 1);
    k ^= k >> bits / 2;
  }
  return k;
}
