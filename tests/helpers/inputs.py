"""Ensembles and circuits to test on."""

import itertools

import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import random_unitary

import qswap as qs
from helpers import reference
from qswap.ensembles import basis, cluster, haar


def of_mixed_depth(size, depths, rng):
    rng, circuits = np.random.default_rng(rng), []
    for depth in itertools.islice(itertools.cycle(depths), size):
        template = efficient_su2(2, reps=depth)
        circuits.append(template.assign_parameters(rng.normal(0, 0.5, template.num_parameters)))
    return qs.Ensemble.from_circuits(circuits)


def scrambler(n, depth, seed):
    template = efficient_su2(n, reps=depth, entanglement="linear")
    return template.assign_parameters(
        np.random.default_rng(seed).uniform(0, 6, template.num_parameters)
    )


def lumps(size, qubits, rng):
    """A few tight clusters in random places; the estimators' constants were not fitted to it."""
    centres = haar(3, qubits, rng).states[rng.integers(3, size=size)]
    return qs.Ensemble(centres + 0.2 * haar(size, qubits, rng).states, normalize=True)


def curve(size, qubits, rng):
    """One state evolving in time; likewise."""
    phases = np.exp(1j * np.outer(rng.uniform(0, 3, size), rng.normal(size=2**qubits)))
    return qs.Ensemble(phases * haar(1, qubits, rng).states @ random_unitary(2**qubits, rng).data)


def families(qubits, seed, large=False):
    """Ensembles of many kinds. Nothing about noise was fitted, to these or to any."""
    rng = np.random.default_rng(seed)
    choices = [
        lambda: (cluster(6, qubits, rng), haar(6, qubits, rng)),
        lambda: (lumps(6, qubits, rng), curve(5, qubits, rng)),
        lambda: (basis(qubits), reference.skewed(haar(5, qubits, rng), rng, 0.7)),
        lambda: tuple(
            qs.Ensemble.from_circuits([scrambler(qubits, 1, rng) for _ in range(5)]) for _ in "ab"
        ),
    ]
    if large:
        choices.insert(3, lambda: (cluster(40, qubits, rng), haar(40, qubits, rng)))
    return choices[seed % len(choices)]()
