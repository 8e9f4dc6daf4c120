"""Exact distances between Haar samples, checked against the peer's value."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import ot

import qswap as qs
from benchmarks.harness import Row, timed


def gram_mmd(a: qs.Ensemble, b: qs.Ensemble, k: int = 2) -> float:
    def mean(x: qs.Ensemble, y: qs.Ensemble) -> float:
        return float(((abs(x.states.conj() @ y.states.T) ** 2) ** k).mean())

    return mean(a, a) + mean(b, b) - 2 * mean(a, b)


def dense_wasserstein(a: qs.Ensemble, b: qs.Ensemble) -> float:
    costs = 1 - abs(a.states.conj() @ b.states.T) ** 2
    return float(ot.emd2(a.weights, b.weights, costs, numItermax=10**10))


def rows() -> Iterator[Row]:
    for name, ours, peer, theirs, sizes in (
        ("MMD-2", qs.mmd, "NumPy Gram matrices", gram_mmd, [(100, 1), (10_000, 1), (4000, 6)]),
        (
            "Wasserstein",
            qs.wasserstein,
            "POT, dense",
            dense_wasserstein,
            [(100, 1), (4000, 1), (4000, 4)],
        ),
    ):
        for size, qubits in sizes:
            a, b = qs.ensembles.haar(size, qubits), qs.ensembles.haar(size, qubits)
            (mine, value), (other, expected) = (timed(partial(f, a, b)) for f in (ours, theirs))
            np.testing.assert_allclose(value, expected, atol=1e-10)
            yield Row(f"{name}, {size:,} {qubits}-qubit states a side", mine, peer, other)
