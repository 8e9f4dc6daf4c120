"""Snapshots of states that are samples of a larger ensemble, which is what the question is about."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import MAX_AMPLITUDES, FloatArray
from qswap.analysis.snapshots.errors import SplitMoments, calibration_variance, inner
from qswap.analysis.snapshots.halves import Half
from qswap.analysis.snapshots.moments import Moment, Products
from qswap.analysis.snapshots.shots import Shots
from qswap.planning.repeats import TooFewRepeats
from qswap.sampling_error import Sample, SamplingError
from qswap.verdicts import relabellings

# The scatter between pairs is read from up to this many states.
_SCATTER_STATES = 200
# A memory limit: a test that goes by pairs takes this many states of each sample, at random.
_MOST_PAIRED = 2500


class OffDiagonal(NamedTuple):
    """What leaving out each state's overlap with itself adds to a square length, and the error then."""

    change: float
    error: SamplingError
    of_states: float


def off_diagonal(sides: Sequence[SplitMoments], gradients: Sequence[Moment]) -> OffDiagonal:
    """Treat each ensemble as a sample. Each half's gradient is the other half's difference."""
    changes, samples = [], []
    for sign, side in zip((1, -1), sides, strict=False):
        first, second = side.seen
        _, x, y, places = side.twins
        with_itself = x.paired(y)
        masses = x.coefficients * y.coefficients
        if masses.sum() > 1 - 1e-9:
            raise TooFewRepeats("A sample needs two states that have enough shots. Use more shots.")
        potential = inner(first.moment, second.moment)
        apart = (potential - masses @ with_itself) / (1 - masses.sum())
        changes.append(float(apart - potential))

        influences = np.zeros(len(side.shots.side.weights))
        for own, at, twin, gradient in zip(side.seen, places, (y, x), gradients, strict=True):
            values = sign * gradient.expectations(own.moment.factors)
            values[at] -= twin.coefficients * (with_itself - apart)
            weights = own.moment.coefficients
            influences[own.states] += weights * (values - weights @ values)
        weights = first.moment.coefficients
        pair_squares = _pair_variance(side) * 2 * len(sides) * float(weights @ weights) ** 2
        samples.append(Sample(weights, influences @ influences, pair_squares, 2 * len(sides) - 1))
    error = SamplingError.of(samples)
    calibration = sum(calibration_variance(side, gradients) for side in sides)
    total = SamplingError(error.variance + calibration, error.freedom)
    return OffDiagonal(sum(changes), total, _of_states_alone(sides, gradients))


def _pair_variance(side: SplitMoments) -> float:
    """Return the variance of overlap^k between pairs of states, without the shots' own."""
    some = np.arange(min(len(side.twins.states), _SCATTER_STATES))
    x, y = side.twins.first.take(some), side.twins.second.take(some)
    apart = ~np.eye(len(x.coefficients), dtype=bool)
    if not apart.any():
        return 0.0
    return max(0.0, float(np.cov(x.gram(x)[apart], y.gram(y)[apart])[0, 1]))


def _of_states_alone(sides: Sequence[SplitMoments], gradients: Sequence[Moment]) -> float:
    """Return the standard error that no number of shots would remove."""
    variance = 0.0
    for side in sides:
        states, x, y, _ = side.twins
        if len(states) < 2:
            continue
        values = [g.expectations(each.factors) for g, each in zip(gradients, (x, y), strict=True)]
        weights = side.shots.side.weights
        variance += 4 * max(0.0, float(np.cov(values)[0, 1])) * float(weights @ weights)
    return math.sqrt(variance)


def relabelled_mmd(a: Shots, b: Shots, k: int, count: int, rng: np.random.Generator) -> FloatArray:
    """Return MMD-k without the diagonal: as it is, and then under `count` random relabellings."""
    seen = [Half.all_of(each, k, 1)[0].seen(each.correction).moment for each in (a, b)]
    size_a, size_b = (len(each.coefficients) for each in seen)
    if min(size_a, size_b) < 2:
        raise TooFewRepeats(f"The test needs two states a side with {k} shots. Use more shots.")
    entries = seen[0].factors.shape[2] ** k
    has_features = entries < size_a + size_b <= MAX_AMPLITUDES // entries
    if not has_features:
        seen = [each.take(rng.permutation(len(each.coefficients))[:_MOST_PAIRED]) for each in seen]
        size_a, size_b = (len(each.coefficients) for each in seen)
    pooled = Products(np.ones(size_a + size_b), np.hstack([each.factors for each in seen]))
    squares = pooled.paired(pooled)
    # The Gram matrix is the product of these two. Features keep it linear in the states.
    left = pooled.features() if has_features else pooled.gram(pooled)
    right = left.T if has_features else None

    def times_gram(columns: FloatArray) -> FloatArray:
        return left @ (columns if right is None else right @ columns)

    totals = times_gram(np.ones(len(squares)))

    def statistics(in_a: FloatArray) -> FloatArray:
        within_a = np.einsum("sc,sc->c", in_a, times_gram(in_a))
        across = totals @ in_a - within_a
        within_b = totals.sum() - 2 * across - within_a
        mean_a = (within_a - squares @ in_a) / (size_a * (size_a - 1))
        mean_b = (within_b - squares @ (1 - in_a)) / (size_b * (size_b - 1))
        return mean_a + mean_b - 2 * across / (size_a * size_b)

    labellings = relabellings(size_a, len(squares), count, rng)
    return np.concatenate([statistics(in_a) for in_a in labellings])
