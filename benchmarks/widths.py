"""SWAP tests at each width, with 100 shots a pair, against the quickest way to run them on Aer."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator

import qswap as qs
from benchmarks.harness import ratio, seconds, timed
from qswap.ensembles import haar

HEADER = (
    '| Qubits | States a side | Aer by hand | qswap | Ratio | `backend="aer"` | Ratio |\n'
    + "| --- " * 7
    + "|"
)
SHOTS = 100
# States a side, by width.
SIZES = {1: 50, 2: 40, 3: 40, 4: 30, 5: 24, 6: 20, 7: 12, 8: 8, 9: 5, 10: 3}


def with_test(circuit: QuantumCircuit) -> QuantumCircuit:
    n = circuit.num_qubits // 2
    circuit.h(0)
    for qubit in range(1, n + 1):
        circuit.cswap(0, qubit, n + qubit)
    circuit.h(0)
    circuit.measure(0, 0)
    return circuit


def bound_job(pairs: int) -> None:
    """Test one-qubit states by one circuit, with a row of angles for each pair."""
    circuit = QuantumCircuit(3, 1)
    angles = ParameterVector("t", 4)
    circuit.u(angles[0], angles[1], 0, 1)
    circuit.u(angles[2], angles[3], 0, 2)
    binds = {angle: np.random.default_rng().uniform(0, 3, pairs).tolist() for angle in angles}
    job = AerSimulator().run(with_test(circuit), parameter_binds=[binds], shots=SHOTS)
    job.result().get_counts()


def circuit_a_pair(a: qs.Ensemble, b: qs.Ensemble) -> None:
    """Set each pair's state vector, which spares its preparation. Fusing gates would only slow it."""
    circuits = []
    for first, second in product(a.states, b.states):
        circuit = QuantumCircuit(2 * a.num_qubits + 1, 1)
        circuit.set_statevector(np.kron(np.kron(second, first), [1, 0]))
        circuits.append(with_test(circuit))
    AerSimulator(fusion_enable=False).run(circuits, shots=SHOTS).result().get_counts()


def rows() -> Iterator[str]:
    for qubits, size in SIZES.items():
        a, b = haar(size, qubits), haar(size, qubits)
        theirs = timed(partial(circuit_a_pair, a, b), 2)[0]
        if qubits == 1:
            theirs = min(theirs, timed(partial(bound_job, size**2))[0])
        cells = [qubits, size, seconds(theirs)]
        for backend in (None, "aer"):
            ours = timed(partial(qs.estimate_overlaps, a, b, SHOTS, backend=backend), 2)[0]
            cells += [seconds(ours), ratio(theirs, ours)]
        yield f"| {' | '.join(map(str, cells))} |"
