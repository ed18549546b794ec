"""Runs a PennyLane circuit in two forked workers. The parent may run it `before` or `after` them, or use a `pool`."""

import multiprocessing
import sys

import pennylane as qml


def work():
    @qml.qnode(qml.device("lightning.kokkos", wires=3))
    def circuit():
        qml.RX(0.3, wires=0)
        return qml.expval(qml.PauliZ(0))

    circuit()


if sys.argv[1] == "before":
    work()
if sys.argv[1] == "pool":
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.starmap(work, [(), ()])
    sys.exit()
workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
if sys.argv[1] == "after":
    work()
sys.exit(any(worker.exitcode for worker in workers))
