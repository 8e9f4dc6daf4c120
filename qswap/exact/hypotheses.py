"""Verdicts from the states themselves."""

import math
from collections.abc import Callable

import numpy as np

from qswap._internal.arguments import MAX_K, FloatArray, Seed, fraction, generator, one_of, whole
from qswap._internal.progress import progress
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.moments import frame_potential, haar_distance, mmd, symmetric_vectors
from qswap.exact.overlaps import Kernel, power
from qswap.exact.transport import cheapest
from qswap.formulas import haar_frame_potential
from qswap.verdicts import (
    DesignVerdict,
    Hierarchy,
    TestResult,
    check_samples,
    permutations_for,
    relabellings,
)


def two_sample_test(
    a: Ensemble,
    b: Ensemble,
    k: int = 2,
    rng: Seed = None,
    *,
    metric: str = "mmd",
    permutations: int | None = None,
) -> TestResult:
    """Test whether a and b are samples of one ensemble, by relabelling their states at random.

    The statistic is MMD-k without the diagonal (999 permutations), or the Wasserstein distance (99).
    """
    check_comparable(a, b)
    check_samples(a.weights, b.weights)
    if one_of("metric", metric, ("mmd", "wasserstein")) == "mmd":
        name, statistic = f"MMD-{k} without the diagonal", _mmds(a, b, whole("k", k, 1, MAX_K))
    else:
        name, statistic = "Wasserstein", _transports(Kernel.of(a, b))
    count = (999 if metric == "mmd" else 99) if permutations is None else permutations
    values = []
    with progress(count + 1, "permutations", "Two-sample test") as bar:
        for labels in relabellings(len(a), len(a) + len(b), count, generator(rng)):
            for some in np.array_split(labels, 1 if metric == "mmd" else labels.shape[1], axis=1):
                values.append(statistic(some))
                bar.update(some.shape[1])
    return TestResult(name, float(values[0][0]), np.concatenate(values[1:]))


def _mmds(a: Ensemble, b: Ensemble, k: int) -> Callable[[FloatArray], FloatArray]:
    """Return the function from columns of labels to MMD-k without the diagonal."""
    kernel, everyone, m, n = Kernel.of(a, b), np.arange(len(a) + len(b)), len(a), len(b)
    side = math.comb(min(a.dimension, 1000) + k - 1, k)
    features = None
    if a.is_pure and b.is_pure and side**2 < min((m + n) / 2, 2**26 / (m + n)):
        vectors = symmetric_vectors(np.concatenate([a.states, b.states]), k)
        products = vectors[:, None] * vectors.conj()
        features = (products.real + products.imag).reshape(side**2, -1)

    def gram_times(x: FloatArray) -> FloatArray:
        if features is not None:
            return features.T @ (features @ x)
        return np.vstack(kernel.strips(everyone, everyone, lambda _, block: power(block, k) @ x))

    sums, own = gram_times(np.ones((m + n, 1)))[:, 0], kernel.purities() ** k

    def statistic(labels: FloatArray) -> FloatArray:
        within, row = np.einsum("ij,ij->j", labels, gram_times(labels)), sums @ labels
        first = (within - own @ labels) / (m * (m - 1))
        second = (sums.sum() - 2 * row + within - own.sum() + own @ labels) / (n * (n - 1))
        return first + second - 2 * (row - within) / (m * n)

    return statistic


def _transports(kernel: Kernel) -> Callable[[FloatArray], FloatArray]:
    def statistic(labels: FloatArray) -> FloatArray:
        rows, columns = np.flatnonzero(labels), np.flatnonzero(labels == 0)
        return np.array([cheapest(kernel, rows, columns, np.ones(len(labels))).value])

    return statistic


def wasserstein_floor(a: Ensemble, b: Ensemble, rng: Seed = None, *, repeats: int = 10) -> float:
    """Return the distance that samples of these sizes would have, were they of one ensemble."""
    return two_sample_test(a, b, rng=rng, metric="wasserstein", permutations=repeats).floor


def hierarchy(
    a: Ensemble,
    b: Ensemble,
    max_k: int = 4,
    *,
    samples: bool,
    alpha: float = 0.05,
    tolerance: float = 1e-12,
    rng: Seed = None,
) -> Hierarchy:
    """Find the lowest k, up to `max_k`, at which MMD-k tells two ensembles apart.

    Args:
        samples: True if the states are samples, and the question is about what they came from;
            False if they are the ensembles themselves.
        alpha: for samples, the chance allowed for a false difference at any order.
        tolerance: for fixed ensembles, the MMD that counts as 0.
    """
    count, orders = permutations_for(max_k, alpha), range(1, int(max_k) + 1)
    if not samples:
        values, tolerance = [mmd(a, b, k) for k in orders], fraction("tolerance", tolerance)
        k = next((k for k in orders if values[k - 1] > tolerance), None)
        return Hierarchy(k, values, None, tolerance, False)
    rng = generator(rng)
    tests = [two_sample_test(a, b, k, rng, permutations=count) for k in orders]
    return Hierarchy.tested([t.statistic for t in tests], [t.pvalue for t in tests], alpha, True)


def design_test(a: Ensemble, t: int = 2, tolerance: float = 8e-10) -> DesignVerdict:
    """Say whether an ensemble is a t-design: whether its MMD-t to Haar is within `tolerance`.

    The default passes SICs that were found numerically, which can be 6e-10 off, and not 1e-9.
    """
    distance, haar = haar_distance(a, t), haar_frame_potential(a.dimension, t)
    verdict = distance <= fraction("tolerance", tolerance)
    potential = distance + haar if a.is_pure else frame_potential(a, t)
    return DesignVerdict(t, verdict, distance, potential, haar, tolerance)
