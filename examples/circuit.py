"""A quantum circuit on PennyLane's lightning.kokkos: a Kokkos program that Python hosts.

pip install pennylane-lightning-kokkos
kroof roofline -- python examples/circuit.py [QUBITS [LAYERS]]
"""

import argparse

import pennylane as qml


def simulate(qubits: int, layers: int) -> float:
    """Rotate and entangle the qubits, layer by layer, and measure the first."""

    def circuit() -> object:
        for layer in range(layers):
            for wire in range(qubits):
                qml.RX(0.1 * (wire + layer + 1), wires=wire)
                qml.RZ(0.2 * (wire + 1), wires=wire)
            for wire in range(qubits - 1):
                qml.CNOT(wires=[wire, wire + 1])
        return qml.expval(qml.PauliZ(0))

    return float(qml.QNode(circuit, qml.device("lightning.kokkos", wires=qubits))())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Simulate a quantum circuit with Kokkos.")
    parser.add_argument("qubits", type=int, nargs="?", default=20)
    parser.add_argument("layers", type=int, nargs="?", default=8)
    arguments = parser.parse_args()
    print(f"circuit expectation={simulate(arguments.qubits, arguments.layers)!r}")
