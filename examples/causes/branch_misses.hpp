// Kernels that branch on random data. Each twin does as much arithmetic or more, with no such branch.
#pragma once

#include "suite.hpp"

// More outcomes than a branch predictor can learn from one launch to the next.
inline Index unlearnable() { return threads() << 17; }

// Lists the particles of each tile that leave it.
CASE(select_leavers, "branch_misses") {
  const Index length = 1024, tiles = unlearnable() / length;
  const FloatMatrix x = noise<FloatMatrix>("x", tiles, length);
  const IntMatrix leavers("leavers", tiles, length + 1), leavers2("leavers2", tiles, length + 1);
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, tiles), KOKKOS_LAMBDA(Index t) {
          Index count = 0;
          for (Index p = 0; p < length; ++p) {          // hot: select_leavers
            if (x(t, p) > 1) leavers(t, count++) = p;  // hot: select_leavers
          }
          leavers(t, count) = -1;
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, tiles), KOKKOS_LAMBDA(Index t) {
          Index count = 0;
          for (Index p = 0; p < length; ++p) {
            leavers2(t, count) = p;
            count += x(t, p) > 1;
          }
          leavers2(t, count) = -1;
        });
      });
  trial.check_same(leavers, leavers2, 0);
}

struct Conductivity {
  Ints material;
  Floats temperature, conductivity;

  void operator()(Index i) const {
    const float t = temperature(i);
    switch (material(i)) {                                        // hot: mix_materials
      case 0: conductivity(i) = 2.5f; break;                      // hot: mix_materials
      case 1: conductivity(i) = 1.5f + 0.25f * t; break;          // hot: mix_materials
      case 2: conductivity(i) = 0.75f * t * t; break;             // hot: mix_materials
      case 3: conductivity(i) = 4 + t * (0.5f - 0.1f * t); break;  // hot: mix_materials
      default: Kokkos::abort("unknown material");
    }
  }
};

// A law for each material, in a well-mixed mesh. The twin reads coefficients from a table.
CASE(mix_materials, "branch_misses") {
  const Index n = unlearnable();
  const Ints material = filled<Ints>("material", [](Index i) { return scramble(i) % 4; }, n);
  const Floats temperature = noise<Floats>("temperature", n), conductivity("conductivity", n), conductivity2("conductivity2", n);
  static const float law[4][3] = {{2.5f, 0, 0}, {1.5f, 0.25f, 0}, {0, 0, 0.75f}, {4, 0.5f, -0.1f}};
  trial.run([&] { Kokkos::parallel_for(trial.label, Range(0, n), Conductivity{material, temperature, conductivity}); },
            [&] {
              Kokkos::parallel_for(trial.twin, Range(0, n), KOKKOS_LAMBDA(Index i) {
                if (material(i) < 0 || material(i) > 3) Kokkos::abort("unknown material");
                const float *c = law[material(i)], t = temperature(i);
                conductivity2(i) = c[0] + t * (c[1] + t * c[2]);
              });
            });
  trial.check_same(conductivity, conductivity2, 1e-5);
}

// Rows of one to four entries, so that the end of each is a surprise. The twin pads all to four.
CASE(prolongate, "branch_misses") {
  const Index rows = unlearnable() / 2, width = 4, columns = 1024;
  const Ints row_start("row_start", rows + 1), column("column", rows * width);
  const Floats value("value", rows * width), coarse = noise<Floats>("coarse", columns), fine("fine", rows), fine2("fine2", rows);
  const IntMatrix padded_column("padded_column", rows, width);
  const FloatMatrix padded_value("padded_value", rows, width);
  for (Index row = 0, k = 0; row < rows; row_start(++row) = k) {
    for (Index e = 0; e <= Index(scramble(row) % width); ++e, ++k) {
      column(k) = padded_column(row, e) = (row + e) % columns;
      value(k) = padded_value(row, e) = uniform(k);
    }
  }
  trial.run(
      [&] {
        Kokkos::parallel_for(trial.label, Range(0, rows), KOKKOS_LAMBDA(Index row) {
          float sum = 0;
          for (Index k = row_start(row); k < row_start(row + 1); ++k) sum += value(k) * coarse(column(k));  // hot: prolongate
          fine(row) = sum;
        });
      },
      [&] {
        Kokkos::parallel_for(trial.twin, Range(0, rows), KOKKOS_LAMBDA(Index row) {
          float sum = 0;
          for (Index e = 0; e < width; ++e) sum += padded_value(row, e) * coarse(padded_column(row, e));
          fine2(row) = sum;
        });
      });
  trial.check_same(fine, fine2, 1e-5);
}
