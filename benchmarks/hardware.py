"""Devices and every-shot runs. The peer transpiles 30 pairs one by one, and is scaled up."""

from collections.abc import Iterator
from functools import partial

from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import random_statevector
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez

import qswap as qs
from benchmarks.harness import Row, timed
from benchmarks.swap import with_test
from qswap.ensembles import haar


def one_pair() -> QuantumCircuit:
    circuit = QuantumCircuit(5, 1)
    circuit.prepare_state(random_statevector(4), [1, 2])
    circuit.prepare_state(random_statevector(4), [3, 4])
    return with_test(circuit)


def rows() -> Iterator[Row]:
    backend, aer = FakeFez(), AerSimulator()
    manager, noisy = (
        generate_preset_pass_manager(backend=backend),
        AerSimulator.from_backend(backend),
    )
    compiling, circuits = timed(lambda: [manager.run(one_pair()) for _ in range(30)])
    for size in (10, 100, 1000):
        ours = partial(
            qs.plan, qs.estimate_overlaps, haar(size, 2), haar(size, 2), 100, backend=backend
        )
        yield Row.of(
            f"Prepare {size**2:,} pairs of 2 q for fake_fez",
            ours,
            "transpiling each",
            compiling * size**2 / 30,
        )
    once, twice = (
        timed(lambda n=n: noisy.run(circuits * n, shots=100).result())[0] for n in (1, 5)
    )
    for size in (3, 10, 30):
        ours = partial(qs.estimate_overlaps, haar(size, 2), haar(size, 2), 100, backend=backend)
        theirs = once + (twice - once) * (size**2 - 30) / 120 + compiling * size**2 / 30
        yield Row.of(
            f"Run {size**2} such pairs with noise, corrected",
            ours,
            "the same, and one Aer job",
            theirs,
        )

    template = efficient_su2(6, reps=4)
    circuit = template.assign_parameters(abs(random_statevector(template.num_parameters).data) * 20)
    both = QuantumCircuit(13, 9).compose(circuit, range(1, 7)).compose(circuit, range(7, 13))
    both.h(0)
    both.cswap([0, 0], [1, 2], [7, 8])
    both.h(0)
    both.measure([0, *range(3, 7), *range(9, 13)], range(9))
    for shots in (10**4, 10**5, 10**6):
        ours = partial(
            qs.estimate_frame_potential, qs.Ensemble.projected(circuit, range(2, 6)), 2, shots
        )
        yield Row.of(
            f"Projected ensemble, {shots:,} shots",
            ours,
            "Aer's bits alone",
            lambda n=shots: aer.run(both, shots=n, memory=True).result().get_memory(),
        )

    def bases(states: qs.Ensemble) -> None:
        circuits = []
        for state in states.states:
            for basis in range(9):
                circuits.append(circuit := QuantumCircuit(2))
                circuit.initialize(state)
                for qubit, axis in enumerate(divmod(basis, 3)):
                    circuit.u(1.5708 * (axis < 2), 0, 1.5708 * (2 - axis), qubit)
                circuit.measure_all()
        aer.run(circuits, shots=24).result().get_counts()

    for size in (5, 50, 500):
        ours = partial(qs.tomography.estimate_mmd, haar(size, 2), haar(size, 2), 2, 432 * size)
        yield Row.of(
            f"Single-copy MMD-2, {size} states of 2 q",
            ours,
            "an Aer circuit a basis",
            partial(bases, haar(2 * size, 2)),
        )
