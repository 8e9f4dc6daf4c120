"""The Wasserstein distance from snapshots, between states that are found one by one.

The best plan for unbiased costs picks the luckiest pairs, so its cost is too low on average. A plan
that one half of the shots chooses and the other prices can only be too dear. These bracket the distance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.by_state import nearest_states, points_of
from qswap.analysis.snapshots.distances import Bracket, ValueAndLimits
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.halves import HalfMoment
from qswap.analysis.snapshots.moments import coordinates
from qswap.analysis.snapshots.residuals import relative_error
from qswap.exact.solver import Transport
from qswap.planning.repeats import TooFewRepeats
from qswap.sampling_error import SamplingError

# A state with fewer shots may have only one in a half, whose noise the jackknife cannot see.
_FEW_SHOTS = 8

# For rounding: points that spread less than this along some axis lie flat.
_NO_SPREAD = 1e-9

# Takes two sets of points and their weights, and gives the plan with the most inner product.
type Solver = Callable[[FloatArray, FloatArray, FloatArray, FloatArray], Transport]


@dataclass(frozen=True, eq=False)
class Located:
    """States as rows of coordinates.

    Attributes:
        halves: The rows, from each half of the shots.
        weights: Their weights.
        measured: What they were found from; None if they are exact.
        states: Then, their indices in that ensemble.
    """

    halves: FloatArray
    weights: FloatArray
    measured: SplitMoments | None = None
    states: IntArray | None = None

    @classmethod
    def exactly(cls, points: FloatArray, weights: FloatArray) -> Located:
        """Take states that are known."""
        used = weights > 0
        return cls(np.array([points[used]] * 2), weights[used])

    @classmethod
    def of(cls, measured: SplitMoments) -> Located:
        """Find each state that has a shot in both halves."""
        states, x, y, _ = measured.twins
        weights = x.coefficients + y.coefficients
        used = weights > 0
        if not used.any():
            raise TooFewRepeats("No state comes up often enough to be found. Use more shots.")
        halves = np.vstack([x.factors, y.factors])[:, used]
        return cls(halves, weights[used] / weights.sum(), measured, states[used])

    @property
    def points(self) -> FloatArray:
        """The unbiased rows from all the shots."""
        return self.halves.mean(0)

    @property
    def purities(self) -> FloatArray:
        """Each state's unbiased purity."""
        return self.halves.prod(0).sum(1)

    def physical(self, points: FloatArray) -> FloatArray:
        """Move some estimates of these states to the nearest ones that they could be."""
        if self.measured is None:
            return points
        shots = self.measured.shots
        vectors = nearest_states(points, 2**shots.num_qubits, shots.side.pure)
        return coordinates(vectors.swapaxes(1, 2) @ vectors.conj())

    def denoised(self) -> FloatArray:
        """Draw the estimates towards their mean, until they scatter only as the true states do."""
        if self.measured is None:
            return self.points
        mean = self.weights @ self.points
        roots = np.sqrt(self.weights)[:, None]
        _, spreads, axes = np.linalg.svd(roots * (self.points - mean), full_matrices=False)
        used = spreads > _NO_SPREAD
        whitening = axes[used].T / spreads[used]
        noise = roots * (self.halves[0] - self.halves[1]) / 2 @ whitening
        shares, directions = np.linalg.eigh(noise.T @ noise)
        shrinking = (directions * np.sqrt(np.clip(1 - shares, 0, 1))) @ directions.T
        whitened = (self.points - mean) @ whitening
        return mean + whitened @ shrinking @ (spreads[used, None] * axes[used])

    @property
    def missing_weight(self) -> float:
        """The weight of the states that were not found."""
        if self.measured is None:
            return 0.0
        return max(0.0, 1 - float(self.measured.shots.side.weights[self.states].sum()))

    @property
    def weight_draws(self) -> float:
        """How many draws the weights were counted from; infinity if they are known."""
        if self.measured is None or not self.measured.shots.side.counted:
            return math.inf
        return self.measured.shots.label_draws

    @property
    def miscounted_weight(self) -> float:
        """The mean total variation of the counted weights from the true ones."""
        variances = self.weights * (1 - self.weights) / self.weight_draws
        return float(np.sqrt(variances / (2 * np.pi)).sum())

    def variance(self, slopes: FloatArray, prices: FloatArray) -> float:
        """Return the variance of a cost, given its derivatives in each state and each weight."""
        side = self.measured
        if side is None:
            return 0.0
        first, second = side.seen

        def cost(varied: SplitMoments, *halves: HalfMoment) -> float:
            return float(np.vdot(points_of(varied, halves)[self.states], slopes))

        shifts = np.concatenate(
            [
                side.shifts(0, lambda rest: cost(side, rest, second)),
                side.shifts(1, lambda rest: cost(side, first, rest)),
                [cost(varied) - cost(side) for varied in side.variations()],
            ]
        )
        gaps = np.einsum("sp,sp->s", self.halves[0] - self.halves[1], slopes) / 2
        shots = np.bincount(side.shots.states)[self.states]
        is_sparse = shots < _FEW_SHOTS
        of_weights = self.weights @ (prices - self.weights @ prices) ** 2 / self.weight_draws
        return float(shifts @ shifts + gaps[is_sparse] @ gaps[is_sparse] + of_weights)


