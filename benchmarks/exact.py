"""Exact moments of Haar samples. NumPy takes the cheaper of overlaps and moment operators."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats

import qswap as qs
from benchmarks.harness import Row, timed
from qswap.ensembles import haar


def gram(a: qs.Ensemble, b: qs.Ensemble) -> np.ndarray:
    return abs(a.states.conj() @ b.states.T) ** 2


def moment(a: qs.Ensemble, k: int) -> np.ndarray:
    powers = a.states
    for _ in range(k - 1):
        powers = (powers[:, :, None] * a.states[:, None, :]).reshape(len(a), -1)
    return powers.conj().T @ powers / len(a)


def prefers_moments(a: qs.Ensemble, k: int) -> bool:
    return a.dimension ** (2 * k - 1) < 10 * len(a)


def numpy_potential(a: qs.Ensemble, k: int) -> float:
    if prefers_moments(a, k):
        return float(np.linalg.norm(moment(a, k)) ** 2)
    return float((gram(a, a) ** k).mean())


def numpy_mmd(a: qs.Ensemble, b: qs.Ensemble, k: int) -> float:
    if prefers_moments(a, k):
        return float(np.linalg.norm(moment(a, k) - moment(b, k)) ** 2)
    return numpy_potential(a, k) + numpy_potential(b, k) - 2 * float((gram(a, b) ** k).mean())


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
        yield checked(task, partial(qs.mmd, a, b, k), "NumPy", partial(numpy_mmd, a, b, k))
    for size in (100, 1000, 10_000):
        a = haar(size, 2)
        ours, theirs = partial(qs.design_test, a, 3), partial(numpy_potential, a, 3)
        yield Row.of(f"3-design verdict, {size:,} states of 2 q", ours, "NumPy", theirs)
    for size in (30, 300, 3000):
        a, b = haar(size), haar(size)
        ours, theirs = partial(qs.two_sample_test, a, b), partial(scipy_test, a, b, 999)
        yield Row.of(f"Two-sample test, {size:,} states", ours, "SciPy", theirs)
