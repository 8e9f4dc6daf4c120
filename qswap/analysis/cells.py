"""Tallies of one ensemble's states against the other's, as cells of the overlap matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.noise import Response
from qswap.analysis.powers import TINY, some_shots
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing

# The next four steer the shrinkage of measured overlaps, and are empirical:
# `python -m tuning.wasserstein` refits them.
#
# A cell's weight in its row's and column's mean levels off at this many shots, so that a few
# well-measured cells do not set them.
_SATURATING_SHOTS = 10
# A row's or column's departure from the overall mean is held back by a prior of this many shots.
_PRIOR_SHOTS = 30
# Added to a shot's variance, which would vanish at a predicted overlap of 1.
_ADDED_SHOT_VARIANCE = 0.05
# The least variance granted to true overlaps around their predictions.
_LEAST_PRIOR_VARIANCE = 0.004

# A cell without shots counts as having this many, which gives it a huge but finite variance.
_NO_SHOTS = 1e-9


class Misfit(NamedTuple):
    """An estimate of a fit's mean square error, and that estimate's standard error."""

    mean_square_error: float
    stderr: float


@dataclass(frozen=True, eq=False)
class Cells:
    """Tallies of a's states against b's, with the mean outcome that an overlap X gives in each.

    Where shots share twirls, the counts are those of independent shots that would tell as much.
    """

    rows: IntArray
    columns: IntArray
    shots: IntArray
    zeros: IntArray
    response: Response

    @classmethod
    def of(cls, data: Tallies, block: Block | None = None) -> Cells:
        """Return the main block between a and b, or another."""
        if block is None:
            block = data.block(Pairing.AB)
        response = Response.of(data, Pairing.AB, block)
        shots, zeros = block.whole_effective_counts(np.random.default_rng([*data.runs, len(block)]))
        return cls(block.rows, block.columns, shots, zeros, response)

    @property
    def overlaps(self) -> FloatArray:
        """Each cell's measured overlap; meaningless where it has no shot."""
        return self.response.overlaps((2 * self.zeros - self.shots) / np.maximum(self.shots, 1))

    @property
    def effective_shots(self) -> FloatArray:
        """Each cell's shots, counted as those of an ideal device."""
        return self.shots * self.response.gain**2

    def halves(self, rng: np.random.Generator) -> tuple[Cells, Cells]:
        """Deal the shots into two independent halves. An odd one goes to either."""
        shots = (self.shots + rng.integers(2, size=len(self.shots))) // 2
        zeros = some_shots(self.shots, self.zeros, shots, rng)
        return (
            replace(self, shots=shots, zeros=zeros),
            replace(self, shots=self.shots - shots, zeros=self.zeros - zeros),
        )

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Cells, Cells]]:
        """Deal the shots into independent parts; yield all the others, and then the part itself."""
        left_shots = self.shots
        left_zeros = self.zeros
        for parts_left in range(count, 0, -1):
            shots = (left_shots + rng.integers(parts_left, size=len(left_shots))) // parts_left
            zeros = some_shots(left_shots, left_zeros, shots, rng)
            left_shots = left_shots - shots
            left_zeros = left_zeros - zeros
            others = self._measured(self.shots - shots, self.zeros - zeros)
            yield others, self._measured(shots, zeros)

    def _measured(self, shots: IntArray, zeros: IntArray) -> Cells:
        """Give the cells other counts, and drop those that then have no shot."""
        kept = np.flatnonzero(shots)
        response = self.response.take(kept)
        return Cells(self.rows[kept], self.columns[kept], shots[kept], zeros[kept], response)

    def misfit(self, fitted: FloatArray) -> Misfit:
        """Estimate the mean square error of each cell's overlap, as it was fitted to other shots."""
        enough = self.shots > 1
        shots = self.shots[enough]
        if not len(shots):
            return Misfit(0.0, np.inf)
        means = 2 * self.zeros[enough] / shots - 1
        shot_noise = (1 - means**2) / (shots - 1) * shots / self.effective_shots[enough]
        residuals = (self.overlaps - fitted)[enough]
        excess = residuals**2 - shot_noise
        weights = (shots - 1) / (shots - 1).sum()
        mean = float(weights @ excess)
        # A few cells cannot show their own scatter, so it is no less than their shots imply.
        variances = self.response.shot_variance(fitted.clip(0, 1))[enough] + _ADDED_SHOT_VARIANCE
        implied = variances * np.sqrt(2 / (shots * (shots - 1.0)))
        stderrs = np.linalg.norm([weights * (excess - mean), weights * implied], axis=1)
        return Misfit(mean, float(stderrs.max()))


class Shrunk(NamedTuple):
    """An estimate of every overlap, and its standard error."""

    overlaps: FloatArray
    stderr: FloatArray


class Grid(NamedTuple):
    """The whole matrix of measured overlaps, 0 where there is none, and their effective shots."""

    overlaps: FloatArray
    shots: FloatArray

    @classmethod
    def of(cls, data: Tallies, *parts: Cells) -> Grid:
        """Pool some sets of cells."""
        sums, shots = np.zeros((2, len(data.a.weights), len(data.b.weights)))
        for part in parts:
            effective_shots = part.effective_shots
            sums[part.rows, part.columns] += effective_shots * part.overlaps
            shots[part.rows, part.columns] += effective_shots
        return cls(sums / np.maximum(shots, TINY), shots)

    def shrunk(self) -> Shrunk:
        """Draw each overlap toward what its row and column predict, by empirical Bayes."""
        weights = self.shots / (1 + self.shots / _SATURATING_SHOTS)
        predicted = _additive_fit(self.overlaps, weights)
        residuals = self.overlaps - predicted
        shot_variance = 1 + _ADDED_SHOT_VARIANCE - predicted.clip(0, 1) ** 2
        noise = shot_variance / np.maximum(self.shots, _NO_SHOTS)
        prior_variance = max(_LEAST_PRIOR_VARIANCE, _weighted_mean(residuals**2 - noise, weights))
        signal_share = prior_variance / (prior_variance + noise)
        stderr = np.sqrt(prior_variance * (1 - signal_share))
        return Shrunk(predicted + signal_share * residuals, stderr)


def _additive_fit(overlaps: FloatArray, weights: FloatArray) -> FloatArray:
    """Predict each overlap as the overall mean, plus an effect of its column and one of its row."""
    predicted = np.full(overlaps.shape, _weighted_mean(overlaps, weights))
    for axis in (0, 1):
        residuals = (weights * (overlaps - predicted)).sum(axis, keepdims=True)
        predicted = predicted + residuals / (weights.sum(axis, keepdims=True) + _PRIOR_SHOTS)
    return predicted


def _weighted_mean(values: FloatArray, weights: FloatArray) -> float:
    """Return the weighted mean; 0 if nothing has weight."""
    return (weights * values).sum() / max(weights.sum(), TINY)