@dataclass(frozen=True)
class _RootLimits:
    """A bracket that noise widens further. The root of the distance is a metric."""

    bracket: Bracket
    reach: float

    def at(self, z: float) -> tuple[float, float]:
        low, high = (math.sqrt(max(each, 0)) for each in self.bracket.at(z))
        return max(low - self.reach, 0) ** 2, min((high + self.reach) ** 2, 1)


def plug_in(a: Located, b: Located, solver: Solver) -> float:
    """Return the distance between the nearest states to the estimates, with less of their noise."""
    x, y = a.physical(a.denoised()), b.physical(b.denoised())
    plan = solver(x, a.weights, y, b.weights)
    return float(plan.mass @ ((x[plan.rows] - y[plan.columns]) ** 2).sum(1)) / 2


def transport(a: Located, b: Located, solver: Solver) -> ValueAndLimits:
    """Return the plug-in distance, held within a bracket for the true one, and limits from that."""
    purity = float(a.weights @ a.purities + b.weights @ b.purities) / 2

    def cost(plan: Transport, x: FloatArray, y: FloatArray) -> float:
        return purity - float(plan.mass @ np.einsum("sp,sp->s", x[plan.rows], y[plan.columns]))

    luckiest = solver(a.points, a.weights, b.points, b.weights)
    low = cost(luckiest, a.points, b.points)
    high = 0.0
    for half in (0, 1):
        x, y = a.physical(a.halves[half]), b.physical(b.halves[half])
        plan = solver(x, a.weights, y, b.weights)
        high += cost(plan, a.halves[1 - half], b.halves[1 - half]) / 2
    low, high = sorted((low, high))
    value = float(np.clip(plug_in(a, b, solver), max(low, 0), max(high, 0)))

    moves = (a.points[luckiest.rows] - b.points[luckiest.columns]) * luckiest.mass[:, None]
    variance = 0.0
    for side, ends, prices in (
        (a, luckiest.rows, luckiest.row_prices),
        (b, luckiest.columns, luckiest.column_prices),
    ):
        slopes = np.zeros_like(side.points)
        np.add.at(slopes, ends, moves)
        variance += side.variance(slopes, prices + side.purities / 2)
    measured = [side.measured for side in (a, b) if side.measured is not None]
    error = SamplingError(variance, max(1, min(side.freedom for side in measured)))

    missing = a.missing_weight + b.missing_weight
    # The distance is convex in the weights, so counting them can only raise it on average.
    low -= missing + a.miscounted_weight + b.miscounted_weight
    reach = sum(map(relative_error, measured)) / math.sqrt(2)
    limits = _RootLimits(Bracket(low, high + missing, error, error), reach)
    return ValueAndLimits(value, limits, (math.sqrt(value) + reach) ** 2 - value)
