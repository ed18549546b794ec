// What the GPU examples share.
#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// The number after `flag` on the command line.
inline double option(int argc, char** argv, const char* flag, double fallback) {
  for (int i = 1; i + 1 < argc; ++i)
    if (std::strcmp(argv[i], flag) == 0) return std::atof(argv[i + 1]);
  return fallback;
}

inline void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

// Takes all but `mib` MiB of the GPU's free memory, for good. A negative number takes none.
inline void leave_free(double mib) {
  if (mib < 0) return;
  size_t free = 0, total = 0;
  require(cudaMemGetInfo(&free, &total));
  void* taken = nullptr;
  for (long bytes = free - mib * (1 << 20); bytes > 0 && cudaMalloc(&taken, bytes) != cudaSuccess;) bytes -= 1 << 20;
  cudaGetLastError();
}

// Prints a hash of every bit of a view, so that two runs can be compared.
template <class T>
void print_hash(const Kokkos::View<T*>& view) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(view.data());
  std::uint64_t hash = 0;
  Kokkos::parallel_reduce(
      "hash", view.size() * sizeof(T) / 4,
      KOKKOS_LAMBDA(std::uint64_t i, std::uint64_t& sum) { sum += (i * 0x9e3779b97f4a7c15 | 1) * (words[i] ^ i); },
      hash);
  std::printf("hash %s %016llx\n", view.label().c_str(), static_cast<unsigned long long>(hash));
}
