"""The Wasserstein distance from snapshots, between states that are found one by one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap._internal.simplex import nearest_distribution
from qswap.analysis.snapshots.distances import ValueAndLimits
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.moments import coordinates, matrices
from qswap.exact.solver import solve
from qswap.planning.population import check_pairs
from qswap.sampling_error import student_z


class Located(NamedTuple):
    """States as rows of coordinates.

    Attributes:
        points: The rows.
        weights: Their weights.
        misplacement: The mean cost of moving them onto the true states.
        freedom: The degrees of freedom with which that is known.
        misweighting: The most weight that may be missing, or on the wrong state.
    """

    points: FloatArray
    weights: FloatArray
    misplacement: float = 0.0
    freedom: float = math.inf
    misweighting: float = 0.0

    @classmethod
    def of(cls, measured: SplitMoments) -> Located:
        """Find each state that has a shot in both halves, whose gap shows how far off it is."""
        first, second = measured.seen
        states, *places = np.intersect1d(first.states, second.states, return_indices=True)
        if not len(states):
            raise ValueError("No state comes up often enough to be found. Use more shots.")
        x, y = (own.moment.factors[0, at] for own, at in zip(measured.seen, places, strict=True))
        # The nearest density matrix lies no farther from the true one.
        values, vectors = np.linalg.eigh(matrices((x + y) / 2))
        nearest = (vectors * nearest_distribution(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
        side = measured.shots.side
        weights = side.weights[states] / side.weights[states].sum()
        misweighting = max(0.0, 1 - float(side.weights[states].sum()))
        if side.counted:  # A bound on the mean total variation of counts from their chances.
            spreads = np.sqrt(side.weights * (1 - side.weights) / measured.shots.label_draws)
            misweighting += float(spreads.sum())
        misplacement = float(weights @ ((x - y) ** 2).sum(1)) / 8
        return cls(
            coordinates(nearest), weights, misplacement, 2 / (weights @ weights), misweighting
        )


@dataclass(frozen=True, eq=False)
class _TriangleLimits:
    """The root of the distance is a metric, so each ensemble's own error bounds how far it moves."""

    value: float
    sides: Sequence[Located]

    def at(self, z: float) -> tuple[float, float]:
        # The ratio of a true error to the gap between halves is about Student's, in size.
        widening = (
            max(student_z(z, side.freedom) / math.sqrt(side.freedom), 0) for side in self.sides
        )
        reach = sum(
            math.sqrt(side.misplacement) * (1 + more)
            for side, more in zip(self.sides, widening, strict=True)
        )
        misweighting = sum(side.misweighting for side in self.sides)
        root = math.sqrt(self.value)
        low = max(root - reach, 0) ** 2 - misweighting
        return max(low, 0), min((root + reach) ** 2 + misweighting, 1)


def transport(a: Located, b: Located) -> ValueAndLimits:
    """Return the distance between the states as they were found, with limits for the true one."""
    check_pairs(len(a.weights) * len(b.weights))
    a_halves, b_halves = ((side.points**2).sum(1) / 2 for side in (a, b))
    costs = a_halves[:, None] + b_halves - a.points @ b.points.T
    value = max(solve(costs, a.weights, b.weights).value, 0)
    return ValueAndLimits(value, _TriangleLimits(value, (a, b)))
