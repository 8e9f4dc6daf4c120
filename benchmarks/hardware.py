"""Devices and every-shot runs. The peer twirls 100 pairs, and is scaled up."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import random_statevector
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez
from samplomatic import build
from samplomatic.transpiler import generate_boxing_pass_manager

import qswap as qs
from benchmarks.harness import Row, timed
from benchmarks.widths import with_test
from qswap.ensembles import haar

SHOTS_A_PAIR = 128
TWIRLS = 8
SAMPLED_PAIRS = 100


class Samplomatic:
    """The same job with IBM's own twirling: one transpiled template, and a row for each twirl.

    It twirls the gates and the readout. It neither turns the states nor calibrates, and it is given
    its states' angles, so it does less than qswap.
    """

    def __init__(self, backend: FakeFez) -> None:
        circuit = QuantumCircuit(5, 1)
        angles = iter(ParameterVector("angle", 24))
        for pair in ([1, 2], [3, 4]):
            for layer in range(2):
                if layer:
                    circuit.cz(*pair)
                for qubit in pair:
                    circuit.u(next(angles), next(angles), next(angles), qubit)
        manager = generate_preset_pass_manager(backend=backend, seed_transpiler=0)
        manager.post_scheduling = generate_boxing_pass_manager(enable_measures=True)
        self.template, self._samplex = build(manager.run(with_test(circuit)))

    def rows(self, pairs: int) -> np.ndarray:
        """Return the template's angles for each twirl of each pair."""
        found = []
        for angles in np.random.default_rng(0).uniform(0, 6, (pairs, 24)):
            inputs = self._samplex.inputs().bind(parameter_values=angles)
            found.append(self._samplex.sample(inputs, TWIRLS)["parameter_values"])
        return np.concatenate(found)


def run_with_samplomatic(backend: FakeFez, pairs: int) -> None:
    twirler = Samplomatic(backend)
    columns = twirler.rows(pairs).T.astype(float).tolist()
    binds = dict(zip(twirler.template.parameters, columns, strict=True))
    AerSimulator.from_backend(backend).run(
        twirler.template, shots=SHOTS_A_PAIR // TWIRLS, parameter_binds=[binds]
    ).result()


def rows() -> Iterator[Row]:
    backend, aer = FakeFez(), AerSimulator()
    building, twirler = timed(lambda: Samplomatic(backend))
    sampling, _ = timed(lambda: twirler.rows(SAMPLED_PAIRS))
    for size in (10, 30, 100):
        pair = haar(size, 2), haar(size, 2)
        yield Row.of(
            f"Compile and twirl {size**2:,} pairs of 2 q for fake_fez",
            partial(qs.plan, qs.estimate_overlaps, *pair, SHOTS_A_PAIR, backend=backend),
            "samplomatic" + f", its twirls times {size**2 // SAMPLED_PAIRS}" * (size > 10),
            building + sampling * size**2 / SAMPLED_PAIRS,
        )
    for size in (3, 10, 20):
        pair = haar(size, 2), haar(size, 2)
        yield Row.of(
            f"Run {size**2} such pairs with noise, corrected",
            partial(qs.estimate_overlaps, *pair, SHOTS_A_PAIR, backend=backend),
            "the same, and one Aer job",
            partial(run_with_samplomatic, backend, size**2),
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
        ours = partial(qs.estimate_mmd, haar(size, 2), haar(size, 2), 2, 432 * size, test="shadow")
        yield Row.of(
            f"Single-copy MMD-2, {size} states of 2 q",
            ours,
            "an Aer circuit a basis",
            partial(bases, haar(2 * size, 2)),
        )
