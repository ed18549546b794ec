// Kernels whose neighbouring threads take different paths. Each twin has like work side by side.
#include "suite.hpp"

// Unless `is_sorted`, each warp gets one item from each thirty-second of them.
static void converge(const std::string& label, bool is_sorted, const Vector& out) {
  const int n = out.size();
  Kokkos::parallel_for(label, Range(0, n), KOKKOS_LAMBDA(int i) {
    const int item = is_sorted ? i : i / 32 + i % 32 * (n / 32), steps = item < n / 32 ? 4000 : 20;
    double x = 1e-7 * item;
    for (int step = 0; step < steps; ++step) x = 0.2 - x * x;  // hot: stiff_cells
    out(item) = x;
  });
}

// One cell in 32 needs many more iterations.
CASE(stiff_cells, "divergence") {
  const Vector out("out", 1 << 22), out2("out2", 1 << 22);
  trial.run([&] { converge(trial.label, false, out); }, [&] { converge(trial.twin, true, out2); });
  trial.check_same(out, out2);
}

template <int model>
KOKKOS_FUNCTION float respond(float strain) {
  float stress = 0;
#pragma unroll
  for (int k = 0; k < 200 + model; ++k) stress = stress * strain + (model + 1);  // hot: material_models
  return stress;
}

static void materials(const std::string& label, int run, const Floats& stress) {
  Kokkos::parallel_for(label, Range(0, stress.size()), KOKKOS_LAMBDA(int i) {
    const float strain = 0.5f + 1e-9f * (i / 256);
    float s;
    switch (i / run % 6) {
      case 0: s = respond<0>(strain); break;
      case 1: s = respond<1>(strain) / 2; break;
      case 2: s = respond<3>(strain) / 4; break;
      case 3: s = respond<7>(strain) / 8; break;
      case 4: s = respond<15>(strain) / 16; break;
      default: s = respond<31>(strain) / 32;
    }
    stress(i) = s;
  });
}

// Six materials, which alternate from cell to cell.
CASE(material_models, "divergence") {
  const Floats stress("stress", 1 << 24), stress2("stress2", 1 << 24);
  trial.run([&] { materials(trial.label, 1, stress); }, [&] { materials(trial.twin, 32, stress2); });
  trial.check_same(stress, stress2, 1e-5);
}
