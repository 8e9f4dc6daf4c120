"""Exact values of Haar samples. Distances are checked against the peer's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import ot
from scipy import stats

import qswap as qs
from benchmarks.harness import Row, timed
from qswap.ensembles import haar


def gram(a: qs.Ensemble, b: qs.Ensemble) -> np.ndarray:
    return abs(a.states.conj() @ b.states.T) ** 2


def gram_mmd(a: qs.Ensemble, b: qs.Ensemble, k: int) -> float:
    return float((gram(a, a) ** k).mean() + (gram(b, b) ** k).mean() - 2 * (gram(a, b) ** k).mean())


def dense_wasserstein(a: qs.Ensemble, b: qs.Ensemble) -> float:
    return float(ot.emd2(a.weights, b.weights, 1 - gram(a, b), numItermax=10**10))


def scipy_test(a: qs.Ensemble, b: qs.Ensemble, count: int) -> None:
    both = qs.Ensemble(np.vstack([a.states, b.states]))
    kernel = gram(both, both) ** 2 - np.eye(len(both))

    def statistic(x: np.ndarray, y: np.ndarray) -> float:
        signs = np.ones(len(both))
        signs[y] = -1
        return signs @ kernel @ signs

    stats.permutation_test(np.split(np.arange(len(both)), 2), statistic, n_resamples=count)


def checked(task: str, ours: partial, peer: str, theirs: partial) -> Row:
    seconds, expected = timed(theirs)
    np.testing.assert_allclose(ours(), expected, atol=1e-10)
    return Row.of(task, ours, peer, seconds)


def rows() -> Iterator[Row]:
    for size, qubits, k in (
        (100, 1, 2),
        (1000, 1, 2),
        (10_000, 1, 2),
        (4000, 6, 2),
        (1000, 10, 2),
        (1000, 2, 100),
    ):
        a, b = haar(size, qubits), haar(size, qubits)
        task = f"MMD-{k}, {size:,} states of {qubits} q"
        yield checked(task, partial(qs.mmd, a, b, k), "NumPy", partial(gram_mmd, a, b, k))
    for size, qubits in ((40, 1), (400, 1), (4000, 4), (4000, 1)):
        a, b = haar(size, qubits), haar(size, qubits)
        task = f"Wasserstein, {size:,} states of {qubits} q"
        last = checked(task, partial(qs.wasserstein, a, b), "POT", partial(dense_wasserstein, a, b))
        yield last
    ours = partial(qs.wasserstein, haar(20_000), haar(20_000))
    yield Row.of(
        "Wasserstein, 20,000 states of 1 q", ours, "POT's last row, times 25", last.theirs * 25
    )
    for size in (100, 1000, 10_000):
        a = haar(size, 2)
        ours, theirs = partial(qs.design_test, a, 3), lambda a=a: (gram(a, a) ** 3).mean()
        yield Row.of(f"3-design verdict, {size:,} states of 2 q", ours, "NumPy", theirs)
    for size in (30, 300, 3000):
        a, b = haar(size), haar(size)
        ours, theirs = partial(qs.two_sample_test, a, b), partial(scipy_test, a, b, 999)
        yield Row.of(f"Two-sample test, {size:,} states", ours, "SciPy", theirs)
