"""The error of a number that is linear in the moments of each half of some snapshots."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.correction import Correction
from qswap.analysis.snapshots.dealing import GROUPS_A_HALF
from qswap.analysis.snapshots.halves import Half, HalfMoment
from qswap.analysis.snapshots.moments import Moment, Products, symmetric_part
from qswap.analysis.snapshots.schedules import Schedule
from qswap.analysis.snapshots.shots import Shots
from qswap.sampling_error import SamplingError

# The spread between states can stand in for the error once this many share the variance.
_MANY_STATES = 30
# A jackknife of 32 groups is seldom low by more than this factor.
_CLOSE_CALL = 1.5
# A memory limit: the jackknife's moments are held side by side up to this many entries each.
_MOST_HELD_ENTRIES = 2**16
# A limit on time: moments of pure states are projected up to this many entries.
_MOST_PROJECTED_ENTRIES = 2**12


class Twins(NamedTuple):
    """Some states, their products in each half, and their places among that half's."""

    states: IntArray
    first: Products
    second: Products
    places: tuple[IntArray, IntArray]


@dataclass(frozen=True, eq=False)
class SplitMoments:
    """One ensemble's k-th moment, twice and independently.

    Attributes:
        shots: Its snapshots.
        halves: Their two halves.
        correction: What undoes the device's noise, if anything does.
    """

    shots: Shots
    halves: Sequence[Half]
    correction: Correction | None

    @classmethod
    def of(cls, shots: Shots, k: int) -> SplitMoments:
        """Estimate the moment from each half."""
        return cls(shots, Half.all_of(shots, k), shots.correction)

    @cached_property
    def seen(self) -> list[HalfMoment]:
        """Each half's moment."""
        return [half.seen(self.correction) for half in self.halves]

    @cached_property
    def twins(self) -> Twins:
        """The states that both halves have."""
        first, second = self.seen
        states, i, j = np.intersect1d(first.states, second.states, True, return_indices=True)
        return Twins(states, first.moment.take(i), second.moment.take(j), (i, j))

    def variations(self) -> Iterator[SplitMoments]:
        """Yield the same under each variation of the calibration."""
        for variation in () if self.correction is None else self.correction.variations:
            yield replace(self, correction=variation)

    @property
    def schedule(self) -> Schedule:
        """How the settings came about."""
        return self.halves[0].schedule

    @property
    def rarest_matches(self) -> float:
        """How many of a half's random settings measure a Pauli of full weight, on average."""
        draws: dict[Schedule, float] = {
            Schedule.PLANNED: len(self.shots),
            Schedule.RANDOM_SHOTS: len(self.shots),
            Schedule.RANDOM_RUNS: int(np.count_nonzero(self.shots.changes)) + 1,
            Schedule.RANDOM_AXES: len(self.shots.axes),
        }
        return float(draws.get(self.schedule, math.inf)) / 2 / 3**self.shots.num_qubits

    @cached_property
    def unseen_weight(self) -> float:
        """The weight of the states with too few shots, unless the others are a fair sample of them."""
        weighting = self.halves[0].weighting
        return float(np.mean([weighting.unseen_weight(own.states) for own in self.seen]))

    def shifts(self, half: int, read: Callable[[HalfMoment], FloatArray | float]) -> FloatArray:
        """Say how something moves as each group of a half is left out. The squares sum to its variance."""
        replicas = self.halves[half].without_each_group(self.correction)
        by_group = {group: read(moment) for group, moment in replicas}
        values = np.array(list(by_group.values()))
        shifts = np.zeros((GROUPS_A_HALF, *values.shape[1:]))
        shifts[list(by_group)] = (values - values.mean(0)) * math.sqrt(1 - 1 / len(values))
        return shifts

    def variances(self, read: Callable[[Sequence[HalfMoment]], FloatArray]) -> FloatArray:
        """Return the variances that the shots and the calibration give some numbers of the two halves."""
        first, second = self.seen
        values = read(self.seen)
        total = (self.shifts(0, lambda rest: read([rest, second])) ** 2).sum(0)
        total += (self.shifts(1, lambda rest: read([first, rest])) ** 2).sum(0)
        return total + sum((read(varied.seen) - values) ** 2 for varied in self.variations())

    @property
    def freedom(self) -> int:
        """The degrees of freedom of the jackknife's variance."""
        return sum(int(np.count_nonzero(np.bincount(h.cells.groups))) - 1 for h in self.halves)


def are_symmetric(sides: Sequence[SplitMoments]) -> bool:
    """Say whether the moments are to be projected on the symmetric subspace, which leaves less noise."""
    k, _, size = sides[0].seen[0].moment.factors.shape
    is_small = size**k <= _MOST_PROJECTED_ENTRIES
    return k > 1 and is_small and all(side.shots.side.pure for side in sides)


