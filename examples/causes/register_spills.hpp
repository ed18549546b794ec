// Kernels whose time goes to traffic with the stack.
#pragma once

#include "tuned.hpp"

// A tile of 96 vectors, where the processor has 16 or 32 registers. The twin's tile has 12.
CASE(change_basis, "register_spills") {
  const Index elements = 3 * threads();
  const Grid nodal = noise<Grid>("nodal", elements, block, block);
  const Grid modal("modal", elements, block, block), modal2("modal2", elements, block, block);
  const Matrix basis = noise<Matrix>("basis", block, block);
  trial.run([&] { Kokkos::parallel_for(trial.label, Teams(elements, 1), BatchedProduct<16, 6>{nodal, basis, modal}); },
            [&] { Kokkos::parallel_for(trial.twin, Teams(elements, 1), BatchedProduct<4, 3>{nodal, basis, modal2}); });
  trial.check_same(modal, modal2);
}

struct Elasticity {
  double stiffness[6][6];
};

// Stands for a function in another source file: the compiler may not change how it is called.
#ifdef __clang__
#define COMPILED_APART __attribute__((noinline))
#else
#define COMPILED_APART __attribute__((noipa))
#endif

template <class Material>
COMPILED_APART double axial_stress(Material material, double strain) {
  return (material.stiffness[0][0] - 0.6 * material.stiffness[0][1]) * strain;
}

template <class Material>
void stress_of_bars(const std::string& label, const Kokkos::View<Elasticity*>& materials, const Vector& strain, const Vector& stress) {
  Kokkos::parallel_for(label, Range(0, stress.size()), KOKKOS_LAMBDA(Index bar) {
    stress(bar) = axial_stress<Material>(materials(bar & 3), strain(bar));  // hot: bar_stress
  });
}

// Each call copies a large argument to the stack. The twin passes a reference.
CASE(bar_stress, "register_spills") {
  const Index n = fits_l2(2 * 8);
  const auto materials = filled<Kokkos::View<Elasticity*>>("materials", [](Index m) { return Elasticity{{{200.0 + m, 80}}}; }, 4);
  const Vector strain = noise<Vector>("strain", n), stress("stress", n), stress2("stress2", n);
  trial.run([&] { stress_of_bars<Elasticity>(trial.label, materials, strain, stress); },
            [&] { stress_of_bars<const Elasticity&>(trial.twin, materials, strain, stress2); });
  trial.check_same(stress, stress2);
}
