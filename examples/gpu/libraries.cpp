// Matrix products in cuBLAS, one region for each precision. It prints their FLOPs.
#include <cublas_v2.h>

#include "common.hpp"

template <class In, class Out>
void multiply(cublasHandle_t handle, const char* region, cudaDataType in, cudaDataType out, cublasComputeType_t how) {
  const int n = 4096, calls = 8;
  const Kokkos::View<In*> a("a", n * n);
  const Kokkos::View<Out*> c("c", n * n);
  Kokkos::deep_copy(a, In(1));
  const Out one = 1, zero = 0;
  Kokkos::Profiling::pushRegion(region);
  for (int call = 0; call < calls; ++call) {
    if (cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a.data(), in, n, a.data(), in, n, &zero, c.data(), out, n, how,
                     CUBLAS_GEMM_DEFAULT)) {
      std::exit(1);
    }
  }
  Kokkos::fence();
  Kokkos::Profiling::popRegion();
  std::printf("flops %s %.0f\n", region, 2.0 * n * n * n * calls);
  print_hash(c);
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  cublasHandle_t handle;
  if (cublasCreate(&handle)) return 1;
  multiply<double, double>(handle, "fp64", CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  multiply<float, float>(handle, "tf32", CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
  multiply<short, float>(handle, "bf16", CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  multiply<short, float>(handle, "fp16", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  multiply<signed char, int>(handle, "int8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  cublasDestroy(handle);
}
