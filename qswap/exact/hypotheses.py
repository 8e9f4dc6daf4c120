"""Verdicts from the states themselves. The paper is arXiv:2601.22005."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qswap._internal.arguments import (
    MAX_K,
    FloatArray,
    IntArray,
    Seed,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.progress import progress
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.kernel import power
from qswap.exact.moments import frame_potential, haar_distance, mmd, symmetric_vectors
from qswap.exact.overlaps import kernel_of
from qswap.exact.transport import cheapest
from qswap.formulas import haar_frame_potential
from qswap.verdicts import (
    DEFAULT_PERMUTATIONS,
    MAX_PERMUTATIONS,
    DesignVerdict,
    Hierarchy,
    TestResult,
    check_samples,
    permutations_for,
    relabellings,
)

# The least p-value is 1 / (1 + permutations), here 0.01. Each permutation is a transport problem.
_WASSERSTEIN_PERMUTATIONS = 99

# SICs that were found numerically can be 6e-10 off, and pass. In many dimensions or at a high order,
# every distance is smaller than that, so the tolerance is also kept to a share of Haar's potential.
_DESIGN_TOLERANCE = 8e-10
_RELATIVE_DESIGN_TOLERANCE = 1e-4
_DESIGN_ALPHA = 0.05

# A floor's power law is measured between parts whose sizes differ by this factor.
_FLOOR_STEP = 4

# Derived: with F features for each of N states, a relabelling takes two products of F N terms in
# place of one of N^2. So features are the cheaper while 2 F < N.
_PRODUCTS_PER_FEATURE = 2
# A memory limit: 512 MB of features.
_MAX_FEATURE_ENTRIES = 2**26
# Derived: the two rules above allow under 6,000 features, and a dimension d has at least d^2.
# Ruling larger ones out at once spares a binomial coefficient that may be huge.
_MAX_FEATURE_DIMENSION = 1000

# From columns of labels, which are 1 for the states of the first sample, to a value for each.
_Statistic = Callable[[FloatArray], FloatArray]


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

    The p-value is (1 + m) / (1 + permutations), where m of the relabellings put the two samples at
    least as far apart as they are.

    Args:
        a: The first sample: two or more states of equal weight.
        b: The second sample, of the same dimension and any size.
        k: The order of the MMD. The Wasserstein test ignores it.
        rng: A seed or a NumPy Generator, for the relabellings.
        metric: The statistic: "mmd" for MMD-k without the diagonal, or "wasserstein".
        permutations: The number of relabellings; by default 999 for MMD and 99 for Wasserstein.

    Returns:
        The statistic, its values under the relabellings, and the p-value.

    Raises:
        ValueError: If the dimensions differ, a sample has unequal weights or only one state, or
            another argument is out of range.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        The second moment tells a great circle from the whole Bloch sphere.

        >>> circle = qs.ensembles.circular(200, rng=1)
        >>> sphere = qs.ensembles.haar(200, rng=2)
        >>> qs.two_sample_test(circle, sphere, k=2, rng=0).pvalue < 0.01
        True
    """
    check_comparable(a, b)
    check_samples(a.weights, b.weights)
    if one_of("metric", metric, ("mmd", "wasserstein")) == "mmd":
        name = f"MMD-{k} without the diagonal"
        statistic = _mmd_statistic(a, b, whole("k", k, 1, MAX_K))
        default_permutations = DEFAULT_PERMUTATIONS
    else:
        name = "Wasserstein"
        statistic = _wasserstein_statistic(a, b)
        default_permutations = _WASSERSTEIN_PERMUTATIONS
    if permutations is None:
        permutations = default_permutations

    values = []
    with progress(
        whole("permutations", permutations) + 1, "permutations", "Two-sample test"
    ) as bar:
        for block in relabellings(len(a), len(a) + len(b), permutations, generator(rng)):
            # MMD takes a whole block in one product; transport takes a column at a time.
            parts = [block] if metric == "mmd" else np.hsplit(block, block.shape[1])
            for labels in parts:
                values.append(statistic(labels))
                bar.update(labels.shape[1])
    observed, *relabelled = values
    return TestResult(name, float(observed[0]), np.concatenate(relabelled))


