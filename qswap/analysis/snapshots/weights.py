"""The weights of a mean over states, of which some have too few shots to count."""

import math
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.shots import REFUTING_Z, Shots
from qswap.planning.repeats import chance_of_at_least

# States stand in for missing ones only if none of them would carry more than this part of those.
_FEWEST_SAMPLED = 50


@dataclass(frozen=True, eq=False)
class Weighting:
    """Gives the weight of missing states to those that could as well have been missed.

    A state that is seen with chance p stands for (1 - p) / p others, as in Horvitz and Thompson's
    estimator. Those numbers are then scaled to the weight that is in fact missing.

    Attributes:
        weights: Each state's own.
        stands_for: The missing weight that each stands for if it is seen. It is 0 for a state
            whose chance is unknown, or which too few others resemble.
    """

    weights: FloatArray
    stands_for: FloatArray

    @classmethod
    def of(cls, shots: Shots, k: int, share: float) -> Weighting:
        """Return the weighting of a share of the shots, in which a state needs k."""
        weights = shots.side.weights
        chances = _chances(shots, k, share)
        if chances is None:
            return cls(weights, np.zeros(len(weights)))
        missing = weights * (1 - chances)
        stands_for = np.divide(missing, chances, np.full(len(weights), np.inf), where=chances > 0)
        order = np.argsort(stands_for)
        well_sampled = _FEWEST_SAMPLED * stands_for[order] <= np.cumsum(missing[order])
        most = stands_for[order][well_sampled].max(initial=0)
        return cls(weights, np.where(stands_for <= most, stands_for, 0))

    def coefficients(self, seen: IntArray, weights: FloatArray) -> FloatArray:
        """Return the shares of the states that are seen, given their own weights."""
        shares = self.stands_for[seen]
        if shares.any():
            weights = weights + self._stood_for(seen) * shares / shares.sum()
        return weights / weights.sum()

    def unseen_weight(self, seen: IntArray) -> float:
        """Return the weight that is neither seen nor stood for."""
        return max(0.0, 1 - float(self.weights[seen].sum()) - self._stood_for(seen))

    def _stood_for(self, seen: IntArray) -> float:
        sampled = seen[self.stands_for[seen] > 0]
        if not len(sampled):
            return 0.0
        return float(self.weights[self.stands_for > 0].sum() - self.weights[sampled].sum())


def _chances(shots: Shots, k: int, share: float) -> FloatArray | None:
    """Return each state's chance to have k of a share of the shots; None if that is not known."""
    planned = shots.planned
    if len(shots.side.weights) < _FEWEST_SAMPLED:
        return None
    if planned is not None and not planned.draws:
        return planned.chances
    if shots.side.counted or (planned is None and not _fell_evenly(shots)):
        return None
    draws = len(shots) if planned is None else planned.draws
    return chance_of_at_least(k, int(share * draws), shots.side.weights)


def _fell_evenly(shots: Shots) -> bool:
    """Say whether the weights are equal, and the counts of shots agree with that."""
    weights = shots.side.weights
    counts = np.bincount(shots.states, minlength=len(weights))
    dispersion = counts.var() / counts.mean()  # Equal chances give 1, or less if planned.
    return bool(not np.ptp(weights) and dispersion <= 1 + REFUTING_Z * math.sqrt(2 / len(weights)))
