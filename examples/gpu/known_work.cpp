// Kernels whose operations and DRAM traffic follow from their source. For each it prints
//   expect LABEL PRECISION FLOPS DRAM_BYTES
// for one call; the bytes are 0 where the data fits in the cache.
//
// --repeats N   calls of each kernel
// --elements N  in each large array; the default, 1 GiB of doubles, is far over any L2 cache
// --ballast G   also allocate G GiB, as a real code that fills the GPU does
// --leave M     after the first calls, allocate all but M MiB of what is left
#include <cuda_fp16.h>

#include "common.hpp"

constexpr long threads = 1L << 21;
constexpr int chain = 4096;
using Vector = Kokkos::View<double*>;

void expect(const char* label, const char* precision, double flops, double dram_bytes) {
  std::printf("expect %s %s %.0f %.0f\n", label, precision, flops, dram_bytes);
}

KOKKOS_INLINE_FUNCTION double multiply_add(double x, double a) { return fma(x, a, a); }
KOKKOS_INLINE_FUNCTION float multiply_add(float x, float a) { return fmaf(x, a, a); }
KOKKOS_INLINE_FUNCTION __half2 multiply_add(__half2 x, __half2 a) {
  KOKKOS_IF_ON_DEVICE((x = __hfma2(x, a, a);))
  return x;
}

// Updates `values` in place with `steps` dependent FMAs each.
template <class T>
void fma_chain(const char* label, Kokkos::View<T*> values, T factor, int steps) {
  Kokkos::parallel_for(
      label, values.size(), KOKKOS_LAMBDA(long i) {
        T x = values(i);
#pragma unroll 32
        for (int step = 0; step < steps; ++step) x = multiply_add(x, factor);
        values(i) = x;
      });
}

// Every warp multiplies an 8x4 by a 4x8 matrix on the tensor cores, `chain` times.
void tensor_chain(Vector values) {
  Kokkos::parallel_for(
      "tensor", values.size(), KOKKOS_LAMBDA(long i) {
        double low = values(i);
#if __CUDA_ARCH__ >= 800
        double high = 0, factor = 0.125;
        for (int step = 0; step < chain; ++step)
          asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%2},{%0,%1};"
                       : "+d"(low), "+d"(high)
                       : "d"(factor));
#endif
        values(i) = low;
      });
}

void run(int repeats, long large, double ballast_gib, double leave_mib) {
  Vector a("a", large), b("b", large), c("c", large), doubles("doubles", threads);
  Kokkos::View<float*> floats("floats", threads);
  Kokkos::View<__half2*> halves(Kokkos::view_alloc("halves", Kokkos::WithoutInitializing), threads);
  require(cudaMemset(halves.data(), 0, threads * sizeof(__half2)));
  Kokkos::View<double*, Kokkos::HostSpace> host("host", threads);
  Kokkos::View<char*> ballast(Kokkos::view_alloc("ballast", Kokkos::WithoutInitializing),
                              static_cast<size_t>(ballast_gib * (1L << 30)));
  Kokkos::parallel_for(
      "fill", large, KOKKOS_LAMBDA(long i) {
        b(i) = (i * 2654435761L) % 1021;
        c(i) = (i * 40503L) % 509;
      });
  for (int repeat = 0; repeat < repeats; ++repeat) {
    Kokkos::parallel_for("triad", large, KOKKOS_LAMBDA(long i) { a(i) = b(i) + 3.0 * c(i); });
    Kokkos::parallel_for("in_place", large, KOKKOS_LAMBDA(long i) { b(i) += 1.0; });
    Kokkos::parallel_for("copy", large, KOKKOS_LAMBDA(long i) { c(i) = a(i); });
    Kokkos::parallel_scan(
        "scan", large, KOKKOS_LAMBDA(long i, double& sum, bool last) {
          sum += b(i);
          if (last) a(i) = sum;
        });
    Kokkos::Profiling::pushRegion("both");
    fma_chain("once", doubles, 1.0, chain);
    fma_chain("thrice", doubles, 1.0, 3 * chain);
    Kokkos::Profiling::popRegion();
    fma_chain("single", floats, 1.0f, chain);
    fma_chain("half", halves, __float2half2_rn(0.5f), chain);
    tensor_chain(doubles);
    Kokkos::deep_copy(host, doubles);
    Kokkos::parallel_for("on_host", Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, threads),
                         [=](long i) { host(i) = 2.0 * host(i) + 1.0; });
    if (repeat == 0) leave_free(leave_mib);
  }
  print_hash(a), print_hash(b), print_hash(doubles), print_hash(floats), print_hash(halves);
  expect("triad", "fp64", 2.0 * large, 24.0 * large);
  expect("in_place", "fp64", large, 16.0 * large);
  expect("copy", "fp64", 0, 16.0 * large);
  expect("once", "fp64", 2.0 * chain * threads, 0);
  expect("thrice", "fp64", 6.0 * chain * threads, 0);
  expect("single", "fp32", 2.0 * chain * threads, 0);
  expect("half", "fp16", 4.0 * chain * threads, 0);
  expect("tensor", "fp64_tensor", 2.0 * 8 * 8 * 4 * chain * (threads / 32), 0);
  // A scan is two kernels: both read b, and the second writes a.
  std::printf("scan_bytes %.0f\n", 24.0 * large);
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  run(option(argc, argv, "--repeats", 20), option(argc, argv, "--elements", 1 << 27),
      option(argc, argv, "--ballast", 0), option(argc, argv, "--leave", -1));
}
