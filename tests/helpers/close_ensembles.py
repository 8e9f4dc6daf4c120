"""Pairs of ensembles on which intervals are easily wrong."""

import numpy as np

import qswap as qs
from helpers import reference
from helpers.inputs import curve
from qswap.ensembles import basis, circular, cluster, haar

STABILIZER_STATES = qs.Ensemble(
    [[1, 0], [0, 1], [1, 1], [1, -1], [1, 1j], [1, -1j]], normalize=True
)


def nudged(ensemble, size, rng):
    """The same states, shuffled, and each moved a little."""
    steps = size * haar(len(ensemble), ensemble.num_qubits, rng).states
    return qs.Ensemble(rng.permutation(ensemble.states + steps), normalize=True)


def equal(qubits, rng):
    a = haar(60, qubits, rng)
    return a, a


def nearly_equal(qubits, rng):
    a = cluster(80, qubits, rng, scale=0.4)
    return a, nudged(a, 0.1, rng)


def repeats(qubits, rng):
    kinds = (STABILIZER_STATES if qubits == 1 else basis(qubits)).states
    return tuple(qs.Ensemble(kinds[rng.integers(len(kinds), size=120)]) for _ in "ab")


def rare_mode(qubits, rng):
    a = cluster(100, qubits, rng)
    outliers = np.tile(haar(1, qubits, rng).states, (3, 1))
    return a, qs.Ensemble(np.vstack([cluster(97, qubits, rng).states, outliers]))


def curves(qubits, rng):
    both = curve(160, qubits, rng)
    return both[:80], both[80:]


def porter_thomas(qubits, rng):
    return tuple(
        qs.Ensemble(haar(128, qubits, rng).states, rng.exponential(size=128)) for _ in "ab"
    )


def mixed(qubits, rng):
    return tuple(reference.random_ensemble(30, 2**qubits, rng, rank=2) for _ in "ab")


def few_against_many(qubits, rng):
    few = haar(3, qubits, rng)
    return few, nudged(qs.Ensemble(few.states[rng.integers(3, size=500)]), 0.15, rng)


def parallel_circles(qubits, rng):
    """They differ only in the one direction that no state of either spans."""
    angles = rng.uniform(0, 2 * np.pi, 100)
    tilts = np.pi / 4 + np.array([0.03, -0.03])
    states = [np.c_[np.full(100, np.cos(t)), np.sin(t) * np.exp(1j * angles)] for t in tilts]
    return qs.Ensemble(states[0]), qs.Ensemble(states[1])


def two_circles(qubits, rng):
    return circular(250, rng=rng), circular(250, rng=rng)


def many_states(qubits, rng):
    return haar(5000, qubits, rng), haar(4000, qubits, rng)


# Each family with the numbers of qubits at which it is tried.
FAMILIES = {
    equal: (1, 2, 4),
    nearly_equal: (1, 2),
    repeats: (1, 2, 6),
    rare_mode: (1, 2, 5),
    curves: (2, 4, 6),
    porter_thomas: (1, 2, 5),
    mixed: (1, 2),
    few_against_many: (1, 2, 3),
    parallel_circles: (1,),
    two_circles: (1,),
    many_states: (1, 2),
}
