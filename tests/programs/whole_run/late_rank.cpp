// Rank 1 comes late to each reduction. Each rank prints how long its reductions took.
#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <cstdio>

volatile double sink;

__attribute__((noipa)) void pack_halo() {
  for (int turn = 0; turn < 4000000; ++turn) sink = sink * 0.5 + 1;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Kokkos::initialize(argc, argv);
  double waited = 0;
  Kokkos::Profiling::pushRegion("exchange");
  for (int step = 0; step < 40; ++step) {
    Kokkos::parallel_for("update", 100000, [](int) { sink = 1; });
    if (rank == 1) pack_halo();
    double sum = 1;
    waited -= MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);  // reduces
    waited += MPI_Wtime();
  }
  Kokkos::Profiling::popRegion();
  if (rank == 1) pack_halo();
  Kokkos::parallel_for("meet", Kokkos::RangePolicy<Kokkos::Serial>(0, 1),
                       [](int) { MPI_Barrier(MPI_COMM_WORLD); });
  std::printf("rank%d seconds=%f\n", rank, waited);
  Kokkos::finalize();
  MPI_Finalize();
}
