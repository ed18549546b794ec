// GPU work that no Kokkos kernel encloses: a plain CUDA kernel, as a library launches one, a plain
// copy, and a graph that is captured from a Kokkos kernel.
#include <vector>

#include "common.hpp"

__global__ void library_kernel(double* x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1.0; }

void call_library(Kokkos::View<double*> x) {
  Kokkos::Profiling::pushRegion("library");
  for (int call = 0; call < 5; ++call) library_kernel<<<x.size() / 256, 256>>>(x.data());
  std::vector<double> host(x.size());
  require(cudaMemcpy(host.data(), x.data(), x.size() * sizeof(double), cudaMemcpyDeviceToHost));
  Kokkos::Profiling::popRegion();
}

void scale(const char* label, const Kokkos::Cuda& space, Kokkos::View<double*> x) {
  Kokkos::parallel_for(
      label, Kokkos::RangePolicy<Kokkos::Cuda>(space, 0, x.size()), KOKKOS_LAMBDA(int i) { x(i) *= 1.5; });
}

void replay_graph(Kokkos::View<double*> x) {
  const Kokkos::Cuda space = Kokkos::Experimental::partition_space(Kokkos::Cuda(), 1)[0];
  // A first launch sets things up with calls that a capture forbids.
  scale("direct", space, x);
  space.fence();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  require(cudaStreamBeginCapture(space.cuda_stream(), cudaStreamCaptureModeGlobal));
  for (int node = 0; node < 2; ++node) scale("captured", space, x);
  require(cudaStreamEndCapture(space.cuda_stream(), &graph));
  require(cudaGraphInstantiate(&executable, graph, 0));
  Kokkos::Profiling::pushRegion("graph");
  for (int replay = 0; replay < 3; ++replay) require(cudaGraphLaunch(executable, space.cuda_stream()));
  Kokkos::Profiling::popRegion();
  space.fence();
  require(cudaGraphExecDestroy(executable));
  require(cudaGraphDestroy(graph));
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  Kokkos::View<double*> x("x", 1 << 20);
  call_library(x);
  replay_graph(x);
  print_hash(x);
}