def inner(moment: Products, other: Moment) -> float:
    """Return the inner product of two operators."""
    return float(moment.coefficients @ other.expectations(moment.factors))


def error_of(
    sides: Sequence[SplitMoments],
    gradients: Sequence[Moment],
    is_product: bool = False,
    projected: bool = False,
) -> SamplingError:
    """Return the error of a sum over both halves, of each one's inner product with its gradient.

    Args:
        sides: One ensemble, or two. The second is subtracted.
        gradients: One operator for each half.
        is_product: Whether the number is the inner product of the halves, so that each one's
            gradient is the other. Both terms then hold the product of their noise.
        projected: Whether that product is one of their symmetric parts.

    Returns:
        The error from the shots, from counted weights, and from the calibration.
    """
    values = [
        [gradient.expectations(own.moment.factors) for own, gradient in _by_half(side, gradients)]
        for side in sides
    ]
    jackknife, of_both = _jackknife(sides, gradients, projected)
    # Both overstate the variance: the jackknife where states have few shots, and the spread
    # between states where they have many. The spread is the steadier, so it wins a close call.
    spread = sum(map(_between_states, sides, values, strict=True))
    variance = spread if spread <= _CLOSE_CALL * jackknife else jackknife
    if is_product and variance:
        of_both *= min(variance / jackknife, 1) ** 2
        variance = max(variance - of_both, variance / 2)
    for side, own in zip(sides, values, strict=True):
        variance += _of_counted_weights(side, own) + calibration_variance(side, gradients)
    return SamplingError(variance, max(1, min(side.freedom for side in sides)))


def _by_half(side: SplitMoments, gradients: Sequence[Moment]) -> list[tuple[HalfMoment, Moment]]:
    return list(zip(side.seen, gradients, strict=True))


def _jackknife(
    sides: Sequence[SplitMoments], gradients: Sequence[Moment], projected: bool
) -> tuple[float, float]:
    """Return the variance; and that of the product of the halves' noise, or 0 if that is too large."""

    def shifts(half: int, read: Callable[[HalfMoment], FloatArray | float]) -> FloatArray:
        # Two ensembles may share settings, so a group is left out of both at once.
        first, *others = (side.shifts(half, read) for side in sides)
        return first - sum(others)

    k, _, size = sides[0].seen[0].moment.factors.shape
    if size**k > _MOST_HELD_ENTRIES:
        first = shifts(0, lambda seen: inner(seen.moment, gradients[0]))
        second = shifts(1, lambda seen: inner(seen.moment, gradients[1]))
        return float(first @ first + second @ second), 0.0
    tensors = [shifts(half, lambda seen: seen.moment.tensor.ravel()) for half in (0, 1)]
    along = np.array([x @ g.tensor.ravel() for x, g in zip(tensors, gradients, strict=True)])
    if projected:
        tensors[0] = np.array([symmetric_part(x.reshape((size,) * k)).ravel() for x in tensors[0]])
    across = tensors[0] @ tensors[1].T
    return float(np.vdot(along, along)), float(np.vdot(across, across))


def _between_states(side: SplitMoments, values: Sequence[FloatArray]) -> float:
    """Return the variance if the states were drawn afresh; infinity where that is no bound."""
    total = 0.0
    for seen, own in zip(side.seen, values, strict=True):
        weights = seen.moment.coefficients
        shares_settings = side.schedule in (Schedule.RANDOM_RUNS, Schedule.RANDOM_AXES)
        if shares_settings or (weights @ weights) ** 2 < _MANY_STATES * (weights**4).sum():
            return math.inf
        total += weights**2 @ (own - weights @ own) ** 2 / (1 - weights @ weights)
    return total


def _of_counted_weights(side: SplitMoments, values: Sequence[FloatArray]) -> float:
    """Return the multinomial variance of the weights."""
    if not side.shots.side.counted:
        return 0.0
    weights = side.shots.side.weights
    deviations = np.zeros((len(values), len(weights)))
    for row, seen, own in zip(deviations, side.seen, values, strict=True):
        row[seen.states] = own - seen.moment.coefficients @ own
    # The halves' product is free of their noise, which the jackknife holds already.
    return max(0.0, 4 * float(weights @ deviations.prod(0)) / side.shots.label_draws)


def calibration_variance(side: SplitMoments, gradients: Sequence[Moment]) -> float:
    """Return the variance that one ensemble's calibration adds."""

    def value(varied: SplitMoments) -> float:
        return sum(inner(own.moment, gradient) for own, gradient in _by_half(varied, gradients))

    moved = np.array([value(varied) for varied in side.variations()])
    return float(((moved - value(side)) ** 2).sum()) if len(moved) else 0.0
