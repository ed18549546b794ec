// Kernels that wait for loads whose addresses they must first load. Each twin has its data in order.
#include "suite.hpp"

static void gather(const std::string& label, const Ints& node, const Vector& field, const Vector& at_points) {
  Kokkos::parallel_for(label, Range(0, node.size()), KOKKOS_LAMBDA(int i) {
    at_points(i) = 2 * field(node(i));  // hot: interpolate
  });
}

CASE(interpolate, "memory_latency", .about("field")) {
  const int bits = 25, n = 1 << bits;
  const auto node = filled<Ints>("node", KOKKOS_LAMBDA(Index k) { return shuffled(k, bits); }, n);
  const auto in_order = filled<Ints>("in_order", KOKKOS_LAMBDA(Index k) { return k; }, n);
  const auto field = noise<Vector>("field", n);
  const auto sorted = filled<Vector>("sorted", KOKKOS_LAMBDA(Index k) { return field(node(k)); }, n);
  const Vector out("out", n), out2("out2", n);
  trial.run([&] { gather(trial.label, node, field, out); }, [&] { gather(trial.twin, in_order, sorted, out2); });
  trial.check_same(out, out2);
}

constexpr int hops = 256, walkers = 1 << 13;

// All threads of a warp follow one list, as they walk one path of a tree.
static void walk(const std::string& label, const Ints& next, const Ints& length) {
  Kokkos::parallel_for(label, Range(0, 32 * walkers), KOKKOS_LAMBDA(int i) {
    int steps = 0;
    for (int at = next(i / 32 * hops); at >= 0; at = next(at)) ++steps;  // hot: walk_lists
    length(i) = steps;
  });
}

CASE(walk_lists, "memory_latency", .about("next")) {
  const int bits = 26, heads = walkers * hops;
  const Ints next("next", heads + (1 << bits)), packed("packed", heads), length("length", 32 * walkers), length2("length2", 32 * walkers);
  Kokkos::parallel_for("fill", heads, KOKKOS_LAMBDA(int k) {
    const bool is_last = k % hops == hops - 1;
    next(k % hops ? heads + shuffled(k, bits) : k) = is_last ? -1 : heads + shuffled(k + 1, bits);
    packed(k) = is_last ? -1 : k + 1;
  });
  trial.run([&] { walk(trial.label, next, length); }, [&] { walk(trial.twin, packed, length2); });
  trial.check_same(length, length2);
}