def _mmd_statistic(a: Ensemble, b: Ensemble, k: int) -> _Statistic:
    """Return MMD-k without the diagonal, from sums of the Gram matrix G = overlap^k."""
    m, n = len(a), len(b)
    kernel = kernel_of(a, b)
    everyone = np.arange(m + n)
    features = _features(a, b, k) if _features_are_cheaper(a, b, k) else None

    def gram_times(x: FloatArray) -> FloatArray:
        if features is not None:
            return features.T @ (features @ x)
        return np.vstack(kernel.strips(everyone, everyone, lambda _, block: power(block, k) @ x))

    row_sums = gram_times(np.ones((m + n, 1)))[:, 0]
    diagonal = kernel.purities() ** k

    def statistic(labels: FloatArray) -> FloatArray:
        first_rows = row_sums @ labels
        first_diagonal = diagonal @ labels
        within_first = np.einsum("ij,ij->j", labels, gram_times(labels))
        within_second = row_sums.sum() - 2 * first_rows + within_first
        across = first_rows - within_first
        first_mean = (within_first - first_diagonal) / (m * (m - 1))
        second_mean = (within_second - diagonal.sum() + first_diagonal) / (n * (n - 1))
        return first_mean + second_mean - 2 * across / (m * n)

    return statistic


def _features_are_cheaper(a: Ensemble, b: Ensemble, k: int) -> bool:
    """Whether to apply the Gram matrix as a product of features, rather than from overlaps."""
    if a.dimension > _MAX_FEATURE_DIMENSION or not (a.is_pure and b.is_pure):
        return False
    size = len(a) + len(b)
    count = math.comb(a.dimension + k - 1, k) ** 2
    return _PRODUCTS_PER_FEATURE * count < size and count * size < _MAX_FEATURE_ENTRIES


def _features(a: Ensemble, b: Ensemble, k: int) -> FloatArray:
    """Return a real column for each pure state, such that their inner products are overlap^k."""
    vectors = symmetric_vectors(np.concatenate([a.states, b.states]), k)
    projectors = vectors[:, None] * vectors.conj()
    # The real part is symmetric and the imaginary antisymmetric, so their sum loses nothing.
    return (projectors.real + projectors.imag).reshape(len(vectors) ** 2, -1)


def _wasserstein_statistic(a: Ensemble, b: Ensemble) -> _Statistic:
    """Return the Wasserstein distance, as a function of a single column of labels."""
    kernel = kernel_of(a, b)
    weights = np.ones(len(a) + len(b))

    def statistic(labels: FloatArray) -> FloatArray:
        first = np.flatnonzero(labels)
        second = np.flatnonzero(labels == 0)
        return np.array([cheapest(kernel, first, second, weights).value])

    return statistic


def wasserstein_floor(a: Ensemble, b: Ensemble, rng: Seed = None, *, repeats: int = 10) -> float:
    """Return the distance that samples of these sizes would have, were they of one ensemble.

    Two finite samples lie apart even when they come from the same ensemble. Only a Wasserstein
    distance well above this floor shows a difference. Each sample is split into two parts, in the
    proportion of the two sizes, and the distance between those is extrapolated to the full sizes
    by a power law. The samples are never pooled, so a difference between them does not raise it.

    Args:
        a: The first sample: two or more states of equal weight.
        b: The second sample, of the same dimension and any size.
        rng: A seed or a NumPy Generator, for the splits.
        repeats: The number of random splits of each sample.

    Returns:
        The mean of the two samples' floors, each weighted by its size.

    Raises:
        ValueError: If the dimensions differ, a sample has unequal weights or only one state, or
            another argument is out of range.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> a = qs.ensembles.haar(100, num_qubits=4, rng=1)
        >>> b = qs.ensembles.haar(100, num_qubits=4, rng=2)
        >>> round(qs.wasserstein(a, b), 1), round(qs.wasserstein_floor(a, b, rng=0), 1)
        (0.7, 0.7)
    """
    check_comparable(a, b)
    check_samples(a.weights, b.weights)
    repeats = whole("repeats", repeats, 1, MAX_PERMUTATIONS)
    rng = generator(rng)
    sizes = np.array([len(a), len(b)])
    floors = [_floor_of(each, sizes, repeats, rng) for each in (a, b)]
    return float(np.average(floors, weights=sizes))


