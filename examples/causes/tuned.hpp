// Two routines that reach the processor's peak in any build. As in a BLAS, each is compiled for
// every width of vector, and the widest that the processor has is chosen at run time.
#pragma once

#include "suite.hpp"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#ifdef __x86_64__
template <class Routine>
#ifdef __clang__
__attribute__((min_vector_width(512)))
#endif
__attribute__((target("avx512f,fma"), noinline)) void run_with_avx512(const Routine& routine) { routine.template run<8>(); }

template <class Routine>
__attribute__((target("avx2,fma"), noinline)) void run_with_avx2(const Routine& routine) { routine.template run<4>(); }
#endif

template <class Routine>
void run_tuned(const Routine& routine) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return run_with_avx512(routine);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_with_avx2(routine);
#endif
  routine.template run<2>();
}

// The side of a matrix, and the length of a batch of points. Every tile divides it.
constexpr int block = 96;

// c = a b, with a tile of c, of Rows by Packs vectors, held in local variables.
template <int Rows, int Packs>
struct BlockProduct {
  const double *a, *b;
  double* c;

  template <int Width>
  ALWAYS_INLINE void run() const {
    typedef double Pack __attribute__((vector_size(8 * Width), aligned(8)));
    for (int j = 0; j < block; j += Packs * Width) {
      for (int i = 0; i < block; i += Rows) {
        Pack sum[Rows][Packs];
        UNROLLED for (int r = 0; r < Rows; ++r) UNROLLED for (int p = 0; p < Packs; ++p) sum[r][p] = Pack{};
        for (int k = 0; k < block; ++k) {
          const Pack* row = reinterpret_cast<const Pack*>(b + k * block + j);
          UNROLLED for (int r = 0; r < Rows; ++r) UNROLLED for (int p = 0; p < Packs; ++p) sum[r][p] += a[(i + r) * block + k] * row[p];  // hot: apply_operator change_basis
        }
        UNROLLED for (int r = 0; r < Rows; ++r) {
          Pack* row = reinterpret_cast<Pack*>(c + (i + r) * block + j);
          UNROLLED for (int p = 0; p < Packs; ++p) row[p] = sum[r][p];
        }
      }
    }
  }
};

// Multiplies each matrix of a batch by one other.
template <int Rows, int Packs>
struct BatchedProduct {
  Grid left;
  Matrix right;
  Grid product;

  void operator()(const Team& team) const {
    const int m = team.league_rank();
    run_tuned(BlockProduct<Rows, Packs>{&left(m, 0, 0), right.data(), &product(m, 0, 0)});
  }
};

// A polynomial at a batch of points, by Horner's rule on twelve vectors at a time.
struct Series {
  const double* coefficients;
  int terms;
  const double* x;
  double* y;

  template <int Width>
  ALWAYS_INLINE void run() const {
    typedef double Pack __attribute__((vector_size(8 * Width), aligned(8)));
    constexpr int packs = 12;
    for (int i = 0; i < block; i += packs * Width) {
      const Pack* at = reinterpret_cast<const Pack*>(x + i);
      Pack sum[packs];
      UNROLLED for (int p = 0; p < packs; ++p) sum[p] = Pack{};
      for (int k = 0; k < terms; ++k) {
        UNROLLED for (int p = 0; p < packs; ++p) sum[p] = sum[p] * at[p] + coefficients[k];  // hot: evaluate_series species_rates react_cells
      }
      UNROLLED for (int p = 0; p < packs; ++p) reinterpret_cast<Pack*>(y + i)[p] = sum[p];
    }
  }
};

// Batches of points at which a long series stays finite.
inline Matrix series_points(const char* label, Index batches) { return filled<Matrix>(label, uniform, batches, block); }
