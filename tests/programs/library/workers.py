"""Runs a PennyLane circuit in two forked workers. With `before`, the parent runs it first."""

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
workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(any(worker.exitcode for worker in workers))
