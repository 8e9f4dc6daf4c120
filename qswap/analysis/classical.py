"""MMD of basis states, each of which one measurement identifies."""

import math
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.copies import Copies, Snapshots
from qswap.analysis.estimate import Estimate
from qswap.analysis.powers import TINY

_LARGEST_DISTANCE = 2.0


@dataclass(frozen=True, eq=False)
class _FrequencyLimits:
    """Normal limits, widened since an outcome that was never seen may weigh z^2 / 2 shots.

    Wrong bits move the root of the distance by up to `blur`.
    """

    value: float
    stderr: float
    change_a_shot: float
    blur: float

    def at(self, z: float) -> tuple[float, float]:
        half = z * math.hypot(self.stderr, z * self.change_a_shot)
        low, high = self.value - half, self.value + half
        if not self.blur:
            return low, high
        low = min(low, max(math.sqrt(max(low, 0)) - self.blur, 0) ** 2)
        return low, max(high, min((math.sqrt(max(high, 0)) + self.blur) ** 2, _LARGEST_DISTANCE))


def _blur(side: Snapshots, frequencies: FloatArray) -> float:
    """Bound how far wrong bits move a distribution, in the Euclidean norm."""
    chance = max((known.error_chance() for known in side.known.values()), default=0.0)
    # They take that share away, and spread it by flips that raise no norm. So the norm that is
    # read is at least 1 - chance of the true one, and the two parts are at most at a right angle.
    true_norm = min(1.0, float(np.linalg.norm(frequencies)) / max(1 - chance, TINY))
    return math.sqrt(2) * chance * true_norm


def classical_estimate[Data: Copies](copies: Data) -> Estimate[Data]:
    """Estimate the sum of (p - q)^2 without bias, from equally many shots of two ensembles."""
    shots = len(copies.sides[0].bits)
    strings = np.packbits(np.vstack([side.bits for side in copies.sides]), axis=1)
    _, outcomes = np.unique(strings, axis=0, return_inverse=True)
    p, q = (
        np.bincount(half, minlength=outcomes.max() + 1) / shots for half in outcomes.reshape(2, -1)
    )
    gaps = p - q
    value = float(gaps @ gaps - (2 - p @ p - q @ q) / (shots - 1))
    first_order = sum(w @ (gaps - w @ gaps) ** 2 for w in (p, q))
    stderr = math.sqrt(4 * first_order / shots + 2 * (p + q) @ (p + q) / shots**2)
    blur = sum(map(_blur, copies.sides, (p, q), strict=True))
    limits = _FrequencyLimits(value, stderr, (1 + np.ptp(np.append(gaps, 0))) / shots, blur)
    return Estimate("MMD-k", value, "classical", copies, limits, copies.notes, value)
