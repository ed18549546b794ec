// Classic kernels whose FLOPs and bytes are known: triad, stencil, dgemm, SpMV and CG.
//
//   kernels                      all of them, at sizes that suit a laptop
//   kernels triad 1000000 50     one of them: name [size [repeats]]
//   kernels triad 1000 5 cg 16   several
//
// Each kernel gets a line on stdout, with totals over all of its launches:
//   flops        floating-point operations
//   bytes        loads plus stores, as the source has them
//   dram_bytes   the least memory traffic when no array fits in the caches, with write-allocate
// Each example then prints a checksum of every bit of its result.

#include <Kokkos_Core.hpp>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

// A signed 64-bit index lets the compiler vectorise without proving that nothing wraps.
using Index = std::int64_t;
using Range = Kokkos::RangePolicy<Kokkos::IndexType<Index>>;
using Vector = Kokkos::View<double*>;
using Indices = Kokkos::View<int*>;

template <class View = Vector>
View allocate(const char* label, Index size) {
  return View(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)), size);
}

// Values in [1, 2), with no pattern that a compiler could exploit.
Vector filled(const char* label, Index size, Index seed) {
  const Vector v = allocate(label, size);
  Kokkos::parallel_for("fill", Range(0, size), KOKKOS_LAMBDA(Index i) {
    v(i) = 1.0 + static_cast<int>((i * 37 + seed * 11) & 1023) * (1.0 / 1024);
  });
  return v;
}

void print_counts(const char* label, Index calls, Index flops, Index bytes, Index dram_bytes) {
  std::printf("%s calls=%" PRId64 " flops=%" PRId64 " bytes=%" PRId64 " dram_bytes=%" PRId64 "\n",
              label, calls, calls * flops, calls * bytes, calls * dram_bytes);
}

void print_checksum(const char* example, const Vector& result) {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), result);
  std::uint64_t hash = 0xcbf29ce484222325;
  for (std::size_t i = 0; i < host.extent(0); ++i) {
    std::uint64_t bits;
    std::memcpy(&bits, &host(i), sizeof bits);
    hash = ((hash << 5 | hash >> 59) ^ bits) * 0x100000001b3;
  }
  std::printf("%s checksum=%016" PRIx64 "\n", example, hash);
}

// The kernels capture plain pointers, so that their loads and stores are exactly those written here.

void triad(Index n, Index repeats) {
  const Vector av = filled("a", n, 1), bv = filled("b", n, 2), cv = filled("c", n, 3);
  double* const a = av.data();
  const double *const b = bv.data(), *const c = cv.data();
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    Kokkos::parallel_for("triad", Range(0, n), KOKKOS_LAMBDA(Index i) { a[i] = b[i] + 3.0 * c[i]; });
  }
  print_counts("triad", repeats, 2 * n, 24 * n, 32 * n);
  print_checksum("triad", av);
}

// Jacobi sweeps over the inner rows of an n by n grid, whose rows wrap into one another.
void stencil(Index n, Index repeats) {
  Vector from = filled("from", n * n, 1), to = filled("to", n * n, 1);
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    const double* const u = from.data();
    double* const v = to.data();
    Kokkos::parallel_for("stencil", Range(n, n * n - n), KOKKOS_LAMBDA(Index i) {
      v[i] = 0.25 * (u[i - n] + u[i - 1] + u[i + 1] + u[i + n]);
    });
    std::swap(from, to);
  }
  const Index points = n * (n - 2);
  print_counts("stencil", repeats, 4 * points, 40 * points, 8 * n * n + 16 * points);
  print_checksum("stencil", from);
}

// C = A B, one element at a time: every product walks down a column of B.
void dgemm_naive(Index n, Index repeats) {
  const Vector av = filled("A", n * n, 1), bv = filled("B", n * n, 2), cv = filled("C", n * n, 3);
  const double *const a = av.data(), *const b = bv.data();
  double* const c = cv.data();
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    Kokkos::parallel_for("dgemm_naive", Range(0, n * n), KOKKOS_LAMBDA(Index element) {
      const Index i = element / n, j = element % n;
      double sum = 0.0;
      for (Index k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
      c[element] = sum;
    });
  }
  print_counts("dgemm_naive", repeats, 2 * n * n * n, 16 * n * n * n + 8 * n * n, 32 * n * n);
  print_checksum("dgemm_naive", cv);
}

