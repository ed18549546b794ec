// Plain loops over arrays, timed over many passes: what a program can expect of a memory level.
//
// Usage: streams MEGABYTES SECONDS. Each loop works on MEGABYTES in all, for SECONDS, and prints its
// name and the bytes that it only reads, updates in place and only writes in a second.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static volatile double sink;

// Each thread has arrays of its own, which it touches first.
#define LOOP(name, read, updated, written, statement)                                         \
  do {                                                                                        \
    double rate = 0;                                                                          \
    _Pragma("omp parallel reduction(+ : rate)") {                                             \
      const int arrays = read + updated + written;                                            \
      const long n = (long)(bytes / omp_get_num_threads() / arrays / 512) * 64 + 72;          \
      double *data = aligned_alloc(64, arrays * n * sizeof(double)), sum = 0;                 \
      if (!data) abort();                                                                     \
      for (long i = 0; i < arrays * n; i++) data[i] = 1.5;                                    \
      double *a = data, *b = a + (arrays > 1) * n, *c = b + (arrays > 2) * n;                 \
      long passes = 0;                                                                        \
      _Pragma("omp barrier") double start = omp_get_wtime(), end;                             \
      do {                                                                                    \
        _Pragma("omp simd simdlen(16) reduction(+ : sum)") for (long i = 0; i < n; i++) statement; \
        passes++;                                                                             \
      } while ((end = omp_get_wtime()) - start < seconds);                                    \
      rate = 8.0 * n * passes / (end - start);                                                \
      sink = sum + a[n / 2] + c[0];                                                           \
      free(data);                                                                             \
    }                                                                                         \
    printf("%s read=%g updated=%g written=%g\n", name, read * rate, updated * rate, written * rate); \
  } while (0)

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  const double bytes = atof(argv[1]) * 1e6, seconds = atof(argv[2]);
  LOOP("sum", 1, 0, 0, sum += a[i]);
  LOOP("dot", 2, 0, 0, sum += a[i] * b[i]);
  LOOP("triad", 2, 0, 1, a[i] = b[i] + 3 * c[i]);
  LOOP("copy", 1, 0, 1, a[i] = b[i]);
  LOOP("axpy", 1, 1, 0, a[i] += 3 * b[i]);
  LOOP("update", 0, 1, 0, a[i] += 3);
  LOOP("fill", 0, 0, 1, a[i] = seconds);
}
