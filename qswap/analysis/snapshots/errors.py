"""The error of a number that is linear in the moments of each half of some snapshots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.snapshots.dealing import GROUPS_A_HALF
from qswap.analysis.snapshots.halves import Half, HalfMoment
from qswap.analysis.snapshots.moments import Moment, Products
from qswap.analysis.snapshots.schedules import Schedule
from qswap.analysis.snapshots.shots import Shots
from qswap.sampling_error import SamplingError

# The spread between states can stand in for the error once this many share the variance.
_MANY_STATES = 30


@dataclass(frozen=True, eq=False)
class SplitMoments:
    """One ensemble's k-th moment, twice and independently.

    Attributes:
        shots: Its snapshots.
        halves: Their two halves.
        seen: Each half's moment.
    """

    shots: Shots
    halves: tuple[Half, Half]
    seen: tuple[HalfMoment, HalfMoment]

    @classmethod
    def of(cls, shots: Shots, k: int) -> SplitMoments:
        """Estimate the moment from each half."""
        first, second = Half.both(shots, k)
        return cls(shots, (first, second), (first.seen(), second.seen()))

    @property
    def schedule(self) -> Schedule:
        """How the settings came about."""
        return self.halves[0].schedule

    @property
    def rarest_matches(self) -> float:
        """How many of a half's random settings measure a Pauli of full weight, on average."""
        draws = {
            Schedule.RANDOM_SHOTS: len(self.shots),
            Schedule.RANDOM_RUNS: self.shots.runs[-1] + 1,
            Schedule.RANDOM_AXES: len(self.shots.axes),
        }
        return float(draws.get(self.schedule, math.inf)) / 2 / 3**self.shots.num_qubits

    @cached_property
    def unseen_weight(self) -> float:
        """The weight of the states with too few shots, unless the others are a fair sample of them."""
        return float(np.mean([self.shots.unseen_weight(own.states) for own in self.seen]))


def inner(moment: Products, other: Moment) -> float:
    """Return the inner product of two operators."""
    return float(moment.coefficients @ other.expectations(moment.factors))


def error_of(sides: Sequence[SplitMoments], gradients: Sequence[Moment]) -> SamplingError:
    """Return the error of a sum over both halves, of each one's inner product with its gradient.

    Args:
        sides: One ensemble, or two. The second is subtracted.
        gradients: One operator for each half.

    Returns:
        The error from the shots, from counted weights, and from the readout's calibration.
    """
    values = [
        [gradient.expectations(own.moment.factors) for own, gradient in _by_half(side, gradients)]
        for side in sides
    ]
    variance, freedom = _jackknife(sides, gradients)
    # Both overstate the variance: the jackknife where states have few shots, and the spread
    # between states where they have many.
    variance = min(variance, sum(map(_between_states, sides, values, strict=True)))
    for side, own in zip(sides, values, strict=True):
        variance += _of_counted_weights(side, own) + _of_readout(side, gradients)
    return SamplingError(variance, freedom)


def _by_half(side: SplitMoments, gradients: Sequence[Moment]) -> list[tuple[HalfMoment, Moment]]:
    return list(zip(side.seen, gradients, strict=True))


def _jackknife(sides: Sequence[SplitMoments], gradients: Sequence[Moment]) -> tuple[float, int]:
    """Leave out each group of each half, in both ensembles at once since they may share settings."""
    variance = 0.0
    freedom = 0
    for half, gradient in enumerate(gradients):
        shifts = np.zeros(GROUPS_A_HALF)
        sizes = []
        for sign, side in zip((1, -1), sides, strict=False):
            values = {
                group: inner(x, gradient) for group, x in side.halves[half].without_each_group()
            }
            own = np.array(list(values.values()))
            shifts[list(values)] += sign * (own - own.mean()) * math.sqrt(1 - 1 / len(own))
            sizes.append(len(own))
        variance += float(shifts @ shifts)
        freedom += min(sizes) - 1
    return variance, freedom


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


def _of_readout(side: SplitMoments, gradients: Sequence[Moment]) -> float:
    shifted = side.shots.readout.shifted()
    if not shifted:
        return 0.0
    pairs = list(zip(side.halves, gradients, strict=True))
    value = sum(inner(own.moment, gradient) for own, gradient in _by_half(side, gradients))
    moved = [sum(inner(half.seen(each).moment, g) for half, g in pairs) for each in shifted]
    return float(((np.array(moved) - value) ** 2).sum())
