"""SWAP tests on ideal Aer. Times are for one pair at 100 shots; peers run on fewer pairs."""

from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute

import qswap as qs
from benchmarks.harness import Row, timed

SHOTS = 100


def with_test(circuit: QuantumCircuit) -> QuantumCircuit:
    n = circuit.num_qubits // 2
    circuit.h(0)
    for qubit in range(1, n + 1):
        circuit.cswap(0, qubit, n + qubit)
    circuit.h(0)
    circuit.measure(0, 0)
    return circuit


def bound_job(pairs: int) -> None:
    circuit, angles = QuantumCircuit(3, 1), ParameterVector("t", 4)
    circuit.u(angles[0], angles[1], 0, 1)
    circuit.u(angles[2], angles[3], 0, 2)
    binds = {angle: np.random.default_rng().uniform(0, 3, pairs).tolist() for angle in angles}
    AerSimulator().run(
        with_test(circuit), parameter_binds=[binds], shots=SHOTS
    ).result().get_counts()


def circuit_a_pair(a: np.ndarray, b: np.ndarray) -> None:
    n, circuits = a.shape[1].bit_length() - 1, []
    for first in a:
        for second in b:
            circuit = QuantumCircuit(2 * n + 1, 1)
            if n <= 3:  # One initialize of all qubits lets Aer simulate once for all shots.
                circuit.initialize(np.kron(np.kron(second, first), [1, 0]))
            else:
                circuit.initialize(first, range(1, n + 1))
                circuit.initialize(second, range(n + 1, 2 * n + 1))
            circuits.append(with_test(circuit))
    AerSimulator().run(circuits, shots=SHOTS).result().get_counts()


def ours(size: int, qubits: int, backend: str | None = None) -> float:
    a, b = qs.ensembles.haar(size, qubits), qs.ensembles.haar(size, qubits)
    return timed(lambda: qs.estimate_overlaps(a, b, SHOTS, backend=backend))[0] / size**2


def rows() -> Iterator[Row]:
    bound = timed(lambda: bound_job(10_000))[0] / 10_000
    for size in (20, 300, 2000):
        yield Row(f"{size} x {size}, 1 qubit", ours(size, 1), "one parameter-bound Aer job", bound)
    for size, qubits, backend in ((100, 3, None), (40, 6, None), (40, 3, "aer")):
        states = qs.ensembles.haar(20 if qubits < 6 else 5, qubits).states
        each = timed(lambda s=states: circuit_a_pair(s, s))[0] / len(states) ** 2
        task = f"{size} x {size}, {qubits} qubits" + ", every shot measured" * bool(backend)
        yield Row(task, ours(size, qubits, backend), "one Aer circuit a pair", each)

    feature_map = zz_feature_map(2)
    x, y = np.random.default_rng().uniform(0, np.pi, (2, 100, 2))
    fidelity = ComputeUncompute(SamplerV2(default_shots=SHOTS))
    kernel = FidelityQuantumKernel(feature_map=feature_map, fidelity=fidelity)
    theirs = timed(lambda: kernel.evaluate(x, y))[0]
    mine = timed(
        lambda: qs.estimate_overlaps(
            *(qs.Ensemble.from_template(feature_map, v) for v in (x, y)), SHOTS
        )
    )[0]
    yield Row(
        "100 x 100, 2-qubit feature map", mine / 1e4, "FidelityQuantumKernel on Aer", theirs / 1e4
    )