constexpr int tile = 4;    // a tile of C stays in registers
constexpr int block = 32;  // the tiles of a block share their rows of A and columns of B in the cache

// The same product, with the same result, blocked for the registers and the caches.
void dgemm_blocked(Index n, Index repeats) {
  const Vector av = filled("A", n * n, 1), bv = filled("B", n * n, 2), cv = filled("C", n * n, 3);
  const double *const a = av.data(), *const b = bv.data();
  double* const c = cv.data();
  const Index tiles = n * n / (tile * tile);
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    Kokkos::parallel_for("dgemm_blocked", Range(0, tiles), KOKKOS_LAMBDA(Index t) {
      constexpr int side = block / tile;
      const Index which = t / (side * side), within = t % (side * side);
      const Index i = which / (n / block) * block + within % side * tile;
      const Index j = which % (n / block) * block + within / side * tile;
      double sums[tile][tile] = {};
      for (Index k = 0; k < n; ++k) {
        const double* const row = b + k * n + j;
        const auto add_row = [&](int r) {
          const double factor = a[(i + r) * n + k];
          sums[r][0] += factor * row[0];
          sums[r][1] += factor * row[1];
          sums[r][2] += factor * row[2];
          sums[r][3] += factor * row[3];
        };
        add_row(0), add_row(1), add_row(2), add_row(3);
      }
      for (int r = 0; r < tile; ++r) {
        for (int s = 0; s < tile; ++s) c[(i + r) * n + j + s] = sums[r][s];
      }
    });
  }
  print_counts("dgemm_blocked", repeats, 2 * n * n * n, 16 * n * tile * tiles + 8 * n * n, 32 * n * n);
  print_checksum("dgemm_blocked", cv);
}

// The seven-point Laplacian of an n by n by n grid, in compressed rows.
struct Laplacian {
  Index rows, entries;
  Indices starts, columns;
  Vector values;

  explicit Laplacian(Index n)
      : rows(n * n * n),
        entries(7 * rows - 6 * n * n),
        starts(allocate<Indices>("row starts", rows + 1)),
        columns(allocate<Indices>("columns", entries)),
        values(allocate("values", entries)) {}

  void assemble(Index n) const {
    int *const start = starts.data(), *const column = columns.data();
    double* const value = values.data();
    Kokkos::parallel_scan("assemble", Range(0, rows), KOKKOS_LAMBDA(Index row, int& next, bool final) {
      const Index x = row % n, y = row / n % n, z = row / (n * n);
      const Index offset[] = {-n * n, -n, -1, 0, 1, n, n * n};
      const bool inside[] = {z > 0, y > 0, x > 0, true, x < n - 1, y < n - 1, z < n - 1};
      if (final && row == 0) start[0] = 0;
      for (int neighbour = 0; neighbour < 7; ++neighbour) {
        if (!inside[neighbour]) continue;
        if (final) {
          column[next] = static_cast<int>(row + offset[neighbour]);
          value[next] = neighbour == 3 ? 6.0 : -1.0;
        }
        ++next;
      }
      if (final) start[row + 1] = next;
    });
  }

  void multiply(const char* label, const Vector& xv, const Vector& yv) const {
    const int *const start = starts.data(), *const column = columns.data();
    const double *const value = values.data(), *const x = xv.data();
    double* const y = yv.data();
    Kokkos::parallel_for(label, Range(0, rows), KOKKOS_LAMBDA(Index row) {
      double sum = 0.0;
      for (Index k = start[row], end = start[row + 1]; k < end; ++k) sum += value[k] * x[column[k]];
      y[row] = sum;
    });
  }

  void print_counts(const char* label, Index calls) const {
    ::print_counts(label, calls, 2 * entries, 20 * entries + 16 * rows, 12 * entries + 28 * rows);
  }
};

void spmv(Index n, Index repeats) {
  const Laplacian matrix(n);
  matrix.assemble(n);
  const Vector x = filled("x", matrix.rows, 1), y = filled("y", matrix.rows, 2);
  for (Index repeat = 0; repeat < repeats; ++repeat) matrix.multiply("spmv", x, y);
  matrix.print_counts("spmv", repeats);
  print_checksum("spmv", y);
}