def _floor_of(sample: Ensemble, sizes: IntArray, repeats: int, rng: np.random.Generator) -> float:
    """Extrapolate the distance between two parts of one sample to two samples of these sizes."""
    kernel = kernel_of(sample)
    weights = np.ones(len(sample))

    def between_parts(first: int, second: int) -> float:
        orders = (rng.permutation(len(sample)) for _ in range(repeats))
        values = [cheapest(kernel, own[:first], own[-second:], weights).value for own in orders]
        return float(np.mean(values))

    first = np.clip(round(len(sample) * sizes[0] / sizes.sum()), 1, len(sample) - 1)
    large = np.array([first, len(sample) - first])
    small = (large + _FLOOR_STEP - 1) // _FLOOR_STEP
    at_large, at_small = between_parts(*large), between_parts(*small)
    if not 0 < at_large < at_small or (small == large).all():
        return at_large
    # The distance falls as a power of the sizes, and no faster than their inverse.
    exponent = min(1, math.log(at_small / at_large) / np.log(large / small).mean())
    return at_large / math.exp(exponent * np.log(sizes / large).mean())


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

    MMD-k is 0 exactly when the k-th moments agree (Theorem III.3 of arXiv:2601.22005). For
    ensembles of at most N pure states, k = N finds any difference (Theorem III.4).

    Args:
        a: The first ensemble.
        b: The second ensemble, of the same dimension.
        max_k: The highest order to try, up to 100.
        samples: True if the states are samples, and the question is about what they came from;
            False if they are the ensembles themselves.
        alpha: For samples, the chance allowed for a false difference at any order.
        tolerance: For fixed ensembles, the greatest MMD that counts as 0.
        rng: For samples, a seed or a NumPy Generator for the permutation tests.

    Returns:
        The lowest such k or None, with each order's MMD and, for samples, its p-value.

    Raises:
        ValueError: If the dimensions differ, a sample has unequal weights or only one state, or
            another argument is out of range.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> a, b = qs.ensembles.hard_pair(3)
        >>> qs.hierarchy(a, b, max_k=4, samples=False).k
        3
    """
    permutations = permutations_for(max_k, alpha)
    orders = range(1, int(max_k) + 1)
    if not samples:
        values = [mmd(a, b, k) for k in orders]
        tolerance = fraction("tolerance", tolerance)
        lowest = next((k for k, value in enumerate(values, 1) if value > tolerance), None)
        return Hierarchy(lowest, values, pvalues=None, threshold=tolerance, samples=False)
    rng = generator(rng)
    tests = [two_sample_test(a, b, k, rng, permutations=permutations) for k in orders]
    values = [test.statistic for test in tests]
    pvalues = [test.pvalue for test in tests]
    return Hierarchy.tested(values, pvalues, alpha, samples=True)


def design_test(
    a: Ensemble, t: int = 2, tolerance: float | None = None, *, samples: bool = False
) -> DesignVerdict:
    """Say whether an ensemble is a t-design: whether its MMD-t to Haar is within `tolerance`.

    For pure states that distance is the frame potential less Haar's, 1 / C(d + t - 1, t).

    Args:
        a: The ensemble.
        t: The order of the design.
        tolerance: The greatest distance that counts as 0. By default 8e-10, or 0.01% of Haar's
            frame potential if that is less.
        samples: Whether the states are a sample, and the question is about what they came from.
            The verdict then goes by an interval, as that of `estimate_design` does.

    Returns:
        The verdict, which is true in an `if` for a design, with the numbers behind it.

    Raises:
        ValueError: If `t` or `tolerance` is out of range.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        The six eigenstates of X, Y and Z are a 3-design, and no 4-design.

        >>> octahedron = qs.Ensemble.from_bloch(np.vstack([np.eye(3), -np.eye(3)]))
        >>> qs.design_test(octahedron, t=3).is_design, qs.design_test(octahedron, t=4).is_design
        (True, False)
    """
    distance = haar_distance(a, t, diagonal=not samples)
    haar = haar_frame_potential(a.dimension, t)
    potential = distance + haar if a.is_pure else float(frame_potential(a, t, diagonal=not samples))
    if samples:
        verdict = DesignVerdict.of_interval(t, distance, haar, tolerance, _DESIGN_ALPHA, len(a))
        return replace(verdict, frame_potential=potential)
    if tolerance is None:
        tolerance = min(_DESIGN_TOLERANCE, _RELATIVE_DESIGN_TOLERANCE * haar)
    else:
        tolerance = fraction("tolerance", tolerance)
    # Where Haar's frame potential rounds to 0, a design would take more states than can be held.
    is_design = tolerance > 0 and distance <= tolerance
    return DesignVerdict(t, is_design, distance, potential, haar, tolerance)
