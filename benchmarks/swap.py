"""SWAP tests on ideal Aer. Overlaps get 100 shots a pair. Peers run on fewer pairs, and are scaled up."""

from collections.abc import Iterator
from functools import partial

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
from qswap.ensembles import haar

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


def rows() -> Iterator[Row]:
    bound, peer = timed(lambda: bound_job(10_000))[0] / 10_000, "one bound Aer job"
    for size in (30, 300, 3000):
        ours = partial(qs.estimate_overlaps, haar(size), haar(size), SHOTS)
        yield Row.of(f"Overlaps, {size:,} states of 1 q", ours, peer, bound * size**2)
    for size, qubits, backend in (
        (100, 3, None),
        (40, 6, None),
        (10, 8, None),
        (3, 10, None),
        (40, 3, "aer"),
    ):
        states = haar(20 if qubits < 6 else 2, qubits).states
        ours = partial(
            qs.estimate_overlaps, haar(size, qubits), haar(size, qubits), SHOTS, backend=backend
        )
        task = f"Overlaps, {size} states of {qubits} q" + ", every shot" * bool(backend)
        theirs = partial(circuit_a_pair, states, states)
        yield Row.of(task, ours, "an Aer circuit a pair", theirs, (size / len(states)) ** 2)

    feature_map = zz_feature_map(2)
    kernel = FidelityQuantumKernel(
        feature_map=feature_map, fidelity=ComputeUncompute(SamplerV2(default_shots=SHOTS))
    )
    x, y = np.random.default_rng().uniform(0, np.pi, (2, 1000, 2))

    def by_template(size: int) -> None:
        qs.estimate_overlaps(
            *(qs.Ensemble.from_template(feature_map, v[:size]) for v in (x, y)), SHOTS
        )

    each = timed(lambda: kernel.evaluate(x[:100], y[:100]))[0] / 100**2
    for size in (10, 100, 1000):
        theirs = (lambda: kernel.evaluate(x[:10], y[:10])) if size == 10 else each * size**2
        yield Row.of(
            f"Overlaps, {size:,} points of a 2 q feature map",
            partial(by_template, size),
            "FidelityQuantumKernel",
            theirs,
        )

    for size in (10, 100, 1000):
        a, b = qs.ensembles.cluster(size), qs.ensembles.circular(size)
        for name, function, shots in (
            ("MMD-2", qs.estimate_mmd, 100),
            ("Wasserstein", qs.estimate_wasserstein, 1000),
        ):
            ours = partial(function, a, b, shots=shots * size)
            pairs = sum(map(len, ours().data.blocks.values()))
            yield Row.of(
                f"{name} estimate, {size:,} states, {shots * size:,} shots",
                ours,
                f"{peer} of its pairs",
                bound * pairs,
            )
