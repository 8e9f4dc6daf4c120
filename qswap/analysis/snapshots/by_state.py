"""Numbers for each state, or each pair, from snapshots: parts of an MMD, overlaps, and the states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray
from qswap._internal.simplex import nearest_distribution
from qswap.analysis.snapshots.errors import SplitMoments, are_symmetric
from qswap.analysis.snapshots.halves import HalfMoment
from qswap.analysis.snapshots.moments import Dense, Moment, Products, matrices, symmetric_part
from qswap.analysis.snapshots.residuals import reach, relative_error
from qswap.planning.population import check_pairs
from qswap.planning.repeats import TooFewRepeats
from qswap.sampling_error import student_z
from qswap.witnesses import balanced

# Standard errors are those of a normal estimate whose 95% interval is as wide.
_Z = 1.96


class Values(NamedTuple):
    """Some numbers, and their standard errors."""

    values: FloatArray
    stderr: FloatArray


def parts_of_mmd(sides: Sequence[SplitMoments]) -> list[Values]:
    """Return each state's part in MMD-k, for both ensembles."""
    size_a = len(sides[0].shots.side.weights)
    weights = np.concatenate([side.shots.side.weights for side in sides])

    def parts(seen: Sequence[Sequence[HalfMoment]]) -> FloatArray:
        """Given each ensemble's two halves, multiply each state by the other half's difference."""
        found = np.zeros(len(weights))
        for half in (0, 1):
            a, b = (own[1 - half].moment for own in seen)
            difference: Moment = Products.signed_sum([a, b])
            if are_symmetric(sides):
                difference = Dense(symmetric_part(difference.tensor))
            found[:size_a] += _weighted(seen[0][half], difference, size_a) / 2
            found[size_a:] -= _weighted(seen[1][half], difference, len(weights) - size_a) / 2
        return np.concatenate(balanced(*np.split(found, [size_a]), *np.split(weights, [size_a])))

    measured = [side.seen for side in sides]
    values = parts(measured)
    variances = np.zeros(len(weights))
    for index, side in enumerate(sides):

        def with_halves(halves: Sequence[HalfMoment], index: int = index) -> FloatArray:
            return parts([halves if at == index else own for at, own in enumerate(measured)])

        variances += side.variances(with_halves)
    # A state's value lies between -1 and 1, which is all that is known of one that has no shots.
    is_unseen = np.concatenate([~_is_seen(side) for side in sides])
    variances[is_unseen] += weights[is_unseen] ** 2
    for side, own in zip(sides, (slice(size_a), slice(size_a, None)), strict=True):
        if side.shots.side.counted:
            counts = np.maximum(weights[own] * side.shots.label_draws, 1)
            variances[own] += values[own] ** 2 / counts + weights[own] ** 2 / counts.sum()
    bound = sum(reach(side).distance + side.unseen_weight for side in sides)
    stderr = np.sqrt(variances) * student_z(_Z, sides[0].freedom) / _Z + weights * bound / _Z
    return list(map(Values, np.split(values, [size_a]), np.split(stderr, [size_a]), strict=True))


def _weighted(seen: HalfMoment, operator: Moment, size: int) -> FloatArray:
    found = np.zeros(size)
    found[seen.states] = seen.moment.coefficients * operator.expectations(seen.moment.factors)
    return found


def _is_seen(side: SplitMoments) -> BoolArray:
    return np.isin(np.arange(len(side.shots.side.weights)), side.twins.states)


def points_of(side: SplitMoments, halves: Sequence[HalfMoment] | None = None) -> FloatArray:
    """Return each state's unbiased coordinates: from these halves, or else from the ensemble's own."""
    points = np.zeros((2, len(side.shots.side.weights), 4**side.shots.num_qubits))
    for own, seen, replica in zip(points, side.seen, halves or side.seen, strict=True):
        own[seen.states] = seen.moment.factors[0]
        own[replica.states] = replica.moment.factors[0]
    return points.mean(0)


def overlaps(a: SplitMoments, b: SplitMoments) -> Values:
    """Return the overlap of each state of one ensemble with each of another, given their k = 1."""
    if not all(_is_seen(side).all() for side in (a, b)):
        raise TooFewRepeats("Some states have too few shots. estimate_overlaps measures them all.")
    x, y = points_of(a), points_of(b)
    check_pairs(len(x) * len(y))
    values = x @ y.T
    variances = _along(a, y) + _along(b, x).T
    stderr = np.sqrt(variances) * student_z(_Z, min(a.freedom, b.freedom)) / _Z
    return Values(values, stderr + (relative_error(a) + relative_error(b)) / _Z)


def _along(side: SplitMoments, others: FloatArray) -> FloatArray:
    """Return the variance of each of an ensemble's states along each of some others."""
    first, second = side.seen
    points = points_of(side)
    shifts = [
        *side.shifts(0, lambda rest: points_of(side, [rest, second])),
        *side.shifts(1, lambda rest: points_of(side, [first, rest])),
        *(points_of(varied) - points for varied in side.variations()),
    ]
    total = np.zeros((len(points), len(others)))
    for shift in shifts:
        total += (shift @ others.T) ** 2
    # A record without a contrary shot is not exact: it may have missed a few.
    shots = np.bincount(side.shots.states)
    return total + (3**side.shots.num_qubits / shots[:, None]) ** 2


def nearest_states(points: FloatArray, dimension: int, pure: bool) -> ComplexArray:
    """Return the nearest state to each row of coordinates, as vectors whose projectors add up to it."""
    values, vectors = np.linalg.eigh(matrices(points)[:, :dimension, :dimension])
    if pure:
        return vectors[:, None, :, -1]
    return (vectors * np.sqrt(nearest_distribution(values))[:, None]).swapaxes(1, 2)
