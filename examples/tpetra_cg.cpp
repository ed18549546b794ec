// Solves a Poisson problem with Trilinos: Belos's conjugate gradients on a Tpetra matrix, over MPI.
//
//   mpirun -n 4 tpetra_cg --size=48 --iterations=100 --slow-rank=2
//
// With a small --size, such as 4, the solve is bound by the cost of launching kernels.

#include <BelosLinearProblem.hpp>
#include <BelosPseudoBlockCGSolMgr.hpp>
#include <BelosTpetraAdapter.hpp>
#include <Teuchos_CommandLineProcessor.hpp>
#include <Tpetra_Core.hpp>
#include <Tpetra_CrsMatrix.hpp>

#include <chrono>
#include <cstdio>
#include <thread>

using Matrix = Tpetra::CrsMatrix<double>;
using Vectors = Tpetra::MultiVector<double>;
using Operator = Tpetra::Operator<double>;
using Map = Tpetra::Map<>;
using Row = Map::global_ordinal_type;
using Teuchos::RCP;
using Teuchos::rcp;

// The seven-point Laplacian of an n by n by n grid.
RCP<Matrix> laplacian(const RCP<const Map>& map, Row n) {
  const auto matrix = rcp(new Matrix(map, 7));
  for (Row row = map->getMinGlobalIndex(); row <= map->getMaxGlobalIndex(); ++row) {
    const auto insert = [&](Row column, double value) { matrix->insertGlobalValues(row, 1, &value, &column); };
    insert(row, 6.0);
    for (const Row stride : {Row{1}, n, n * n}) {
      if (row / stride % n > 0) insert(row - stride, -1.0);
      if (row / stride % n < n - 1) insert(row + stride, -1.0);
    }
  }
  matrix->fillComplete();
  return matrix;
}

// Stands for work that is badly balanced: every rank launches it, and one takes much longer.
void boundary_update(double seconds) {
  Kokkos::parallel_for("boundary_update", Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, 1),
                       [=](int) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); });
}

int main(int argc, char** argv) {
  Tpetra::ScopeGuard tpetra(&argc, &argv);
  int size = 48, iterations = 1000, solves = 1, slow_rank = -1;
  double delay = 0.5;
  Teuchos::CommandLineProcessor options(false);
  options.setOption("size", &size, "Points along each edge of the grid");
  options.setOption("iterations", &iterations, "The most iterations of a solve");
  options.setOption("solves", &solves, "How many times to solve");
  options.setOption("slow-rank", &slow_rank, "A rank that is slow in the kernel boundary_update");
  options.setOption("delay", &delay, "Seconds that the slow rank loses before each solve");
  if (options.parse(argc, argv) != Teuchos::CommandLineProcessor::PARSE_SUCCESSFUL || size < 2) return 2;

  const auto comm = Tpetra::getDefaultComm();
  Kokkos::Profiling::pushRegion("assemble");
  const RCP<const Map> map = rcp(new Map(Tpetra::global_size_t(size) * size * size, 0, comm));
  const RCP<const Operator> matrix = laplacian(map, size);
  const auto x = rcp(new Vectors(map, 1)), b = rcp(new Vectors(map, 1));
  b->putScalar(1.0);
  Kokkos::Profiling::popRegion();

  const auto problem = rcp(new Belos::LinearProblem<double, Vectors, Operator>(matrix, x, b));
  const auto parameters = Teuchos::parameterList();
  parameters->set("Maximum Iterations", iterations).set("Convergence Tolerance", 1e-12);
  Belos::PseudoBlockCGSolMgr<double, Vectors, Operator> solver(problem, parameters);

  long total_iterations = 0;
  std::chrono::duration<double> solving{};
  for (int solve = 0; solve < solves; ++solve) {
    if (slow_rank >= 0) boundary_update(comm->getRank() == slow_rank ? delay : 0.0);
    x->putScalar(0.0);
    problem->setProblem();
    const auto start = std::chrono::steady_clock::now();
    Kokkos::Profiling::pushRegion("solve");
    solver.solve();
    Kokkos::Profiling::popRegion();
    solving += std::chrono::steady_clock::now() - start;
    total_iterations += solver.getNumIters();
  }

  const double norm = x->getVector(0)->norm2();
  if (comm->getRank() == 0) {
    std::printf("solve ranks=%d iterations=%ld seconds=%.6f checksum=%a\n", comm->getSize(), total_iterations,
                solving.count(), norm);
  }
}
