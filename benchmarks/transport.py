"""Exact Wasserstein distances, against the faster of POT and SciPy's assignment solver.

The peers' times include their matrix of costs. Each distance is checked against POT's.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import ot
from scipy.optimize import linear_sum_assignment

import qswap as qs
from benchmarks.exact import gram
from benchmarks.harness import Row, timed
from qswap.ensembles import circular, cluster, haar, hard_pair, ising, scrooge

SIZE = 4000
# Each makes the first or the second of a pair.
Family = Callable[[int], qs.Ensemble]
FAMILIES: dict[int, dict[str, Family]] = {
    1: {
        "Haar": lambda _: haar(SIZE),
        "cluster": lambda _: cluster(SIZE),
        "circle": lambda _: circular(SIZE),
        "hard pair": lambda side: hard_pair(SIZE)[side],
        "Scrooge": lambda _: scrooge(np.diag([0.8, 0.2]), SIZE),
    },
    4: {
        "Haar": lambda _: haar(SIZE, 4),
        "cluster": lambda _: cluster(SIZE, 4),
        "Ising": lambda _: ising(SIZE, 4),
    },
}


def with_pot(a: qs.Ensemble, b: qs.Ensemble) -> float:
    return float(ot.emd2(a.weights, b.weights, 1 - gram(a, b), numItermax=10**10))


def with_scipy(a: qs.Ensemble, b: qs.Ensemble) -> None:
    linear_sum_assignment(gram(a, b), maximize=True)


def scipy_within(limit: float, a: qs.Ensemble, b: qs.Ensemble) -> float:
    """Return SciPy's time. It can take minutes, so it is stopped once it has lost."""
    if limit < 0.5:
        return timed(partial(with_scipy, a, b))[0]
    process = multiprocessing.get_context("fork").Process(target=with_scipy, args=(a, b))
    start = time.perf_counter()
    process.start()
    process.join(limit)
    taken = time.perf_counter() - start if process.exitcode == 0 else np.inf
    process.kill()
    return taken


def compared(task: str, a: qs.Ensemble, b: qs.Ensemble) -> Row:
    by_pot, expected = timed(partial(with_pot, a, b))
    np.testing.assert_allclose(qs.wasserstein(a, b), expected, atol=1e-10)
    times = {"POT": by_pot}
    if np.ptp(a.weights) == np.ptp(b.weights) == 0:
        times["SciPy"] = scipy_within(by_pot, a, b)
    peer = min(times, key=times.__getitem__)
    return Row.of(task, partial(qs.wasserstein, a, b), peer, times[peer])


def repeated(size: int) -> qs.Ensemble:
    return qs.Ensemble(haar(4).states[np.arange(size) % 4])


def rows() -> Iterator[Row]:
    for size in (40, 400):
        yield compared(f"Haar, Haar, {size} states of 1 q", haar(size), haar(size))
    for qubits, families in FAMILIES.items():
        for first, second in combinations_with_replacement(families, 2):
            pair = families[first](0), families[second](1)
            yield compared(f"{first}, {second}, {qubits} q", *pair)
    skewed = qs.Ensemble(haar(SIZE).states, weights=1 / np.arange(1, SIZE + 1))
    yield compared("Skewed weights, Haar, 1 q", skewed, haar(SIZE))
    yield compared("4 states repeated, Haar, 1 q", repeated(SIZE), haar(SIZE))
    many = haar(20_000)
    yield Row.alone("The same, 20,000 states", partial(qs.wasserstein, repeated(20_000), many))
    yield Row.alone("Haar, Haar, 20,000 states", partial(qs.wasserstein, haar(20_000), many))