double dot(const Vector& xv, const Vector& yv) {
  const double *const x = xv.data(), *const y = yv.data();
  double total = 0.0;
  // Without __restrict the compiler stores the sum on every iteration, in case it overlaps x or y.
  Kokkos::parallel_reduce(
      "cg_dot", Range(0, xv.extent(0)), KOKKOS_LAMBDA(Index i, double& __restrict sum) { sum += x[i] * y[i]; }, total);
  return total;
}

// z = x + alpha y, where z is x or y.
void axpy(const Vector& zv, const Vector& xv, double alpha, const Vector& yv) {
  double* const z = zv.data();
  const double *const x = xv.data(), *const y = yv.data();
  Kokkos::parallel_for("cg_axpy", Range(0, zv.extent(0)), KOKKOS_LAMBDA(Index i) { z[i] = x[i] + alpha * y[i]; });
}

// A fixed number of conjugate-gradient steps on the Laplacian, from a residual that is given.
// A reduction also adds up its threads' sums, so `cg_dot` may do a few more FLOPs than are printed.
void cg(Index n, Index steps) {
  const Laplacian matrix(n);
  matrix.assemble(n);
  const Index rows = matrix.rows;
  const Vector x = filled("x", rows, 1), r = filled("r", rows, 2), p = filled("p", rows, 2), q = filled("q", rows, 3);
  Kokkos::Profiling::pushRegion("solve");
  double residual = dot(r, r);
  for (Index step = 0; step < steps; ++step) {
    matrix.multiply("cg_spmv", p, q);
    // Steps past convergence stand still, well before the numbers turn subnormal and slow.
    const double curvature = dot(p, q), alpha = residual > 1e-100 ? residual / curvature : 0.0;
    axpy(x, x, alpha, p);
    axpy(r, r, -alpha, q);
    const double previous = residual;
    residual = dot(r, r);
    axpy(p, r, alpha > 0.0 ? residual / previous : 0.0, p);
  }
  Kokkos::Profiling::popRegion();
  matrix.print_counts("cg_spmv", steps);
  print_counts("cg_dot", 2 * steps + 1, 2 * rows, 16 * rows, 8 * rows);
  print_counts("cg_axpy", 3 * steps, 2 * rows, 24 * rows, 24 * rows);
  print_checksum("cg", x);
}

struct Example {
  const char* name;
  void (*run)(Index size, Index repeats);
  Index size, repeats;
  Index smallest, largest, multiple;  // of the size
};

const Example examples[] = {
    {"triad", triad, 1 << 24, 30, 1, Index{1} << 36, 1},
    {"stencil", stencil, 1024, 200, 3, 1 << 18, 1},
    {"dgemm_naive", dgemm_naive, 352, 12, 1, 1 << 16, 1},
    {"dgemm_blocked", dgemm_blocked, 352, 60, block, 1 << 16, block},
    {"spmv", spmv, 128, 20, 2, 640, 1},
    {"cg", cg, 48, 150, 2, 640, 1},
};

void run(const Example& example) {
  Kokkos::Profiling::pushRegion(std::string(example.name) + " example");
  example.run(example.size, example.repeats);
  Kokkos::Profiling::popRegion();
}

int usage(const std::string& problem) {
  std::fprintf(stderr, "%s\nusage: kernels [NAME [SIZE [REPEATS]]]...\n", problem.c_str());
  for (const Example& example : examples) {
    std::fprintf(stderr, "  %-14s size %" PRId64 " to %" PRId64 " in steps of %" PRId64 "; by default %" PRId64 ", %" PRId64 " times\n",
                 example.name, example.smallest, example.largest, example.multiple, example.size, example.repeats);
  }
  return 2;
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  if (argc == 1) {
    for (const Example& example : examples) run(example);
  }
  for (int next = 1; next < argc;) {
    const std::string name = argv[next++];
    Example chosen{};
    for (const Example& example : examples) {
      if (name == example.name) chosen = example;
    }
    if (!chosen.run) return usage("no example is called '" + name + "'");
    for (Index* number : {&chosen.size, &chosen.repeats}) {
      if (next < argc && argv[next][std::strspn(argv[next], "0123456789")] == '\0') {
        *number = std::strtoll(argv[next++], nullptr, 10);
      }
    }
    if (chosen.size < chosen.smallest || chosen.size > chosen.largest || chosen.size % chosen.multiple != 0) {
      return usage(name + " cannot have size " + std::to_string(chosen.size));
    }
    run(chosen);
  }
}
