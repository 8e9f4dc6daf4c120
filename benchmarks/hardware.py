"""Preparing SWAP tests for a 156-qubit device. The peer transpiles 30 pairs, and is scaled up."""

from collections.abc import Iterator

from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_ibm_runtime.fake_provider import FakeFez

import qswap as qs
from benchmarks.harness import Row, timed
from benchmarks.swap import with_test


def rows() -> Iterator[Row]:
    backend, a, b = FakeFez(), qs.ensembles.haar(100, 2), qs.ensembles.haar(100, 2)
    manager = generate_preset_pass_manager(backend=backend)

    def each() -> None:
        for first, second in zip(a.states[:30], b.states, strict=False):
            circuit = QuantumCircuit(5, 1)
            circuit.prepare_state(first, [1, 2])
            circuit.prepare_state(second, [3, 4])
            manager.run(with_test(circuit))

    ours = timed(lambda: qs.plan(qs.estimate_overlaps, a, b, 100, backend=backend))[0]
    peer = timed(each)[0] / 30 * 10_000
    yield Row("10,000 two-qubit pairs for fake_fez", ours, "transpiling each", peer)
